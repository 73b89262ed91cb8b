package policytest_test

import (
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/policytest"
)

const till = `
resources: {order: id}
actions: {pay: {}}
agents: {lead: {may_delegate: [pay]}, clerk: {may_call: [pay]}}
tools:
  pay: {action: pay, resources: ["order:{id}"], params: {required: [id], properties: {id: {type: integer}}}}
rules: [{id: pay, effect: allow, actions: [pay]}]
limits: [{id: hourly, actions: [pay], per: [user.id], calls: 2, window: 1h}]
tasks:
  one:
    params: {required: [id], properties: {id: {type: integer}}}
    when: ['user.id != "eve"']
    agent: clerk
    grants: [{actions: [pay], resources: ["order:{params.id}"]}]
  chat: {agent: "*", holder: lead, grants: [{actions: [pay], named: ["order:*"]}]}
  open: {agent: "*", grants: [{actions: [pay], resources: ["order:*"]}]}
test_defaults: {task: one, params: {id: 1}, user: {id: ann}}
`

// runTill gives a test's faults or its failure. In the test, "pay N: REASON" begins a call.
func runTill(test string) (string, policytest.Report) {
	calls := strings.NewReplacer("pay 1:", "tool: pay, params: {id: 1}, expect:", "pay 2:", "tool: pay, params: {id: 2}, expect:")
	files := map[string]string{"p.yaml": till + "tests:\n  - {name: t, " + calls.Replace(test) + "}"}
	cases, err := policytest.Parse(files)
	if err != nil {
		return err.Error(), policytest.Report{}
	}
	report := policytest.Run(must(policy.Load(files)), cases)
	return report.Results[0].Failure, report
}

func TestTasksThreadsAndSuspensionsShareOneClock(t *testing.T) {
	for _, test := range []string{
		"calls: [{pay 1: ok}, {pay 2: resource_denied}, {after: 5m, pay 1: expired}]",
		"task: chat, request: Pay 2., derive: [{agent: clerk}], calls: [{pay 2: ok}, {pay 1: resource_denied}]",
		"ticket: {agent: clerk, grants: [{actions: [pay], resources: ['order:2']}]}, calls: [{pay 2: ok}]",
		"user: {id: eve}, expect: forbidden",
		"params: {}, expect: invalid_request",
		"derive: [{agent: lead}], expect: would_widen",
		"threads: {b: {params: {id: 2}}, c: {user: {id: bo}}, d: {}}, calls: [{pay 1: ok}, {thread: b, pay 2: ok}, {pay 1: limit_exceeded}, " +
			"{thread: c, pay 1: ok}, {thread: d, after: 66m, pay 1: ok}, {pay 1: expired}]",
		"calls: [{suspend: {tool: pay, ttl: 1m}}, {pay 1: suspended}, {after: 1m, pay 1: ok}]",
		"actor: {id: root}, calls: [{suspend: {user_id: root}}, {pay 1: suspended}, {lift: {user_id: root}}, {pay 1: ok}]",
		"task: chat, request: Pay 1., derive: [{agent: clerk}], calls: [{suspend: {agent: lead}}, {pay 1: suspended}]",
	} {
		if failure, _ := runTill(test); failure != "" {
			t.Errorf("%s: %s", test, failure)
		}
	}
}

func TestAMistakeAboutTasksThreadsOrSuspensionsIsNamed(t *testing.T) {
	for test, want := range map[string]string{
		"expect: forbidden":                                  "the ticket is issued, expected forbidden",
		"params: {}, expect: forbidden":                      "invalid_request",
		"user: {id: eve}, calls: [{pay 1: ok}]":              "its condition at p.yaml:12 does not hold",
		"expect: forbidden, calls: [{pay 1: ok}]":            "makes no calls",
		"task: one, ticket: {uses: 1}, calls: [{pay 1: ok}]": "not both",
		"task: on, calls: [{pay 1: ok}]":                     `did you mean "one"?`,
		"task: open, calls: [{pay 1: ok}]":                   "must name its agent",
		"calls: [{thread: b, pay 1: ok}]":                    `unknown thread "b"`,
		"threads: {b: {}}, calls: [{pay 1: ok}]":             "no call is made in",
		"calls: [{lift: {agent: clerk}}]":                    "is not suspended",
		"calls: [{suspend: {agent: clerk, tool: pay}}]":      "exactly one",
		"calls: [{suspend: {agent: clerk}, pay 1: ok}]":      `unknown key "tool"`,
		"threads: {b: {task: chat, derive: [{}]}}, calls: [{suspend: {agent: lead}}, {thread: b, pay 1: ok}]": "is suspended",
	} {
		if failure, _ := runTill(test); !strings.Contains(failure, want) {
			t.Errorf("%s: got %q, want %q", test, failure, want)
		}
	}
}

func TestTasksAndLimitsWithoutATestAreListed(t *testing.T) {
	var got []string
	_, report := runTill("calls: [{pay 2: resource_denied}]")
	for _, u := range report.Uncovered {
		got = append(got, u.Describe())
	}
	const want = "no test matches the rule pay; no test starts the task chat; no test starts the task open; no test's call falls under the limit hourly"
	if strings.Join(got, "; ") != want {
		t.Errorf("got %q", got)
	}
}
