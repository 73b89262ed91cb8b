package client_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func TestAHostTakesTheAgentFromTheSubjectAndAnswersOnlyInItsInbox(t *testing.T) {
	w := start(t)
	var runs atomic.Int64
	host, err := w.ToolHost().Serve(client.NewTool("box.read", func(context.Context, client.Allowed, writv1.JSON) (int64, error) { return runs.Add(1), nil }))
	must(t, err)
	ticket, conn := w.Issue(kim, clerkTerms(nil)), w.Agent("clerk").NATS()
	if reply, err := w.Agent("other").Call(t.Context(), ticket, readOne); reply.Reason != writv1.ReasonWrongAgent || err != nil {
		t.Errorf("another agent with the ticket got %v, %v", reply, err)
	}

	subject, secret := api.CallSubject(w.Scope, "clerk", "box.read"), nats.Header{api.HeaderCapToken: {ticket.Token().Reveal()}}
	good := `{"cap_id":"` + string(ticket.ID) + `","params":{"id":1}}`
	for _, reply := range []string{"", api.InboxPrefix(w.Agent("other").Caller()) + ".x", api.InboxPrefix(w.Agent("clerk").Caller()) + "2.x"} {
		must(t, conn.PublishMsg(&nats.Msg{Subject: subject, Reply: reply, Header: secret, Data: []byte(good)}))
	}
	for _, c := range []struct {
		header     nats.Header
		body, want string
	}{
		{secret, `{"agent":"other",` + good[1:], `unknown field \"agent\"`},
		{secret, `{`, "not valid JSON"},
		{nil, good, "Writ-Cap-Token is required"},
		{secret, good, `"reason":"ok"`},
	} {
		answer, err := conn.RequestMsg(&nats.Msg{Subject: subject, Header: c.header, Data: []byte(c.body)}, time.Minute)
		must(t, err)
		if !strings.Contains(string(answer.Data), c.want) {
			t.Errorf("%s got %s", c.body, answer.Data)
		}
	}
	host.Close()
	if runs.Load() != 1 {
		t.Errorf("the tool ran %d times, and one call could be answered", runs.Load())
	}
}

func TestAFullHostRefusesWithoutSpendingAndClosingFinishesItsCalls(t *testing.T) {
	w := start(t)
	entered, release := make(chan struct{}), make(chan struct{})
	host, err := w.ToolHost().ServeWithin(client.HostLimits{Calls: 1}, client.NewTool("box.read", func(context.Context, client.Allowed, writv1.JSON) (string, error) {
		close(entered)
		<-release
		return "done", nil
	}))
	must(t, err)
	clerk, ticket, first := w.Agent("clerk"), w.Issue(kim, clerkTerms(client.Uses(2))), make(chan *writv1.CallReply, 1)
	go func() {
		reply, _ := clerk.Call(t.Context(), ticket, readOne)
		first <- reply
	}()
	<-entered
	_, err = clerk.Call(t.Context(), ticket, readOne)
	wantError(t, err, writv1.Overloaded)
	if got := state(w, ticket); got != writv1.TicketLive {
		t.Errorf("after a refused call the ticket is %s", got)
	}

	time.AfterFunc(50*time.Millisecond, func() { close(release) })
	host.Close()
	w.ToolHost().Close()
	if result, err := client.Result[string](<-first); result != "done" {
		t.Errorf("the call under way gave %q, %v", result, err)
	}
	_, err = clerk.Call(t.Context(), ticket, readOne)
	wantError(t, err, writv1.NotFound)
}

func TestWhatCannotBeServedOrCalledIsSaidAtOnce(t *testing.T) {
	w := start(t)
	_, err := w.ToolHost("search").Serve(echo("search"), echo("box.read"))
	wantError(t, err, writv1.Forbidden)
	_, err = w.ToolHost().Serve(echo("search"), echo("search"))
	wantError(t, err, writv1.InvalidRequest)
	_, err = w.OverHTTP().ToolHost().Serve(echo("search"))
	wantError(t, err, writv1.InvalidRequest)

	w.Serve(client.NewTool("box.read", func(context.Context, client.Allowed, writv1.JSON) (string, error) {
		return strings.Repeat("x", api.MaxMessageBytes), nil
	}))
	ticket := w.Issue(kim, clerkTerms(nil))
	for _, c := range []struct {
		call client.Call
		want writv1.Code
	}{
		{client.Call{Tool: "search"}, writv1.NotFound},
		{client.Call{Tool: "box.read reply"}, writv1.InvalidRequest},
		{client.Call{Tool: ">"}, writv1.InvalidRequest},
		{client.Call{Tool: "box.read", Params: writv1.JSON(`{"id":`)}, writv1.InvalidRequest},
		{client.Call{Tool: "box.read", Params: writv1.JSON(`{"id":1,"id":2}`)}, writv1.InvalidRequest},
		{client.Call{Tool: "search", Params: `{"text":"in a string"}`}, writv1.InvalidRequest},
		{readOne, writv1.TooLarge},
	} {
		reply, err := w.Agent("clerk").Call(t.Context(), ticket, c.call)
		wantError(t, err, c.want)
		if reply.Error.GetCode() != c.want {
			t.Errorf("%s: the model would see %v", c.call.Tool, reply)
		}
	}
	_, err = w.App().Call(t.Context(), ticket, readOne)
	wantError(t, err, writv1.Forbidden)
}
