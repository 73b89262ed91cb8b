package policy

import (
	"fmt"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/internal/domain/yamldoc"
)

// shape is every schema that may describe one value, through $ref, allOf and the like. Unlisted arguments are
// refused by walking shapes, because adding additionalProperties to a schema would change what its parts mean.
type shape []*jsonschema.Schema

func (s shape) with(part *jsonschema.Schema) shape {
	if part == nil || slices.Contains(s, part) {
		return s
	}
	s = append(s, part)
	for _, group := range [...][]*jsonschema.Schema{{part.Ref, part.RecursiveRef, part.Then, part.Else}, part.AllOf, part.AnyOf, part.OneOf} {
		for _, inner := range group {
			s = s.with(inner)
		}
	}
	if part.DynamicRef != nil {
		s = s.with(part.DynamicRef.Ref)
	}
	for _, inner := range part.DependentSchemas {
		s = s.with(inner)
	}
	for _, inner := range part.Dependencies {
		s = s.withAny(inner)
	}
	return s
}

// withAny takes a keyword that may hold a schema, several, or something else.
func (s shape) withAny(keyword any) shape {
	switch parts := keyword.(type) {
	case *jsonschema.Schema:
		return s.with(parts)
	case []*jsonschema.Schema:
		for _, part := range parts {
			s = s.with(part)
		}
	}
	return s
}

// named reports whether some part has the property by its name.
func (s shape) named(name string) bool {
	return slices.ContainsFunc(s, func(part *jsonschema.Schema) bool {
		return part.Properties[name] != nil || slices.Contains(part.Required, name)
	})
}

// lists reports whether some part has the property, by its name or by a pattern.
func (s shape) lists(name string) bool {
	for _, part := range s {
		for pattern := range part.PatternProperties {
			if pattern.MatchString(name) {
				return true
			}
		}
	}
	return s.named(name)
}

// open reports whether an object may have properties that are not listed. Below the root, a schema that lists
// none describes a free-form object.
func (s shape) open(root bool) bool {
	closed := root
	for _, part := range s {
		if extra := part.AdditionalProperties; extra != nil && extra != false {
			return true
		}
		if extra := part.UnevaluatedProperties; extra != nil && (extra.Bool == nil || *extra.Bool) {
			return true
		}
		closed = closed || len(part.Properties)+len(part.PatternProperties) > 0 || part.AdditionalProperties == false
	}
	return !closed
}

// property gives a property's shape.
func (s shape) property(name string) (inner shape) {
	for _, part := range s {
		listed := part.Properties[name] != nil
		inner = inner.with(part.Properties[name])
		for pattern, matching := range part.PatternProperties {
			if pattern.MatchString(name) {
				inner, listed = inner.with(matching), true
			}
		}
		if !listed {
			inner = inner.withAny(part.AdditionalProperties).with(part.UnevaluatedProperties)
		}
	}
	return inner
}

// items appends the shape of a list's items to inner.
func (s shape) items(inner shape) shape {
	for _, part := range s {
		inner = inner.with(part.Items2020).with(part.UnevaluatedItems).withAny(part.Items).withAny(part.AdditionalItems)
		for _, item := range part.PrefixItems {
			inner = inner.with(item)
		}
		for _, extension := range part.Extensions {
			if items, ok := extension.(everyItem); ok {
				inner = inner.with(items.schema)
			}
		}
	}
	return inner
}

func (s shape) names() (names []string) {
	for _, part := range s {
		names = slices.AppendSeq(names, maps.Keys(part.Properties))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func isContainer(v any) bool {
	switch v.(type) {
	case jsonvalue.Object, []any:
		return true
	}
	return false
}

func (s shape) refuseUnlisted(v any, root bool) error {
	if len(s) == 0 {
		return nil
	}
	switch v := v.(type) {
	case []any:
		if !slices.ContainsFunc(v, isContainer) {
			return nil
		}
		inner := s.items(nil)
		for _, item := range v {
			if err := inner.refuseUnlisted(item, false); err != nil {
				return err
			}
		}
	case jsonvalue.Object:
		for name, value := range v {
			if !s.named(name) && (!s.lists(name) && !s.open(root) || s.namesInOtherCase(name)) {
				return fmt.Errorf("the schema does not list %.80q", name)
			}
			if isContainer(value) {
				if err := s.property(name).refuseUnlisted(value, false); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// finding is what a schema says about an argument.
type finding struct {
	exists, optional, writeOnly bool
	shape                       shape
	// missing is the step that does not exist. The shape is then that of the value which lacks it.
	missing string
}

func (s schema) find(path argument) finding {
	found := finding{exists: true, shape: shape{}.with(s.root)}
	for i, step := range path {
		outer := found.shape
		switch {
		case step == eachItem && found.mayBe("array"):
			found.shape = outer.items(nil)
		case step != eachItem && found.mayBe("object") && (outer.lists(step) || outer.open(i == 0 && s.root != nil)):
			found.shape = outer.property(step)
			found.optional = found.optional ||
				!slices.ContainsFunc(outer, func(part *jsonschema.Schema) bool { return slices.Contains(part.Required, step) })
		default:
			return finding{missing: step, shape: outer}
		}
		found.writeOnly = found.writeOnly || found.shape.writeOnly()
	}
	return found
}

// mayBe reports whether the value may have one of the JSON Schema types. It errs towards yes.
func (f finding) mayBe(types ...string) bool {
	if len(f.shape) == 0 {
		return true
	}
	part := f.shape[0]
	if part.Types == nil && part.Ref != nil {
		part = part.Ref
	}
	return part.Types == nil || slices.ContainsFunc(part.Types.ToStrings(), func(t string) bool { return slices.Contains(types, t) })
}

// takesOnlyIntegers reports whether a number at the path, or in a list there, is declared to be whole.
func (s schema) takesOnlyIntegers(path argument) bool {
	var types []string
	found := s.find(path).shape
	for _, part := range found.items(slices.Clip(found)) {
		if part.Types != nil {
			types = append(types, part.Types.ToStrings()...)
		}
	}
	return slices.Contains(types, "integer") && !slices.Contains(types, "number")
}

func (s shape) writeOnly() bool {
	return slices.ContainsFunc(s, func(part *jsonschema.Schema) bool { return part.WriteOnly })
}

// steps gives the shapes one level down, by the step of a mask that leads there.
func (s shape) steps() map[string]shape {
	steps := map[string]shape{eachItem: s.items(nil)}
	for _, part := range s {
		for name, inner := range part.Properties {
			steps[name] = steps[name].with(inner)
		}
		for _, inner := range part.PatternProperties {
			steps["*"] = steps["*"].with(inner)
		}
		steps["*"] = steps["*"].withAny(part.AdditionalProperties).with(part.UnevaluatedProperties)
		steps[eachItem] = steps[eachItem].with(part.Contains)
	}
	return steps
}

// holdsWriteOnly reports whether anything at or below the shape is writeOnly.
func (s shape) holdsWriteOnly(seen map[*jsonschema.Schema]bool) bool {
	s = slices.DeleteFunc(slices.Clone(s), func(part *jsonschema.Schema) bool { return seen[part] })
	if len(s) == 0 || s.writeOnly() {
		return len(s) > 0
	}
	for _, part := range s {
		seen[part] = true
	}
	for _, inner := range s.steps() {
		if inner.holdsWriteOnly(seen) {
			return true
		}
	}
	return false
}

// maxWriteOnly bounds the paths that $ref can multiply.
const maxWriteOnly = 1024

// writeOnly lists what must be masked. Where a schema contains itself, all of the inner value is.
func (s schema) writeOnly(at yamldoc.Node) (paths []mask.Path) {
	var walk func(here shape, path mask.Path, above shape)
	walk = func(here shape, path mask.Path, above shape) {
		if len(paths) > maxWriteOnly || !here.holdsWriteOnly(map[*jsonschema.Schema]bool{}) {
			return
		}
		if here.writeOnly() || slices.Contains(above, here[0]) {
			if len(path) == 0 {
				path = mask.Path{"*"}
			}
			paths = append(paths, path)
			return
		}
		steps := here.steps()
		for _, step := range slices.Sorted(maps.Keys(steps)) {
			walk(steps[step], append(slices.Clip(path), step), append(slices.Clip(above), here[0]))
		}
	}
	walk(shape{}.with(s.root), nil, nil)
	if len(paths) > maxWriteOnly {
		at.Errorf("a schema may have %d writeOnly properties", maxWriteOnly)
	}
	return paths
}
