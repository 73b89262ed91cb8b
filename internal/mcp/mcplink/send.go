package mcplink

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Request makes one call on the session, and uses token if it asks for progress.
type Request func(ctx context.Context, session *mcp.ClientSession, token string) error

// Send gives a request's result as the server wrote it, after all its progress. The error is the server's own
// *jsonrpc.Error, an [*Outage], or the context's. A request that is given up on is cancelled at the server.
func (c *Conn) Send(ctx context.Context, request Request, progress func(*mcp.ProgressNotificationParams)) (jsontext.Value, error) {
	return c.exchange(ctx, c.newExchange(), request, progress)
}

func (c *Conn) newExchange() *exchange {
	return &exchange{token: "writ-" + strconv.FormatInt(c.tokens.Add(1), 10), progress: make(chan *mcp.ProgressNotificationParams, 64)}
}

// Call is Send for a tool. Its arguments are valid JSON, and params has a Meta.
func (c *Conn) Call(ctx context.Context, params mcp.CallToolParams, arguments jsontext.Value, progress func(*mcp.ProgressNotificationParams)) (jsontext.Value, error) {
	x := c.newExchange()
	params.Meta["progressToken"], params.Arguments = x.token, json.RawMessage(arguments)
	// The SDK reads what it encodes. That is needed only to make headers of arguments, or one line of several.
	if !c.tap.overHTTP && bytes.IndexByte(arguments, '\n') < 0 && bytes.IndexByte(arguments, '\r') < 0 {
		x.arguments, params.Arguments = arguments, json.RawMessage(argumentsMark)
	}
	return c.exchange(ctx, x, func(ctx context.Context, session *mcp.ClientSession, _ string) error {
		_, err := session.CallTool(ctx, &params)
		return err
	}, progress)
}

func (c *Conn) exchange(ctx context.Context, x *exchange, request Request, progress func(*mcp.ProgressNotificationParams)) (jsontext.Value, error) {
	// The SDK keeps a client's revision in its context, and would send that to the server.
	sending, cancel := context.WithCancel(context.WithValue(context.Background(), exchangeKey{}, x))
	defer cancel()
	defer c.tap.forget(x)
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = request(sending, c.Session, x.token)
	}()
	timeout := c.link.server.Timeout
	silence := time.NewTimer(timeout)
	defer silence.Stop()
	for {
		select {
		case note := <-x.progress:
			progress(note)
			silence.Reset(timeout)
		case <-done:
			for len(x.progress) > 0 {
				progress(<-x.progress)
			}
			return c.outcome(x, err)
		case <-ctx.Done():
			cancel()
			<-done
			return nil, ctx.Err()
		case <-silence.C:
			cancel()
			<-done
			c.tools.expire() // The next call asks for the list first, and so finds out whether the server lives.
			return nil, &Outage{What: fmt.Sprintf("gave no answer and no progress for %s", timeout), Reached: true, silent: true}
		}
	}
}

func (c *Conn) outcome(x *exchange, err error) (jsontext.Value, error) {
	answer := x.answer.Load()
	if answer != nil && answer.Error == nil {
		return jsontext.Value(answer.Result), nil
	}
	if answer != nil && answer.Error == error(errUnreadable) { //nolint:errorlint // Is goes by the code, which a server may use too.
		return nil, &Outage{What: "sent an answer that is not valid JSON-RPC, such as one with NaN in it", Reached: true}
	}
	if outage, named := errors.AsType[*Outage](err); named {
		return nil, &Outage{What: outage.What, Cause: outage.Cause, Reached: x.sent.Load()}
	}
	// The SDK wraps one of its own in a failure to send, with a code outside those that servers use.
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && (answer != nil || isServers(refusal.Code)) {
		return nil, refusal
	}
	outage := &Outage{What: "could not be reached, or broke off", Cause: err, Reached: x.sent.Load()}
	outage.Stale = !outage.Reached && c.lost()
	if fault := c.tap.fault.Load(); fault != nil && errors.Is(*fault, errTooLong) {
		outage.What = "was stopped: " + (*fault).Error()
	} else if c.link.server.URL == "" {
		outage.What = "stopped: " + c.tap.stop().Error()
	} else {
		c.tools.expire()
	}
	return nil, outage
}

// isServers tells the error in the body of an HTTP failure from the SDK's own, which lie from -32000 to -32009.
func isServers(code int64) bool { return code > -32000 || code < -32009 }
