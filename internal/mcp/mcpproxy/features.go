package mcpproxy

import (
	"context"
	"regexp"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/mcp/mcplink"
	"github.com/writ/writ/internal/platform/pathguard"
)

func (p *Proxy) opens(s *Standing, feature policy.Feature) bool {
	return s.Bundle.Agent(s.Agent).Opens(p.Prefix, feature)
}

// closed logs the cause once, since the SDK words this error itself.
func (p *Proxy) closed(feature policy.Feature) error {
	if _, said := p.reported.LoadOrStore(feature, true); !said {
		p.Log.Info().Msgf("a request was refused: %s%s is not in the agent's mcp list in the policy", p.Prefix, feature)
	}
	return &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "method not found"}
}

// offer is what both the server has and the agent may use.
func (p *Proxy) offer(ctx context.Context, stateless bool) (*mcp.ServerCapabilities, string, error) {
	s, err := p.Authority.Admit(ctx)
	if err != nil {
		return nil, "", p.protocolError(err)
	}
	conn, err := p.link.Conn(ctx)
	if err != nil {
		return nil, "", p.protocolError(err)
	}
	hello, alone := conn.Session.InitializeResult(), p.peer.Load() != nil
	// Over HTTP the earlier revisions hear of changes only in a session.
	has, news := orEmpty(hello.Capabilities), alone || stateless
	offered, instructions := &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: news}}, ""
	if has.Resources != nil && p.opens(s, policy.FeatureResources) {
		offered.Resources = &mcp.ResourceCapabilities{ListChanged: news && has.Resources.ListChanged, Subscribe: alone && has.Resources.Subscribe}
	}
	if has.Prompts != nil && p.opens(s, policy.FeaturePrompts) {
		offered.Prompts = &mcp.PromptCapabilities{ListChanged: news && has.Prompts.ListChanged}
	}
	if p.opens(s, policy.FeatureCompletions) {
		offered.Completions = has.Completions
	}
	if alone && p.opens(s, policy.FeatureLogging) {
		offered.Logging = has.Logging //nolint:staticcheck // Earlier revisions have it.
	}
	if p.opens(s, policy.FeatureInstructions) {
		instructions = hello.Instructions
	}
	return offered, instructions, nil
}

// enter admits a request for a feature: the policy must open it, the ticket be live, and no text lead into
// writ's own files.
func (p *Proxy) enter(ctx context.Context, a *asker, feature policy.Feature, params mcp.Params) (*Standing, *mcplink.Conn, error) {
	s, err := p.Authority.Admit(ctx)
	if err != nil {
		return nil, nil, err
	}
	if !p.opens(s, feature) {
		return nil, nil, p.closed(feature)
	}
	if ticket, err := a.look(ctx, s); err != nil {
		return nil, nil, err
	} else if ticket == nil {
		return nil, nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "the ticket is not live, or is not this agent's"}
	}
	if s.Guard != nil {
		texts, err := jsonvalue.ParseObject(jsonvalue.Encode(params))
		if err == nil {
			err = s.Guard.CheckAsIs(nil, texts, pathguard.Read)
		}
		if err != nil {
			return nil, nil, invalid(err.Error())
		}
	}
	conn, err := p.link.Conn(ctx)
	return s, conn, err
}

// forward passes on a request of an opened feature.
func forward[T, R any, P interface {
	*T
	mcp.Params
}](ctx context.Context, p *Proxy, feature policy.Feature, r *mcp.ServerRequest[P], params P, method func(*mcp.ClientSession, context.Context, P) (R, error)) (mcp.Result, error) {
	a := askerOf(ctx, r)
	params.SetMeta(nil)
	s, conn, err := p.enter(ctx, a, feature, params)
	if err != nil {
		return nil, p.protocolError(err)
	}
	params.SetMeta(p.outgoingMeta(a, s, conn))
	cacheable := feature != policy.FeatureCompletions
	switch params := any(params).(type) {
	case *mcp.GetPromptParams:
		params.InputResponses, params.RequestState = p.openAnswers(s, params.InputResponses, params.RequestState)
		cacheable = false
	case *mcp.ReadResourceParams:
		params.InputResponses, params.RequestState = p.openAnswers(s, params.InputResponses, params.RequestState)
	}
	answer, err := send(ctx, p, a, s, conn, params, method)
	if err != nil {
		return nil, p.protocolError(err)
	}
	answer.cacheable = cacheable
	return answer, nil
}

// send always asks for progress, which tells a slow server from one that hangs.
func send[P mcp.Params, R any](ctx context.Context, p *Proxy, a *asker, s *Standing, conn *mcplink.Conn, params P, method func(*mcp.ClientSession, context.Context, P) (R, error)) (*result, error) {
	text, err := conn.Send(ctx, func(ctx context.Context, session *mcp.ClientSession, token string) error {
		params.GetMeta()["progressToken"] = token
		_, err := method(session, ctx, params)
		return err
	}, a.progress(ctx))
	var answer *result
	if err == nil {
		answer, err = readResult(text)
	}
	if !p.mayAsk(a, s, answer, err) {
		return nil, &mcplink.Outage{What: "asked the client for input that the policy does not open, or that the client's revision cannot carry", Reached: true}
	}
	return answer, err
}

// outgoingMeta is all of a client's _meta that the server gets: the trace, and the capabilities that are open.
//
//nolint:staticcheck // Logging is deprecated, and still in use.
func (p *Proxy) outgoingMeta(a *asker, s *Standing, conn *mcplink.Conn) mcp.Meta {
	meta := mcp.Meta{}
	if trace, ok := a.meta["traceparent"].(string); ok && traceForm.MatchString(trace) {
		meta["traceparent"] = trace
	}
	if a.stateless && conn.Session.InitializeResult().ProtocolVersion >= mcplink.Stateless {
		has, _ := a.meta[mcp.MetaKeyClientCapabilities].(map[string]any)
		open := map[string]any{}
		for _, feature := range questionFeatures {
			if capability := has[string(feature)]; capability != nil && p.opens(s, feature) {
				open[string(feature)] = capability
			}
		}
		meta[mcp.MetaKeyClientCapabilities] = open
		if level, ok := a.meta[mcp.MetaKeyLogLevel].(string); ok && a.visit == nil && p.opens(s, policy.FeatureLogging) {
			meta[mcp.MetaKeyLogLevel] = level
		}
	}
	return meta
}

var traceForm = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)
