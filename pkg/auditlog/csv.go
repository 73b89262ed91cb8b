package auditlog

import (
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func eventFields() []api.Field { return api.Fields(reflect.TypeFor[writv1.Event]()) }

// Columns names an event's fields, in the order of [Cells].
func Columns() (names []string) {
	for _, field := range eventFields() {
		names = append(names, field.Name)
	}
	return names
}

// Cells gives every field of an event: text as it is, and anything else as JSON. They hold users' and agents' text,
// so escape them for a spreadsheet.
func Cells(e *writv1.Event) []string {
	message, fields := reflect.ValueOf(e).Elem(), eventFields()
	cells := make([]string, len(fields))
	for i, field := range fields {
		switch value := message.Field(field.Index); {
		case value.IsZero() && field.Name != "index":
		case value.Kind() == reflect.String:
			cells[i] = value.String()
		default:
			text, _ := json.Marshal(value.Interface(), json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // It was read from JSON.
			cells[i] = strings.Trim(string(text), `"`)
		}
	}
	return cells
}
