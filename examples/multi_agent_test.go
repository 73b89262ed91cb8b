package examples_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	supportdesk "github.com/writ/writ/examples/support-desk"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

// desk is the support desk with a thread of Sam's, and tools that count their runs.
type desk struct {
	*writtest.Writ
	t      *testing.T
	thread client.Thread
	runs   atomic.Int64
}

func openDesk(t *testing.T) *desk {
	d := &desk{Writ: writtest.Start(t, supportdesk.Policy()), t: t}
	count := func(context.Context, client.Allowed, client.Object) (int64, error) { return d.runs.Add(1), nil }
	d.Serve(client.NewTool("get_order", count), client.NewTool("refund_order", count))
	d.thread = d.Open(client.Task{User: client.Object{"id": "sam"}})
	return d
}

func (d *desk) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *desk) expect(want writv1.Reason, agent writv1.AgentName, ticket client.Ticket, order string) {
	d.t.Helper()
	if got := d.Verify(agent, ticket, lookUp(order)).Reason; got != want {
		d.t.Errorf("%s reading order %s got %s, not %s", agent, order, got, want)
	}
}

func lookUp(order string) client.Call {
	return client.Call{Tool: "get_order", Params: client.Object{"order_id": order}}
}

func TestASupervisorFansOutWithinOneCount(t *testing.T) {
	d := openDesk(t)
	ctx, thread, supervisor, reception := t.Context(), d.thread, d.Agent("supervisor"), d.Agent("reception")

	root, err := thread.Issue(ctx, client.Terms{
		Agent: writv1.AnyAgent, Holder: "supervisor", Uses: client.Uses(2),
		Grants: client.Grants{client.Allow("orders.read", "order:1", "order:2", "order:3")},
	})
	d.must(err)
	d.expect(writv1.ReasonActionDenied, "supervisor", root, "1")
	d.expect(writv1.ReasonWrongAgent, "reception", root, "1")

	var workers errgroup.Group
	for _, order := range []string{"1", "2", "3"} {
		terms := client.Terms{Agent: "reception", Grants: client.Grants{client.Allow("orders.read", writv1.Pattern("order:"+order))}}
		workers.Go(func() error {
			return supervisor.Delegate(ctx, root, terms, func(ctx context.Context, ticket client.Ticket) error {
				_, err := reception.Call(ctx, ticket, lookUp(order))
				return err
			})
		})
	}
	err = workers.Wait()
	d.must(err)
	if d.runs.Load() != 2 {
		t.Errorf("three workers with two uses between them made %d calls", d.runs.Load())
	}
}

func TestASwarmsNextAgentInheritsNothing(t *testing.T) {
	d := openDesk(t)
	ctx, app := t.Context(), d.App()
	current := d.IssueIn(d.thread, client.Terms{Agent: "reception", Grants: client.Grants{client.Allow("orders.read", "order:*")}})

	routes := map[writv1.AgentName]client.Terms{
		"reception": {Agent: "reception", Grants: client.Grants{client.Allow("orders.read", "order:9821")}},
		"refunds": {
			Agent: "refunds", Purposes: []writv1.Purpose{"refund"}, Uses: client.Uses(1),
			Grants: client.Grants{client.Allow("refund.prepare", "order:9821")},
		},
	}
	handOff := func(to writv1.AgentName) (client.Ticket, error) {
		return app.Handoff(ctx, current, routes[to])
	}

	if _, err := handOff("treasurer"); !errors.Is(err, writv1.InvalidRequest) {
		t.Errorf("a route that does not exist gave %v", err)
	}
	next, err := handOff("refunds")
	d.must(err)
	d.expect(writv1.ReasonRevoked, "reception", current, "9821")
	d.expect(writv1.ReasonActionDenied, "refunds", next, "9821")
}

func TestASubGraphsTicketsEndWithIt(t *testing.T) {
	d := openDesk(t)
	ctx, reception := t.Context(), d.Agent("reception")
	outer := d.IssueIn(d.thread, client.Terms{Agent: "reception", Grants: client.Grants{client.Allow("orders.read", "order:*")}})
	var leaf client.Ticket
	runSubGraph := func(ctx context.Context, ticket client.Ticket) (err error) {
		d.expect(writv1.ReasonResourceDenied, "reception", ticket, "7040")
		leaf, err = reception.Derive(ctx, ticket, client.Terms{})
		d.expect(writv1.ReasonOK, "reception", leaf, "9821")
		return err
	}

	err := reception.Delegate(ctx, outer, client.Terms{
		Grants: client.Grants{client.Allow("orders.read", "order:9821")},
		Uses:   client.Uses(5), TTL: 30 * time.Second,
	}, runSubGraph)

	d.must(err)
	d.expect(writv1.ReasonRevoked, "reception", leaf, "9821")
	d.expect(writv1.ReasonOK, "reception", outer, "7040")
}

func TestAnAgentWaitsWhileTheApplicationAsks(t *testing.T) {
	d := openDesk(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	app, agent := d.App(), d.Agent("refunds")
	ticket := d.IssueIn(d.thread, client.Terms{
		Agent: "refunds", Purposes: []writv1.Purpose{"refund"}, Grants: client.Grants{client.Allow("refund.prepare", "order:9821")},
	})
	news, err := app.ApprovalNews(ctx)
	d.must(err)
	showToUser := func(id writv1.ApprovalID) {
		_, _ = app.Approve(ctx, id, client.Object{"id": "sam"}) // The agent's reply shows whether it worked.
	}
	go func() {
		for status := range news {
			if status.State == writv1.ApprovalPending {
				showToUser(status.ApprovalID)
			}
		}
	}()

	reply, err := agent.CallAndWait(ctx, ticket, client.Call{
		Tool:           "refund_order",
		Params:         writv1.JSON(`{"order_id": "9821", "amount": 49.90}`),
		IdempotencyKey: "refund-9821",
	})
	d.must(err)
	if runs, err := client.Result[int](reply); runs != 1 || err != nil {
		t.Fatal(reply, err)
	}
}
