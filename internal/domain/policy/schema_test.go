package policy_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
)

func TestSchemas(t *testing.T) {
	const node = `{$ref: "#/$defs/n", $defs: {n: {properties: {next: {$ref: "#/$defs/n"}}}}}`
	for _, c := range []struct {
		schema, params string
		valid          bool
	}{
		{`{}`, `{}`, true},
		{`{type: object}`, `{"a":1}`, false},
		{`{additionalProperties: true}`, `{"a":{"b":1}}`, true},
		{`{unevaluatedProperties: {type: integer}}`, `{"a":1}`, true},
		{`{additionalProperties: true, not: {required: [force]}}`, `{"Force":1}`, false},
		{`{additionalProperties: true, dependentRequired: {force: [why]}}`, `{"Force":1}`, false},
		{`{additionalProperties: true, if: {required: [force]}, then: {required: [why]}}`, `{"Force":1}`, false},
		{`{additionalProperties: true, if: {required: [force]}, then: {required: [why]}}`, `{"force":1,"why":1}`, true},
		{`{patternProperties: {"^x": {}}}`, `{"xa":1}`, true},
		{`{patternProperties: {"^x": {}}}`, `{"a":1}`, false},
		{`{properties: {o: {type: object}}}`, `{"o":{"a":1}}`, true},
		{`{properties: {o: {properties: {a: {}}}}}`, `{"o":{"b":1}}`, false},
		{`{properties: {o: {items: {items: {properties: {a: {}}}}}}}`, `{"o":[[{"b":1}]]}`, false},
		{`{additionalProperties: {properties: {a: {}}}}`, `{"o":{"b":1}}`, false},
		{`{allOf: [{properties: {a: {}}}, {properties: {b: {}}}]}`, `{"a":1,"b":1}`, true},
		{`{allOf: [{properties: {a: {}}}, {properties: {b: {}}}]}`, `{"c":1}`, false},
		{`{properties: {o: {anyOf: [{type: "null"}, {properties: {a: {}}}]}}}`, `{"o":{"b":1}}`, false},
		{`{properties: {a: {}, b: {}}, if: {properties: {a: {const: 1}}}, then: {properties: {b: {maximum: 1}}}}`, `{"a":1,"b":2}`, false},
		{`{properties: {o: {items: {minimum: 1}}}}`, `{"o":[1,2]}`, true},
		{`{properties: {o: {items: {minimum: 1}}}}`, `{"o":[1,0]}`, false},
		{`{properties: {o: {anyOf: [{items: {type: string}}, {items: {type: integer}}]}}}`, `{"o":[1,2]}`, true},
		{`{properties: {o: {anyOf: [{items: {type: string}}, {items: {type: integer}}]}}}`, `{"o":[1,"2"]}`, false},
		{`{properties: {o: {allOf: [{items: {}}], unevaluatedItems: false}}}`, `{"o":[1]}`, true},
		{`{properties: {o: {prefixItems: [{type: string}], items: {type: integer}}}}`, `{"o":["a",1]}`, true},
		{`{$schema: "http://json-schema.org/draft-07/schema#", properties: {o: {items: {minimum: 1}}}}`, `{"o":[1,0]}`, false},
		{`{properties: {o: {items: {$ref: "#/properties/o"}, type: array}}}`, `{"o":[[],[[1]]]}`, false},
		{node, `{"next":{"next":{}}}`, true},
		{node, `{"next":{"next":{"a":1}}}`, false},
		{`{$schema: "http://json-schema.org/draft-07/schema#", properties: {o: {items: {properties: {a: {}}}}}}`, `{"o":[{"b":1}]}`, false},
		{`{properties: {a: {maximum: 9007199254740992}}}`, `{"a":9007199254740993}`, false},
		{`{properties: {a: {maximum: 0.10000000000000000001}}}`, `{"a":0.10000000000000000001}`, true},
		{`{properties: {a: {multipleOf: 0.01}}}`, `{"a":19.99}`, true},
		{`{properties: {a: {enum: [no, 2030-01-01, 1e3]}}}`, `{"a":"no"}`, true},
		{`{properties: {a: {enum: [no, 2030-01-01, 1e3]}}}`, `{"a":"2030-01-01"}`, true},
		{`{properties: {a: {enum: [no, 2030-01-01, 1e3]}}}`, `{"a":1000}`, true},
	} {
		params, err := jsonvalue.ParseObject([]byte(c.params))
		if err != nil {
			t.Fatal(err)
		}
		if _, err = mustLoad(t, tool("params: "+c.schema)).Tool("t").Reach(params); (err == nil) != c.valid {
			t.Errorf("%s under %s: %v", c.params, c.schema, err)
		}
	}
}

func TestALongListOfBadItemsIsRefusedAtTheFirst(t *testing.T) {
	check := mustLoad(t, tool("params: {properties: {o: {items: {type: string}}}}")).Tool("t")
	params := jsonvalue.Object{"o": slices.Repeat([]any{true}, 100_000)}
	var err error
	if allocations := testing.AllocsPerRun(1, func() { _, err = check.Reach(params) }); err == nil || allocations > 100 {
		t.Errorf("%v after %.0f allocations", err, allocations)
	}
}

// A schema may refer to the draft's own, which the library shares between all that it compiles.
func TestASchemaThatRefersToItsDraftLeavesThatAlone(t *testing.T) {
	mustLoad(t, tool("params: {properties: {s: {$ref: 'https://json-schema.org/draft/2020-12/schema'}}}"))
	if _, err := load(tool("params: {required: [1, 2]}")); err == nil || strings.Count(err.Error(), "want string") != 2 {
		t.Error(err)
	}
}

func TestWriteOnlyIsFoundAtAnyDepth(t *testing.T) {
	bundle := mustLoad(t, tool(`params: {
    $defs: {pin: {writeOnly: true}, tree: {properties: {pin: {$ref: "#/$defs/pin"}, next: {$ref: "#/$defs/tree"}}}},
    properties: {
      plain: {}, cards: {items: {properties: {cvv: {anyOf: [{$ref: "#/$defs/pin"}]}}}},
      env: {additionalProperties: {writeOnly: true}}, tree: {$ref: "#/$defs/tree"}}}`))
	want := "[[cards [] cvv] [env *] [tree next next] [tree next pin] [tree pin]]"
	if got := fmt.Sprint(bundle.Tool("t").WriteOnly); got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add("trip:{a}", `{"a":[1,"2"]}`)
	f.Add("trip:x/{a[].b}/{a[].c}", `{"a":[{"b":1,"c":2},{"b":3,"c":4}]}`)
	f.Add("trip:{a.b[][]?}", `{"a":{"b":[[],null]}}`)
	f.Fuzz(func(t *testing.T, template, text string) {
		params, err := jsonvalue.ParseObject([]byte(text))
		if err != nil {
			return
		}
		var bundle *policy.Bundle
		if bundle, err = load(tool("params: {additionalProperties: true}, resources: [" + strconv.Quote(template) + "]")); err != nil {
			return
		}
		reach, err := bundle.Tool("t").Reach(params)
		if err == nil && (len(reach.Resources) == 0 && !strings.Contains(template, "?}") || slices.Contains(reach.Resources, "trip:*")) {
			t.Fatalf("got %q", reach.Resources)
		}
	})
}
