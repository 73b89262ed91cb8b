package policy_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

var drafts = []string{
	"", `$schema: "http://json-schema.org/draft-04/schema#", `, `$schema: "http://json-schema.org/draft-06/schema#", `,
	`$schema: "http://json-schema.org/draft-07/schema#", `, `$schema: "https://json-schema.org/draft/2019-09/schema", `,
	`$schema: "https://json-schema.org/draft/2020-12/schema", `,
}

func TestEveryKeywordIsEnforcedUnderEveryDraft(t *testing.T) {
	for _, c := range []struct{ schema, good, bad string }{
		{`{$ref: "#/definitions/n", maximum: 100}`, `100`, `101`},
		{`{$ref: "#/definitions/n", maximum: 100}`, `1`, `"1"`},
		{`{dependentRequired: {x: [y]}}`, `{"x":1,"y":1}`, `{"x":1}`},
		{`{dependencies: {x: [y]}}`, `{"x":1,"y":1}`, `{"x":1}`},
		{`{dependentSchemas: {x: {maxProperties: 1}}}`, `{"x":1}`, `{"x":1,"y":1}`},
		{`{prefixItems: [{type: string}], items: {type: integer}}`, `["a",1]`, `[1]`},
		{`{prefixItems: [{type: string}], items: false}`, `["a"]`, `["a",1]`},
		{`{contains: {const: 1}, maxContains: 1}`, `[1,2]`, `[1,1]`},
		{`{unevaluatedItems: false}`, `[]`, `[1]`},
		{`{const: 1}`, `1`, `2`},
		{`{propertyNames: {maxLength: 1}}`, `{"x":1}`, `{"xy":1}`},
		{`{if: {minimum: 5}, then: {multipleOf: 5}}`, `10`, `11`},
		{`{maximum: 5, exclusiveMaximum: true}`, `4`, `5`},
		{`{exclusiveMinimum: 5}`, `6`, `5`},
		{`{format: email}`, `"al@x.example"`, `"al"`},
		{`{type: string, nullable: true}`, `null`, `1`},
		{`{type: string, enum: [a], nullable: true}`, `null`, `"b"`},
		{`{$ref: "#/definitions/n", nullable: true, maximum: 3}`, `null`, `4`},
		{`{allOf: [{type: string}], nullable: true, description: }`, `null`, `4`},
	} {
		for _, draft := range drafts {
			check := mustLoad(t, tool("params: {"+draft+"definitions: {n: {type: integer}}, properties: {a: "+c.schema+"}}")).Tool("t")
			for value, valid := range map[string]bool{c.good: true, c.bad: false} {
				if _, err := check.Reach(parsed(t, `{"a":`+value+`}`)); (err == nil) != valid {
					t.Errorf("%s under %s%s: %v", value, draft, c.schema, err)
				}
			}
		}
	}
}

func TestAKeywordThatCannotBeEnforcedDoesNotLoad(t *testing.T) {
	for schema, want := range map[string]string{
		`{type: string, maximum: 100}`:              "only values of the type number",
		`{type: array, maxLength: 3}`:               "only values of the type string",
		`{type: array, properties: {x: {}}}`:        "only values of the type object",
		`{then: {maximum: 1}}`:                      "needs if",
		`{maxContains: 1}`:                          "needs contains",
		`{items: {}, additionalItems: false}`:       "needs a list of schemas",
		`{contentSchema: {maximum: 1}}`:             "not decoded",
		`{$ref: "#/properties/a/x-b", x-b: {a: 1}}`: "must point at a schema",
	} {
		for _, draft := range drafts {
			if _, err := load(tool("params: {" + draft + "properties: {a: " + schema + "}}")); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s%s: %v", draft, schema, err)
			}
		}
	}
}

func TestWriteOnlyHoldsUnderEveryDraft(t *testing.T) {
	for _, draft := range drafts {
		if masked := mustLoad(t, tool("params: {"+draft+"properties: {a: {writeOnly: true}}}")).Tool("t").WriteOnly; len(masked) != 1 {
			t.Errorf("%s: %v", draft, masked)
		}
	}
}

func TestASchemasWorkIsRefusedBeforeItIsDone(t *testing.T) {
	long := strings.Repeat("a", 3<<20)
	many := func(n int, v any) (list []any) {
		for range n {
			list = append(list, v)
		}
		return list
	}
	const slow = `"[a-z0-9]{1,255}\\.pdf$"`
	for _, c := range []struct {
		schema string
		value  any
		want   string
	}{
		{`{maxLength: 255, pattern: ` + slow + `}`, long, "maxLength"},
		{`{pattern: ` + slow + `}`, long, "steps"},
		{`{not: {pattern: ` + slow + `}}`, long, "steps"},
		{`{items: {pattern: ` + slow + `}}`, many(3000, long[:1000]), "steps"},
		{`{contains: {pattern: ` + slow + `}}`, []any{long}, "steps"},
		{`{propertyNames: {pattern: ` + slow + `}}`, jsonvalue.Object{long: true}, "steps"},
		{`{patternProperties: {` + slow + `: {}}}`, jsonvalue.Object{long: true}, "steps"},
		{`{format: regex}`, long, "steps"},
		{`{items: {anyOf: [` + strings.Repeat("{type: string}, ", 50) + `{}]}}`, many(100_000, true), "steps"},
		// What users really send stays within the limit.
		{`{pattern: "^[A-Za-z0-9+/]*={0,2}$"}`, long, "<nil>"},
		{`{items: {pattern: "^[a-z0-9]{1,255}$"}}`, many(20_000, long[:36]), "<nil>"},
	} {
		_, err := mustLoad(t, tool("params: {properties: {a: "+c.schema+"}}")).Tool("t").Reach(jsonvalue.Object{"a": c.value})
		if got := fmt.Sprintf("%.300v", err); !strings.Contains(got, c.want) {
			t.Errorf("%.80s: %s", c.schema, got)
		}
	}
}

func TestEmptyValuesAndWholeNumbersInTemplates(t *testing.T) {
	for _, c := range [][4]string{
		{"trip:{a?}", `{}`, `""`, "[]"},
		{"trip:{a?}", `{}`, `["", "x"]`, "[trip:x]"},
		{"trip:{a?}", `{}`, `[]`, "[]"},
		{"trip:{a}", `{}`, `""`, "refused"},
		{"trip:{a}", `{}`, `[]`, "refused"},
		{"trip:{a}", `{type: integer}`, `7.0`, "[trip:7]"},
		{"trip:{a}", `{type: integer}`, `-0`, "[trip:0]"},
		{"trip:{a}", `{items: {type: integer}}`, `[1e2]`, "[trip:100]"},
		{"trip:{a}", `{type: integer}`, `9007199254740993.0`, "refused"},
		{"trip:{a}", `{type: number}`, `7.0`, "refused"},
	} {
		reach, err := mustLoad(t, tool("params: {properties: {a: "+c[1]+"}}, resources: ['"+c[0]+"']")).Tool("t").Reach(parsed(t, `{"a":`+c[2]+`}`))
		if got := fmt.Sprint(reach.Resources); err == nil && got != c[3] || err != nil && c[3] != "refused" {
			t.Errorf("%q: %s, %v", c, got, err)
		}
	}
}

func TestADefaultIsCheckedAsIfItHadBeenSent(t *testing.T) {
	const inner = `{properties: {b: {default: x}}}`
	for _, c := range []struct{ template, schema, params, resources, filled string }{
		{"trip:{a?}", `{default: x}`, `{}`, "[trip:x]", `{"a":"x"}`},
		{"trip:{a}", `{default: [x, y]}`, `{}`, "[trip:x trip:y]", `{"a":["x","y"]}`},
		{"trip:{a?}", `{default: x}`, `{"a":"y"}`, "[trip:y]", ``},
		{"trip:{a?}", `{default: x}`, `{"a":null}`, "[trip:x]", ``},
		{"trip:{a?}", `{default: x}`, `{"a":""}`, "[trip:x]", ``},
		{"trip:{a?}", `{type: string, default: null}`, `{}`, "[]", ``},
		{"trip:{a?}", `{minLength: 1, default: ""}`, `{}`, "[]", ``},
		{"trip:{a?}", `{$ref: "#/$defs/d"}`, `{}`, "[trip:d]", `{"a":"d"}`},
		{"trip:{a?}", `{$ref: "#/$defs/d", default: x}`, `{}`, "[trip:x]", `{"a":"x"}`},
		{"trip:{a.b?}", inner, `{"a":{}}`, "[trip:x]", `{"a":{"b":"x"}}`},
		{"trip:{a.b?}", inner, `{}`, "[trip:x]", ``},
		{"trip:{a.b?}", `{default: {b: x}}`, `{}`, "[trip:x]", `{"a":{"b":"x"}}`},
		{"trip:{a.b?}", `{anyOf: [` + inner + `, {type: "null"}]}`, `{"a":{}}`, "[trip:x]", `{"a":{"b":"x"}}`},
		{"trip:{a[].b?}", `{items: ` + inner + `}`, `{"a":[{"b":"y"},{}]}`, "[trip:y trip:x]", `{"a":[{"b":"y"},{"b":"x"}]}`},
		{"trip:{a[].b?}", `{items: ` + inner + `}`, `{"a":[]}`, "[]", ``},
		{
			"trip:{a.b}", `{oneOf: [{required: [p], properties: {b: {default: x}}}, {required: [q], properties: {b: {default: y}}}]}`,
			`{"a":{"q":1}}`, "[trip:y]", `{"a":{"b":"y","q":1}}`,
		},
	} {
		schema := "params: {$defs: {d: {default: d}}, properties: {unread: {default: 1}, a: " + c.schema + "}}"
		reach, err := mustLoad(t, tool(schema+", resources: ['"+c.template+"']")).Tool("t").Reach(parsed(t, c.params))
		filled := ""
		if reach.Filled != nil {
			filled = string(jsonvalue.Encode(reach.Filled))
		}
		if err != nil || fmt.Sprint(reach.Resources) != c.resources || filled != c.filled {
			t.Errorf("%+v: %v, %s, %v", c, reach.Resources, filled, err)
		}
	}
}

func TestDetailNamesTheArgumentAndNeverItsValue(t *testing.T) {
	check := mustLoad(t, "resources: {inbox: email, site: host, doc: path}\n"+tool(`
    resources: ["inbox:{to?}", "site:{url?}", "doc:{path?}"], spends: {eur: sum}, params: {required: [sum], properties: {
      sum: {type: number, maximum: 99.5}, to: {}, url: {}, path: {}, kind: {enum: [a, b]}, code: {pattern: "^[0-9]+$"},
      day: {format: date}, either: {anyOf: [{type: integer}, {maxLength: 2}]}, lines: {items: {properties: {n: {type: integer}}}}}}`)).Tool("t")
	for params, want := range map[string]string{
		`{}`:                                    "sum must be given",
		`{"sum":"SECRET"}`:                      "sum must be of the type number",
		`{"sum":4242}`:                          "sum must be at most 99.5",
		`{"sum":-4242}`:                         "sum must be an amount that is not negative",
		`{"sum":1,"kind":"SECRET"}`:             `kind must be one of ["a","b"]`,
		`{"sum":1,"code":"SECRET"}`:             "code must match the pattern ^[0-9]+$",
		`{"sum":1,"day":"SECRET"}`:              "day must have the format date",
		`{"sum":1,"either":"SECRET"}`:           "either must have at most 2 characters",
		`{"sum":1,"lines":[{},{"n":"SECRET"}]}`: "lines[1].n must be of the type integer",
		`{"sum":1,"other":"SECRET"}`:            `does not list "other"`,
		`{"sum":1,"to":"SECRET"}`:               "to: it must be exactly one plain mail address",
		`{"sum":1,"url":"SECRET"}`:              "url: the URL must start with",
		`{"sum":1,"path":"/SECRET/.."}`:         "path: a path may not hold a ..",
	} {
		_, err := check.Reach(parsed(t, params))
		if got := policy.Detail(err); !strings.Contains(got, want) || strings.Contains(got, "SECRET") || strings.Contains(got, "4242") {
			t.Errorf("%s: %s", params, got)
		}
	}
}

func TestATimeMayHaveASpaceForItsT(t *testing.T) {
	var spaced, plain writv1.Time
	if err := cmp.Or(spaced.UnmarshalText([]byte("2030-07-01 09:00:00Z")), plain.UnmarshalText([]byte("2030-07-01T09:00:00Z"))); err != nil || spaced != plain {
		t.Error(spaced, plain, err)
	}
}

func TestFilesAsPeopleTypeThem(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"a.yaml", "actions:\n  a:\n    description:\n", "<nil>"},
		{"a.yaml", "actions:\n  a:\n    description: Prix\u00a0: 5\u00a0€\n", "a.yaml:3"},
		{"a.yaml", "actions:\n  a:\n    description: cinq\u00a0euros\n", "<nil>"},
		{"a.yaml", "actions:\n  a:\n    risk:\u00a0high\n\n    warning: x\n", "a.yaml:3:10: not valid YAML: there is a no-break space"},
		{"a.yaml", "actions:\n  a:\n    warning: x\n    risk:\u00a0high\n  b: {}\n", "a.yaml:4:10: not valid YAML: there is a no-break space"},
		{"a.yaml", "actions:\n  a:\n    risk:\u00a0high\n", "no-break space"},
		{"a.yaml", "actions:\n  a: {risk:\u00a0high}\n", "no-break space"},
		{"a.yaml", "actions:\n\u00a0\u00a0a: {}\n", "a.yaml:2:1: there is a no-break space"},
		{"a.json", "{\n  // ours\n  \"actions\": {}\n}", "a.json:2:3: JSON has no comments"},
		{"a.json", "{\"lists\": {\"a\": [\"x\", /* old */\n \"y\"]}}", "a.json:1:23: JSON has no comments"},
		{"a.json", `{"lists": {"a": ["https://x", "a \" // b", " /*"]}}`, "<nil>"},
		{"a.yaml", "resources: {doc: {kind: path, base: /$HOME/docs}}", "$HOME is not expanded"},
		{
			"a.yaml", "resources: {doc: {kind: path, base: /srv}}\nactions: {a: }\nagents: {b: {may_call: [a]}}\n" +
				"tasks: {t: {agent: b, grants: [{actions: [a], resources: ['doc:$HOME/docs/**']}]}}", "$HOME is not expanded",
		},
		{"a.yaml", "lists: {a: [1.5]}", "put quotes around 1.5"},
		{"a.yaml", "lists: {a: [[x]]}", "expected text"},
	} {
		if _, err := policy.Load(map[string]string{c.name: c.text}); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%q: %v", c.text, err)
		}
	}
}
