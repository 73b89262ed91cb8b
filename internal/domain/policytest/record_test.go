package policytest_test

import (
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/policytest"
	"github.com/writ/writ/proto/writv1"
)

const sender = `
agents: {clerk: {may_call: [send]}}
tools: {send: {action: send}}
variables: {proven: record.succeeded >= 20}
`

func TestATestSetsTheTrackRecord(t *testing.T) {
	files := map[string]string{"policy.yaml": sender + `
actions: {send: {}}
rules:
  - {id: open, effect: allow, actions: [send]}
  - {id: new, effect: confirm, actions: [send], when: ["!variables.proven"]}
test_defaults: {ticket: {agent: clerk, grants: [{actions: [send]}]}}
tests:
  - {name: newcomer, calls: [{tool: send, expect: approval_required}]}
  - {name: proven, record: {succeeded: 20}, calls: [{tool: send, expect: ok}]}
`}
	bundle, err := policy.Load(files)
	cases, caseErr := policytest.Parse(files)
	if err != nil || caseErr != nil {
		t.Fatal(err, caseErr)
	}
	if report := policytest.Run(bundle, cases); report.Failed > 0 || len(report.Results) != 2 {
		t.Errorf("%+v", report)
	}
}

func TestAnUnknownTrackRecordNeverAllows(t *testing.T) {
	for rules, want := range map[string]writv1.Decision{
		`[{id: a, effect: allow, actions: [send], when: [record.denied == 0]}]`:                                                       writv1.Deny,
		`[{id: a, effect: allow, actions: [send]}, {id: b, effect: deny, actions: [send], when: [record.denied > 0]}]`:                writv1.Deny,
		`[{id: a, effect: allow, actions: [send]}, {id: b, effect: confirm, actions: [send], when: [variables.proven]}]`:              writv1.Confirm,
		`[{id: a, effect: allow, actions: [send]}, {id: b, effect: confirm, actions: [send], when: [has(record.denied)]}]`:            writv1.Confirm,
		`[{id: a, effect: allow, actions: [send]}, {id: b, effect: confirm, actions: [send], when: ["1 in [record.days]"]}]`:          writv1.Confirm,
		`[{id: a, effect: allow, actions: [send]}, {id: b, effect: confirm, actions: [send], when: ["record.?days.orValue(0) > 0"]}]`: writv1.Confirm,
	} {
		bundle, err := policy.Load(map[string]string{"policy.yaml": sender + "actions: {send: {}}\nrules: " + rules})
		if err != nil {
			t.Fatal(err)
		}
		past := &policytest.History{Decision: &writv1.Event{AgentID: "clerk", Tool: "send", Action: "send"}}
		if got := past.Explain(bundle); got.Decision != want {
			t.Errorf("%s: %v", rules, got)
		}
	}
}

func TestMistakesAboutTheTrackRecordAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"actions: {send: {}}\nrules: [{id: a, effect: allow, actions: [send], when: [record.succeded > 1]}]": `"succeeded"`,
		"actions: {send: {approvers: variables.proven}}":                                                     "approvers cannot see record",
		"actions: {send: {}}\ntest_defaults: {record: {denied: -1}}\ntests: [{name: a}]":                     "denied must be a whole number",
	} {
		files := map[string]string{"policy.yaml": sender + text}
		_, err := policy.Load(files)
		if err == nil {
			_, err = policytest.Parse(files)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
