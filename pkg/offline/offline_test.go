package offline_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/backend"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/offline"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

const catalog = `
purposes: {support: {description: Help}, sales: {description: Sell}}
resources: {file: path}
actions:
  read: {offline: true}
  online: {}
  shred: {risk: high, requires: read}
  conditional: {offline: true}
  constrained: {offline: true}
  denied: {offline: true}
  confirmed: {offline: true}
  marking: {offline: true}
  spending: {offline: true}
  watched: {offline: true}
  watcher: {related: [watched]}
tools:
  read: {action: read, audience: files, resources: ["file:{path}"], params: &path {type: object, properties: {path: {type: string}, n: {type: number}}}}
  online: {action: online, resources: ["file:{path}"], params: *path}
  shred: {action: shred, resources: ["file:{path}"], params: *path}
  constrained: {action: constrained, params: *path}
  marking: {action: marking, marks: [untrusted], params: *path}
  spending: {action: spending, spends: {usd: n}, params: *path}
agents:
  reader: {may_call: [read, online, shred, conditional, constrained, denied, confirmed, marking, spending, watched]}
  other: {may_call: [read]}
  idle: {}
rules:
  - {id: open, effect: allow, actions: [read, online, shred, denied, confirmed, marking, spending, watched]}
  - {id: conditional, effect: allow, actions: [conditional], when: ['user.id == "sam"']}
  - {id: constrained, effect: allow, actions: [constrained], constrain: {n: {max: 5}}}
  - {id: denied, effect: deny, actions: [denied], when: ['user.id == "eve"']}
  - {id: confirmed, effect: confirm, actions: [confirmed], when: ['user.id == "eve"']}
`

var sam = client.Object{"id": "sam"}

func terms(action writv1.Action) client.Terms {
	return client.Terms{Agent: "reader", Purposes: []writv1.Purpose{"support"}, Grants: client.Grants{
		client.Allow(action, "file:/pub/**"), client.Ask(action, "file:/private/**"), client.Allow("online", "file:/pub/**"),
	}}
}

func request(ticket client.Ticket, action writv1.Action) *writv1.TicketExportRequest {
	return &writv1.TicketExportRequest{CapID: ticket.ID, CapToken: ticket.Token(), Action: action}
}

func checker(t *testing.T, w *writtest.Writ, policy string) *offline.Checker {
	t.Helper()
	c, err := offline.New(backend.NewKeys(w.HTTPURL, w.Scope, nil), writtest.Policy(policy))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAnExportAllowsOnlyWhatAVerifierWould(t *testing.T) {
	w := writtest.Start(t, writtest.Policy(catalog))
	ticket, c := w.Issue(sam, terms("read")), checker(t, w, catalog)
	const public = `{"path":"/pub/a"}`
	for _, want := range []struct {
		call   offline.Call
		reason writv1.Reason
	}{
		{offline.Call{Agent: "reader", Tool: "read", Params: writv1.JSON(public)}, writv1.ReasonOK},
		{offline.Call{Agent: "other", Tool: "read", Params: writv1.JSON(public)}, writv1.ReasonWrongAgent},
		{offline.Call{Agent: "reader", Tool: "online", Params: writv1.JSON(public)}, writv1.ReasonActionDenied},
		{offline.Call{Agent: "reader", Tool: "shred", Params: writv1.JSON(public)}, writv1.ReasonActionDenied},
		{offline.Call{Agent: "reader", Tool: "read", Params: writv1.JSON(public), Purpose: "sales"}, writv1.ReasonPurposeDenied},
		{offline.Call{Agent: "reader", Tool: "read", Params: writv1.JSON(`{"path":"/private/a"}`)}, writv1.ReasonResourceDenied},
		{offline.Call{Agent: "reader", Tool: "read", Params: writv1.JSON(`{"path":"/pub/../private/a"}`)}, writv1.ReasonInvalidParams},
		{offline.Call{Agent: "reader", Tool: "read", Params: writv1.JSON(`{"path":"/pub/a","also":"/private/a"}`)}, writv1.ReasonInvalidParams},
	} {
		export := writtest.Do(w, w.Agent("reader"), api.TicketExport, request(ticket, "read"))
		got, err := c.Check(t.Context(), export.ExportToken, want.call)
		if err != nil || got.Reason != want.reason || (got.UserID == "sam") != (want.reason == writv1.ReasonOK) {
			t.Errorf("%s: %v: %v", want.call, got, err)
		}
	}
	if e := w.Events(8, &writv1.AuditQueryRequest{Kind: writv1.EventTicketExported})[0]; e.CapID != ticket.ID || e.Action != "read" || e.ExpiresAt > e.Time.Add(10*writv1.Second) {
		t.Errorf("the log has %v", e)
	}
}

func TestAnExportOutlivesRevocationButNotItsTimeScopeOrPolicy(t *testing.T) {
	w := writtest.Start(t, writtest.Policy(catalog))
	ticket, c := w.Issue(sam, terms("read")), checker(t, w, catalog)
	elsewhere, outdated := checker(t, w.NewScope(t, nil), catalog), checker(t, w, strings.Replace(catalog, "Help", "Aid", 1))
	call := offline.Call{Agent: "reader", Tool: "read", Params: writv1.JSON(`{"path":"/pub/a"}`)}
	callToken := w.Verify("reader", ticket, client.Call{Tool: "read", Params: call.Params}).CallToken
	short := request(ticket, "read")
	short.TTL = 2 * writv1.Second
	brief, export := writtest.Do(w, w.App(), api.TicketExport, short), writtest.Do(w, w.App(), api.TicketExport, request(ticket, "read")).ExportToken
	writtest.Do(w, w.App(), api.TicketRevoke, &writv1.TicketRevokeRequest{CapID: ticket.ID})
	check := func(what string, c *offline.Checker, token writv1.Token, want error) {
		t.Helper()
		if got, err := c.Check(t.Context(), token, call); !errors.Is(err, want) || (got.GetDecision() == writv1.Allow) != (want == nil) {
			t.Errorf("%s: %v: %v", what, got, err)
		}
	}
	check("after revocation", c, export, nil)
	check("in another scope", elsewhere, export, writv1.Unauthenticated)
	check("under another policy", outdated, export, writv1.Unavailable)
	check("a call token", c, callToken, writv1.Unauthenticated)
	time.Sleep(time.Until(brief.ExpiresAt.Std()))
	check("after its time", c, brief.ExportToken, writv1.Expired)
	if _, err := client.Do(t.Context(), w.App(), api.TicketExport, request(ticket, "read")); !errors.Is(err, writv1.Revoked) {
		t.Errorf("a revoked ticket: %v", err)
	}
}

func TestAnExportIsRefusedWhereAnythingWouldBeSkipped(t *testing.T) {
	w := writtest.Start(t, writtest.Policy(catalog))
	refused := func(what string, caller *client.Client, request *writv1.TicketExportRequest, want writv1.Code) {
		t.Helper()
		if _, err := client.Do(t.Context(), caller, api.TicketExport, request); !errors.Is(err, want) {
			t.Errorf("%s: %v, not %s", what, err, want)
		}
	}
	reader, plain := w.Agent("reader"), w.Issue(sam, terms("read"))
	for _, action := range []writv1.Action{"online", "conditional", "constrained", "denied", "confirmed", "marking", "spending", "watched"} {
		refused(string(action), reader, request(w.Issue(sam, terms(action)), action), writv1.Forbidden)
	}
	refused("high risk", reader, request(plain, "shred"), writv1.NeedsApproval)
	refused("undeclared", reader, request(plain, "nothing"), writv1.InvalidRequest)
	refused("not on the ticket", reader, request(w.Issue(sam, terms("online")), "read"), writv1.WouldWiden)
	refused("ask alone", reader, request(w.Issue(sam, client.Terms{Agent: "reader", Grants: client.Grants{client.Ask("read", "file:/**")}}), "read"), writv1.WouldWiden)
	refused("another agent's", w.Agent("other"), request(plain, "read"), writv1.Forbidden)
	refused("no token", reader, &writv1.TicketExportRequest{CapID: plain.ID, Action: "read"}, writv1.Forbidden)
	refused("too long", w.App(), &writv1.TicketExportRequest{CapID: plain.ID, Action: "read", TTL: 11 * writv1.Second}, writv1.TooLarge)
	refused("another scope's", w.NewScope(t, writtest.Policy(catalog)).App(), request(plain, "read"), writv1.NotFound)

	shared := w.Issue(sam, client.Terms{Agent: writv1.AnyAgent, Grants: terms("read").Grants})
	refused("no agent", w.App(), request(shared, "read"), writv1.InvalidRequest)
	refused("past the ceiling", w.Agent("idle"), request(shared, "read"), writv1.AboveCeiling)
	refused("for another agent", w.Agent("idle"), &writv1.TicketExportRequest{CapID: shared.ID, CapToken: shared.Token(), Action: "read", Agent: "reader"}, writv1.Forbidden)

	counted := terms("read")
	counted.Uses = client.Uses(5)
	child, err := reader.Derive(t.Context(), w.Issue(sam, counted), client.Terms{})
	if err != nil {
		t.Fatal(err)
	}
	refused("a counted parent", reader, request(child, "read"), writv1.Forbidden)

	doubted := w.IssueIn(w.Open(client.Task{User: sam, OnReject: writv1.RejectDeniesCall}), terms("read"))
	asked := w.Verify("reader", doubted, client.Call{Tool: "read", Params: client.Object{"path": "/private/a"}})
	if err := w.App().Reject(t.Context(), asked.ApprovalID, sam); err != nil {
		t.Fatal(err)
	}
	refused("after a rejection", reader, request(doubted, "read"), writv1.Forbidden)
}
