package decide_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/decide"
	"github.com/writ/writ/proto/writv1"
)

type modelRule struct {
	effect, hint            string
	agents, purposes, texts []string
}

func (r modelRule) yaml(id int) string {
	text := fmt.Sprintf("\n  - {id: r%d, effect: %s, actions: [charts.read], hint: %q", id, r.effect, r.hint)
	if len(r.agents) > 0 {
		text += ", agents: [" + strings.Join(r.agents, ",") + "]"
	}
	if len(r.purposes) > 0 {
		text += `, purposes: ["` + strings.Join(r.purposes, `","`) + `"]`
	}
	if len(r.texts) == 1 {
		text += `, when: "'` + r.texts[0] + `' == params.x"`
	} else if len(r.texts) > 1 {
		text += `, when: "params.x in ['` + strings.Join(r.texts, "','") + `']"`
	}
	return text + "}"
}

func (r modelRule) about(agent string, purposes []writv1.Purpose) bool {
	for _, pattern := range r.purposes {
		start, prefix := strings.CutSuffix(pattern, "*")
		if slices.ContainsFunc(purposes, func(p writv1.Purpose) bool {
			return string(p) == pattern || prefix && strings.HasPrefix(string(p), start)
		}) {
			r.purposes = nil
		}
	}
	return len(r.purposes) == 0 && (len(r.agents) == 0 || slices.Contains(r.agents, agent))
}

func TestTheIndexAgreesWithTryingEveryRule(t *testing.T) {
	some := func(t *rapid.T, of ...string) []string {
		return rapid.SliceOfN(rapid.SampledFrom(of), 0, 2).Draw(t, "some")
	}
	rule := rapid.Custom(func(t *rapid.T) modelRule {
		return modelRule{
			rapid.SampledFrom([]string{"allow", "allow", "deny", "confirm"}).Draw(t, "effect"), rapid.StringMatching(`[a-z]?`).Draw(t, "hint"),
			some(t, "nurse", "clerk"), some(t, "*", "care_*", "care_visit*", "care_visit", "billing"), some(t, "a", "b", "c"),
		}
	})
	rapid.Check(t, func(rt *rapid.T) {
		rules := rapid.SliceOfN(rule, 1, 8).Draw(rt, "rules")
		agent := rapid.SampledFrom([]string{"nurse", "clerk"}).Draw(rt, "agent")
		root := rapid.SliceOfN(rapid.SampledFrom([]writv1.Purpose{"care_visit", "care_letter", "billing"}), 0, 2).Draw(rt, "purposes")
		own := root[:min(1, len(root))]
		x := rapid.SampledFrom([]string{`,"x":"a"`, `,"x":"b"`, `,"x":"z"`, `,"x":1`, ``}).Draw(rt, "x")

		var text, hint string
		matched := map[string]bool{}
		for i, r := range rules {
			text += r.yaml(i)
			holds := len(r.texts) == 0 || slices.ContainsFunc(r.texts, func(s string) bool { return x == `,"x":"`+s+`"` })
			switch {
			case r.effect == "allow" && r.about(agent, own):
				matched["allow"] = matched["allow"] || holds
				if hint == "" {
					hint = r.hint
				}
			case r.effect == "allow" || !r.about(agent, root):
			case holds:
				matched[r.effect] = true
			case x == "":
				matched["deny"] = true
			}
		}
		want := ok
		if matched["deny"] || !matched["allow"] {
			want = denied
		} else if matched["confirm"] {
			want = asks
		}

		w := newWorld(t, text)
		w.ticket.Agent, w.ticket.Purposes, w.ticket.RootPurposes, w.request.Agent = writv1.AnyAgent, own, root, writv1.AgentName(agent)
		v := decide.Call(w.check("read_chart", `{"id":1`+x+`}`))
		if v.Reason != want || want == denied && !matched["deny"] && v.Hint != hint {
			rt.Fatalf("got %s %q, want %s %q, under%s", v.Reason, v.Hint, want, hint, text)
		}
	})
}
