package toollist_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/draft"
	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/toollist"
	"github.com/writ/writ/proto/writv1"
)

const kennel = `
openapi: 3.0.3
info: {title: Kennel API}
paths:
  /categories/{id}/pets/{petName}:
    parameters:
      - {$ref: "#/components/parameters/id"}
      - {name: Authorization, in: header, required: true}
    get:
      parameters: [{name: limit, in: query, schema: {type: integer, maximum: 9007199254740993, example: 007}}]
    delete: {operationId: "pets/get rid"}
  /pets:
    post:
      operationId: addPet
      requestBody: {$ref: "#/components/requestBodies/pet"}
    put:
      operationId: addPet
      requestBody: {required: true, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Pet"}}}}}
  /pets/{name}:
    patch:
      operationId: rename
      requestBody: {$ref: "#/components/requestBodies/pet"}
    post:
      operationId: elsewhere
      requestBody: {$ref: "other.yaml#/a"}
  /reset:
    get: {operationId: resetAll}
components:
  parameters:
    id: {name: id, in: path, required: true, schema: {type: integer}}
  requestBodies:
    pet:
      content:
        application/xml: {schema: {type: string}}
        application/json: {schema: {allOf: [{$ref: "#/components/schemas/Pet"}, {properties: {pin: {type: string, format: password}}}]}}
  schemas:
    Pet:
      type: object
      xml: {name: pet}
      additionalProperties: false
      required: [id, name]
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, minimum: 1, maxLength: 5, pattern: "^(?!x)"}
        weight: {type: number, minimum: 0, exclusiveMinimum: true, nullable: true}
        mother: {$ref: "#/components/schemas/Pet"}
        tag: {oneOf: [{type: string}, {type: string, maxLength: 3}]}
`

func drafted(t *testing.T, text string) (draft.Draft, *policy.Bundle) {
	t.Helper()
	source, err := toollist.Read("in", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	source.Name = "api"
	d, err := draft.Make(draft.Plan{Task: "work", Sources: []draft.Source{source}})
	if err != nil {
		t.Fatal(err)
	}
	bundle, err := policy.Load(d.Policy())
	if err != nil {
		t.Fatal(err)
	}
	return d, bundle
}

func TestOperationsBecomeTools(t *testing.T) {
	d, bundle := drafted(t, kennel)
	var got []string
	for _, p := range d.Tools {
		got = append(got, fmt.Sprintf("%s asks=%t out=%t", p.Name, p.Confirm, p.LeftOut != ""))
	}
	const read = "get_categories_id_pets_petName"
	want := read + " asks=false out=false, pets_get_rid asks=true out=false, addPet asks=true out=false, addPet_2 asks=true out=false, " +
		"elsewhere asks=false out=true, rename asks=true out=false, resetAll asks=true out=false"
	if strings.Join(got, ", ") != want {
		t.Errorf("got %s", strings.Join(got, ", "))
	}
	for _, c := range [][3]string{
		{read, `{"id":1,"petName":"a","limit":9007199254740993}`, "[category_id:1 pet_name:a]"},
		{read, `{"id":1,"petName":"a","limit":9007199254740994}`, "refused"},
		{read, `{"id":1,"petName":""}`, "refused"},
		{read, `{"id":1,"petName":"a","Authorization":"x"}`, "refused"},
		{"addPet", `{"name":"a","weight":null,"pin":"1","tag":"a","mother":{"name":"b"}}`, "[]"},
		{"addPet", `{"name":"a","id":1}`, "refused"},
		{"addPet", `{"name":"a","weight":0}`, "refused"},
		{"addPet", `{"name":"a","mother":{"name":"too long"}}`, "refused"},
		{"addPet", `{}`, "refused"},
		{"addPet_2", `{"body":[{"name":"a"}]}`, "[]"},
		{"addPet_2", `{}`, "refused"},
		{"rename", `{"name":"a","body":{"name":"b"}}`, "[pet_name:a]"},
	} {
		params, _ := jsonvalue.ParseObject([]byte(c[1]))
		reach, err := bundle.Tool(writv1.ToolName(c[0])).Reach(params)
		if err == nil && fmt.Sprint(reach.Resources) != c[2] || err != nil && c[2] != "refused" {
			t.Errorf("%q: %v, %v", c, reach.Resources, err)
		}
	}
	if masked := fmt.Sprint(bundle.Tool("addPet").WriteOnly); masked != "[[pin]]" {
		t.Error(masked)
	}
}

func TestEveryFormOfListGivesTheSameDraft(t *testing.T) {
	const tool, schema = `"name":"get_order","description":"Get an order"`, `{"type":"object","properties":{"order_id":{"type":"string"}}}`
	want, _ := drafted(t, `[{`+tool+`,"inputSchema":`+schema+`}]`)
	for _, text := range []string{
		`{"jsonrpc":"2.0","id":1,"result":{"tools":[{` + tool + `,"inputSchema":` + schema + `}]}}`,
		`[{"type":"function","function":{` + tool + `,"strict":true,"parameters":` + schema + `}}]`,
		`{"tools":[{"type":"function",` + tool + `,"parameters":` + schema + `}]}`,
		`{"functions":[{` + tool + `,"parameters":` + schema + `}]}`,
		"\ufeff[\r\n{" + tool + `,"input_schema":` + schema + "}\r\n]",
	} {
		if got, _ := drafted(t, text); got.Files["tools.yaml"] != want.Files["tools.yaml"] {
			t.Errorf("%s gave\n%s", text, got.Files["tools.yaml"])
		}
	}
}

func TestWhatCannotBeReadNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		``: "expected an OpenAPI", `[]`: "no tool", `{"swagger":"2.0"}`: "Swagger 2.0", `openapi: 4.0.0`: "3.0 and 3.1", `[{}]`: "item 1",
		`[{"name":"a"},{"name":"a"}]`: "two tools", `[{"name":"a","parameters":[]}]`: "not an object", `{"tools":[`: "in:1",
		`{"tools":[],"nextCursor":"x"}`: "one page", `{"openapi":"3.1.0","paths":{"/a":{"$ref":"#/paths/~1a"}}}`: "circle",
	} {
		if _, err := toollist.Read("in", []byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(kennel)
	f.Add(`[{"name":"a","inputSchema":{"properties":{"b":{"$ref":"#"}}}},{"type":"web_search"}]`)
	f.Fuzz(func(t *testing.T, text string) {
		source, err := toollist.Read("in", []byte(text))
		if err != nil {
			return
		}
		source.Name = "api"
		if _, err := draft.Make(draft.Plan{Sources: []draft.Source{source}}); err != nil && !strings.Contains(err.Error(), "no tool") {
			t.Fatal(err)
		}
	})
}
