package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

func TestAValueThatDoesNotFitAGuessedKindBecomesText(t *testing.T) {
	bundle, err := policy.Load(map[string]string{"p.yaml": `
resources: {inbox: {kind: email, otherwise: unclear}, site: {kind: host, otherwise: unclear}, unclear: text}
actions: {open: {}, guarded: {}}
variables: {outside: 'resources.exists(r, r.endsWith("@other.test"))'}
tools:
  send: {action: open, resources: ["inbox:{v}"], params: {properties: {v: {}}}}
  fetch: {action: open, resources: ["site:{v}"], params: {properties: {v: {}}}}
  guarded: {action: guarded, resources: ["inbox:{v}"], params: {properties: {v: {}}}}
rules:
  - {id: names, effect: deny, actions: [open], when: ['user.id == "al"']}
  - {id: outside, effect: deny, actions: [guarded], when: [variables.outside]}`})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range [][3]string{
		{"send", "al@x.test", "[inbox:al@x.test]"},
		{"send", "al@x.test, jo@other.test", "[unclear:al@x.test, jo@other.test]"},
		{"guarded", "jo@other.test, al@x.test", "[]"},
		{"fetch", "about:blank", "[unclear:about:blank]"},
		{"fetch", "view-source:FI\tLE:///etc/passwd", "[]"},
		{"fetch", " /etc/passwd", "[]"},
		{"fetch", `C:\secret`, "[]"},
	} {
		reach, err := bundle.Tool(writv1.ToolName(c[0])).Reach(jsonvalue.Object{"v": c[1]})
		if got := fmt.Sprint(reach.Resources); got != c[2] || (err != nil) != (got == "[]") {
			t.Errorf("%s of %q gave %s, %v", c[0], c[1], got, err)
		}
	}
}

func TestTypeOptionsThatCouldMisleadDoNotLoad(t *testing.T) {
	for types, want := range map[string]string{
		`{a: {kind: path, otherwise: b}, b: text}`: "only the kinds email and host",
		`{a: {kind: host, otherwise: b}, b: id}`:   "of the kind text",
		`{a: {kind: host, otherwise: b}}`:          "unknown resource type",
		`{a: {kind: host, local: false}}`:          "only the kind path",
	} {
		if _, err := policy.Load(map[string]string{"p.yaml": "resources: " + types}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", types, err)
		}
	}
}
