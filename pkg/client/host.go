package client

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/writ/writ/internal/platform/traceparent"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// HostLimits bound a [Host].
type HostLimits struct {
	// Calls is how many run at once; the default is 256. One more is refused as overloaded, and spends nothing.
	Calls int
	// Time is when a call's context ends; the default is a minute.
	Time time.Duration
}

// Host serves tools on the bus. Hosts of the same tool share its calls.
type Host struct {
	client  *Client
	bus     *bus
	timeout time.Duration
	slots   chan struct{}
	subs    []*nats.Subscription
	// working counts open subscriptions and running calls.
	working sync.WaitGroup
}

// Serve returns once the tools can be called, and serves them until the host is closed.
func (c *Client) Serve(tools ...Tool) (*Host, error) { return c.ServeWithin(HostLimits{}, tools...) }

// ServeWithin is [Client.Serve] with other limits.
func (c *Client) ServeWithin(limits HostLimits, tools ...Tool) (*Host, error) {
	b, err := c.onBus("serving tools")
	if err != nil {
		return nil, err
	}
	if limits.Calls < 0 || limits.Time < 0 {
		return nil, writv1.InvalidRequest.Errorf("a host's limits may not be negative")
	}
	h := &Host{client: c, bus: b, timeout: cmp.Or(limits.Time, time.Minute), slots: make(chan struct{}, cmp.Or(limits.Calls, 256))}
	for _, tool := range tools {
		if err := h.listen(tool); err != nil {
			h.Close()
			return nil, err
		}
	}
	return h, nil
}

func (h *Host) listen(tool Tool) error {
	if err := checkToolName(tool.name); err != nil {
		return err
	}
	subject := api.CallSubject(h.client.caller.Scope, writv1.AnyAgent, tool.name)
	for _, sub := range h.subs {
		if sub.Subject == subject {
			return writv1.InvalidRequest.Errorf("two tools are named %s", tool.name)
		}
	}
	before, _, _ := strings.Cut(subject, string(writv1.AnyAgent))
	sub, err := h.bus.subscribe(subject, "tools", func(message *nats.Msg) {
		agent, _, _ := strings.Cut(strings.TrimPrefix(message.Subject, before), ".")
		h.admit(tool, writv1.AgentName(agent), message)
	})
	if err != nil {
		return err
	}
	h.working.Add(1)
	sub.SetClosedHandler(func(string) { h.working.Done() })
	h.subs = append(h.subs, sub)
	return nil
}

func (h *Host) admit(tool Tool, agent writv1.AgentName, message *nats.Msg) {
	// The bus does not check reply subjects, and this host may write to every agent's inbox.
	if !api.InInbox(writv1.Caller{Scope: h.client.caller.Scope, Role: writv1.RoleAgent, Name: string(agent)}, message.Reply) {
		h.client.log.Warn("writ: dropped a call whose reply subject is outside the agent's inbox", "tool", tool.name, "agent", agent)
		return
	}
	encoding := api.Encoding(message.Header.Get(api.HeaderContentType) == api.ContentProtobuf)
	select {
	case h.slots <- struct{}{}:
		h.working.Go(func() { h.reply(message.Reply, encoding, h.answer(tool, agent, encoding, message)) })
	default:
		h.reply(message.Reply, encoding, refusal(writv1.Overloaded.Errorf("the tool host is running its limit of %d calls", cap(h.slots))))
	}
}

// answer frees its slot before the reply goes out, so that a caller who keeps to the limit is never refused.
func (h *Host) answer(tool Tool, agent writv1.AgentName, encoding api.Encoding, message *nats.Msg) *writv1.CallReply {
	defer func() { <-h.slots }()
	call, token := &writv1.CallRequest{}, writv1.Token(message.Header.Get(api.HeaderCapToken))
	if err := encoding.DecodeRequest(message.Data, call); err != nil {
		return refusal(err)
	}
	if token == "" {
		return refusal(writv1.InvalidRequest.Errorf("the header %s is required", api.HeaderCapToken))
	}
	ctx, cancel := context.WithTimeout(traceparent.From(context.Background(), message.Header), h.timeout)
	defer cancel()
	return h.client.Run(ctx, tool, agent, token, call)
}

func refusal(err error) *writv1.CallReply { return &writv1.CallReply{Error: writv1.AsFailure(err)} }

func (h *Host) reply(subject string, encoding api.Encoding, reply *writv1.CallReply) {
	body, err := encode(encoding, reply, api.MaxMessageBytes)
	if err != nil {
		reply.Result, reply.Error = nil, writv1.AsFailure(err)
		reply.Error.Message = "the tool ran, but its answer cannot be sent: " + reply.Error.Message
		body, err = encoding.Encode(reply)
	}
	if err == nil {
		err = h.bus.send(context.Background(), func() error { return h.bus.conn.Publish(subject, body) })
	}
	if err != nil {
		h.client.log.Error("writ: could not reply to a call", "error", err)
	}
}

// Close takes no more calls, and returns once those that arrived are answered and settled.
func (h *Host) Close() {
	for _, sub := range h.subs {
		if !h.bus.conn.IsConnected() || sub.Drain() != nil {
			_ = sub.Unsubscribe() // It fails only if it has ended already.
		}
	}
	h.working.Wait()
	if h.bus.conn.IsConnected() {
		_ = h.bus.conn.FlushTimeout(time.Second)
	}
}
