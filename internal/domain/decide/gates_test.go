package decide_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/decide"
	"github.com/writ/writ/proto/writv1"
)

const (
	ok        = writv1.ReasonOK
	denied    = writv1.ReasonPolicyDenied
	asks      = writv1.ReasonApprovalRequired
	invalid   = writv1.ReasonInvalidParams
	uncovered = writv1.ReasonResourceDenied
)

func TestTheFirstReasonThatAppliesIsGiven(t *testing.T) {
	w := newWorld(t, allowAll+`
  - {id: no, effect: deny, actions: [charts.read], when: "'stop' in marks"}`)
	tool, params := writv1.ToolName("read_chart"), `{"id":3}`
	w.expect(asks, tool, params)
	for _, step := range []struct {
		reason writv1.Reason
		spoil  func()
	}{
		{denied, func() { w.thread.Marks = []writv1.Mark{"stop"} }},
		{writv1.ReasonPurposeDenied, func() { w.request.Purpose = "billing" }},
		{uncovered, func() { params = `{"id":9}` }},
		{writv1.ReasonIntentMismatch, func() { w.request.Intent = &writv1.Intent{Resource: "chart:1"} }},
		{invalid, func() { params = `{"id":9,"z":1}` }},
		{writv1.ReasonActionDenied, func() { w.ticket.Grants[0].Actions = []writv1.Action{"docs.read"} }},
		{writv1.ReasonUnknownTool, func() { tool = "shred" }},
		{writv1.ReasonWrongAgent, func() { w.request.Agent = "clerk" }},
		{writv1.ReasonExpired, func() { w.ticket.ExpiresAt = monday }},
		{writv1.ReasonRevoked, func() { w.record.Revoked = true }},
		{writv1.ReasonRevoked, func() { w.record.Revoked, w.thread.Ended = false, true }},
		{writv1.ReasonUnknownTicket, func() { w.request.CapToken = "guess" }},
		{writv1.ReasonUnknownTicket, func() { w.record, w.thread = nil, nil }},
	} {
		step.spoil()
		if v := w.expect(step.reason, tool, params); v.Params != nil || v.Marks != nil || v.Question != nil {
			t.Errorf("%s carries what only an allow may: %+v", step.reason, v)
		}
	}
}

func TestAnAllowKeepsTheRequestsBytes(t *testing.T) {
	w := newWorld(t, allowAll)
	w.runs(`{ "x":1.10, "id": 1 }`, "read_chart", `{ "x":1.10, "id": 1 }`)
	w.runs(`{}`, "find", ``)
	v := w.expect(ok, "read_chart", `{"id":"1"}`)
	if got := fmt.Sprint(v.Action, v.Resources, v.Rules, v.Marks, v.Changed); got != "charts.read[chart:1] [all] [saw_chart] false" {
		t.Error(got)
	}
}

func TestADenialNamesWhatWasTried(t *testing.T) {
	w := newWorld(t, allowAll)
	w.record.Revoked = true
	if v := w.expect(writv1.ReasonRevoked, "read_chart", `{"id":7}`); fmt.Sprint(v.Action, v.Resources) != "charts.read[chart:7]" {
		t.Errorf("%+v", v)
	}
}

func TestAWildcardTicketStaysWithinCeilingAndHolder(t *testing.T) {
	w := newWorld(t, allowAll)
	w.ticket.Agent, w.request.Agent = writv1.AnyAgent, "clerk"
	w.expect(ok, "read_chart", `{"id":1}`)
	w.expect(writv1.ReasonActionDenied, "find", `{}`)
	w.request.Agent = "stranger"
	w.expect(writv1.ReasonActionDenied, "read_chart", `{"id":1}`)
	w.ticket.Holder, w.request.Agent = "nurse", "clerk"
	w.expect(writv1.ReasonWrongAgent, "read_chart", `{"id":1}`)
}

func TestTemplates(t *testing.T) {
	w := newWorld(t, allowAll)
	for _, c := range []struct {
		want   writv1.Reason
		tool   writv1.ToolName
		params string
	}{
		{ok, "read_chart", `{"id":[1,"2"]}`},
		{uncovered, "read_chart", `{"id":[1,4]}`},
		{invalid, "read_chart", `{}`},
		{invalid, "read_chart", `{"id":null}`},
		{invalid, "read_chart", `{"id":[]}`},
		{invalid, "read_chart", `{"id":[1,null]}`},
		{invalid, "read_chart", `{"id":[[1]]}`},
		{invalid, "read_chart", `{"id":1.0}`},
		{invalid, "read_chart", `{"id":true}`},
		{invalid, "read_chart", `{"id":"*"}`},
		{ok, "read_many", `{"rows":[{"id":1},{"id":2}]}`},
		{invalid, "read_many", `{"rows":[{"id":1},{}]}`},
		{invalid, "read_many", `{"rows":[{"id":1,"other":9}]}`},
		{ok, "read_repo", `{"owner":"a","name":"b"}`},
		{uncovered, "read_repo", `{"owner":"a","name":["b","c"]}`},
		{invalid, "read_repo", `{"owner":"a/b","name":"c"}`},
		{invalid, "read_repo", `{"owner":"a","name":""}`},
		{invalid, "read_repo", `{"owner":["a","a"],"name":["b","b"]}`},
		{ok, "send", `{"to":"Bo@Clinic.example","bcc":[]}`},
		{uncovered, "send", `{"to":"bo@clinic.example","bcc":["x@clinic.example.evil.test"]}`},
		{invalid, "send", `{"to":"bo@clinic.example","BCC":["x@evil.test"]}`},
		{invalid, "send", `{"to":"bo@clinic.example","Cc":["x@evil.test"]}`},
		{ok, "copy", `{"from":"/ward/a","to":"/ward/b"}`},
		{uncovered, "copy", `{"from":"/ward2/a","to":"/ward/b"}`},
		{invalid, "copy", `{"from":"/ward/../a","to":"/ward/b"}`},
	} {
		w.expect(c.want, c.tool, c.params)
	}
}

func TestEveryOneOfManyResourcesIsChecked(t *testing.T) {
	w := newWorld(t, allowAll)
	var addresses []string
	for i := range 100 {
		addresses = append(addresses, fmt.Sprintf(`"u%d@clinic.example"`, i%50))
	}
	many := strings.Join(addresses, ",")
	if v := w.expect(ok, "send", `{"to":[`+many+`]}`); len(v.Resources) != 50 {
		t.Errorf("%d resources", len(v.Resources))
	}
	w.expect(uncovered, "send", `{"to":[`+many+`,"x@evil.test"]}`)
}

func TestAGrantWithoutPatternsCoversOnlyToolsWithoutTemplates(t *testing.T) {
	w := newWorld(t, allowAll)
	w.expect(ok, "send", `{}`)
	w.ticket.Grants[0].Resources, w.ticket.Grants[0].Ask = nil, nil
	w.expect(ok, "find", `{}`)
	w.expect(uncovered, "send", `{}`)
	w.expect(uncovered, "read_chart", `{"id":1}`)
}

func TestATemplatesOwnActionIsNeededAndRestricted(t *testing.T) {
	w := newWorld(t, allowAll+`
  - {id: keys, effect: deny, actions: [docs.read], when: "'doc:/ward/key' in resources && action == 'docs.read'"}`)
	w.expect(denied, "copy", `{"from":"/ward/key","to":"/ward/b"}`)
	w.ticket.Agent, w.request.Agent = "clerk", "clerk"
	w.expect(writv1.ReasonActionDenied, "copy", `{"from":"/ward/a","to":"/ward/b"}`)
}

func TestIntent(t *testing.T) {
	w := newWorld(t, allowAll)
	for resource, want := range map[writv1.Resource]writv1.Reason{
		"": ok, "inbox": ok, "inbox:BO@clinic.example": ok,
		"in": writv1.ReasonIntentMismatch, "inbox:al@clinic.example": writv1.ReasonIntentMismatch, "x:y": writv1.ReasonIntentMismatch,
	} {
		w.request.Intent = &writv1.Intent{Action: "letters.send", Resource: resource}
		w.expect(want, "send", `{"to":"bo@clinic.example"}`)
	}
	w.request.Intent = &writv1.Intent{Action: "charts.read"}
	w.expect(writv1.ReasonIntentMismatch, "send", `{"to":"bo@clinic.example"}`)
}

func TestPurposes(t *testing.T) {
	w := newWorld(t, `
  - {id: care, effect: allow, actions: [charts.find], purposes: ["care_*"]}
  - {id: not-billing, effect: deny, actions: [charts.find], purposes: [billing]}`)
	w.expect(denied, "find", `{}`)
	w.ticket.Purposes = []writv1.Purpose{"care_visit"}
	if v := w.expect(ok, "find", `{}`); v.Purpose != "care_visit" {
		t.Errorf("the purpose is %q", v.Purpose)
	}
	w.ticket.Purposes = []writv1.Purpose{"care_visit", "care_gone"}
	w.expect(writv1.ReasonPurposeDenied, "find", `{}`)
	w.request.Purpose = "care_gone"
	w.expect(writv1.ReasonPurposeDenied, "find", `{}`)
	w.request.Purpose = "care_visit"
	w.expect(ok, "find", `{}`)
	w.ticket.RootPurposes = []writv1.Purpose{"care_visit", "billing"}
	w.expect(denied, "find", `{}`)
}

func TestAmounts(t *testing.T) {
	w := newWorld(t, allowAll)
	for _, sum := range []string{`-1`, `"5"`, `null`, `[]`, `[1,-1]`, `[1e400,1e-400]`} {
		w.expect(invalid, "pay", `{"id":1,"sum":`+sum+`}`)
	}
	if v := w.expect(asks, "pay", `{"id":1,"sum":[0.1,0.2]}`); v.Spends["eur"] != "0.3" {
		t.Error(v.Spends)
	}
}

func TestWhenAPersonIsAsked(t *testing.T) {
	w := newWorld(t, allowAll+`
  - {id: careful, effect: confirm, actions: [charts.find, labs.order], when: "'untrusted' in marks"}`)
	q := w.expect(asks, "pay", `{"id":1,"sum":5}`).Question
	if a := q.Approval; a.Risk != writv1.RiskHigh || a.Warning == "" || string(a.Params) != `{"id":1,"sum":5}` ||
		q.Wait != writv1.Hour || q.UseWithin != 2*writv1.Minute || q.Needs[0].Action != "pay.send" || q.Needs[0].Resource != "chart:1" {
		t.Errorf("%v", q)
	}
	w.expect(uncovered, "pay", `{"id":9,"sum":5}`)
	w.expect(asks, "order_lab", `{}`)
	w.expect(ok, "find", `{}`)
	w.thread.Marks = []writv1.Mark{"untrusted"}
	w.expect(asks, "find", `{}`)
	w.thread.Watched = []writv1.Action{"letters.send"}
	w.expect(asks, "send", `{}`)

	w.ticket.Grants = []*writv1.Grant{{Actions: []writv1.Action{"pay.send"}, Ask: []writv1.Pattern{"chart:*"}}}
	if why := w.expect(asks, "pay", `{"id":9,"sum":5}`).Question.Approval.Why; len(why) != 2 {
		t.Error(why)
	}
}

func TestAConfirmRuleGrantsNothing(t *testing.T) {
	v := newWorld(t, `
  - {id: careful, effect: confirm, actions: [charts.find]}`).expect(denied, "find", `{}`)
	if !slices.Equal(v.Related, []writv1.Action{"letters.send"}) {
		t.Error(v.Related)
	}
}

func TestARejectedCallIsDeniedInAnyKeyOrder(t *testing.T) {
	w := newWorld(t, allowAll)
	w.thread.Rejected = []writv1.Digest{decide.Call(w.check("pay", `{"id":1,"sum":5}`)).Digest()}
	w.expect(denied, "pay", `{"sum":5, "id":1}`)
	w.expect(asks, "pay", `{"id":1,"sum":6}`)
}
