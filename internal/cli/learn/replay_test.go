package learn_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/writ/writ/internal/cli/learn"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

// changes gives each changed decision's new decision, or its gap.
type changes map[writv1.DecisionID]string

func replay(t *testing.T, past learn.Past, draft *policy.Bundle) (changes, *learn.Replay) {
	t.Helper()
	got := changes{}
	report, err := past.Replay(t.Context(), draft, func(c learn.Change) error {
		got[c.DecisionID] = string(c.Would) + string(c.Gap)
		return nil
	})
	if err != nil || report.Changed+report.Undecidable != int64(len(got)) || report.Unchanged+int64(len(got)) != report.Decisions {
		t.Fatalf("%+v, %v", report, err)
	}
	return got, report
}

func TestReplayShowsWhatADraftWouldChange(t *testing.T) {
	t.Parallel()
	s := start(t, office)
	ticket := s.task(object{"id": "kim", "level": 1, "credentials": object{"tier": 2}}, "filing")
	call := func(tool writv1.ToolName, params object, want writv1.Reason) writv1.DecisionID {
		return s.call("clerk", ticket, tool, params, want).DecisionID
	}
	small, large := call("send", object{"n": 1}, writv1.ReasonOK), call("send", object{"n": 500}, writv1.ReasonOK)
	read := call("read", object{"id": "1"}, writv1.ReasonOK)
	call("read", object{"id": "3"}, writv1.ReasonResourceDenied)
	login := call("login", object{"password": "hunter2", "site": "a"}, writv1.ReasonOK)
	long := call("send", object{"n": 2, "text": strings.Repeat("a", 20_000)}, writv1.ReasonOK)
	burnt := s.burn(ticket, "kim").DecisionID
	thread := writtest.Do(s.Writ, s.App(), api.TicketGet, &writv1.TicketRequest{CapID: ticket.ID}).ThreadID
	writtest.Do(s.Writ, s.App(), api.ThreadUpdate, &writv1.ThreadUpdateRequest{ThreadID: thread, User: writv1.JSON(`{"id":"kim","level":2}`)})
	since := writv1.Now()
	later := call("send", object{"n": 3}, writv1.ReasonOK)
	past := s.past()
	asked := s.Events(1, &writv1.AuditQueryRequest{Decision: writv1.Confirm})[0].DecisionID

	rule := func(text string) []string { return []string{"rules:\n", "rules:\n  - {id: new, " + text + "}\n"} }
	for name, c := range map[string]struct {
		edits []string
		want  changes
	}{
		"nothing":           {nil, changes{}},
		"a limit":           {rule(`effect: deny, actions: [send], when: [params.n > 100]`), changes{large: "deny"}},
		"a clamp":           {rule(`effect: allow, actions: [send], constrain: {n: {max: 100, over: clamp}}`), changes{large: "allow"}},
		"the user then":     {rule(`effect: confirm, actions: [send], when: [user.level < 2]`), changes{small: "confirm", large: "confirm"}},
		"an approved call":  {rule(`effect: deny, actions: [burn]`), changes{burnt: "deny", asked: "deny"}},
		"a secret":          {rule(`effect: deny, actions: [login], when: ["size(params.password) < 8"]`), changes{login: "masked"}},
		"beside a secret":   {rule(`effect: deny, actions: [login], when: ["params.site == 'a'"]`), changes{login: "deny"}},
		"a guarded secret":  {rule(`effect: deny, actions: [login], when: ["params.site == 'b'", "params.password == ''"]`), changes{}},
		"a secret's length": {rule(`effect: allow, actions: [login], constrain: {password: {max_length: 20}}`), changes{login: "masked"}},
		"inside a secret":   {rule(`effect: deny, actions: [read], when: [user.credentials.tier < 2]`), changes{read: "masked"}},
		"a secret's schema": {[]string{"password: {type: string}", "password: {type: string, maxLength: 10}"}, changes{login: "masked"}},
		"a new mark": {
			append(rule(`effect: confirm, actions: [send], when: ["'seen' in marks"]`), "{action: read,", "{action: read, marks: [seen],"),
			changes{later: "confirm"},
		},
	} {
		c.want[long] = "masked"
		if got, _ := replay(t, past, edited(t, office, c.edits...)); !maps.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
	if got, _ := replay(t, past, edited(t, office, "&all [read, send,", "&all [read,")); got[long] != "deny" {
		t.Errorf("a ceiling denies a call whatever its arguments were: %v", got)
	}

	past.Since, past.Client = since, s.OverHTTP().Auditor()
	got, report := replay(t, past, edited(t, office, rule(`effect: deny, actions: [send], when: [user.level == 2]`)...))
	if !maps.Equal(got, changes{later: "deny"}) || report.Decisions != 1 {
		t.Errorf("a thread that began before the period: %v, %+v", got, report)
	}
}

func TestReplayCountsTheTrackRecordOfTheTime(t *testing.T) {
	t.Parallel()
	s, want := start(t, office), changes{}
	var since writv1.Time
	for i := range 4 {
		if i == 1 {
			since = writv1.Now()
		}
		id := s.call("clerk", s.task(object{"id": "kim"}), "send", object{"n": 1}, writv1.ReasonOK).DecisionID
		writtest.Do(s.Writ, s.ToolHost(), api.Settle, &writv1.SettleRequest{DecisionID: id, Outcome: writv1.OutcomeSucceeded})
		if i == 1 {
			want[id] = "confirm"
		}
	}
	past := s.past()
	past.Since = since
	if got, _ := replay(t, past, edited(t, office+"  - {id: new, effect: confirm, actions: [send], when: [record.succeeded < 2]}")); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// busy has every feature that makes a decision depend on more than the call.
var busy = strings.NewReplacer("  read: {}", "  read: {related: [open]}", "{action: open,", "{action: open, marks: [opened],").Replace(office) + `
  - {id: secret, effect: deny, actions: [read], when: ["params.id == '2'", user.level < 2]}
  - {id: sales, effect: deny, actions: [login], purposes: [sales]}
  - {id: after, effect: confirm, actions: [send], when: ["'opened' in marks"]}
  - {id: capped, effect: allow, actions: [send], constrain: {n: {max: 5, over: clamp}}}
  - {id: spare, effect: allow, actions: [read], agents: [temp]}
  - {id: never, effect: deny, actions: [send], when: [params.n > 1000]}
`

// traffic makes the same calls for the same seed, and gives their replies.
func (s scope) traffic(seed uint64, answers bool) (replies []*writv1.VerifyReply) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range 12 {
		user := object{"id": "kim", "level": random.IntN(4)}
		terms := client.Terms{Agent: writv1.AnyAgent, Holder: "lead", Purposes: []writv1.Purpose{"filing", "sales"}[:1+random.IntN(2)], Grants: client.Grants{
			client.Allow("read", "doc:1", "doc:2"), client.Ask("read", "doc:3"), client.Allow("send"), client.Allow("login"), client.Allow("open", "file:/**"),
		}}
		if answers {
			terms.Uses, terms.Budgets = client.Uses(8), writv1.Budgets{"eur": "9"}
		}
		root := s.IssueIn(s.Open(client.Task{User: user, OnReject: writv1.RejectDeniesCall}), terms)
		deriver := s.Admin()
		if random.IntN(3) == 0 {
			deriver = s.Agent("lead")
		}
		ticket, err := deriver.Derive(s.t.Context(), root, client.Terms{Agent: "clerk", Purposes: []writv1.Purpose{"filing"}})
		if err != nil {
			s.t.Fatal(err)
		}
		for range 14 {
			call := []client.Call{
				{Tool: "read", Params: object{"id": fmt.Sprint(1 + random.IntN(4))}}, {Tool: "send", Params: object{"n": 3 * random.IntN(3)}},
				{Tool: "open", Params: object{"path": "/a/*"}}, {Tool: "login", Params: object{"password": "hunter2"}}, {Tool: "guess"},
			}[random.IntN(5)]
			reply := s.Verify("clerk", ticket, call)
			replies = append(replies, reply)
			if reply.Decision != writv1.Confirm || !answers {
				continue
			}
			if random.IntN(2) == 0 {
				err = s.App().Reject(s.t.Context(), reply.ApprovalID, user)
			} else {
				_, err = s.App().Approve(s.t.Context(), reply.ApprovalID, user)
			}
			replies = append(replies, s.Verify("clerk", ticket, call))
			if err != nil {
				s.t.Fatal(err)
			}
		}
	}
	return replies
}

func TestReplayingTheActivePolicyChangesNothing(t *testing.T) {
	t.Parallel()
	s, reasons := start(t, busy), map[writv1.Reason]bool{}
	replies := s.traffic(1, true)
	for _, reply := range replies {
		reasons[reply.Reason] = true
	}
	if got, report := replay(t, s.past(), edited(t, busy)); len(got) > 0 || report.Decisions != int64(len(replies)) || len(reasons) < 7 {
		t.Errorf("%v, %+v, after %v", got, report, reasons)
	}
}

func TestReplayForetellsWhatTheVerifierDecides(t *testing.T) {
	t.Parallel()
	before := start(t, office)
	after := scope{before.NewScope(t, writtest.Policy(busy)), t}
	was, would, want := before.traffic(2, false), after.traffic(2, false), changes{}
	for i := range was {
		if was[i].Decision != would[i].Decision || string(was[i].Params) != string(would[i].Params) {
			want[was[i].DecisionID] = string(would[i].Decision)
		}
	}
	if got, _ := replay(t, before.past(), edited(t, busy)); !maps.Equal(got, want) || len(want) < 20 {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestACallThatWasJustAnsweredIsReplayed(t *testing.T) {
	t.Parallel()
	s := start(t, office)
	ticket, draft := s.task(kim), edited(t, office)
	for calls := range int64(5) {
		s.call("clerk", ticket, "send", object{"n": 1}, writv1.ReasonOK)
		if _, report := replay(t, learn.Past{Client: s.Admin()}, draft); report.Decisions != calls+1 {
			t.Fatalf("after %d calls: %+v", calls+1, report)
		}
	}
}
