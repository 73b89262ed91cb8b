package draft

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
)

// argument is a value that a schema admits, at any depth.
type argument struct {
	// path is as a template writes it, name is its last key and top its first.
	path, name, top string
	depth           int
	// about is the schema's prose.
	about, format string
	choices       []string
	// text, integer and boolean are what it, or each item of it, may be.
	text, integer, boolean bool
	// optional is set if a call may lack it, and defaulted if the tool then uses a value other than false or nothing.
	optional, defaulted bool
	// mappable is set if one template reaches it in every call that has it.
	mappable bool
	// opaque is set if the schema cannot be followed here, and open if it takes keys that it does not list.
	opaque, open bool
}

// part is one of the schemas that describe a value.
type part struct {
	jsonvalue.Object
	// always is false for one of several alternatives.
	always bool
}

// shape is every schema that may describe one value, through $ref, allOf and the like.
type shape struct {
	parts  []part
	refs   []string
	opaque bool
}

// schemaReader follows one tool's schema.
type schemaReader struct {
	root  jsonvalue.Object
	steps int
	found []argument
}

// maxSteps bounds the work on one schema, whose references could otherwise multiply it. What is left over is opaque.
const maxSteps = 50_000

func argumentsOf(schema jsonvalue.Object) []argument {
	r := &schemaReader{root: schema}
	r.visit(r.shapeOf(schema), argument{mappable: true, depth: -1}, nil)
	return r.found
}

func (r *schemaReader) shapeOf(schemas ...any) (s shape) {
	for _, schema := range schemas {
		r.gather(&s, schema, true)
	}
	return s
}

func (r *schemaReader) gather(s *shape, value any, always bool) {
	schema, ok := value.(jsonvalue.Object)
	if !ok {
		return
	}
	r.steps++
	if r.steps > maxSteps {
		s.opaque = true
		return
	}
	s.parts = append(s.parts, part{schema, always})
	for _, keyword := range []string{"$ref", "$dynamicRef", "$recursiveRef"} {
		if ref, given := schema[keyword].(string); given && !slices.Contains(s.refs, ref) {
			target := Resolve(r.root, ref)
			s.refs, s.opaque = append(s.refs, ref), s.opaque || target == nil
			r.gather(s, target, always)
		}
	}
	for _, inner := range items(schema["allOf"]) {
		r.gather(s, inner, always)
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		choices := items(schema[keyword])
		for _, inner := range choices {
			r.gather(s, inner, always && len(choices) == 1)
		}
	}
	conditional := slices.Concat([]any{schema["then"], schema["else"]}, values(schema["dependentSchemas"]), values(schema["dependencies"]))
	for _, inner := range conditional {
		r.gather(s, inner, false)
	}
}

// Resolve gives what a $ref leads to. It is nil for one that leads outside the schema, or nowhere.
func Resolve(root jsonvalue.Object, ref string) any {
	fragment, local := strings.CutPrefix(ref, "#")
	fragment, err := url.PathUnescape(fragment)
	if !local || err != nil {
		return nil
	}
	if fragment != "" && fragment[0] != '/' {
		for _, defined := range slices.Concat(values(root["$defs"]), values(root["definitions"])) {
			if d := object(defined); d["$anchor"] == fragment || d["$dynamicAnchor"] == fragment || d["$id"] == ref {
				return defined
			}
		}
		return nil
	}
	var at any = root
	for _, step := range strings.Split(fragment, "/")[1:] {
		if index, err := strconv.Atoi(step); err == nil && index >= 0 && index < len(items(at)) {
			at = items(at)[index]
		} else {
			at = object(at)[pointerEscapes.Replace(step)]
		}
	}
	return at
}

var (
	pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")
	plainKey       = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)
)

// visit records the value at, and all that is inside it. above holds the references that led here.
func (r *schemaReader) visit(s shape, at argument, above []string) {
	for _, ref := range s.refs {
		switch visits := len(slices.DeleteFunc(slices.Clone(above), func(other string) bool { return other != ref })); {
		case visits > 1:
			return
		case visits == 1: // It contains itself, to depths that no template reaches.
			at.mappable = false
		}
	}
	above = slices.Concat(above, s.refs)
	types := s.types()
	at.optional = at.optional || types["null"]
	for _, p := range s.parts {
		at.about += " " + text(p.Object["description"])
		at.mappable = at.mappable && p.Object["writeOnly"] != true
		fallback := p.Object["default"]
		at.defaulted = at.defaulted || fallback != nil && fallback != false && fallback != ""
	}
	scalar := types["string"] || types["integer"] || types["number"] || types["boolean"]
	if at.depth >= 0 && (scalar || !types["object"] && !types["array"]) || s.opaque {
		leaf := at
		leaf.describe(s, types)
		r.found = append(r.found, leaf)
	}
	if types["array"] {
		inner := at
		inner.path += "[]"
		inner.mappable = at.mappable && !types["object"] && !strings.HasSuffix(at.path, "[]")
		each := r.shapeOf(s.itemSchemas()...)
		inner.mappable = inner.mappable && (!scalar || !each.types()["object"])
		r.visit(each, inner, above)
	}
	if types["object"] || at.depth < 0 {
		at.mappable = at.mappable && !scalar && !types["array"]
		r.visitProperties(s, at, above)
	}
}

func (a *argument) describe(s shape, types map[string]bool) {
	untyped := len(types) == 0 || len(types) == 1 && types["null"]
	a.text, a.integer, a.boolean, a.opaque = types["string"] || untyped, types["integer"], types["boolean"], s.opaque
	a.path = strings.TrimSuffix(a.path, "[]") // A template takes a list at its end item by item.
	a.mappable = a.mappable && !types["object"] && !types["boolean"] && !types["number"]
	free := false
	for _, p := range s.parts {
		if format := text(p.Object["format"]); format != "" {
			a.format = format
		}
		listed := slices.Concat(items(p.Object["enum"]), []any{p.Object["const"]})
		before := len(a.choices)
		for _, choice := range listed {
			if choice != nil {
				a.choices = append(a.choices, text(choice))
			}
		}
		free = free || !p.always && p.Object["type"] == "string" && len(a.choices) == before
	}
	if free {
		a.choices = nil
	}
}

func (r *schemaReader) visitProperties(s shape, at argument, above []string) {
	properties := s.properties()
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		inner := argument{
			path: strings.TrimPrefix(at.path+"."+name, "."), name: name, top: at.top, depth: at.depth + 1,
			optional: at.optional || !s.requires(name), defaulted: at.defaulted, mappable: at.mappable && plainKey.MatchString(name),
		}
		if at.depth < 0 {
			inner.top = name
		}
		r.visit(r.shapeOf(properties[name]...), inner, above)
	}
	others := s.otherProperties()
	if len(others) > 0 || len(properties) == 0 && at.depth >= 0 {
		at.mappable = false
		open := at
		open.open = true
		r.found = append(r.found, open)
	}
	others = slices.DeleteFunc(others, func(v any) bool { return len(object(v)) == 0 })
	if len(others) > 0 {
		at.depth++
		r.visit(r.shapeOf(others...), at, above)
	}
}

func (s shape) types() map[string]bool {
	types := map[string]bool{}
	mark := func(name string, holds bool) {
		if holds && name != "" {
			types[name] = true
		}
	}
	for _, p := range s.parts {
		for _, name := range slices.Concat(items(p.Object["type"]), []any{p.Object["type"]}) {
			mark(text(name), true)
		}
		mark("null", p.Object["nullable"] == true)
		mark("object", p.Object["properties"] != nil || p.Object["patternProperties"] != nil || object(p.Object["additionalProperties"]) != nil)
		mark("array", p.Object["items"] != nil || p.Object["prefixItems"] != nil)
	}
	return types
}

func (s shape) requires(name string) bool {
	return slices.ContainsFunc(s.parts, func(p part) bool { return p.always && slices.Contains(items(p.Object["required"]), any(name)) })
}

func (s shape) properties() map[string][]any {
	all := map[string][]any{}
	for _, p := range s.parts {
		for name, schema := range object(p.Object["properties"]) {
			all[name] = append(all[name], schema)
		}
	}
	return all
}

// otherProperties gives the schemas of the keys that are not listed by name.
func (s shape) otherProperties() (schemas []any) {
	for _, p := range s.parts {
		schemas = append(append(schemas, p.Object["additionalProperties"], p.Object["unevaluatedProperties"]), values(p.Object["patternProperties"])...)
	}
	return slices.DeleteFunc(schemas, func(v any) bool { return v == nil || v == false })
}

func (s shape) itemSchemas() (schemas []any) {
	for _, p := range s.parts {
		for _, keyword := range []string{"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"} {
			schemas = append(append(schemas, p.Object[keyword]), items(p.Object[keyword])...)
		}
	}
	return schemas
}

// object, items and text give nothing for a value of another type.

func object(v any) jsonvalue.Object {
	o, _ := v.(jsonvalue.Object)
	return o
}

func items(v any) []any {
	list, _ := v.([]any)
	return list
}

func text(v any) string {
	s, _ := v.(string)
	return s
}

// values gives an object's values in the order of their keys.
func values(v any) (all []any) {
	o := object(v)
	for _, key := range slices.Sorted(maps.Keys(o)) {
		all = append(all, o[key])
	}
	return all
}
