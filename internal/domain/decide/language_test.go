package decide_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/decide"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

// withFile gives a world whose bundle has more sections than rules.
func withFile(tb testing.TB, rules, more string) *world {
	tb.Helper()
	w := newWorld(tb, allowAll)
	var err error
	if w.bundle, err = policy.Load(map[string]string{"catalog.yaml": catalog, "rules.yaml": "rules:" + rules, "more.yaml": more}); err != nil {
		tb.Fatal(err)
	}
	return w
}

func denying(action, condition string) string {
	return allowAll + fmt.Sprintf("\n  - {id: no, effect: deny, actions: [%q], when: [%q]}", action, condition)
}

func TestRulesAndTheToolSeeDefaults(t *testing.T) {
	w := withFile(t, denying("charts.read", "params.?purge.orValue(false)"), `tools:
  clean: {action: charts.read, resources: ["chart:{id?}"], params: {properties: {id: {default: 9}, purge: {default: true}, page: {default: 1}}}}`)
	w.expect(writv1.ReasonResourceDenied, "clean", `{"purge":false}`)
	w.expect(writv1.ReasonPolicyDenied, "clean", `{"id":1}`)
	w.ticket.Grants[0].Resources = []writv1.Pattern{"chart:9"}
	w.runs(`{"id":9,"purge":false}`, "clean", `{"purge":false}`)
}

func TestADenyRuleHoldsHoweverAFileIsSpelt(t *testing.T) {
	const more = `
variables: {files: 'resources.filter(r, r.startsWith("doc:"))'}
lists: {closed: ["doc:/ward/Priv\u00e9/a"]}`
	for _, folder := range []string{"priv\u00e9", "prive\u0301", "PRIV\u00c9"} {
		for _, condition := range []string{
			`resources.exists(r, r.contains("/%s/"))`, `resources.exists(r, r.startsWith("doc:/ward/" + "%s"))`,
			`resources.exists(r, r.endsWith("%s/a"))`, `resources.exists(r, r.matches("/%s/[a-z]$"))`,
			`"doc:/ward/%s/a" in resources`, `resources[0] == "doc:/ward/%s/a"`, `!resources.all(r, r != "doc:/ward/%s/a")`,
			`resources.exists(r, r in ["doc:/ward/%s/a"])`, `resources.exists(r, r.split("/").exists(name, name == "%s"))`,
			`variables.files.exists(f, f.contains("%s"))`, `resources.exists(r, r in lists.closed) && "%s" != ""`,
		} {
			w := withFile(t, denying("docs.write", fmt.Sprintf(condition, folder)), more)
			for _, sent := range []string{"priv\u00e9", "prive\u0301", "PRIVE\u0301", "pr\u200civ\u00e9"} {
				w.expect(writv1.ReasonPolicyDenied, "copy", `{"from":"/ward/b","to":"/ward/`+sent+`/a"}`)
			}
			w.expect(writv1.ReasonOK, "copy", `{"from":"/ward/b","to":"/ward/prive/a"}`)
		}
	}
}

func TestOtherSpellingsOnlyEverRefuse(t *testing.T) {
	w := newWorld(t, `
  - {id: a, effect: allow, actions: [docs.write], when: ['resources.all(r, r.startsWith("doc:/ward/A/") && !r.endsWith(".env"))']}
  - {id: b, effect: allow, actions: [letters.send, charts.read]}
  - {id: c, effect: deny, actions: [letters.send], when: ['"inbox:Boss@Clinic.example" in resources']}
  - {id: d, effect: deny, actions: [charts.read], when: ['"repo:A/B" in resources']}
  - {id: e, effect: deny, actions: [docs.write], when: ['resources.exists(r, !r.matches("^doc:/ward/[A-Z]/")) || user.ward == "EAST"']}`)
	w.expect(writv1.ReasonOK, "copy", `{"from":"/ward/A/a","to":"/ward/A/b"}`)
	w.expect(writv1.ReasonPolicyDenied, "copy", `{"from":"/ward/A/a","to":"/ward/a/b"}`)
	w.expect(writv1.ReasonPolicyDenied, "copy", `{"from":"/ward/A/.ENV","to":"/ward/A/b"}`)
	w.expect(writv1.ReasonPolicyDenied, "send", `{"to":"boss@clinic.example"}`)
	w.expect(writv1.ReasonOK, "read_repo", `{"owner":"a","name":"b"}`)
}

func TestAConditionsPatternIsRefusedBeforeItRuns(t *testing.T) {
	w := newWorld(t, denying("charts.find", `params.text.matches("[a-z0-9]{1,255}\\.pdf$")`))
	w.expect(writv1.ReasonOK, "find", `{"text":"a.txt"}`)
	check := w.check("find", `{"text":"`+strings.Repeat("a", 1<<20)+`"}`)
	check.Trace = &policy.Trace{}
	decide.Call(check)
	for _, step := range check.Trace.Steps {
		if len(step.Conditions) == 1 && strings.Contains(fmt.Sprint(step.Conditions[0].Err), "too long for this pattern") {
			return
		}
	}
	t.Error("the pattern ran")
}

func TestLists(t *testing.T) {
	w := withFile(t, denying("charts.*", "params.?n.orValue(null) in lists.blocked || lists.few.exists(x, x == 8)"),
		`lists: {blocked: [7040, "12", 007, DE89], few: [7, a], none: }`)
	for _, n := range []string{`7040`, `"7040"`, `7040.0`, `12`, `"007"`, `"DE89"`, `["DE89"]`} {
		w.expect(writv1.ReasonPolicyDenied, "find", `{"n":`+n+`}`)
	}
	for _, n := range []string{`7`, `"de89"`, `7040.5`, `null`, `""`} {
		w.expect(writv1.ReasonOK, "find", `{"n":`+n+`}`)
	}
}

func longList(items int) string {
	var text strings.Builder
	text.WriteString("lists:\n  blocked:\n")
	for i := range items {
		fmt.Fprintf(&text, "  - DE%020d\n", i)
	}
	return text.String()
}

func TestALookUpInALongListCostsNoMore(t *testing.T) {
	w := withFile(t, denying("charts.find", "params.rows.exists(x, x in lists.blocked)"), longList(20_000))
	rows := `{"rows":[` + strings.Repeat(`"a",`, 1000)
	w.expect(writv1.ReasonOK, "find", rows+`"b"]}`)
	w.expect(writv1.ReasonPolicyDenied, "find", rows+`"DE00000000000000019999"]}`)
}

func BenchmarkList(b *testing.B) {
	for _, items := range []int{10, 500_000} {
		b.Run(fmt.Sprint(items), func(b *testing.B) {
			check := withFile(b, denying("charts.find", "params.text in lists.blocked"), longList(items)).check("find", `{"text":"DE1"}`)
			for b.Loop() {
				decide.Call(check)
			}
		})
	}
}

func TestWildcardActions(t *testing.T) {
	w := newWorld(t, `
  - {id: a, effect: allow, actions: ["charts.*"]}
  - {id: b, effect: deny, actions: ["*"], when: ['tool == "read_repo"']}`)
	w.expect(writv1.ReasonOK, "find", `{}`)
	w.expect(writv1.ReasonPolicyDenied, "read_repo", `{"owner":"a","name":"b"}`)
	w.expect(writv1.ReasonPolicyDenied, "send", `{}`)
	for rule, want := range map[string]string{
		`effect: allow, actions: ["*"]`:                          "only a deny or confirm rule",
		`effect: deny, actions: ["chrts.*"]`:                     "no action begins with",
		`effect: deny, actions: ["*.read"]`:                      "unknown action",
		`effect: deny, actions: ["*"], when: "tool in lists.no"`: "unknown list",
	} {
		_, err := policy.Load(map[string]string{"catalog.yaml": catalog, "rules.yaml": "rules: [{id: a, " + rule + "}]"})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", rule, err)
		}
	}
}

func TestOnlyInvalidParamsHasADetail(t *testing.T) {
	w := newWorld(t, allowAll+"\n  - {id: s, effect: allow, actions: [charts.find], constrain: {page.size: {set: user.ward}}}")
	if v := w.expect(writv1.ReasonInvalidParams, "find", `{"page":{"size":"x"}}`); v.Detail != "page.size must be of the type integer" {
		t.Error(v.Detail)
	}
	if v := w.expect(writv1.ReasonInvalidParams, "find", `{}`); v.Detail != policy.Unusable {
		t.Error(v.Detail)
	}
	w.request.Agent = "clerk"
	if v := w.expect(writv1.ReasonWrongAgent, "find", `{"page":{"size":"x"}}`); v.Detail != "" {
		t.Error(v.Detail)
	}
}
