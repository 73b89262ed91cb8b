package decide_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/decide"
)

func constraining(constraints ...string) (rules string) {
	for i, c := range constraints {
		rules += fmt.Sprintf("\n  - {id: r%d, effect: allow, actions: [charts.find], constrain: {%s}}", i, c)
	}
	return rules
}

func TestConstraints(t *testing.T) {
	// Each case is the rules' constraints, the arguments, and what runs ("" for policy_denied).
	for _, c := range [][3]string{
		{`n: {max: 10}`, `{"n":10.0}`, `{"n":10.0}`},
		{`n: {max: 10}`, `{"n":10.00000000000000000001}`, ``},
		{`n: {max: 10}`, `{}`, ``},
		{`n: {min: -1.5}`, `{"n":null}`, ``},
		{`n: {max: 10, over: clamp}`, `{"n":"3"}`, ``},
		{`n: {max: 10.50, over: clamp}`, `{}`, `{"n":10.50}`},
		{`n: {max: 9007199254740993, over: clamp}`, `{"n":9007199254740994}`, `{"n":9007199254740993}`},
		{`n: {min: 1, max: 5, over: clamp}`, `{"n":[0,3,9]}`, `{"n":[1,3,5]}`},
		{`page.size: {max: 5, over: clamp}`, `{}`, `{"page":{"size":5}}`},
		{`"rows[].n": {max: 5, over: clamp}`, `{"rows":[{"n":1},{"n":6}]}`, `{"rows":[{"n":1},{"n":5}]}`},
		{`"rows[].n": {max: 5}`, `{"rows":[{"n":1},{}]}`, ``},
		{`"rows[].n": {max: 5}`, `{"rows":{"n":6}}`, ``},
		{`text: {max_length: 2, over: clamp}`, `{"text":"病院です"}`, `{"text":"病院"}`},
		{`text: {max_length: 2}`, `{"text":"病院"}`, `{"text":"病院"}`},
		{`text: {max_length: 2}`, `{}`, `{}`},
		{`text: {prefix: "a/"}`, `{"text":"a/b"}`, `{"text":"a/b"}`},
		{`text: {prefix: "a/"}`, `{}`, `{"text":"a/"}`},
		{`text: {prefix: "a/"}`, `{"text":5}`, ``},
		{`text: {prefix: "a/", max_length: 3}`, `{"text":"bc"}`, ``},
		{`ward: {set: user.ward}`, `{"ward":"west"}`, `{"ward":"east"}`},
		{`ward: {set: "[1, 0.5, null, {'a': true}]"}`, `{}`, `{"ward":[1,0.5,null,{"a":true}]}`},
		{`ward: {set: user.missing}`, `{}`, ``},
		{`n: {set: user.limit, max: 100, over: clamp}`, `{}`, `{"n":100}`},
		{`n: {set: user.limit, max: 100}`, `{}`, ``},
		{`n: {set: 5} | n: {set: 5.0}`, `{}`, `{"n":5}`},
		{`n: {set: 5} | n: {set: 6}`, `{"n":5}`, ``},
		{`n: {set: 9} | n: {max: 5, over: clamp}`, `{"n":9}`, ``},
		{`n: {max: 9} | n: {max: 5, over: clamp}`, `{"n":10}`, ``},
		{`n: {max: 9} | n: {max: 5, over: clamp}`, `{"n":8}`, `{"n":5}`},
		{`n: {min: 9, over: clamp} | n: {max: 5, over: clamp}`, `{"n":7}`, ``},
		{`text: {prefix: a} | text: {prefix: ab}`, `{"text":"x"}`, `{"text":"abx"}`},
		{`text: {prefix: a} | text: {prefix: b}`, `{"text":"x"}`, ``},
		{`text: {prefix: abc} | text: {max_length: 2, over: clamp}`, `{"text":"x"}`, ``},
	} {
		t.Run(c[0], func(t *testing.T) { newWorld(t, constraining(strings.Split(c[0], " | ")...)).runs(c[2], "find", c[1]) })
	}
}

func TestConstrainedArgumentsPassEveryGateAgain(t *testing.T) {
	w := newWorld(t, `
  - {id: a, effect: allow, actions: [charts.read], constrain: {id: {set: params.x}}}
  - {id: b, effect: deny, actions: [charts.read], when: "variables.id == 2"}
  - {id: c, effect: allow, actions: [pay.send], constrain: {sum: {max: 5, over: clamp}}}
  - {id: d, effect: allow, actions: [letters.send], constrain: {sender: {set: user.id}}}
variables: {id: params.id}`)
	w.expect(denied, "read_chart", `{"id":1,"x":2}`)
	w.expect(denied, "read_chart", `{"id":2,"x":1}`)
	w.expect(asks, "read_chart", `{"id":1,"x":3}`)
	w.expect(uncovered, "read_chart", `{"id":1,"x":4}`)
	w.expect(invalid, "read_chart", `{"id":1,"x":true}`)
	w.expect(invalid, "send", `{"SENDER":"eve"}`)
	v := w.expect(asks, "pay", `{"id":1,"sum":9}`)
	if v.Spends["eur"] != "5" || string(v.Question.Approval.Params) != `{"id":1,"sum":5}` ||
		v.Digest() != w.expect(asks, "pay", `{"sum":5,"id":1}`).Digest() {
		t.Errorf("%+v", v)
	}
}

func TestConstraintsIgnoreTheOrderOfRulesAndSettleAtOnce(t *testing.T) {
	constraint := rapid.Custom(func(t *rapid.T) string {
		form := rapid.SampledFrom([]string{
			"n: {max: %d}", "n: {min: %d}", "n: {max: %d, over: clamp}", "n: {min: %d, over: clamp}", "n: {set: %d}",
			"text: {max_length: %d}", "text: {max_length: %d, over: clamp}", "text: {prefix: '%b'}", `text: {set: "'%b'"}`,
		})
		return fmt.Sprintf(form.Draw(t, "form"), rapid.IntRange(0, 6).Draw(t, "n"))
	})
	rapid.Check(t, func(rt *rapid.T) {
		constraints := rapid.SliceOfN(constraint, 1, 4).Draw(rt, "constraints")
		params := rapid.StringMatching(`\{("n":[0-7],)?("text":"[01]{0,5}",)?"ward":1\}`).Draw(rt, "params")
		first := decide.Call(newWorld(t, constraining(constraints...)).check("find", params))
		slices.Reverse(constraints)
		w := newWorld(t, constraining(constraints...))
		if second := decide.Call(w.check("find", params)); second.Reason != first.Reason || string(second.Params) != string(first.Params) {
			rt.Fatalf("%s %s in one order, %s %s in the other", first.Reason, first.Params, second.Reason, second.Params)
		}
		if first.Reason != ok {
			return
		}
		if again := decide.Call(w.check("find", string(first.Params))); again.Reason != ok || again.Changed {
			rt.Fatalf("%s was allowed, and then became %s %s", first.Params, again.Reason, again.Params)
		}
	})
}
