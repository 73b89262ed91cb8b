package api

import (
	"reflect"
	"strings"
	"sync"

	"github.com/writ/writ/proto/writv1"
)

// Field describes one field of a message.
type Field struct {
	// Name is as JSON and the .proto file spell it.
	Name     string
	Doc      string
	Required bool
	Type     reflect.Type
	// Index is the field's place in the Go struct.
	Index int
	// Values lists what the field may hold, if that is a closed set.
	Values []string
}

var fieldsByType sync.Map

// Fields describes the fields of a message's struct type.
func Fields(message reflect.Type) []Field {
	if known, ok := fieldsByType.Load(message); ok {
		return known.([]Field)
	}
	var fields []Field
	for f := range message.Fields() {
		if !f.IsExported() {
			continue
		}
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		field := Field{Name: name, Doc: f.Tag.Get("doc"), Required: f.Tag.Get("required") != "", Type: f.Type, Index: f.Index[0]}
		if enum, ok := reflect.TypeAssert[writv1.Enum](reflect.Zero(f.Type)); ok {
			field.Values = enum.Values()
		}
		fields = append(fields, field)
	}
	fieldsByType.Store(message, fields)
	return fields
}
