package decide_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/decide"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

// outcome is "true", "false" or "error", told apart by how an allow rule and a deny rule take the condition.
func outcome(t *testing.T, condition, x string) string {
	t.Helper()
	allowed := func(rules string) bool {
		w := newWorld(t, fmt.Sprintf(rules+"\nvariables: {x: params.x, twice: variables.x + variables.x}", condition))
		return decide.Call(w.check("read_chart", `{"id":1,"x":`+x+`}`)).Reason == ok
	}
	switch {
	case allowed("\n  - {id: r, effect: allow, actions: [charts.read], when: [%q]}"):
		return "true"
	case allowed(allowAll + "\n  - {id: r, effect: deny, actions: [charts.read], when: [%q]}"):
		return "false"
	}
	return "error"
}

func TestConditions(t *testing.T) {
	for _, c := range [][3]string{
		{"params.x > user.limit", "500.01", "true"},
		{"params.x > user.limit", "19.99", "false"},
		{"params.x > user.limit", "500.00000000000000001", "error"},
		{"params.x > user.limit", `"1"`, "error"},
		{"params.x > user.missing", "1", "error"},
		{"params.x == 20", "2.0e1", "true"},
		{"params.x == 9007199254740993", "9007199254740992.0", "false"},
		{"params.x == 9007199254740993", "9007199254740993.0", "true"},
		{"params.x > 9223372036854775807", "9223372036854775808", "true"},
		{"params.x > 1", "1e400", "error"},
		{"params.x > 0", "1e-400", "error"},
		{"params.x > 1", "1e30", "true"},
		{"params.x == [1]", "[1.00000000000000000001]", "error"},
		{"params.x == {'a': 1}", `{"a":1.00000000000000000001}`, "error"},
		{"1 in params.x", "[1.00000000000000000001]", "error"},
		{"params.x.exists(n, n > 5)", "[5.00000000000000000001]", "error"},
		{"params.x[0] > 5", "[5.00000000000000000001]", "error"},
		{"sets.contains(params.x, [5])", "[5.00000000000000000001]", "error"},
		{"params.x.a == 1", `{"a":1,"unread":1.00000000000000000001}`, "true"},
		{"params.x + 0.2 == 0.3", "0.1", "true"},
		{"params.x * 1.1 == 22.0", "20", "true"},
		{"params.x * 3 > 59", "19.99", "true"},
		{"params.x / 2.0 == 10.5", "21", "true"},
		{"params.x * 3 == 59.97", "19.99", "true"},
		{"size(params.x) * 1.5 == 3 && size(params.x) in [2.0, 2.5] && size(params.x) != 2.5", "[1,2]", "true"},
		{"now.getHours() + now.getMinutes() / 60.0 == 23.5", "1", "true"},
		{"double(variables.x) * 2 == 5", `"2.5"`, "true"},
		{"int(params.x * 100) == 1999 && double(params.x * 2) > 39.0 && string(params.x + 1) == '20.99'", "19.99", "true"},
		{"params.x / 0.0 > 1.0", "1", "error"},
		{"params.x + 1 > 0", "9223372036854775807", "error"},
		{"params.x + 0.000000001 > 1.0", "100000000000", "error"},
		{"params.x.filter(n, n > 1).map(n, n * 2) == [4]", "[1,2]", "true"},
		{"variables.twice == 'abab'", `"ab"`, "true"},
		{"variables.x > 1", "1.00000000000000000001", "error"},
		{"params.x", "true", "true"},
		{"params.x", `"true"`, "error"},
		{"params.x == null", "null", "true"},
		{"has(params.y) && params.y > 1", "1", "false"},
		{"params.?y.orValue(3) == 3", "1", "true"},
		{"email(params.x).domain == 'clinic.example'", `"Bo@Clinic.EXAMPLE"`, "true"},
		{"email(params.x).domain == 'clinic.example'", `"x@evil.test,bo@clinic.example"`, "error"},
		{"email(params.x).domain == 'clinic.example'", `5`, "error"},
		{"url(params.x).host == 'clinic.example'", `"https://CLINIC.example:443/a"`, "true"},
		{"url(params.x).host == 'clinic.example'", `"https://clinic.example@evil.test/"`, "error"},
		{"now.getDayOfWeek() == 1 && now.getDayOfWeek('Asia/Tokyo') == 2", "1", "true"},
		{"now.getHours(user.zone) == 8 && now.getMinutes('-00:30') == 0", "1", "true"},
		{"now.getDate('+02:00') == 5 && now.getDayOfMonth('UTC') == 3 && now.getMonth('UTC') == 2", "1", "true"},
		{"now.getHours(params.x) > 0", `"Local"`, "error"},
		{"timestamp(params.x) - now > duration('1h')", `"2030-03-05T09:00:00+08:00"`, "true"},
		{"actor == null && !has(actor.id) && !has(context.a)", "1", "true"},
		{"agent == 'nurse' && tool == 'read_chart' && purpose == '' && resources == ['chart:1'] && marks == []", "1", "true"},
		{"params.x.all(a, params.x.all(b, params.x.all(c, true)))", "[" + strings.Repeat("1,", 200) + "1]", "error"},
	} {
		if got := outcome(t, c[0], c[1]); got != c[2] {
			t.Errorf("%s with x = %.40s: %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestWhatCannotBeEvaluatedDenies(t *testing.T) {
	for rule, want := range map[string]string{
		`effect: confirm`:                         "",
		`effect: allow, constrain: {n: {max: 5}}`: "",
		`effect: allow`:                           `{"n":1}`,
	} {
		newWorld(t, allowAll+"\n  - {id: r, actions: [charts.find], when: user.missing, "+rule+"}").runs(want, "find", `{"n":1}`)
	}
}

func TestHints(t *testing.T) {
	w := newWorld(t, `
  - {id: a, effect: allow, actions: [charts.find], when: "params.n > 0", hint: condition, constrain: {text: {max_length: 9}}}
  - {id: b, effect: allow, actions: [charts.find], when: "params.n > 1", hint: limit, constrain: {n: {max: 5}}}
  - {id: c, effect: deny, actions: [charts.find], when: "params.n == 7", hint: deny}
  - {id: d, effect: deny, actions: [charts.find], when: "params.n == 1"}`)
	for n, want := range map[string]string{"0": "condition", "6": "limit", "7": "deny", "1": ""} {
		if got := w.expect(denied, "find", `{"n":`+n+`}`).Hint; got != want {
			t.Errorf("n = %s: the hint is %q, want %q", n, got, want)
		}
	}
}

func TestATraceShowsEachConditionWithItsValues(t *testing.T) {
	check := newWorld(t, `
  - {id: r, effect: allow, actions: [charts.find], when: [variables.small, "params.ward == user.ward"]}
variables: {small: params.n < user.limit}`).check("find", `{"n":1.50}`)
	check.Trace = &policy.Trace{}
	decide.Call(check)
	var got []string
	for _, step := range check.Trace.Steps {
		for _, c := range step.Conditions {
			got = append(got, fmt.Sprint(c.Holds, c.Err != nil, c.Values))
		}
	}
	want := `true false [{variables.small true} {params.n 1.50} {user.limit 500}]; false true [{params.ward } {user.ward "east"}]`
	if strings.Join(got, "; ") != want {
		t.Errorf("got %q", got)
	}
}

func TestReadingALongValueInALoopCountsAgainstTheCostLimit(t *testing.T) {
	x := `{"a":[` + strings.Repeat("1,", 1999) + `1],"text":"https://a.example/` + strings.Repeat("a", 100_000) + `"}`
	for condition, want := range map[string]string{
		"params.x.a.all(n, n in params.x.a)":                "error",
		"params.x.a.all(n, size(params.x.text) > n)":        "error",
		"params.x.a.all(n, url(params.x.text).host != '')":  "error",
		"params.x.a.all(n, params.x.text + tool != '')":     "error",
		"1 in params.x.a && params.x.text.contains('a.ex')": "true",
	} {
		if got := outcome(t, condition, x); got != want {
			t.Errorf("%s: %s, want %s", condition, got, want)
		}
	}
}

func TestTheConditionsOfOneCallShareACostLimit(t *testing.T) {
	params := `{"id":1,"x":[` + strings.Repeat("1,", 899) + `1]}` // Each rule costs a little over 810,000.
	for rules, want := range map[int]writv1.Reason{10: ok, 20: denied} {
		text := allowAll
		for i := range rules {
			text += fmt.Sprintf("\n  - {id: r%d, effect: deny, actions: [charts.read], when: '!params.x.all(n, n in params.x)'}", i)
		}
		newWorld(t, text).expect(want, "read_chart", params)
	}
}
