package reference

import (
	"reflect"
	"slices"
	"strings"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// schema keeps to what draft 7, for AsyncAPI, and draft 2020-12, for OpenAPI, read alike.
type schema struct {
	Ref         string             `json:"$ref,omitzero"`
	Description string             `json:"description,omitzero"`
	Type        string             `json:"type,omitzero"`
	Format      string             `json:"format,omitzero"`
	Encoding    string             `json:"contentEncoding,omitzero"`
	Enum        []string           `json:"enum,omitzero"`
	Examples    []string           `json:"examples,omitzero"`
	Items       *schema            `json:"items,omitzero"`
	Required    []string           `json:"required,omitzero"`
	Properties  map[string]*schema `json:"properties,omitzero"`
	Others      *others            `json:"additionalProperties,omitzero"`
}

// others is the schema of a map's values; with none, it allows no other property.
type others struct{ values *schema }

func (o others) MarshalJSON() ([]byte, error) {
	if o.values == nil {
		return []byte("false"), nil
	}
	return indented(o.values), nil
}

func refTo(message reflect.Type) *schema {
	return &schema{Ref: "#/components/schemas/" + message.Name()}
}

// schemas describes every message. A request refuses unknown fields, while a reply may gain some.
func schemas(requests, replies []reflect.Type) map[string]*schema {
	closed, all := reachable(requests...), map[string]*schema{}
	for _, message := range reachable(slices.Concat(requests, replies)...) {
		s := &schema{Type: "object", Properties: map[string]*schema{}}
		if slices.Contains(closed, message) {
			s.Others = &others{}
		}
		for _, field := range api.Fields(message) {
			property := schemaOf(field.Type)
			property.Description, property.Enum = field.Doc, field.Values
			if message == reflect.TypeFor[writv1.CallReply]() && field.Name == "result" {
				property.Type = "" // A tool may return any value.
			}
			s.Properties[field.Name] = property
			if alwaysPresent(message, field) {
				s.Required = append(s.Required, field.Name)
			}
		}
		all[message.Name()] = s
	}
	return all
}

func alwaysPresent(message reflect.Type, field api.Field) bool {
	return field.Required || !strings.Contains(message.Field(field.Index).Tag.Get("json"), ",omit")
}

func schemaOf(t reflect.Type) *schema {
	switch name := writv1.TypeName(t); {
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem())
	case t.Kind() == reflect.Struct:
		return refTo(t)
	case name == "time":
		return &schema{Type: "string", Format: "date-time"}
	case name == "duration":
		return &schema{Type: "string", Examples: []string{"90s", "5m", "7d"}}
	case name == "base64":
		return &schema{Type: "string", Encoding: name}
	case name == "integer":
		return &schema{Type: name, Format: "int64"}
	case name == "object":
		return &schema{Type: name}
	case t.Kind() == reflect.Slice:
		return &schema{Type: "array", Items: schemaOf(t.Elem())}
	case t.Kind() == reflect.Map:
		return &schema{Type: "object", Others: &others{schemaOf(t.Elem())}}
	default:
		return &schema{Type: name}
	}
}
