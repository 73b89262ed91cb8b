package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

// through runs one call of a function that returns its own arguments.
func through[P any](t *testing.T, w *writtest.Writ, tool writv1.ToolName, params string) *writv1.CallReply {
	ticket := w.Issue(kim, clerkTerms(nil))
	same := client.NewTool(tool, func(_ context.Context, _ client.Allowed, p P) (P, error) { return p, nil })
	return w.ToolHost().Run(t.Context(), same, "clerk", ticket.Token(), &writv1.CallRequest{CapID: ticket.ID, Params: writv1.JSON(params)})
}

type numbered[N any] struct {
	ID string `json:"id"`
	N  N      `json:"n"`
}

func TestAFunctionGetsExactlyTheAllowedArgumentsOrDoesNotRun(t *testing.T) {
	w := start(t)
	const long, nested = `{"id":"1","n":7300000000000000123}`, `{"id":"1","n":[{"a":0.10},1E+2,"<&>",null]}`
	for _, c := range []struct {
		reply *writv1.CallReply
		want  string
	}{
		{through[client.Object](t, w, "box.read", nested), nested},
		{through[writv1.JSON](t, w, "box.read", nested), nested},
		{through[numbered[json.RawMessage]](t, w, "box.read", nested), nested},
		{through[numbered[any]](t, w, "box.read", long), long},
		{through[numbered[int64]](t, w, "box.read", long), long},
		{through[numbered[json.Number]](t, w, "box.read", long), long},
		{through[numbered[float64]](t, w, "box.read", `{"id":"1","n":-19.990}`), `{"id":"1","n":-19.99}`},
		{through[client.Object](t, w, "search", `{"owner":"lee"}`), `{"owner":"kim"}`},
	} {
		if c.reply.Result.String() != c.want {
			t.Errorf("wanted %s, got %v", c.want, c.reply)
		}
	}
	type dollars float64
	for name, reply := range map[string]*writv1.CallReply{
		"a rounded number":         through[numbered[float64]](t, w, "box.read", long),
		"a rounded named number":   through[numbered[dollars]](t, w, "box.read", long),
		"a rounded number, nested": through[numbered[[]*float32]](t, w, "box.read", `{"id":"1","n":[16777217]}`),
		"a number out of range":    through[numbered[float64]](t, w, "box.read", `{"id":"1","n":1e399}`),
		"a name in another case":   through[numbered[int]](t, w, "box.read", `{"id":"1","N":1}`),
		"a constraint's filter": through[struct {
			Text string `json:"text"`
		}](t, w, "search", `{"text":"a"}`),
	} {
		if reply.Error.GetCode() != writv1.ToolNotReached || reply.Result != nil {
			t.Errorf("%s: %v", name, reply)
		}
	}
}

func TestAFunctionsErrorIsSettledAndItsTextKeptFromTheModel(t *testing.T) {
	w := start(t)
	internal := errors.New("db.internal refused CANARY")
	for name, c := range map[string]struct {
		fn      func() error
		outcome writv1.Outcome
		code    writv1.Code
		says    string
	}{
		"success":     {func() error { return nil }, writv1.OutcomeSucceeded, "", ""},
		"an error":    {func() error { return internal }, writv1.OutcomeFailed, writv1.ToolFailed, "the tool failed"},
		"a failure":   {func() error { return writv1.NotFound.Errorf("CANARY") }, writv1.OutcomeFailed, writv1.ToolFailed, "the tool failed"},
		"words":       {func() error { return fmt.Errorf("CANARY: %w", client.TellModel("box %d is empty", 1)) }, writv1.OutcomeFailed, writv1.ToolFailed, "box 1 is empty"},
		"not reached": {func() error { return fmt.Errorf("x: %w", client.NotReached(internal)) }, writv1.OutcomeNotReached, writv1.ToolNotReached, "no effect"},
		"unknown":     {func() error { return client.Unknown(internal) }, writv1.OutcomeUnknown, writv1.ToolOutcomeUnknown, "may or may not"},
		"a time-out":  {func() error { return context.DeadlineExceeded }, writv1.OutcomeUnknown, writv1.ToolOutcomeUnknown, "may or may not"},
		"a panic":     {func() error { panic(client.NotReached(internal)) }, writv1.OutcomeUnknown, writv1.ToolOutcomeUnknown, "may or may not"},
	} {
		host, err := w.ToolHost().Serve(client.NewTool("box.read", func(context.Context, client.Allowed, writv1.JSON) (any, error) { return nil, c.fn() }))
		must(t, err)
		ticket, call := w.Issue(kim, clerkTerms(client.Uses(1))), readOne
		call.IdempotencyKey = "k"
		reply, err := w.Agent("clerk").Call(t.Context(), ticket, call)
		host.Close()
		if reply.Error.GetCode() != c.code || (err != nil) != (c.code != "") || !strings.Contains(reply.Error.GetMessage(), c.says) || strings.Contains(reply.String(), "CANARY") {
			t.Errorf("%s: %v, %v", name, reply, err)
		}
		if got := w.Events(1, &writv1.AuditQueryRequest{CapID: ticket.ID, Kind: writv1.EventSettled})[0].Outcome; got != c.outcome {
			t.Errorf("%s was settled as %s", name, got)
		}
		if got := state(w, ticket); (got == writv1.TicketLive) != (c.outcome == writv1.OutcomeNotReached) {
			t.Errorf("after %s the ticket is %s", name, got)
		}
	}
}

func TestALostAnswerIsAskedForAgainAndSpendsOnce(t *testing.T) {
	w := start(t)
	var seen sync.Map
	proxy := proxyTo(t, w.HTTPURL)
	lossy := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if _, again := seen.LoadOrStore(r.URL.Path, true); !again {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(out, r)
	}))
	defer lossy.Close()
	host, err := client.Connect(lossy.URL, w.Token(writv1.RoleTool, "host", "box.read"))
	must(t, err)
	defer host.Close()

	ticket, runs := w.Issue(kim, clerkTerms(client.Uses(1))), 0
	request := &writv1.VerifyRequest{CapID: ticket.ID, CapToken: ticket.Token(), Agent: "clerk", Tool: "box.read", Params: writv1.JSON(`{"id":1}`), AttemptID: "the agent's"}
	for _, want := range []writv1.Reason{writv1.ReasonOK, writv1.ReasonExhausted} {
		decision, err := host.Execute(t.Context(), request, func(context.Context, *writv1.VerifyReply) error { runs++; return nil })
		if decision.GetReason() != want || err != nil || runs != 1 {
			t.Fatalf("wanted %s, got %v and %v after %d runs", want, decision, err, runs)
		}
	}
}

func TestACallIsSettledEvenIfItsContextEnds(t *testing.T) {
	w := start(t)
	ticket := w.Issue(kim, clerkTerms(client.Uses(2)))
	request := &writv1.VerifyRequest{CapID: ticket.ID, CapToken: ticket.Token(), Agent: "clerk", Tool: "box.read", Params: writv1.JSON(`{"id":1}`)}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for range 2 {
		_, err := w.ToolHost().Execute(ctx, request, func(ctx context.Context, _ *writv1.VerifyReply) error { cancel(); return ctx.Err() })
		wantError(t, err, context.Canceled)
	}
	if got := w.Events(1, &writv1.AuditQueryRequest{Kind: writv1.EventSettled})[0].Outcome; got != writv1.OutcomeUnknown {
		t.Errorf("settled as %s", got)
	}
	if left := writtest.Do(w, w.App(), api.TicketGet, &writv1.TicketRequest{CapID: ticket.ID}).GetUsesLeft(); left != 1 {
		t.Errorf("%d uses are left: a call whose context had already ended should spend none", left)
	}
}

func BenchmarkCall(b *testing.B) {
	w := start(b)
	w.Serve(echo("box.read"))
	clerk, ticket := w.Agent("clerk"), w.Issue(kim, clerkTerms(nil))
	for _, size := range []int{16, 1 << 20} {
		call := client.Call{Tool: "box.read", Params: client.Object{"id": "1", "text": strings.Repeat("x", size)}}
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if reply, err := clerk.Call(b.Context(), ticket, call); reply.Reason != writv1.ReasonOK || err != nil {
					b.Fatal(reply.Reason, err)
				}
			}
		})
	}
}
