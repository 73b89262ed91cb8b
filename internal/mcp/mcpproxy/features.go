package mcpproxy

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/mcp/mcplink"
	"github.com/writ/writ/internal/platform/pathguard"
	"github.com/writ/writ/proto/writv1"
)

func (b *backend) opens(s *Standing, feature policy.Feature) bool {
	return s.Bundle.Agent(s.Agent).Opens(b.Prefix, feature)
}

// closed logs the cause once, since the SDK words this error itself.
func (b *backend) closed(feature policy.Feature) error {
	if _, said := b.reported.LoadOrStore(policy.Feature(b.Prefix)+feature, true); !said {
		b.log.Info().Msgf("a request was refused: %s%s is not in the agent's mcp list in the policy", b.Prefix, feature)
	}
	return &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "method not found"}
}

// offer is what both some server has and the agent may use.
func (p *Proxy) offer(ctx context.Context, stateless bool) (*mcp.ServerCapabilities, string, error) {
	s, err := p.Authority.Admit(ctx)
	if err != nil {
		return nil, "", p.protocolError(err)
	}
	// The handshake does not wait for a named server that offers only tools.
	open := slices.DeleteFunc(slices.Clone(p.backends), func(b *backend) bool {
		return b.Name != "" && !slices.ContainsFunc(offeredFeatures, func(f policy.Feature) bool { return b.opens(s, f) })
	})
	conns, err := gather(ctx, p, open, func(ctx context.Context, b *backend) (*mcplink.Conn, error) { return b.link.Conn(ctx) })
	if err != nil {
		return nil, "", p.protocolError(err)
	}
	// Over HTTP the earlier revisions hear of changes only in a session.
	alone := p.peer.Load() != nil
	offered := &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: alone || stateless}}
	var instructions []string
	for i, conn := range conns {
		if conn == nil {
			continue
		}
		hello := conn.Session.InitializeResult()
		open[i].addOffer(offered, s, orEmpty(hello.Capabilities), alone)
		if open[i].opens(s, policy.FeatureInstructions) && hello.Instructions != "" && !p.suspended(ctx, s) {
			instructions = append(instructions, hello.Instructions)
		}
	}
	return offered, strings.Join(instructions, "\n\n"), nil
}

// suspended reports what can be known in a handshake, which in the gateway need not carry a ticket.
func (p *Proxy) suspended(ctx context.Context, s *Standing) bool {
	visit, _ := ctx.Value(visitKey{}).(*visit)
	ticket, _ := (&asker{visit: visit}).look(ctx, s)
	return ticket.GetSuspended()
}

var offeredFeatures = []policy.Feature{
	policy.FeatureResources, policy.FeaturePrompts, policy.FeatureCompletions, policy.FeatureLogging, policy.FeatureInstructions,
}

//nolint:staticcheck // Earlier revisions have logging.
func (b *backend) addOffer(offered *mcp.ServerCapabilities, s *Standing, has *mcp.ServerCapabilities, alone bool) {
	news := offered.Tools.ListChanged
	if has.Resources != nil && b.opens(s, policy.FeatureResources) {
		others := orEmpty(offered.Resources)
		offered.Resources = &mcp.ResourceCapabilities{
			ListChanged: others.ListChanged || news && has.Resources.ListChanged, Subscribe: others.Subscribe || alone && has.Resources.Subscribe,
		}
	}
	if has.Prompts != nil && b.opens(s, policy.FeaturePrompts) {
		offered.Prompts = &mcp.PromptCapabilities{ListChanged: orEmpty(offered.Prompts).ListChanged || news && has.Prompts.ListChanged}
	}
	if b.opens(s, policy.FeatureCompletions) {
		offered.Completions = cmp.Or(offered.Completions, has.Completions)
	}
	if alone && b.opens(s, policy.FeatureLogging) {
		offered.Logging = cmp.Or(offered.Logging, has.Logging)
	}
}

// enter admits a request for a feature: the policy must open it, the ticket be live and not suspended, and no text lead into
// writ's own files.
func (b *backend) enter(ctx context.Context, a *asker, feature policy.Feature, params mcp.Params) (*Standing, *mcplink.Conn, error) {
	s, err := b.Authority.Admit(ctx)
	if err != nil {
		return nil, nil, err
	}
	if !b.opens(s, feature) {
		return nil, nil, b.closed(feature)
	}
	if ticket, err := a.look(ctx, s); err != nil {
		return nil, nil, err
	} else if ticket == nil {
		return nil, nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "the ticket is not live, or is not this agent's"}
	} else if ticket.Suspended {
		return nil, nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: string(writv1.ReasonSuspended)}
	}
	if guard := b.guard(s); guard != nil {
		texts, err := jsonvalue.ParseObject(jsonvalue.Encode(params))
		if err == nil {
			err = guard.CheckAsIs(nil, texts, pathguard.Read)
		}
		if err != nil {
			return nil, nil, invalid(err.Error())
		}
	}
	conn, err := b.link.Conn(ctx)
	return s, conn, err
}

// forward passes on a request of an opened feature. Its error is for the client.
func forward[P mcp.Params, R any](ctx context.Context, b *backend, a *asker, feature policy.Feature, params P, method func(*mcp.ClientSession, context.Context, P) (R, error)) (*result, error) {
	params.SetMeta(nil)
	s, conn, err := b.enter(ctx, a, feature, params)
	if err != nil {
		return nil, b.protocolError(err)
	}
	params.SetMeta(b.outgoingMeta(a, s, conn))
	cacheable := feature != policy.FeatureCompletions
	switch params := any(params).(type) {
	case *mcp.GetPromptParams:
		params.InputResponses, params.RequestState = b.openAnswers(s, params.InputResponses, params.RequestState)
		cacheable = false
	case *mcp.ReadResourceParams:
		params.InputResponses, params.RequestState = b.openAnswers(s, params.InputResponses, params.RequestState)
	}
	// Progress tells a slow server from one that hangs, so it is always asked for.
	request := func(ctx context.Context, session *mcp.ClientSession, token string) error {
		params.GetMeta()["progressToken"] = token
		_, err := method(session, ctx, params)
		return err
	}
	text, err := conn.Send(ctx, request, a.progress(ctx))
	if isStale(err) {
		if conn, err = b.link.Conn(ctx); err == nil {
			text, err = conn.Send(ctx, request, a.progress(ctx))
		}
	}
	answer, err := b.received(a, s, text, err)
	if err != nil {
		return nil, b.protocolError(err)
	}
	answer.cacheable = cacheable
	return answer, nil
}

// received gives as much of a server's answer as the client may have.
func (b *backend) received(a *asker, s *Standing, text jsontext.Value, err error) (*result, error) {
	var answer *result
	if err == nil {
		answer, err = readResult(text)
	}
	if !b.mayAsk(a, s, answer, err) {
		return nil, &mcplink.Outage{What: "asked the client for input that the policy does not open, or that the client's revision cannot carry", Reached: true}
	}
	return answer, err
}

// outgoingMeta is all of a client's _meta that the server gets: the trace, and the capabilities that are open.
//
//nolint:staticcheck // Logging is deprecated, and still in use.
func (b *backend) outgoingMeta(a *asker, s *Standing, conn *mcplink.Conn) mcp.Meta {
	meta := mcp.Meta{}
	if trace, ok := a.meta["traceparent"].(string); ok && traceForm.MatchString(trace) {
		meta["traceparent"] = trace
	}
	if a.stateless && conn.Session.InitializeResult().ProtocolVersion >= mcplink.Stateless {
		has, _ := a.meta[mcp.MetaKeyClientCapabilities].(map[string]any)
		open := map[string]any{}
		for _, feature := range questionFeatures {
			if capability := has[string(feature)]; capability != nil && b.opens(s, feature) {
				open[string(feature)] = capability
			}
		}
		meta[mcp.MetaKeyClientCapabilities] = open
		if level, ok := a.meta[mcp.MetaKeyLogLevel].(string); ok && a.visit == nil && b.opens(s, policy.FeatureLogging) {
			meta[mcp.MetaKeyLogLevel] = level
		}
	}
	return meta
}

var traceForm = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)
