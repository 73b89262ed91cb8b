package draft

import (
	"maps"
	"slices"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
)

// terse drops a schema's prose, which a pin covers, and what checks nothing. It drops formats too, of which tools take a laxer view.
func terse(v any) any {
	if list, ok := v.([]any); ok {
		shorter := make([]any, len(list))
		for i, item := range list {
			shorter[i] = terse(item)
		}
		return shorter
	}
	schema, ok := v.(jsonvalue.Object)
	if !ok {
		return v
	}
	schema = maps.Clone(schema)
	maps.DeleteFunc(schema, func(keyword string, _ any) bool {
		return keyword == "description" || keyword == "title" || keyword == "format" || policy.Unenforceable(object(v), keyword) != ""
	})
	for _, keyword := range []string{"items", "anyOf", "oneOf", "allOf", "additionalProperties"} {
		if schema[keyword] != nil {
			schema[keyword] = terse(schema[keyword])
		}
	}
	for _, keyword := range []string{"properties", "$defs", "definitions"} {
		if named := maps.Clone(object(schema[keyword])); named != nil {
			for name, inner := range named {
				named[name] = terse(inner)
			}
			schema[keyword] = named
		}
	}
	return schema
}

// outlineDepth is the level below which an outline takes any value.
const outlineDepth = 4

// outline keeps only the names and defaults of a schema that writ cannot load. The tool still checks the rest.
func outline(schema jsonvalue.Object) jsonvalue.Object {
	r := &schemaReader{root: schema}
	return r.outline(r.shapeOf(schema), 0)
}

func (r *schemaReader) outline(s shape, depth int) jsonvalue.Object {
	kept := jsonvalue.Object{}
	for _, p := range s.parts {
		for _, keyword := range []string{"writeOnly", "default"} {
			if p.Object[keyword] != nil {
				kept[keyword] = p.Object[keyword]
			}
		}
	}
	if depth == outlineDepth {
		return kept
	}
	if properties := s.properties(); len(properties) > 0 {
		names := jsonvalue.Object{}
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			names[name] = r.outline(r.shapeOf(properties[name]...), depth+1)
		}
		kept["properties"] = names
	}
	if len(s.otherProperties()) > 0 {
		kept["additionalProperties"] = true
	}
	if s.types()["array"] {
		kept["items"] = r.outline(r.shapeOf(s.itemSchemas()...), depth+1)
	}
	return kept
}
