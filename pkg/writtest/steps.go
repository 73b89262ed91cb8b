package writtest

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// Do is client.Do for an operation that must not fail.
func Do[Req, Rep proto.Message](w *Writ, c *client.Client, op api.Op[Req, Rep], request Req) Rep {
	w.t.Helper()
	reply, err := client.Do(w.t.Context(), c, op, request)
	w.must(string(op.Name), err)
	return reply
}

// StartTask starts one of the policy's tasks as the application.
func (w *Writ) StartTask(task client.Task) (client.Thread, client.Ticket) {
	w.t.Helper()
	thread, ticket, err := w.App().Start(w.t.Context(), task)
	w.must("starting a task", err)
	return thread, ticket
}

// Open opens a thread as the application.
func (w *Writ) Open(task client.Task) client.Thread {
	w.t.Helper()
	thread, err := w.App().OpenThread(w.t.Context(), task)
	w.must("opening a thread", err)
	return thread
}

// Issue gives a ticket in a new thread of the user, an object with an "id".
func (w *Writ) Issue(user any, terms client.Terms) client.Ticket {
	w.t.Helper()
	return w.IssueIn(w.Open(client.Task{User: user}), terms)
}

// IssueIn gives a ticket in a thread.
func (w *Writ) IssueIn(thread client.Thread, terms client.Terms) client.Ticket {
	w.t.Helper()
	ticket, err := thread.Issue(w.t.Context(), terms)
	w.must("issuing a ticket", err)
	return ticket
}

// Serve hosts tools on the bus.
func (w *Writ) Serve(tools ...client.Tool) {
	w.t.Helper()
	onBus := *w
	onBus.url = w.NATSURL
	host, err := onBus.ToolHost().Serve(tools...)
	w.must("serving tools", err)
	w.t.Cleanup(host.Close)
}

// Verify has a call decided, as a tool host would, without running or settling it.
func (w *Writ) Verify(agent writv1.AgentName, ticket client.Ticket, call client.Call) *writv1.VerifyReply {
	w.t.Helper()
	request := &writv1.VerifyRequest{
		CapID: ticket.ID, CapToken: ticket.Token(), Agent: agent, Tool: call.Tool,
		Purpose: call.Purpose, Intent: call.Intent, IdempotencyKey: call.IdempotencyKey,
	}
	if call.Params != nil {
		request.Params = jsonvalue.Encode(call.Params)
	}
	return Do(w, w.ToolHost(), api.Verify, request)
}

// patience is how long the audit log may take to catch up on a busy machine.
const patience = 30 * time.Second

// Events waits until the audit log has at least n events that match, and returns the query's page.
func (w *Writ) Events(n int, query *writv1.AuditQueryRequest) []*writv1.Event {
	w.t.Helper()
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		events := Do(w, w.Admin(), api.AuditQuery, query).Events
		if len(events) >= n {
			return events
		}
		if time.Since(start) > patience {
			w.t.Fatalf("writtest: the audit log has %d events for %v, not %d: %v", len(events), query, n, events)
		}
	}
}
