//nolint:staticcheck // The SDK marks roots, sampling and logging as deprecated, and earlier revisions have them.
package mcpproxy

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/mcp/mcplink"
)

// client makes the client that faces the server. Anyone may hear that a list has changed. The server's other news
// and its own requests name no caller, so they are passed on only where there is one client, and as the policy opens.
func (b *backend) client() (*mcp.Client, string) {
	options := mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { b.ToolsChanged() },
		PromptListChangedHandler: func(context.Context, *mcp.PromptListChangedRequest) {
			if b.peer.Load() == nil || b.peerFor(policy.FeaturePrompts) != nil {
				b.server.AddPrompt(&mcp.Prompt{Name: "changed"}, nil)
			}
		},
		ResourceListChangedHandler: func(context.Context, *mcp.ResourceListChangedRequest) {
			if b.peer.Load() == nil || b.peerFor(policy.FeatureResources) != nil {
				b.server.AddResource(&mcp.Resource{URI: "writ:changed"}, nil)
			}
		},
	}
	peer := b.peer.Load()
	if peer == nil {
		return mcplink.NewClient(options), mcplink.Stateless
	}
	options.ResourceUpdatedHandler = func(ctx context.Context, r *mcp.ResourceUpdatedNotificationRequest) {
		if r.Params != nil && b.peerFor(policy.FeatureResources) != nil {
			_ = b.server.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: r.Params.URI}) // It never fails.
		}
	}
	options.LoggingMessageHandler = func(ctx context.Context, r *mcp.LoggingMessageRequest) {
		if peer := b.peerFor(policy.FeatureLogging); peer != nil {
			_ = peer.Log(ctx, r.Params) // The client has gone.
		}
	}
	hello := orEmpty(peer.InitializeParams())
	if hello.ProtocolVersion >= mcplink.Stateless {
		return mcplink.NewClient(options), mcplink.Stateless
	}
	// The server is spoken to in the client's era, in which it asks its questions as requests.
	has := orEmpty(hello.Capabilities)
	options.Capabilities = &mcp.ClientCapabilities{}
	if b.peerFor(policy.FeatureElicitation) != nil {
		options.Capabilities.Elicitation = has.Elicitation
	}
	if b.peerFor(policy.FeatureSampling) != nil {
		options.Capabilities.Sampling = has.Sampling
	}
	if b.peerFor(policy.FeatureRoots) != nil && has.RootsV2 != nil {
		options.Capabilities.RootsV2 = &mcp.RootCapabilities{}
	}
	client := mcplink.NewClient(options)
	client.AddReceivingMiddleware(b.relayQuestions)
	return client, mcplink.Stateful
}

// peerFor is the one client, if the policy opens the feature to it now and its ticket is live.
func (b *backend) peerFor(feature policy.Feature) *mcp.ServerSession {
	if peer := b.peer.Load(); peer != nil {
		if s, err := b.Authority.Admit(b.life); err == nil && b.opens(s, feature) {
			if ticket, _ := new(asker).look(b.life, s); ticket != nil && !ticket.Suspended {
				return peer
			}
		}
	}
	return nil
}

var errShared = &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "the server is shared, so its logs and its updates of resources are not passed on"}

// alone is enter for what changes the state of the server's session.
func (b *backend) alone(ctx context.Context, a *asker, feature policy.Feature, params mcp.Params, do func(context.Context, *mcp.ClientSession) error) error {
	_, conn, err := b.enter(ctx, a, feature, params)
	if err != nil {
		return b.protocolError(err)
	}
	ctx, cancel := context.WithTimeout(ctx, mcplink.DefaultTimeout)
	defer cancel()
	return do(ctx, conn.Session)
}

func (p *Proxy) setLevel(ctx context.Context, r *mcp.ServerRequest[*mcp.SetLoggingLevelParams]) error {
	a, params := askerOf(ctx, r), &mcp.SetLoggingLevelParams{Level: r.Params.Level}
	if a.visit != nil {
		return errShared
	}
	open, err := p.opened(ctx, policy.FeatureLogging)
	if err != nil {
		return err
	}
	_, err = gather(ctx, p, open, func(ctx context.Context, b *backend) (none struct{}, _ error) {
		return none, b.alone(ctx, a, policy.FeatureLogging, params, func(ctx context.Context, s *mcp.ClientSession) error { return s.SetLoggingLevel(ctx, params) })
	})
	return err
}

// aboutResource is alone for the server that has a resource.
func (p *Proxy) aboutResource(ctx context.Context, a *asker, uri string, do func(context.Context, *mcp.ClientSession) error) error {
	if a.visit != nil {
		return errShared
	}
	b, err := p.resourceOwner(ctx, a, uri)
	if err != nil {
		return err
	}
	return b.alone(ctx, a, policy.FeatureResources, &mcp.SubscribeParams{URI: uri}, do)
}

func (p *Proxy) subscribe(ctx context.Context, r *mcp.SubscribeRequest) error {
	params := &mcp.SubscribeParams{URI: r.Params.URI}
	return p.aboutResource(ctx, askerOf(ctx, r), params.URI, func(ctx context.Context, s *mcp.ClientSession) error { return s.Subscribe(ctx, params) })
}

func (p *Proxy) unsubscribe(ctx context.Context, r *mcp.UnsubscribeRequest) error {
	params := &mcp.UnsubscribeParams{URI: r.Params.URI}
	// A stateless client unsubscribes by cancelling its request.
	ctx = context.WithoutCancel(ctx)
	return p.aboutResource(ctx, askerOf(ctx, r), params.URI, func(ctx context.Context, s *mcp.ClientSession) error { return s.Unsubscribe(ctx, params) })
}

// narrowListening drops what the agent may not hear of.
func (p *Proxy) narrowListening(ctx context.Context, r *mcp.SubscriptionsListenRequest) error {
	offered, _, err := p.offer(ctx, true)
	if wanted := r.Params.Notifications; err == nil && wanted != nil {
		wanted.PromptsListChanged = wanted.PromptsListChanged && orEmpty(offered.Prompts).ListChanged
		wanted.ResourcesListChanged = wanted.ResourcesListChanged && orEmpty(offered.Resources).ListChanged
		if !orEmpty(offered.Resources).Subscribe {
			wanted.ResourceSubscriptions = nil
		}
	}
	return err
}
