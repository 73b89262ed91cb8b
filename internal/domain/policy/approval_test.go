package policy_test

import (
	"testing"

	"github.com/writ/writ/proto/writv1"
)

func TestWhoMayApprove(t *testing.T) {
	bundle := mustLoad(t, `
actions:
  upgrade: {approvers: "approver.id != user.id && approver.limit >= params.eur"}
tools:
  upgrade: {action: upgrade, params: {properties: {eur: {}}}}
  both: {action: trips.book, resources: [{resource: "trip:x", action: upgrade}], params: {properties: {eur: {}}}}`)
	thread := &writv1.Thread{UserID: "ada", User: writv1.JSON(`{"id":"ada"}`)}
	for _, c := range []struct {
		action   writv1.Action
		tool     writv1.ToolName
		approver string
		want     bool
	}{
		{"trips.book", "book", `{"id":"ada"}`, true},
		{"trips.book", "book", `{"id":"bo"}`, false},
		{"trips.book", "book", `{}`, false},
		{"trips.book", "both", `{"id":"ada","limit":99}`, false},
		{"gone", "book", `{"id":"ada"}`, false},
		{"upgrade", "upgrade", `{"id":"bo","limit":50}`, true},
		{"upgrade", "upgrade", `{"id":"bo","limit":49.9}`, false},
		{"upgrade", "upgrade", `{"id":"bo"}`, false},
		{"upgrade", "upgrade", `{"id":"ada","limit":99}`, false},
	} {
		approval := &writv1.Approval{Tool: c.tool, Params: writv1.JSON(`{"eur":50}`)}
		if got := bundle.Consent(c.tool, []writv1.Action{c.action}, nil).Admits(thread, approval, writv1.JSON(c.approver), 0); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestAnotherSpellingBringsNoMoreApprovers(t *testing.T) {
	bundle := mustLoad(t, `
resources: {doc: path}
actions: {edit: {approvers: '!resources.exists(r, r.endsWith(".env"))'}}`)
	for resource, want := range map[writv1.Resource]bool{"doc:/a.txt": true, "doc:/.env": false, "doc:/.ENV": false} {
		approval := &writv1.Approval{Resources: []writv1.Resource{resource}}
		if got := bundle.Consent("", []writv1.Action{"edit"}, nil).Admits(&writv1.Thread{}, approval, writv1.JSON(`{"id":"bo"}`), 0); got != want {
			t.Errorf("%s: got %t", resource, got)
		}
	}
}

func TestARulesApproversMustFitEachActionOfTheCall(t *testing.T) {
	bundle := mustLoad(t, `
actions: {copy: {}, erase: {}}
rules: [{id: both, effect: confirm, actions: [copy, erase], approvers: 'action in approver.may'}]`)
	consent := bundle.Consent("", []writv1.Action{"copy", "erase"}, []writv1.RuleID{"both"})
	for approver, want := range map[string]bool{`{"id":"bo","may":["copy"]}`: false, `{"id":"bo","may":["copy","erase"]}`: true} {
		if got := consent.Admits(&writv1.Thread{}, &writv1.Approval{}, writv1.JSON(approver), 0); got != want {
			t.Errorf("%s: got %t", approver, got)
		}
	}
}

func TestUnconditional(t *testing.T) {
	const other = "\n  - {id: s, actions: [trips.book], "
	for text, want := range map[string]bool{
		"": false, rule(""): true,
		rule("purposes: [travel_book]"):                                    true,
		rule("purposes: [travel_change]"):                                  false,
		rule("when: user.ok"):                                              false,
		rule("") + other + "effect: allow, when: user.ok}":                 true,
		rule("") + other + "effect: allow, constrain: {nights: {max: 1}}}": false,
		rule("") + other + "effect: deny, agents: [idle]}":                 true,
		rule("") + other + `effect: deny, when: user.id == "x"}`:           false,
		rule("") + other + "effect: confirm, purposes: [travel_change]}":   false,
		rule("") + "\nactions: {a: {related: [trips.book]}}":               false,
		rule("") + "\ntools: {t: {action: trips.book, marks: [m]}}":        false,
	} {
		root := []writv1.Purpose{"travel_book", "travel_change"}
		if got := mustLoad(t, text).Unconditional("trips.book", "booker", root[:1], root); got != want {
			t.Errorf("%s\ngot %t", text, got)
		}
	}
}
