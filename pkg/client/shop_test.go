package client_test

import (
	"context"
	"errors"
	"testing"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

const policy = `
resources: {box: id}
actions:
  read: {}
  search: {}
  burn: {risk: high}
  shred: {risk: high, approval: {wait: 1s}}
agents:
  lead: {may_delegate: [read]}
  clerk: {may_call: [read, search, burn, shred]}
  other: {may_call: [read]}
tools:
  box.read: {action: read, resources: ["box:{id}"], params: {type: object, properties: {id: {}}, additionalProperties: true}}
  burn: {action: burn, resources: ["box:{id}"], params: {type: object, properties: {id: {}}}}
  shred: {action: shred, resources: ["box:{id}"], params: {type: object, properties: {id: {}}}}
  search: {action: search, params: {type: object, properties: {owner: {type: string}, text: {type: string}}}}
rules:
  - {id: open, effect: allow, actions: [read, burn, shred]}
  - {id: own, effect: allow, actions: [search], constrain: {owner: {set: user.id}}}
`

var (
	kim     = client.Object{"id": "kim"}
	readOne = client.Call{Tool: "box.read", Params: client.Object{"id": "1"}}
)

func start(t testing.TB) *writtest.Writ { return writtest.Start(t, writtest.Policy(policy)) }

func clerkTerms(uses *int64) client.Terms {
	return client.Terms{Agent: "clerk", Uses: uses, Grants: client.Grants{
		client.Allow("read", "box:1"), client.Allow("search"), client.Ask("burn", "box:*"), client.Ask("shred", "box:*"),
	}}
}

func echo(name writv1.ToolName) client.Tool {
	return client.NewTool(name, func(_ context.Context, _ client.Allowed, p client.Object) (client.Object, error) { return p, nil })
}

func state(w *writtest.Writ, ticket client.Ticket) writv1.TicketState {
	return writtest.Do(w, w.App(), api.TicketCheck, &writv1.TicketRequest{CapID: ticket.ID}).State
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, not %v", err, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
