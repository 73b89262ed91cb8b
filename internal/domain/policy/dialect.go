package policy

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/yamldoc"
)

// JSON Schema ignores a keyword that is misspelt, belongs to another draft or cannot apply, and a limit that is ignored
// is no limit at all. So every schema is translated to a draft that enforces all of its keywords, or is refused.

const draft2019 = "https://json-schema.org/draft/2019-09/schema"

var (
	keywordsWithSchemas = strings.Fields(`additionalItems additionalProperties allOf anyOf contains contentSchema else if
		items not oneOf prefixItems propertyNames then unevaluatedItems unevaluatedProperties`)
	keywordsWithNames = strings.Fields(`$defs definitions dependencies dependentSchemas patternProperties properties`)
	// The last line is what OpenAPI and MCP schemas often add.
	keywords = slices.Concat(keywordsWithSchemas, keywordsWithNames, strings.Fields(`$anchor $comment $dynamicAnchor
		$dynamicRef $id $recursiveAnchor $recursiveRef $ref $schema const contentEncoding contentMediaType default
		dependentRequired deprecated description enum examples exclusiveMaximum exclusiveMinimum format maxContains
		maxItems maxLength maxProperties maximum minContains minItems minLength minProperties minimum multipleOf
		pattern readOnly required title type uniqueItems writeOnly
		discriminator enumNames example externalDocs nullable`))

	keywordsByType = map[string][]string{
		"number": strings.Fields(`maximum minimum exclusiveMaximum exclusiveMinimum multipleOf`),
		"string": strings.Fields(`maxLength minLength pattern`),
		"array":  strings.Fields(`items prefixItems contains maxItems minItems uniqueItems`),
		"object": strings.Fields(`properties patternProperties propertyNames required dependentRequired maxProperties minProperties`),
	}
	// companions holds the keywords that mean nothing without another.
	companions = map[string]string{"then": "if", "else": "if", "minContains": "contains", "maxContains": "contains"}

	checkedFormats = strings.Fields(`date date-time duration email hostname ipv4 ipv6 iri iri-reference json-pointer period regex
		relative-json-pointer semver time uri uri-reference uri-template uuid`)
)

// Unenforceable says why a keyword of a schema could have no effect there, or gives "". A bundle with such a keyword
// does not load, so a program that drafts one leaves it out.
func Unenforceable(schema jsonvalue.Object, keyword string) string {
	if companion := companions[keyword]; companion != "" && schema[companion] == nil {
		return "it needs " + companion + " beside it"
	}
	if _, tuple := schema["items"].([]any); keyword == "additionalItems" && !tuple && schema[keyword] != true {
		return "it needs a list of schemas under items; to limit a list's length, use maxItems"
	}
	if keyword == "contentSchema" {
		return "the content of a text is not decoded"
	}
	types := typesOf(schema)
	for name, limited := range keywordsByType {
		applies := len(types) == 0 || slices.Contains(types, any(name)) || name == "number" && slices.Contains(types, any("integer"))
		if !applies && slices.Contains(limited, keyword) {
			return "it limits only values of the type " + name
		}
	}
	return ""
}

func typesOf(schema jsonvalue.Object) []any {
	switch types := schema["type"].(type) {
	case string:
		return []any{types}
	case []any:
		return types
	}
	return nil
}

// dialect translates a schema's parts.
type dialect struct {
	// older is set for the drafts up to 2019-09, which all become that one.
	older bool
}

// translateSchema gives the document to compile, and reports each keyword that would be ignored.
func translateSchema(n yamldoc.Node) jsonvalue.Object {
	document := n.JSON().(jsonvalue.Object)
	named, _ := document["$schema"].(string)
	d := dialect{older: strings.Contains(named, "//json-schema.org/draft-0") || strings.Contains(named, "//json-schema.org/draft/2019-09/")}
	d.translate(n, document)
	if d.older {
		document["$schema"] = draft2019
	} else if named != "" {
		document["$schema"] = named
	}
	return document
}

// translate changes v, which is n as JSON, in place.
func (d dialect) translate(n yamldoc.Node, v any) {
	if list, ok := v.([]any); ok {
		for i, item := range n.Items() {
			d.translate(item, list[i])
		}
	}
	schema, ok := v.(jsonvalue.Object)
	if !ok {
		return
	}
	for _, entry := range n.Entries() {
		d.check(schema, entry)
		if slices.Contains(keywordsWithSchemas, entry.Name) {
			d.translate(entry.Value, schema[entry.Name])
		} else if named, ok := schema[entry.Name].(jsonvalue.Object); ok && slices.Contains(keywordsWithNames, entry.Name) {
			for _, inner := range entry.Value.Entries() {
				d.translate(inner.Value, named[inner.Name])
			}
		}
	}
	delete(schema, "$schema")
	maps.DeleteFunc(schema, func(keyword string, v any) bool { return v == nil && (keyword == "description" || keyword == "title") })
	translateExclusive(schema, "exclusiveMaximum", "maximum")
	translateExclusive(schema, "exclusiveMinimum", "minimum")
	if d.older {
		translateOlder(schema)
	}
	if schema["nullable"] == true {
		allowNull(schema)
	}
}

func (d dialect) check(schema jsonvalue.Object, entry yamldoc.Entry) {
	text, _ := schema[entry.Name].(string)
	why := Unenforceable(schema, entry.Name)
	switch {
	case !slices.Contains(keywords, entry.Name) && !strings.HasPrefix(entry.Name, "x-"):
		yamldoc.Unknown(entry.Key, "JSON Schema keyword", entry.Name, slices.Values(keywords))
	case why != "":
		entry.Key.Misleadingf("%s would have no effect here: %s", entry.Name, why)
	case d.older && entry.Name == "$dynamicRef":
		entry.Key.Misleadingf("$dynamicRef needs the draft 2020-12; remove $schema")
	case d.older && entry.Name == "prefixItems" && isList(schema["items"]):
		entry.Key.Errorf("prefixItems and a list under items both describe the first items; keep one")
	case entry.Name == "$ref" && !pointsAtSchema(text):
		entry.Value.Misleadingf("$ref must point at a schema, such as one under $defs")
	case entry.Name == "format" && !slices.Contains(checkedFormats, text):
		if suggestion := yamldoc.Suggest(text, slices.Values(checkedFormats)); suggestion != "" {
			entry.Value.Warnf("the format %.40q is not checked%s", text, suggestion)
		}
	}
}

func isList(v any) bool {
	_, ok := v.([]any)
	return ok
}

// pointsAtSchema is false for a pointer into an example or an extension, whose keywords have not been checked.
func pointsAtSchema(reference string) bool {
	_, pointer, found := strings.Cut(reference, "#/")
	steps := strings.Split(strings.ReplaceAll(pointer, "%24", "$"), "/")
	for i := 0; found && i < len(steps); i++ {
		if _, err := strconv.Atoi(steps[i]); slices.Contains(keywordsWithNames, steps[i]) {
			i++
		} else if err != nil && !slices.Contains(keywordsWithSchemas, steps[i]) {
			return false
		}
	}
	return true
}

// translateExclusive reads the form of draft 4 and OpenAPI 3.0, in which a flag makes a bound exclusive.
func translateExclusive(schema jsonvalue.Object, flag, bound string) {
	if schema[flag] == false {
		delete(schema, flag)
	} else if schema[flag] == true && schema[bound] != nil {
		schema[flag] = schema[bound]
		delete(schema, bound)
	}
}

func translateOlder(schema jsonvalue.Object) {
	if first, ok := schema["prefixItems"]; ok {
		if rest, ok := schema["items"]; ok {
			schema["additionalItems"] = rest
		}
		schema["items"] = first
		delete(schema, "prefixItems")
	}
	id, _ := schema["$id"].(string)
	if anchor, ok := strings.CutPrefix(id, "#"); ok {
		delete(schema, "$id")
		if anchor != "" && !strings.Contains(anchor, "/") {
			schema["$anchor"] = anchor
		}
	}
}

// allowNull reads OpenAPI 3.0's nullable.
func allowNull(schema jsonvalue.Object) {
	if types := typesOf(schema); len(types) > 0 && !slices.Contains(types, any("null")) {
		schema["type"] = append(types, "null")
	}
	if values, ok := schema["enum"].([]any); ok && !slices.Contains(values, nil) {
		schema["enum"] = append(values, nil)
	}
	otherwise := maps.Clone(schema)
	maps.DeleteFunc(otherwise, func(keyword string, _ any) bool {
		return !slices.Contains([]string{"$ref", "allOf", "anyOf", "oneOf", "const"}, keyword)
	})
	if len(otherwise) > 0 {
		maps.DeleteFunc(schema, func(keyword string, _ any) bool { _, moved := otherwise[keyword]; return moved })
		schema["anyOf"] = []any{jsonvalue.Object{"type": "null"}, otherwise}
	}
}
