package reference

import (
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

type openAPI struct {
	Version    string                              `json:"openapi"`
	Info       info                                `json:"info"`
	Security   []map[string][]string               `json:"security"`
	Paths      map[string]map[string]httpOperation `json:"paths"`
	Components struct {
		Schemas    map[string]*schema        `json:"schemas"`
		Parameters map[string]httpParameter  `json:"parameters"`
		Responses  map[string]httpBody       `json:"responses"`
		Security   map[string]securityScheme `json:"securitySchemes"`
	} `json:"components"`
}

type httpOperation struct {
	ID          writv1.OpName       `json:"operationId"`
	Tags        []string            `json:"tags"`
	Summary     string              `json:"summary"`
	Description string              `json:"description"`
	Parameters  []ref               `json:"parameters"`
	Request     httpBody            `json:"requestBody"`
	Responses   map[string]httpBody `json:"responses"`
}

type httpBody struct {
	Ref         string               `json:"$ref,omitzero"`
	Description string               `json:"description,omitzero"`
	Required    bool                 `json:"required,omitzero"`
	Content     map[string]mediaType `json:"content,omitzero"`
}

type mediaType struct {
	Schema  *schema        `json:"schema"`
	Example jsontext.Value `json:"example,omitzero"`
}

type httpParameter struct {
	Name        string `json:"name"`
	In          string `json:"in"`
	Description string `json:"description"`
	Schema      schema `json:"schema"`
}

type securityScheme struct {
	Type   string `json:"type"`
	Scheme string `json:"scheme"`
}

func jsonBody(message reflect.Type, example jsontext.Value) map[string]mediaType {
	return map[string]mediaType{"application/json": {Schema: refTo(message), Example: example}}
}

// OpenAPI describes the HTTP interface, in OpenAPI 3.1.
func OpenAPI() []byte {
	d := openAPI{
		Version: "3.1.0", Info: about("Authorization for AI agents' tool calls, over HTTP. A denial is no failure: it is a 200."),
		Security: []map[string][]string{{"token": {}}}, Paths: map[string]map[string]httpOperation{},
	}
	for _, op := range api.All() {
		topic, _, _ := strings.Cut(string(op.Name), ".")
		d.Paths["/v1/"+string(op.Name)] = map[string]httpOperation{"post": {
			ID: op.Name, Tags: []string{topic}, Summary: op.Summary, Description: "Roles: " + op.RoleNames() + ".",
			Parameters: []ref{{"#/components/parameters/scope"}},
			Request:    httpBody{Required: true, Content: jsonBody(typeOf(op.NewRequest()), jsontext.Value(op.Example))},
			Responses: map[string]httpBody{
				"200":     {Description: "The reply.", Content: jsonBody(typeOf(op.NewReply()), nil)},
				"default": {Ref: "#/components/responses/failure"},
			},
		}}
	}
	failures := "The operation failed.\n"
	for _, kind := range api.FailureKinds() {
		failures += "\n- " + strconv.Itoa(kind.Status) + " `" + string(kind.Code) + "`: " + kind.Meaning
	}
	d.Components.Schemas = schemas(requestsAndReplies())
	d.Components.Responses = map[string]httpBody{"failure": {Description: failures, Content: jsonBody(reflect.TypeFor[writv1.FailureReply](), nil)}}
	d.Components.Security = map[string]securityScheme{"token": {Type: "http", Scheme: "bearer"}}
	d.Components.Parameters = map[string]httpParameter{"scope": {
		Name: api.HeaderScope, In: "header", Schema: schema{Type: "string"},
		Description: "The tenant/env in which the admin of all scopes acts; the default is " + string(writv1.DefaultScope) + ". Anyone else may name only their own.",
	}}
	return indented(d)
}
