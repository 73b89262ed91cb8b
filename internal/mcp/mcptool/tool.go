// Package mcptool reads what an MCP server says of a tool, and makes the digest that pins it.
package mcptool

import (
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/internal/domain/draft"
	"github.com/writ/writ/internal/domain/jsonvalue"
)

// Tool is a tool as its server describes it. Its Pin covers all that a model or a person is told about it.
type Tool struct {
	draft.Tool
	// Text is its entry in the list.
	Text jsontext.Value

	fields jsonvalue.Object
	// fits holds what Fits has found for each pin other than Pin.
	fits sync.Map
}

// Read reads one entry of a list.
func Read(text jsontext.Value) *Tool {
	fields, err := jsonvalue.ParseObject(text)
	if err != nil {
		var named struct {
			Name string `json:"name"`
		}
		_ = json.Unmarshal(text, &named, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) // The name is only for the report.
		return &Tool{Tool: draft.Tool{Name: named.Name, Unusable: "its entry cannot be read: " + err.Error()}}
	}
	t := &Tool{Text: text, fields: fields}
	t.Name, _ = fields["name"].(string)
	t.Description, _ = fields["description"].(string)
	t.Schema, _ = fields["inputSchema"].(jsonvalue.Object)
	t.Annotations, _ = fields["annotations"].(jsonvalue.Object)
	t.Other = jsonvalue.Object{}
	for _, name := range []string{"title", "outputSchema"} {
		if fields[name] != nil {
			t.Other[name] = fields[name]
		}
	}
	inOrder, sets := copyWithSets(fields, "required", "enum")
	sortAll(sets)
	t.Pin = pinOf(inOrder)
	if execution, _ := fields["execution"].(jsonvalue.Object); execution["taskSupport"] == "required" {
		t.Unusable = "it runs only as an MCP task, which the proxy does not pass on"
	}
	return t
}
