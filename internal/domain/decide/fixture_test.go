package decide_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/writ/writ/internal/domain/decide"
	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

const catalog = `
purposes: {care_visit: {}, care_letter: {}, billing: {}}
resources: {chart: id, doc: path, inbox: email, repo: id}
actions:
  charts.read: {}
  charts.find: {related: [letters.send]}
  letters.send: {}
  docs.read: {}
  docs.write: {}
  pay.draft: {}
  pay.send: {risk: high, requires: pay.draft, warning: It cannot be undone., approval: {wait: 1h}}
  labs.order: {otherwise: confirm}
agents:
  nurse: {may_call: [charts.read, charts.find, letters.send, docs.read, docs.write, pay.send, labs.order]}
  clerk: {may_call: [charts.read, docs.write]}
tools:
  read_chart:
    action: charts.read
    resources: ["chart:{id}"]
    marks: [saw_chart]
    params: {properties: {id: {}, x: {}, y: {}}}
  read_repo:
    action: charts.read
    resources: ["repo:{owner}/{name}"]
    params: {properties: {owner: {}, name: {}}}
  read_many:
    action: charts.read
    resources: ["chart:{rows[].id}"]
    params: {properties: {rows: {type: array, items: {properties: {id: {}, n: {}}}}}}
  find:
    action: charts.find
    params:
      properties: {n: {}, text: {}, ward: {}, rows: {}, page: {properties: {size: {type: integer}}}}
  send:
    action: letters.send
    resources: ["inbox:{to?}", "inbox:{bcc?}", "inbox:{cc?}"]
    params: {properties: {to: {}, bcc: {}}, additionalProperties: true}
  copy:
    action: docs.write
    resources: ["doc:{to}", {resource: "doc:{from}", action: docs.read}]
    params: {properties: {to: {}, from: {}}}
  pay:
    action: pay.send
    resources: ["chart:{id}"]
    spends: {eur: sum}
    params: {properties: {id: {}, sum: {}}}
  order_lab: {action: labs.order}
`

const allowAll = `
  - {id: all, effect: allow, actions: [charts.read, charts.find, letters.send, docs.write, pay.send]}`

// monday is 2030-03-04T23:30:00Z.
var monday = writv1.At(time.Date(2030, 3, 4, 23, 30, 0, 0, time.UTC))

// world is a bundle, a thread and a ticket that a test may change before it calls.
type world struct {
	tb     testing.TB
	bundle *policy.Bundle
	thread *writv1.Thread
	record *writv1.TicketRecord
	ticket *writv1.Ticket
	// request is the base of every call.
	request *writv1.VerifyRequest
}

func newWorld(tb testing.TB, rules string) *world {
	tb.Helper()
	bundle, err := policy.Load(map[string]string{"catalog.yaml": catalog, "rules.yaml": "rules:" + rules})
	if err != nil {
		tb.Fatal(err)
	}
	token := writv1.NewCapToken()
	ticket := &writv1.Ticket{Agent: "nurse", ExpiresAt: monday.Add(writv1.Minute), Grants: []*writv1.Grant{{
		Actions:   []writv1.Action{"charts.read", "charts.find", "letters.send", "docs.read", "docs.write", "pay.draft", "labs.order"},
		Resources: []writv1.Pattern{"chart:1", "chart:2", "repo:a/b", "doc:/ward/**", "inbox:*@clinic.example"},
		Ask:       []writv1.Pattern{"chart:3"},
	}}}
	return &world{
		tb: tb, bundle: bundle, ticket: ticket, record: &writv1.TicketRecord{Ticket: ticket, TokenHash: token.Hash()},
		thread:  &writv1.Thread{UserID: "ada", User: writv1.JSON(`{"id":"ada","ward":"east","limit":500,"zone":"Asia/Tokyo"}`)},
		request: &writv1.VerifyRequest{CapToken: token, Agent: "nurse"},
	}
}

func (w *world) check(tool writv1.ToolName, params string) decide.Check {
	w.tb.Helper()
	parsed, err := jsonvalue.ParseObject([]byte(params))
	if err != nil {
		w.tb.Fatal(err)
	}
	w.request.Tool, w.request.Params = tool, writv1.JSON(params)
	return decide.Check{Bundle: w.bundle, Thread: w.thread, Ticket: w.record, Request: w.request, Params: parsed, Now: monday}
}

// expect also holds every call to two laws: its arguments are not changed in place, and a trace changes nothing.
func (w *world) expect(want writv1.Reason, tool writv1.ToolName, params string) decide.Verdict {
	w.tb.Helper()
	check := w.check(tool, params)
	before := string(jsonvalue.Encode(check.Params))
	verdict := decide.Call(check)
	check.Trace = &policy.Trace{}
	if traced := decide.Call(check); traced.Reason != verdict.Reason || string(traced.Params) != string(verdict.Params) {
		w.tb.Errorf("%s %s: a trace changed %s to %s", tool, params, verdict.Reason, traced.Reason)
	}
	if verdict.Reason != want {
		w.tb.Errorf("%s %.200s: got %s, want %s\n%+v", tool, params, verdict.Reason, want, check.Trace.Steps)
	}
	if after := string(jsonvalue.Encode(check.Params)); after != before {
		w.tb.Errorf("the request's arguments became %s", after)
	}
	return verdict
}

// runs expects an allow with these arguments, or policy_denied if they are empty.
func (w *world) runs(want string, tool writv1.ToolName, params string) {
	w.tb.Helper()
	reason := writv1.ReasonOK
	if want == "" {
		reason = writv1.ReasonPolicyDenied
	}
	if got := string(w.expect(reason, tool, params).Params); got != want {
		w.tb.Errorf("%s runs as %s, want %s", params, cmp.Or(got, "nothing"), want)
	}
}
