// Package toollist reads descriptions of tools for package draft: an OpenAPI 3.0 or 3.1 document, or a list of tools in
// the form of MCP, OpenAI or Anthropic. It opens no file and no URL that a description refers to.
//
// It works on the JSON itself and not on an OpenAPI library's types, which hold bounds as doubles and so round them.
package toollist

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/writ/writ/internal/domain/draft"
	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/yamldoc"
)

// MaxBytes bounds a description.
const MaxBytes = 64 << 20

// Read takes JSON or YAML, and a name for its errors. The source has a name only if the description has a title.
func Read(name string, data []byte) (draft.Source, error) {
	if len(data) > MaxBytes {
		return draft.Source{}, fmt.Errorf("%s is larger than %d MiB", name, MaxBytes>>20)
	}
	document, err := parse(name, data)
	if err != nil {
		return draft.Source{}, err
	}
	source, err := readDocument(document)
	if err == nil && len(source.Tools) == 0 {
		err = errors.New("it describes no tool")
	}
	if err != nil {
		return draft.Source{}, fmt.Errorf("%s: %w", name, err)
	}
	return source, nil
}

func readDocument(document any) (draft.Source, error) {
	root := object(document)
	switch {
	case root["swagger"] != nil:
		return draft.Source{}, errors.New("this is Swagger 2.0; convert it to OpenAPI 3 first")
	case root["openapi"] != nil:
		return readOpenAPI(root)
	case root["result"] != nil: // The whole answer to MCP's tools/list.
		return readDocument(root["result"])
	case text(root["nextCursor"]) != "":
		return draft.Source{}, errors.New("this is one page of a longer list; join the tools of all its pages")
	}
	for _, list := range []any{document, root["tools"], root["functions"]} {
		if entries, ok := list.([]any); ok {
			tools, err := readList(entries)
			return draft.Source{Tools: tools}, err
		}
	}
	return draft.Source{}, errors.New(`expected an OpenAPI 3 document, a list of tools, or an object with one under "tools"`)
}

func readList(entries []any) (tools []draft.Tool, _ error) {
	seen := map[string]bool{}
	for i, item := range entries {
		entry := object(item)
		if function := object(entry["function"]); function != nil { // OpenAI's chat completions wrap each.
			entry = function
		}
		kind := cmp.Or(text(entry["type"]), "function")
		tool := draft.Tool{Name: text(entry["name"]), Description: text(entry["description"]), Annotations: object(entry["annotations"])}
		var schema any
		for _, key := range []string{"inputSchema", "input_schema", "parameters"} {
			if entry[key] != nil {
				schema = entry[key]
			}
		}
		tool.Schema = object(schema)
		switch {
		case schema == nil && kind != "function":
			tool.Name, tool.Unusable = cmp.Or(tool.Name, kind), "it is one of the model provider's own kinds of tool, and has no schema"
		case tool.Name == "":
			return nil, fmt.Errorf("item %d of the list has no name", i+1)
		case schema != nil && tool.Schema == nil:
			return nil, fmt.Errorf("the schema of %.80q is not an object", tool.Name)
		case seen[tool.Name]:
			return nil, fmt.Errorf("two tools are named %.80q", tool.Name)
		}
		if !seen[tool.Name] {
			seen[tool.Name], tools = true, append(tools, tool)
		}
	}
	return tools, nil
}

func parse(name string, data []byte) (document any, _ error) {
	if trimmed := bytes.TrimPrefix(data, []byte("\ufeff")); json.Valid(trimmed) { // Several times as fast as YAML's parser.
		decoder := json.NewDecoder(bytes.NewReader(trimmed))
		decoder.UseNumber()
		err := decoder.Decode(&document)
		return document, err
	}
	var report yamldoc.Report
	document = lenient(report.Parse(name, string(data)))
	return document, report.Err()
}

// lenient is Node.JSON, but takes for text a number that JSON cannot spell, such as the 007 of an example.
func lenient(n yamldoc.Node) any {
	switch {
	case n.IsMapping():
		members := jsonvalue.Object{}
		for _, entry := range n.Entries() {
			members[entry.Name] = lenient(entry.Value)
		}
		return members
	case n.IsList():
		list := []any{}
		for _, item := range n.Items() {
			list = append(list, lenient(item))
		}
		return list
	case n.IsNumber() && json.Valid([]byte(n.Text())):
		return jsonvalue.Number(n.Text())
	case n.IsNumber():
		return n.Text()
	}
	return n.JSON()
}

// object, items and text give nothing for a value of another type.

func object(v any) jsonvalue.Object {
	members, _ := v.(jsonvalue.Object)
	return members
}

func items(v any) []any {
	list, _ := v.([]any)
	return list
}

func text(v any) string {
	s, _ := v.(string)
	return strings.TrimSpace(s)
}
