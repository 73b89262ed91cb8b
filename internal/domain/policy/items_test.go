package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/writ/writ/internal/domain/jsonvalue"
)

func parsed(t *testing.T, text string) jsonvalue.Object {
	t.Helper()
	object, err := jsonvalue.ParseObject([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func TestListsAreJudgedAsTheLibraryJudgesThem(t *testing.T) {
	items := strings.Fields(`null true false "" "a" "1" 0 -0 0.0 1 -1 1.0 1e0 1e1 10 0.1 0.10000000000000000001 0.09999999999999999999
		9007199254740992 9007199254740993 1e400 -1e400 1e-400 -1e-400 [] [[]] [1] [1.0] [[],[]] [[[]]] ["a"] {} {"a":1} {"a":1.0} {"a":"a"} {"a":null}`)
	for _, item := range strings.Fields(`{} false {"type":"integer"} {"type":["number","null"]} {"type":"string","minLength":1}
		{"minimum":0} {"maximum":0} {"exclusiveMinimum":0} {"exclusiveMaximum":1} {"minimum":0.1} {"maximum":0.1} {"maximum":1e400}
		{"maximum":9007199254740992} {"enum":[1,"a",null,[1]]} {"type":"string","enum":[1,"a"]} {"const":1} {"multipleOf":2}
		{"not":{"type":"boolean"}} {"required":["a"]} {"type":"object","properties":{"a":{"type":"integer"}}} {"properties":{"a":false}}
		{"additionalProperties":false} {"additionalProperties":{"type":"string"}} {"items":{"type":"integer"}}`) {
		schema := `{"properties":{"o":{"uniqueItems":true,"items":` + item + `}}}`
		compiler := jsonschema.NewCompiler()
		if err := compiler.AddResource("writ:///s", parsed(t, schema)); err != nil {
			t.Fatal(err)
		}
		library, ours := compiler.MustCompile("writ:///s"), mustLoad(t, tool("params: "+schema)).Tool("t")
		for i, first := range items {
			for _, rest := range append([]string{""}, items[i:]...) {
				params := parsed(t, `{"o":[`+strings.TrimSuffix(first+","+rest, ",")+`]}`)
				if _, err := ours.Reach(params); (err == nil) != (library.Validate(params) == nil) {
					t.Errorf("%v under %s: %v", params, item, err)
				}
			}
		}
	}
}

func TestALongValidListAllocatesNothingPerItem(t *testing.T) {
	for schema, item := range map[string]any{
		"{type: integer, minimum: 0, maximum: 9}":           jsonvalue.Number("0"),
		"{type: number, exclusiveMinimum: 0}":               jsonvalue.Number("0.5"),
		"{enum: [a, 1]}":                                    jsonvalue.Number("1"),
		"{required: [n], properties: {n: {type: integer}}}": jsonvalue.Object{"n": jsonvalue.Number("1")},
	} {
		check := mustLoad(t, tool("params: {properties: {o: {items: "+schema+"}}}")).Tool("t")
		params := jsonvalue.Object{"o": slices.Repeat([]any{item}, 10_000)}
		var err error
		if allocations := testing.AllocsPerRun(1, func() { _, err = check.Reach(params) }); err != nil || allocations > 100 {
			t.Errorf("%s: %v after %.0f allocations", schema, err, allocations)
		}
	}
}

func TestItemsThatDifferOnlyInSignAreNotComparedInPairs(t *testing.T) {
	const n = 512
	signs := strings.NewReplacer("0", "-1,", "1", "1,")
	var items []string
	for i := range n {
		items = append(items, "["+signs.Replace(fmt.Sprintf("%09b", i))+"1]")
	}
	check := mustLoad(t, tool("params: {properties: {o: {uniqueItems: true}}}")).Tool("t")
	params := parsed(t, `{"o":[`+strings.Join(items, ",")+`]}`)
	var err error
	if allocations := testing.AllocsPerRun(1, func() { _, err = check.Reach(params) }); err != nil || allocations > 100*n {
		t.Errorf("%v after %.0f allocations", err, allocations)
	}
}
