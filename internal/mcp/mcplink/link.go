// Package mcplink is the client side of an MCP proxy: it starts or dials one server, keeps it running, and gives
// its results as they were written.
package mcplink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"
)

const (
	// Stateless is the first revision without initialize and without requests from server to client.
	Stateless = "2026-07-28"
	// Stateful is the last revision with them.
	Stateful = "2025-11-25"
	// HeaderRevision names the revision of an HTTP request.
	HeaderRevision = "Mcp-Protocol-Version"
)

// Self is how writ names itself to clients and servers.
var Self = &mcp.Implementation{Name: "writ", Version: "1"}

// Link is one server. It connects on first use, and again after the server has died. It is safe for concurrent use.
type Link struct {
	server Server
	log    zerolog.Logger
	// client makes the SDK's client for a connection, and names the revision to ask for.
	client func() (*mcp.Client, string)

	life context.Context
	end  context.CancelFunc
	mu   sync.Mutex
	// latest is the last attempt to connect.
	latest *attempt
	// lines counts the connections whose process may still run, those that were replaced included.
	lines sync.WaitGroup
}

type attempt struct {
	done  chan struct{}
	ended time.Time
	conn  *Conn
	err   error
}

// Conn is one connection to the server.
type Conn struct {
	// Session is for what has no result to pass on.
	Session *mcp.ClientSession

	link *Link
	tap  *tap
	// gone is closed once the connection has ended.
	gone   chan struct{}
	tokens atomic.Int64
	tools  toolCache
}

// New does not connect yet. client is called for each connection.
func New(server Server, log zerolog.Logger, client func() (_ *mcp.Client, revision string)) *Link {
	server.Timeout = cmp.Or(server.Timeout, DefaultTimeout)
	l := &Link{server: server, log: log, client: client}
	l.life, l.end = context.WithCancel(context.Background())
	return l
}

// NewClient makes a client that never answers input_required by itself, and offers only what options says.
func NewClient(options mcp.ClientOptions) *mcp.Client {
	options.MultiRoundTrip = &mcp.MultiRoundTripOptions{Disabled: true}
	options.Capabilities = cmp.Or(options.Capabilities, &mcp.ClientCapabilities{})
	return mcp.NewClient(Self, &options)
}

// pause is how long a failure to connect stands before the next try.
const pause = time.Second

// Conn gives the live connection. Its error is an [*Outage], or the context's.
func (l *Link) Conn(ctx context.Context) (*Conn, error) {
	l.mu.Lock()
	a := l.latest
	if a == nil || isClosed(a.done) && (a.err != nil && time.Since(a.ended) > pause || a.err == nil && a.conn.lost()) {
		a = &attempt{done: make(chan struct{})}
		l.latest = a
		go func() {
			defer close(a.done)
			a.conn, a.err = l.connect()
			a.ended = time.Now()
		}()
	}
	l.mu.Unlock()
	select {
	case <-a.done:
		return a.conn, a.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *Conn) lost() bool { return isClosed(c.gone) || c.tap.fault.Load() != nil }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (l *Link) connect() (*Conn, error) {
	client, revision := l.client()
	if l.server.SSE {
		revision = Stateful
	}
	conn, err := l.open(client, revision)
	switch outage, failed := errors.AsType[*Outage](err); {
	case !failed || outage.final:
	case revision >= Stateless:
		// Some older servers exit or fall silent when the first request is not initialize.
		conn, err = l.open(client, Stateful)
	case errors.As(outage.Cause, new(*jsonrpc.Error)):
		// One that refuses initialize may have only the stateless revision.
		if later, failed := l.open(client, Stateless); failed == nil {
			conn, err = later, nil
		}
	}
	if err != nil && l.life.Err() == nil {
		l.log.Error().Msg(Detail(err))
	}
	return conn, err
}

func (l *Link) open(client *mcp.Client, revision string) (_ *Conn, err error) {
	// A short timeout for calls must leave time for npx to fetch the server.
	patience := max(l.server.Timeout, DefaultTimeout)
	if revision >= Stateless {
		patience = 20 * time.Second
	}
	ctx, cancel := context.WithTimeout(l.life, patience)
	defer cancel()
	c := &Conn{link: l, gone: make(chan struct{})}
	c.tap = &tap{overHTTP: l.server.URL != "", changed: c.tools.expire, byID: map[jsonrpc.ID]*exchange{}, byToken: map[string]*exchange{}}
	var agreed atomic.Pointer[string]
	agreed.Store(new(""))
	client.AddSendingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			result, err := next(ctx, method, request)
			if hello, ok := result.(*mcp.InitializeResult); ok && err == nil {
				agreed.Store(&hello.ProtocolVersion)
			}
			return result, err
		}
	})
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case l.server.URL != "":
		c.tap.line, err = l.server.dial(ctx, func() string { return *agreed.Load() }, func() { c.tap.fault.Store(&mcp.ErrSessionMissing) })
	default:
		c.tap.line, err = l.server.start(l.log)
	}
	if outage, named := errors.AsType[*Outage](err); named {
		return nil, outage
	} else if err != nil {
		return nil, &Outage{What: "could not be started", Cause: err}
	}
	if c.Session, err = client.Connect(ctx, c.tap, &mcp.ClientSessionOptions{ProtocolVersion: revision}); err != nil {
		ended := c.tap.stop()
		switch outage, named := errors.AsType[*Outage](err); {
		case named:
			return nil, outage
		case ctx.Err() != nil:
			return nil, &Outage{What: fmt.Sprintf("did not answer within %s of starting", patience)}
		case l.server.URL != "":
			return nil, &Outage{What: "could not be reached", Cause: err}
		}
		return nil, &Outage{What: "failed at start: " + ended.Error(), Cause: err}
	}
	agreed.Store(&c.Session.InitializeResult().ProtocolVersion)
	l.lines.Add(1)
	go func() {
		_ = c.Session.Wait() // How the process ended says more.
		close(c.gone)
		_ = c.tap.stop()
		l.lines.Done()
		if ended := c.stop(); l.life.Err() == nil {
			l.log.Error().Msgf("the MCP server stopped: %v; the next request starts it again", ended)
		}
	}()
	return c, nil
}

// Close stops the server, and waits for any hung one that it replaced to be killed.
func (l *Link) Close() {
	l.end()
	l.mu.Lock()
	a := l.latest
	l.mu.Unlock()
	if a != nil {
		<-a.done
		if a.conn != nil {
			_ = a.conn.stop()
		}
	}
	l.lines.Wait()
}

// stop says how the connection ended. Only closing the session ends its stream of news over HTTP.
func (c *Conn) stop() error {
	ended := c.tap.stop()
	_ = c.Session.Close() // It repeats the same.
	return ended
}

// Outage is a server that died, hung or could not be reached. Its text is fit for a model; its Cause may name
// hosts and files.
type Outage struct {
	What  string
	Cause error
	// Reached is set if the server may have had the request.
	Reached bool
	// Stale is set if it certainly did not, because the connection had ended. A new one may do.
	Stale bool
	// AwaitsSignIn is set while the person is signing in.
	AwaitsSignIn bool
	// silent is set for a server that hangs, and final where another revision would fare no better.
	silent, final bool
}

func (o *Outage) Error() string { return "the MCP server " + o.What }

// Detail is an error's text for an operator.
func Detail(err error) string {
	if outage, ok := errors.AsType[*Outage](err); ok && outage.Cause != nil {
		return fmt.Sprintf("%v: %v", outage, outage.Cause)
	}
	return err.Error()
}
