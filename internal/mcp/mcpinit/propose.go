package mcpinit

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/internal/mcp/mcptool"
)

// template is a proposed resource of a tool.
type template struct {
	typeName, argument string
	kind               resource.Kind
}

func (t template) String() string { return t.typeName + ":{" + t.argument + "}" }

var (
	pathWords = strings.Fields("path paths file files filename filenames filepath dir dirs directory directories folder folders cwd")
	// endWords name a path only in a tool about files.
	endWords = strings.Fields("source destination src dst dest target from to root")
	// remoteWords mark a tool whose paths are not on this machine.
	remoteWords  = strings.Fields("owner repo bucket project_id")
	mailboxWords = strings.Fields("to cc bcc recipient recipients")
	plainKey     = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)
)

// templates looks for the arguments that say what a call touches.
func templates(tool *mcptool.Tool) (found []template) {
	root, _ := tool.Fields["inputSchema"].(jsonvalue.Object)
	top, _ := root["properties"].(jsonvalue.Object)
	local := !slices.ContainsFunc(remoteWords, func(name string) bool { return top[name] != nil })
	var walk func(object jsonvalue.Object, path string, optional bool)
	walk = func(object jsonvalue.Object, path string, optional bool) {
		properties, _ := object["properties"].(jsonvalue.Object)
		required, _ := object["required"].([]any)
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			schema, nullable := withoutNull(properties[name])
			optional, step := optional || nullable || !slices.Contains(required, any(name)), name
			if schema["type"] == "array" {
				schema, _ = withoutNull(schema["items"])
				step += "[]"
			}
			if !plainKey.MatchString(name) || schema["enum"] != nil || schema["writeOnly"] == true {
				continue
			}
			if schema["type"] == "object" {
				walk(schema, path+step+".", optional)
			} else if t := classify(tool.Name, name, schema, local); t.kind != "" {
				if t.argument = path + name; optional {
					t.argument += "?"
				}
				found = append(found, t)
			}
		}
	}
	walk(root, "", false)
	return found
}

// withoutNull reads a schema that may also allow null, as Python servers write optional arguments.
func withoutNull(v any) (schema jsonvalue.Object, nullable bool) {
	schema, _ = v.(jsonvalue.Object)
	if choices, _ := schema["anyOf"].([]any); len(choices) == 2 {
		if last, _ := choices[1].(jsonvalue.Object); last["type"] == "null" {
			schema, _ = choices[0].(jsonvalue.Object)
			return schema, true
		}
	}
	if types, _ := schema["type"].([]any); len(types) == 2 && slices.Contains(types, "null") {
		schema = maps.Clone(schema)
		schema["type"] = types[1-slices.Index(types, "null")]
		return schema, true
	}
	return schema, false
}

func classify(tool, name string, schema jsonvalue.Object, local bool) template {
	words := mcptool.Words(name)
	if len(words) == 0 {
		return template{}
	}
	last, text := words[len(words)-1], schema["type"] == "string"
	switch {
	case text && (schema["format"] == "uri" || schema["format"] == "url" || last == "url" || last == "urls"):
		return template{typeName: "site", kind: resource.Host}
	case text && (schema["format"] == "email" || last == "email" || last == "emails" || slices.Contains(mailboxWords, last) && strings.Contains(strings.ToLower(tool), "mail")):
		return template{typeName: "mailbox", kind: resource.Email}
	case text && local && (slices.Contains(pathWords, last) || slices.Contains(endWords, last) && mcptool.HasWord(tool, pathWords)):
		return template{typeName: "file", kind: resource.Path}
	case (text || schema["type"] == "integer") && len(words) > 1 && (last == "id" || last == "ids"):
		return template{typeName: strings.Join(words[:len(words)-1], "_") + "_id", kind: resource.Text}
	}
	return template{}
}

// terse drops the prose from a schema. The pin covers it, and the catalog is easier to read without.
func terse(v any) any {
	schema, ok := v.(jsonvalue.Object)
	if !ok {
		return v
	}
	schema = maps.Clone(schema)
	delete(schema, "description")
	delete(schema, "title")
	if schema["items"] != nil {
		schema["items"] = terse(schema["items"])
	}
	if properties, ok := schema["properties"].(jsonvalue.Object); ok {
		properties = maps.Clone(properties)
		for name, property := range properties {
			properties[name] = terse(property)
		}
		schema["properties"] = properties
	}
	return schema
}

// outline keeps only a schema's names, for one that writ cannot load. The server still checks the rest.
func outline(v any) any {
	schema, _ := withoutNull(v)
	kept := jsonvalue.Object{}
	if properties, ok := schema["properties"].(jsonvalue.Object); ok {
		names := jsonvalue.Object{}
		for name, property := range properties {
			names[name] = outline(property)
		}
		kept["properties"] = names
	}
	if schema["items"] != nil {
		kept["items"] = outline(schema["items"])
	}
	if schema["writeOnly"] == true {
		kept["writeOnly"] = true
	}
	return kept
}
