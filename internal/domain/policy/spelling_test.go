package policy_test

import (
	"fmt"
	"testing"
	"unicode"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

const openTool = `
variables: {opts: params.opts}
tools:
  t: {action: trips.cancel, params: {properties: {URL: {}}, additionalProperties: true}}
rules:
  - {id: r, actions: [trips.cancel], %s}`

func callUnder(t *testing.T, rule, text string) *policy.Call {
	params, err := jsonvalue.ParseObject([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return &policy.Call{
		Bundle: mustLoad(t, fmt.Sprintf(openTool, rule)), Thread: &writv1.Thread{User: writv1.JSON(`{"Admin":true}`)},
		Agent: "booker", Tool: "t", Action: "trips.cancel", Params: params,
	}
}

func TestAnArgumentInAnotherCaseIsNoWayPastACondition(t *testing.T) {
	for _, c := range []struct {
		when, params string
		denied       bool
	}{
		{`has(params.force)`, `{"Force":true}`, true},
		{`has(params.dryRun)`, `{"dryrun":true}`, true},
		{`has(params.wipe)`, `{"wıpe":true}`, true},
		{`"force" in params`, `{"FORCE":true}`, true},
		{`params.?force.orValue(false)`, `{"Force":true}`, true},
		{`params[?"force"].hasValue()`, `{"Force":true}`, true},
		{`["force"].exists(k, k in params)`, `{"Force":true}`, true},
		{`has(params.opts) && has(params.opts.force)`, `{"Opts":{"force":true}}`, true},
		{`has(variables.opts.force)`, `{"opts":{"Force":true}}`, true},
		{`params.rows.exists(r, has(r.force))`, `{"rows":[{},{"Force":true}]}`, true},
		{`params.exists(k, k in ["force", "wipe"])`, `{"Force":true}`, true},
		{`params.opts.exists(k, k.startsWith("admin_"))`, `{"opts":{"ADMIN_x":true}}`, true},
		{`params.opts == {"force": true}`, `{"opts":{"Force":true}}`, true},
		{`{"force": true} == params.opts`, `{"opts":{"Force":true}}`, true},
		{`params.exists(k, k == "url")`, `{"URL":1,"Other":1}`, false},
		{`params.exists(k, k.lowerAscii() != "accept")`, `{"Accept":1}`, false},
		{`has(params.force)`, `{"forced":true,"opts":{"Force":true}}`, false},
		{`has(params.url)`, `{"URL":"listed, so an argument of its own"}`, false},
		{`has(user.admin)`, `{"Admin":true}`, false},
		{`optional.ofNonZeroValue(params.opts).hasValue()`, `{"opts":{}}`, false},
	} {
		var found policy.Restrictions
		callUnder(t, fmt.Sprintf("effect: deny, when: [%q]", c.when), c.params).Restrict(&found)
		if (len(found.Deny) > 0) != c.denied {
			t.Errorf("%s with %s: denied is %v", c.when, c.params, !c.denied)
		}
		if allowed := len(callUnder(t, fmt.Sprintf("effect: allow, when: [%q]", "!("+c.when+")"), c.params).Allow().Rules) > 0; allowed == c.denied {
			t.Errorf("!(%s) with %s: allowed is %v", c.when, c.params, allowed)
		}
	}
}

func TestAnArgumentInAnotherCaseIsNoWayPastAConstraint(t *testing.T) {
	for params, refused := range map[string]bool{
		`{"Note":"too long"}`: true, `{"Rows":[{"n":9}]}`: true, `{"rows":[{"n":1,"Tag":"too long"}]}`: true,
		`{"note":"ok","rows":[{"n":1,"Note":"not the one"}]}`: false, `{}`: false,
	} {
		call := callUnder(t, `effect: allow, constrain: {note: {max_length: 3}, "rows[].n": {max: 5}, "rows[].tag": {max_length: 3}}`, params)
		if call.Allow().Refused != refused {
			t.Errorf("%s: refused is %v", params, !refused)
		}
	}
}

func TestAListedArgumentIsRefusedInEveryOtherCase(t *testing.T) {
	listed, twins := jsonvalue.Object{"i": jsonvalue.Object{}}, []string{"ı", "İ"}
	for r := range unicode.MaxRune {
		if next := unicode.SimpleFold(r); next < r { // It is the last of its cases.
			listed[string(r)] = jsonvalue.Object{}
		} else if next > r {
			twins = append(twins, string(r))
		}
	}
	for _, rest := range []string{`additionalProperties: true`, `patternProperties: {".": {}}`} {
		check := mustLoad(t, tool(fmt.Sprintf("params: {properties: %s, %s}", jsonvalue.Encode(listed), rest))).Tool("t")
		for _, twin := range twins {
			if _, err := check.Reach(jsonvalue.Object{twin: true}); err == nil {
				t.Fatalf("%+q is accepted under %s", twin, rest)
			}
		}
	}
}
