package ticket_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/proto/writv1"
)

const taskVocabulary = `
resources: {order: id, doc: path, win: {kind: path, base: "C:/Users"}, mailbox: email, site: host}
actions: {read: {}, write: {}, wipe: {}, pay: {risk: high}}
agents: {clerk: {may_call: [read, write, pay]}}
tools:
  wipe: {action: wipe, spends: {points: n}, params: {required: [n], properties: {n: {type: number}}}}
  pay: {action: pay, spends: {usd: amount}, params: {required: [amount], properties: {amount: {type: number}}}}
`

func loadTask(task string) (*policy.Bundle, error) {
	return policy.Load(map[string]string{"vocabulary.yaml": taskVocabulary, "task.yaml": "tasks:\n  job: {agent: clerk, " + task + "}"})
}

func startJob(b *policy.Bundle, params jsonvalue.Object, request string) (*writv1.Ticket, error) {
	thread := &writv1.Thread{User: writv1.JSON(`{"id":"ann"}`), Context: writv1.JSON(`{"team":7}`), ExpiresAt: writv1.Time(writv1.Hour)}
	record, err := ticket.IssueTask(b, policy.Start{Task: "job", Params: jsonvalue.Encode(params), Thread: thread, Request: request})
	return record.GetTicket(), err
}

func describeGrants(grants []*writv1.Grant) (text string) {
	for _, g := range grants {
		text += fmt.Sprint(g.Actions, g.Resources, g.Ask, ";")
	}
	return text
}

func TestATemplateIsFilledWithValuesThatStandForThemselves(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct {
		template string
		value    any
		want     string
	}{
		{"order:{params.v}", jsonvalue.Number("9007199254740993"), "order:9007199254740993"},
		{"order:{params.v}", []any{"1", "2"}, "order:1 order:2"},
		{"order:{context.team}/{params.v}", "a", "order:7/a"},
		{"order:{params.v}/{user.id}", "a/b", refused},
		{"order:{params.v}", "*", refused},
		{"order:{params.v}", []any{"1", "*"}, refused},
		{"order:{params.v}", nil, refused},
		{"order:{params.v}", true, refused},
		{"order:{user.team}", "a", refused},
		{"doc:/home/{user.id}/{params.v}/**", "a b", "doc:/home/ann/a b/**"},
		{"win:{params.v}/**", "Docs", "win:c:/users/docs/**"},
		{"win:{params.v}/**", "d:", refused},
		{"win:{params.v}", "a*", refused},
		{"doc:/home/{params.v}", "**", refused},
		{"doc:/home/{params.v}/**", "", refused},
		{"doc:/home/{params.v}/**", ".", refused},
		{"doc:/home/{params.v}/**", "..", refused},
		{"doc:/home/{params.v}/**", "a/b", refused},
		{"doc:/home/{params.v}/**", `a\b`, refused},
		{"mailbox:{params.v}", "Kim@Corp.example", "mailbox:kim@corp.example"},
		{"mailbox:{params.v}", "*@corp.example", refused},
		{"mailbox:{params.v}@corp.example", "eve@evil.example,a", refused},
		{"mailbox:*@{params.v}", "corp.example", "mailbox:*@corp.example"},
		{"site:{params.v}", "https://Wiki.example/a?b=*", "site:wiki.example"},
		{"site:{params.v}", "*.example", refused},
		{"site:{params.v}.corp.example", "evil.example/", refused},
	} {
		b, err := loadTask(fmt.Sprintf(`params: {properties: {v: {}}}, grants: [{actions: [read], resources: [%q]}]`, c.template))
		if err != nil {
			t.Fatal(err)
		}
		got := refused
		if issued, err := startJob(b, jsonvalue.Object{"v": c.value}, ""); err == nil {
			got = strings.Trim(fmt.Sprint(issued.Grants[0].Resources), "[]")
		} else if !errors.Is(err, writv1.InvalidRequest) {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s with %#v: got %s, want %s", c.template, c.value, got, c.want)
		}
	}
}

func TestAGrantThatIsLeftWithNothingIsLeftOut(t *testing.T) {
	b, err := loadTask(`params: {properties: {v: {}}}, grants: [
		{actions: [read], resources: ["order:{params.v?}"]}, {actions: [read], named: ["order:*"]},
		{actions: [write], when: ['user.role == "boss"']}, {actions: [write], when: ['request == "write"']}]`)
	if err != nil {
		t.Fatal(err)
	}
	for request, want := range map[string]string{"hello": "", "see 7": "[read] [order:7] [];", "write": "[write] [] [];"} {
		if issued, err := startJob(b, jsonvalue.Object{}, request); err != nil || describeGrants(issued.Grants) != want {
			t.Errorf("%q: got %v, %v; want %s", request, issued, err, want)
		}
	}
}

func TestARequestThatNamesTooMuchStillStarts(t *testing.T) {
	b, err := loadTask(`grants: [{actions: [read], named: ["order:*"], ask: ["order:*"]}, {actions: [write], named: ["order:*"]}]`)
	if err != nil {
		t.Fatal(err)
	}
	for _, width := range []int{1, 3000} {
		var request strings.Builder
		for i := range 2000 / (1 + width/1000) {
			fmt.Fprintf(&request, "%0*d ", width, i)
		}
		if issued, err := startJob(b, jsonvalue.Object{}, request.String()); err != nil || len(issued.Grants[1].Resources) == 0 {
			t.Errorf("ids of %d digits: %v", width, err)
		}
	}
}

func TestMistakesInATaskAreFoundWhenItLoads(t *testing.T) {
	for task, want := range map[string]string{
		`grants: [{actions: [pay], named: ["order:*"], ask: ["order:*"]}]`:                                           "naming a resource does not grant it",
		`grants: [{actions: [pay], resources: ["order:1"]}]`:                                                         "only a person's approval grants it",
		`grants: [{actions: [read], resources: ["order:{id}"]}]`:                                                     "reads params, user or context",
		`grants: [{actions: [read], resources: ["order:{params.id}"]}]`:                                              `has no parameter "id"`,
		`grants: [{actions: [read], resources: ["doc:{user.home}/**"]}]`:                                             "exactly one segment",
		`grants: [{actions: [read], named: ["book:*"]}]`:                                                             "is not declared",
		`grants: [{actions: [read], resources: []}]`:                                                                 "may not be empty",
		`grants: [{actions: [read], when: ['"x" in marks']}]`:                                                        "cannot see marks",
		`when: ['params.id == 1'], grants: [{actions: [read]}]`:                                                      `has no parameter "id"`,
		`when: [request], grants: [{actions: [read]}]`:                                                               "must be true or false",
		`uses: 0, grants: [{actions: [read]}]`:                                                                       "above zero",
		`ttl: 25h, grants: [{actions: [read]}]`:                                                                      "at most",
		`budgets: {eur: 1}, grants: [{actions: [read]}]`:                                                             `unknown budget "eur"`,
		`holder: clerk, grants: [{actions: [read]}]`:                                                                 "can have a holder",
		`grants: [{actions: [read, wipe]}]`:                                                                          "exceeds the ceiling of clerk, whose may_call lacks wipe",
		`budgets: {points: 1}, grants: [{actions: [read]}, {actions: [read]}, {actions: [pay], ask: ["order:*"]}]`:   `has budgets but not "usd"`,
		`grants: [{actions: [wipe]}]`:                                                                                "can never start",
		`when: ['1 > 2'], grants: [{actions: [read]}]`:                                                               "can never start",
		`grants: [{actions: [read], when: [false]}]`:                                                                 "always left out",
		"grants: [{actions: [read]}]}\nrules: [{id: r, effect: deny, actions: [pay], when: ['request == \"\"']}]\n#": "only a task",
	} {
		b, err := loadTask(task)
		if err == nil {
			err = b.Warnings()
		}
		if !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %q, want %q", task, err, want)
		}
	}
}

func TestATasksTicketNeverExceedsItsTemplatesOrItsCeiling(t *testing.T) {
	b, err := loadTask(`params: {properties: {v: {}}}, grants: [
		{actions: [read, wipe], resources: ["order:{params.v}", "doc:/home/{params.v}"]},
		{actions: [read], resources: ["doc:/team/{params.v}/**"], when: ['request.size() % 2 == 0']},
		{actions: [write, wipe], named: ["mailbox:*@corp.example", "site:*.corp.example", "doc:/home/**", "order:*"]}]`)
	if err != nil {
		t.Fatal(err)
	}
	pieces := []string{"a", "7", "*", "**", ".", "..", "/", `\`, " ", "@corp.example", ".corp.example", "/home/", "'", "https://", ":", "é", ","}
	text := func(t *rapid.T, most int) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, most).Draw(t, "text"), "")
	}
	types, issuedCount := b.Types(), 0
	rapid.Check(t, func(t *rapid.T) {
		value, request := text(t, 3), text(t, 20)
		issued, err := startJob(b, jsonvalue.Object{"v": value}, request)
		if err != nil {
			return
		}
		issuedCount++
		within := map[writv1.Action][]writv1.Pattern{
			"read": {"doc:/home/*", "doc:/team/**"}, "write": {"mailbox:*@corp.example", "site:*.corp.example", "doc:/home/**", "order:*"},
		}
		for _, g := range issued.Grants {
			for _, p := range g.Resources {
				team, isTeam := strings.CutPrefix(string(p), "doc:/team/")
				oneResource := types.Exact(p) || isTeam && strings.Count(team, "/") == 1
				covered := p == writv1.Pattern("order:"+value) ||
					slices.ContainsFunc(within[g.Actions[0]], func(outer writv1.Pattern) bool { return types.Covers(outer, p) })
				if !oneResource || !covered || len(g.Actions) > 1 {
					t.Fatalf("%v on %q exceeds the task", g.Actions, p)
				}
			}
		}
	})
	if issuedCount == 0 {
		t.Error("no generated value was accepted")
	}
}
