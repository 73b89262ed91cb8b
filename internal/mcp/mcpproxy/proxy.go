// Package mcpproxy puts writ in front of one MCP server, for a desktop client on stdio and for the gateway's
// Streamable HTTP alike.
//
// Nothing is relayed: each request to the server is built afresh from what was allowed. So a method, a field or a
// header that the proxy does not know never reaches the server.
package mcpproxy

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/mcp/mcplink"
	"github.com/writ/writ/internal/platform/pathguard"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// Authority says on whose behalf a request is made: the desktop's one task, or whoever called the gateway.
type Authority interface {
	// Admit gives the request's standing, with a policy as fresh as the last activation.
	Admit(ctx context.Context) (*Standing, error)
}

// Standing is what one request is decided with.
type Standing struct {
	// Writ may verify, settle and wait for approvals.
	Writ   *client.Client
	Bundle *policy.Bundle
	Agent  writv1.AgentName
	// Guard is nil if the server does not share writ's disk.
	Guard *pathguard.Guard
	// Console is the gateway's address as a browser reaches it, and Advice tells a person how to answer a call.
	// A model is told neither, since one with a shell could follow them.
	Console, Advice string

	// Hold gives the ticket to verify with, given the one that the request carries. It stays the one in use
	// until release is called.
	Hold func(ctx context.Context, carried client.Ticket) (held client.Ticket, release func(), err error)
	// Look describes a ticket that Hold gave. It is nil unless the ticket is live and serves the agent.
	Look func(ctx context.Context, held client.Ticket) (*writv1.Ticket, error)
	// Uncounted is set if the ticket is known to have no uses or budgets that a lost answer could waste.
	Uncounted bool
	// Purposes are those from which the proxy picks for a call that declares none.
	Purposes []writv1.Purpose
}

// DefaultWait leaves time to say that a call is pending before most clients give up, after a minute.
const DefaultWait = 45 * time.Second

// Config is what a proxy needs.
type Config struct {
	Server    mcplink.Server
	Authority Authority
	// Prefix goes before the server's names of its tools to make the policy's.
	Prefix string
	// Wait is how long a call waits for a person.
	Wait time.Duration
	Log  zerolog.Logger
}

// Proxy is writ in front of one server.
type Proxy struct {
	Config
	link   *mcplink.Link
	server *mcp.Server

	// peer is the one client on stdio, to which alone the server's own requests and news can be attributed.
	peer atomic.Pointer[mcp.ServerSession]
	// reported holds the closed features that have been logged and the last pins logged of each withheld tool,
	// and mirrored the pins that mirror has seen.
	reported, mirrored sync.Map
	// running maps a cancellable request over HTTP to its context.CancelFunc.
	running sync.Map

	life context.Context
	end  context.CancelFunc
	// calls is held for reading until a call is settled.
	calls sync.RWMutex
}

// New does not start the server yet.
func New(config Config) *Proxy {
	config.Wait = cmp.Or(config.Wait, DefaultWait)
	p := &Proxy{Config: config}
	p.life, p.end = context.WithCancel(context.Background())
	p.link = mcplink.New(config.Server, config.Log, p.client)
	p.server = mcp.NewServer(mcplink.Self, &mcp.ServerOptions{
		// Each client is told only of those that it may use.
		Capabilities: &mcp.ServerCapabilities{
			Tools: &mcp.ToolCapabilities{ListChanged: true}, Prompts: &mcp.PromptCapabilities{ListChanged: true},
			Resources: &mcp.ResourceCapabilities{ListChanged: true, Subscribe: true},
		},
		SubscribeHandler: p.subscribe, UnsubscribeHandler: p.unsubscribe,
	})
	p.server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (_ mcp.Result, err error) {
			defer func() { // The SDK recovers nothing, and the gateway serves others too.
				if cause := recover(); cause != nil {
					err = p.protocolError(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
				}
			}()
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(p.life, cancel)()
			if visit, overHTTP := ctx.Value(visitKey{}).(*visit); overHTTP {
				defer context.AfterFunc(visit.ctx, cancel)()
			} else {
				p.peer.Store(request.GetSession().(*mcp.ServerSession))
			}
			return p.route(ctx, method, request, next)
		}
	})
	return p
}

// Serve answers one client until it leaves or ctx ends.
func (p *Proxy) Serve(ctx context.Context, transport mcp.Transport) error {
	defer context.AfterFunc(ctx, p.end)()
	if err := p.server.Run(ctx, transport); ctx.Err() == nil {
		return err
	}
	return nil
}

// Close cancels the calls under way, and stops the server once they are settled.
func (p *Proxy) Close() {
	p.Settle()
	p.link.Close()
}

// Settle is the first half of Close, after which writ is no longer needed.
func (p *Proxy) Settle() {
	p.end()
	p.calls.Lock()
	defer p.calls.Unlock()
}

// route is the one list of what a client may ask.
func (p *Proxy) route(ctx context.Context, method string, request mcp.Request, next mcp.MethodHandler) (mcp.Result, error) {
	switch r := request.(type) {
	case *mcp.CallToolRequest:
		return p.call(ctx, r)
	case *mcp.ListToolsRequest:
		return p.listTools(ctx, r)
	case *mcp.ListResourcesRequest:
		return forward(ctx, p, policy.FeatureResources, r, &mcp.ListResourcesParams{Cursor: orEmpty(r.Params).Cursor}, (*mcp.ClientSession).ListResources)
	case *mcp.ServerRequest[*mcp.ListResourceTemplatesParams]:
		return forward(ctx, p, policy.FeatureResources, r, &mcp.ListResourceTemplatesParams{Cursor: orEmpty(r.Params).Cursor}, (*mcp.ClientSession).ListResourceTemplates)
	case *mcp.ReadResourceRequest:
		params := *r.Params
		return forward(ctx, p, policy.FeatureResources, r, &params, (*mcp.ClientSession).ReadResource)
	case *mcp.ListPromptsRequest:
		return forward(ctx, p, policy.FeaturePrompts, r, &mcp.ListPromptsParams{Cursor: orEmpty(r.Params).Cursor}, (*mcp.ClientSession).ListPrompts)
	case *mcp.GetPromptRequest:
		params := *r.Params
		return forward(ctx, p, policy.FeaturePrompts, r, &params, (*mcp.ClientSession).GetPrompt)
	case *mcp.CompleteRequest:
		params := *r.Params
		return forward(ctx, p, policy.FeatureCompletions, r, &params, (*mcp.ClientSession).Complete)
	case *mcp.ServerRequest[*mcp.SetLoggingLevelParams]: //nolint:staticcheck // Earlier revisions have it.
		if err := p.setLevel(ctx, r); err != nil {
			return nil, err
		}
	case *mcp.SubscriptionsListenRequest:
		if err := p.narrowListening(ctx, r); err != nil {
			return nil, err
		}
		ctx = p.whileAdmitted(ctx)
	}
	// The SDK itself answers the rest: the handshake, ping, subscriptions and notifications.
	result, err := next(ctx, method, request)
	if err != nil {
		return nil, err
	}
	switch hello := result.(type) {
	case *mcp.InitializeResult:
		hello.Capabilities, hello.Instructions, err = p.offer(ctx, false)
	case *mcp.DiscoverResult:
		hello.Capabilities, hello.Instructions, err = p.offer(ctx, true)
		hello.Cacheable = mcp.Cacheable{CacheScope: "private"}
	}
	return result, err
}

func orEmpty[T any](params *T) *T { return cmp.Or(params, new(T)) }

func invalid(message string) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: message}
}
