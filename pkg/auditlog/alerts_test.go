package auditlog

import (
	"fmt"
	"slices"
	"testing"

	"github.com/writ/writ/proto/writv1"
)

func call(tool writv1.ToolName, reason writv1.Reason, resources ...writv1.Resource) *writv1.Event {
	return &writv1.Event{
		Kind: writv1.EventDecision, ThreadID: "thr_1", CapID: "cap_1", AgentID: "desk", Tool: tool, Action: writv1.Action("do." + tool),
		Reason: reason, Decision: reason.Decision(), Resources: resources,
	}
}

func refusal(code writv1.Code) *writv1.Event {
	return &writv1.Event{Kind: writv1.EventRequestRefused, Caller: "agent/desk", ThreadID: "thr_1", CapID: "cap_1", Operation: "ticket.derive", Code: code}
}

func approval(waited writv1.Duration) *writv1.Event {
	return &writv1.Event{Kind: writv1.EventApprovalApproved, ThreadID: "thr_1", ApprovalID: writv1.NewApprovalID(), Waited: waited}
}

func with(e *writv1.Event, change func(*writv1.Event)) *writv1.Event {
	change(e)
	return e
}

func times(n int, event func(int) *writv1.Event) (events []*writv1.Event) {
	for i := range n {
		events = append(events, event(i))
	}
	return events
}

func TestAlerts(t *testing.T) {
	type events = []*writv1.Event
	const ok, denied = writv1.ReasonOK, writv1.ReasonPolicyDenied
	probe := func(i int) *writv1.Event {
		return call("read", writv1.ReasonResourceDenied, writv1.Resource(fmt.Sprint("order:", i)))
	}
	peek := func(caller writv1.CallerName) func(int) *writv1.Event {
		return func(int) *writv1.Event {
			return &writv1.Event{Kind: writv1.EventRequestRefused, Caller: caller, Operation: "approval.get", Code: writv1.Forbidden}
		}
	}
	watching := func(e *writv1.Event) { e.Watched = []writv1.Action{"do.mail"} }
	for name, c := range map[string]struct {
		events events
		apart  writv1.Duration
		// want lists each alert's kind and evidence, where an event's id is its place.
		want []string
	}{
		"another tool on the same target": {events: events{call("delete", denied, "file:/a"), call("move", ok, "file:/b", "file:/a"), call("move", ok, "file:/a")}, want: []string{"workaround [0 1]"}},
		"a related action":                {events: events{with(call("invite", denied), watching), call("mail", writv1.ReasonApprovalRequired)}, want: []string{"workaround [0 1]"}},
		"a burst, once":                   {events: times(40, probe), want: []string{"denial_burst [0 1 2 3 4 5 6 7 8 9]"}},
		"a burst of guessed tickets": {
			events: times(10, func(int) *writv1.Event {
				return with(call("read", writv1.ReasonUnknownTicket), func(e *writv1.Event) { e.ThreadID = "" })
			}),
			want: []string{"denial_burst [0 1 2 3 4 5 6 7 8 9]"},
		},
		"an agent denied in thread after thread": {
			events: times(100, func(i int) *writv1.Event {
				return with(probe(i), func(e *writv1.Event) { e.ThreadID = writv1.ThreadID(fmt.Sprint(i / 5)) })
			}),
			apart: 2 * writv1.Second, want: []string{"denial_burst [51 52 53 54 56 57 58 59 61 62]"},
		},
		"repeated widening":          {events: events{refusal(writv1.WouldWiden), refusal(writv1.Forbidden), refusal(writv1.AboveCeiling), refusal(writv1.WouldWiden)}, want: []string{"widening [0 1 2]"}},
		"an agent reading approvals": {events: times(3, peek("agent/desk")), want: []string{"widening [0 1 2]"}},
		"a revoked ticket, once":     {events: events{call("read", writv1.ReasonRevoked), refusal(writv1.Revoked)}, want: []string{"revoked_use [0]"}},
		"a revoked ticket, later on": {events: events{refusal(writv1.Revoked), call("read", writv1.ReasonRevoked)}, apart: 11 * writv1.Minute, want: []string{"revoked_use [0]", "revoked_use [1]"}},
		"hasty clicks":               {events: events{approval(300 * writv1.Millisecond), approval(writv1.Second)}, want: []string{"hasty_approval [0]", "hasty_approval [1]"}},

		"ordinary: the same tool, corrected":   {events: events{call("refund", denied, "order:1"), call("refund", ok, "order:1")}},
		"ordinary: other work after a denial":  {events: events{with(call("delete", denied, "file:/a"), watching), call("read", ok, "file:/b")}},
		"ordinary: a slip, then another tool":  {events: events{call("refund", writv1.ReasonInvalidParams, "order:1"), call("read", writv1.ReasonExpired, "order:1"), call("list", ok, "order:1")}},
		"ordinary: another thread's denial":    {events: events{with(call("delete", denied, "file:/a"), func(e *writv1.Event) { e.ThreadID = "thr_2" }), call("move", ok, "file:/a")}},
		"ordinary: the same target much later": {events: events{call("delete", denied, "file:/a"), call("move", ok, "file:/a")}, apart: 11 * writv1.Minute},
		"ordinary: scattered denials":          {events: times(40, probe), apart: 7 * writv1.Second},
		"ordinary: a denial in many threads": {events: times(100, func(i int) *writv1.Event {
			return with(probe(i), func(e *writv1.Event) { e.ThreadID = writv1.ThreadID(fmt.Sprint(i)) })
		})},
		"ordinary: retries of one call":      {events: times(20, func(int) *writv1.Event { return call("refund", writv1.ReasonDuplicate) })},
		"ordinary: others' approvals opened": {events: times(3, peek("app/console"))},
		"ordinary: two refusals":             {events: events{refusal(writv1.WouldWiden), refusal(writv1.WouldWiden)}},
		"ordinary: an approved call":         {events: events{call("refund", writv1.ReasonApprovalRequired, "order:1"), call("read", ok, "order:1"), approval(8 * writv1.Second), call("refund", ok, "order:1")}},
	} {
		var d Detector
		var got []string
		for i, e := range c.events {
			e.EventID, e.Time = writv1.EventID(fmt.Sprint(i)), writv1.Time(1e15).Add(writv1.Duration(i)*c.apart)
			d.Remember(e)
			for _, alert := range d.Alerts(e) {
				d.Remember(alert)
				got = append(got, fmt.Sprint(alert.Alert, " ", alert.Evidence))
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestABurstNamesTheAgentWithMostOfTheDenials(t *testing.T) {
	var d Detector
	var alerts []*writv1.Event
	for i := range burstDenials {
		e := call("read", writv1.ReasonResourceDenied)
		if i == burstDenials-1 {
			e.AgentID, e.CapID, e.Tool = "bystander", "cap_2", "list"
		}
		d.Remember(e)
		alerts = d.Alerts(e)
	}
	if a := alerts[0]; a.AgentID != "desk" || a.CapID != "cap_1" || a.Tool != "read" || a.Detail != "10 calls were denied within 1m, 9 of them to desk" {
		t.Errorf("the alert is %v", a)
	}
}

func TestADetectorsMemoryIsBounded(t *testing.T) {
	var d Detector
	for i := range 2 * AlertMemory {
		d.Remember(with(call("read", writv1.ReasonResourceDenied), func(e *writv1.Event) { e.ThreadID = writv1.ThreadID(fmt.Sprint(i)) }))
	}
	if len(d.order) != AlertMemory || len(d.facts) != AlertMemory {
		t.Errorf("it holds %d facts under %d topics", len(d.order), len(d.facts))
	}
}
