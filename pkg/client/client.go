// Package client calls writ from Go, over NATS or HTTP.
//
// Three rules hold throughout:
//
//   - A denial is a value with a reason code. An error is a failure, and errors.Is matches it against a
//     [writv1.Code]. Neither is ever an allow.
//   - A [Client] and a [Ticket] never print their secrets, wherever they are stored.
//   - A tool runs only with the arguments that writ allowed, digit for digit.
//
// [Do] calls any operation in package api. The rest is a short way to do what each role does most:
// [Client.OpenThread] for an application, [Client.Call] for an agent, [Client.Delegate] for a supervisor and
// [Client.Serve] for a tool host.
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// Client is one credential's connection. It is safe for concurrent use.
type Client struct {
	caller    writv1.Caller
	transport transport
	log       *slog.Logger
	closed    *atomic.Bool
}

type transport interface {
	// exchange sends a valid request once and fills in the reply, within the operation's patience.
	exchange(ctx context.Context, op *api.Spec, request, reply proto.Message) error
	close()
}

type settings struct {
	scope writv1.Scope
	tls   *tls.Config
	log   *slog.Logger

	tokenFile string
	role      writv1.Role
	name      string
}

// Option is a setting for [Connect].
type Option func(*settings)

// WithScope picks the scope in which the admin of all scopes or a workload's JWT acts; the default is default/dev.
// Any other credential has its own scope, and is forbidden to name another.
func WithScope(scope writv1.Scope) Option { return func(s *settings) { s.scope = scope } }

// WithTLS sets the roots to trust and the client's certificate. It needs an https, tls or wss URL.
func WithTLS(config *tls.Config) Option { return func(s *settings) { s.tls = config } }

// WithLog says where to report what has no caller to go to, such as a tool's internal error.
// The default is slog.Default.
func WithLog(log *slog.Logger) Option { return func(s *settings) { s.log = log } }

// Connect picks the transport by the URL: http and https, or nats, tls, ws and wss for the bus, where commas
// may separate several servers. A connection to the bus comes back by itself until the client is closed.
func Connect(url string, token writv1.Token, options ...Option) (*Client, error) {
	s := settings{log: slog.Default()}
	for _, option := range options {
		option(&s)
	}
	source, err := newTokenSource(token, s.tokenFile)
	if err != nil {
		return nil, err
	}
	caller, err := actingAs(source(), s)
	if err != nil {
		return nil, err
	}
	c := &Client{caller: caller, log: s.log, closed: new(atomic.Bool)}
	switch scheme, _, _ := strings.Cut(strings.ToLower(url), "://"); {
	case s.tls != nil && (scheme == "http" || scheme == "nats" || scheme == "ws"):
		err = writv1.InvalidRequest.Errorf("TLS settings need a URL that begins with https://, tls:// or wss://, not %s://", scheme)
	case scheme == "http" || scheme == "https":
		c.transport, err = newWeb(url, source, caller.Scope, s)
	case scheme == "nats" || scheme == "tls" || scheme == "ws" || scheme == "wss":
		c.transport, err = dialBus(url, source, caller, s)
	default:
		err = writv1.InvalidRequest.Errorf("the server's URL must begin with http://, https://, nats://, tls://, ws:// or wss://")
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Exchange sends a valid request once and fills in the reply.
type Exchange func(ctx context.Context, op *api.Spec, request, reply proto.Message) error

func (e Exchange) exchange(ctx context.Context, op *api.Spec, request, reply proto.Message) error {
	ctx, cancel := patient(ctx, op.Patience)
	defer cancel()
	return e(ctx, op, request, reply)
}

func (Exchange) close() {}

// Over is a client on a transport of the caller's own, which must act as caller.
func Over(exchange Exchange, caller writv1.Caller, log *slog.Logger) *Client {
	return &Client{caller: caller, transport: exchange, log: log, closed: new(atomic.Bool)}
}

// Caller is whom the client acts as.
func (c *Client) Caller() writv1.Caller { return c.caller }

// Close ends the connection. Close a [Host] first, so that its calls are settled.
func (c *Client) Close() {
	c.closed.Store(true)
	c.transport.close()
}

func (c *Client) String() string { return string(c.caller.LogName()) + " in " + string(c.caller.Scope) }

// Do calls an operation once:
//
//	ticket, err := client.Do(ctx, c, api.TicketGet, &writv1.TicketRequest{CapID: id})
//
// After a writv1.Unavailable failure the operation may or may not have taken effect.
func Do[Req, Rep proto.Message](ctx context.Context, c *Client, op api.Op[Req, Rep], request Req) (Rep, error) {
	reply, err := c.Send(ctx, op.Spec, request)
	typed, _ := reply.(Rep)
	return typed, err
}

// slack is how much longer than a service the client waits, so that the service's own failure arrives first.
const slack = 2 * time.Second

func patient(ctx context.Context, patience time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, max(5*time.Second, patience)+slack)
}

// Send is [Do] for an operation that is chosen at run time.
func (c *Client) Send(ctx context.Context, op *api.Spec, request proto.Message) (proto.Message, error) {
	if !request.ProtoReflect().IsValid() {
		request = op.NewRequest()
	}
	// The binary form cannot tell an empty list from one left out, which may mean "inherit everything".
	if err := api.Validate(request); err != nil {
		return nil, err
	}
	reply := op.NewReply()
	if err := c.transport.exchange(ctx, op, request, reply); err != nil {
		return nil, unanswered(ctx, string(op.Name), err)
	}
	return reply, nil
}

// unanswered makes any error a failure with a code, keeping the cause if the caller's own context ended.
func unanswered(ctx context.Context, what string, err error) error {
	if _, coded := errors.AsType[*writv1.Failure](err); coded {
		return err
	}
	failure := writv1.Unavailable.Errorf("%s got no answer: %v", what, err)
	if ctx.Err() != nil {
		return &caused{failure, ctx.Err()}
	}
	return failure
}

// caused reads as its failure and also matches its cause.
type caused struct{ failure, cause error }

func (c *caused) Error() string   { return c.failure.Error() }
func (c *caused) Unwrap() []error { return []error{c.failure, c.cause} }

const tries = 4

// insist is Do for a request that is safe to repeat: it asks again when the answer is lost.
func insist[Req, Rep proto.Message](ctx context.Context, c *Client, op api.Op[Req, Rep], request Req) (Rep, error) {
	for try, pause := 1, 25*time.Millisecond; ; try, pause = try+1, pause*5 {
		reply, err := Do(ctx, c, op, request)
		// A scope that is overloaded should hear less, unless the request finishes work already begun.
		again := errors.Is(err, writv1.Unavailable) || (errors.Is(err, writv1.Overloaded) && op.Spec == api.Settle.Spec)
		if !again || try == tries || !sleep(ctx, pause) {
			return reply, err
		}
	}
}

// sleep reports whether the whole time passed.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
