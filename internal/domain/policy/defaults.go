package policy

import (
	"fmt"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/writ/writ/internal/domain/jsonvalue"
)

// A tool acts on its default when an argument is left out. So where the policy reads such an argument, the schema's
// default is written into the call: it is checked, shown and handed to the tool as if the agent had sent it.

// maxFilled bounds the bytes that defaults add to one call, as each item of a list may take them.
const maxFilled = 1 << 20

// readArguments is a tree of the arguments that the policy reads and that have a default at or below them.
type readArguments struct {
	// whole is set if everything below is read too.
	whole bool
	below map[string]*readArguments
}

func (r *readArguments) at(step string) *readArguments {
	if r.whole {
		return r
	}
	return r.below[step]
}

// noteRead records that a decision can depend on an argument.
func (t *Tool) noteRead(path argument) {
	if !t.schema.hasDefaults || !t.schema.defaultsAlong(path) {
		return
	}
	if t.read == nil {
		t.read = &readArguments{}
	}
	node := t.read
	for _, step := range path {
		if node.below == nil {
			node.below = map[string]*readArguments{}
		}
		if node.below[step] == nil {
			node.below[step] = &readArguments{}
		}
		node = node.below[step]
	}
	node.whole = true
}

// defaultsAlong reports whether a default may give the argument, or something within it, a value.
func (s schema) defaultsAlong(path argument) bool {
	for i := range path {
		if len(s.find(path[:i+1]).shape.defaults()) > 0 {
			return true
		}
	}
	found := s.find(path)
	return found.exists && found.mayBe("object", "array")
}

// defaults gives the different defaults of a value. Null is no default.
func (s shape) defaults() (values []any) {
	for _, part := range s {
		if part.Default != nil && *part.Default != nil && !slices.ContainsFunc(values, func(v any) bool { return sameJSON(v, *part.Default) }) {
			values = append(values, *part.Default)
		}
	}
	return values
}

// fallbacks gives, for each place where a path can break off, the values that defaults could then give its end.
func (s schema) fallbacks(path argument) [][]any {
	if !s.hasDefaults {
		return nil
	}
	values := make([][]any, len(path)+1)
	for depth := len(path); depth >= 0; depth-- {
		if depth < len(path) && path[depth] != eachItem {
			values[depth] = slices.Clone(values[depth+1])
		}
		rest := collection{path: path[depth:], optional: true}
		for _, value := range s.find(path[:depth]).shape.defaults() {
			if found, err := rest.walk(values[depth], value, rest.path); err == nil {
				values[depth] = found
			}
		}
	}
	return values
}

// withDefaults gives the arguments with the defaults that the policy reads. It copies only what changes.
func (t *Tool) withDefaults(params jsonvalue.Object) (_ jsonvalue.Object, changed bool, _ error) {
	if t.read == nil {
		return params, false, nil
	}
	f := filling{steps: maxSteps}
	filled, changed := f.fill(shape{t.schema.root}, t.read, params)
	return filled.(jsonvalue.Object), changed, f.err
}

type filling struct {
	steps steps
	bytes int
	err   error
}

func (f *filling) fits(part *jsonschema.Schema, v any) bool {
	if f.err == nil && !f.steps.take(part, v, nil) {
		f.err = errTooManySteps
	}
	return f.err == nil && part.Validate(v) == nil
}

// applying adds a part, and those of its alternatives that the value has chosen.
func (f *filling) applying(found shape, part *jsonschema.Schema, v any) shape {
	if part == nil || slices.Contains(found, part) {
		return found
	}
	found = append(found, part)
	for inner := range inPlace(part) {
		chosen := inner != part.Not && inner != part.If
		switch {
		case slices.Contains(part.AnyOf, inner), slices.Contains(part.OneOf, inner):
			chosen = f.fits(inner, v)
		case inner == part.Then, inner == part.Else:
			chosen = f.fits(part.If, v) == (inner == part.Then)
		}
		if chosen {
			found = f.applying(found, inner, v)
		}
	}
	return found
}

// fill takes the parts that describe v directly.
func (f *filling) fill(parts shape, read *readArguments, v any) (_ any, changed bool) {
	if read == nil || len(parts) == 0 || !isContainer(v) || f.err != nil {
		return v, false
	}
	var here shape
	for _, part := range parts {
		here = f.applying(here, part, v)
	}
	if object, ok := v.(jsonvalue.Object); ok {
		return f.fillObject(here, read, object)
	}
	items := outermost(here.items(nil))
	v, changed, _ = argument{eachItem}.rewrite(v, func(item any) (any, bool, error) {
		item, changed := f.fill(items, read.at(eachItem), item)
		return item, changed, nil
	})
	return v, changed
}

func (f *filling) fillObject(here shape, read *readArguments, object jsonvalue.Object) (_ jsonvalue.Object, changed bool) {
	for _, name := range here.names() {
		if read.at(name) == nil {
			continue
		}
		described := here.property(name)
		value, present := object[name]
		if !present {
			value = f.defaultOf(described, name)
			if value == nil {
				continue
			}
		}
		value, within := f.fill(outermost(described), read.at(name), value)
		if within || !present {
			if !changed {
				object, changed = maps.Clone(object), true
			}
			object[name] = value
		}
	}
	return object, changed
}

func (f *filling) defaultOf(described shape, name string) any {
	// A default beside a $ref overrides the one behind it.
	values := outermost(described).defaults()
	if len(values) == 0 {
		values = described.defaults()
	}
	switch {
	case len(values) == 0, isEmpty(values[0]) && !f.fits(described[0], values[0]):
		return nil
	case len(values) > 1:
		f.err = fmt.Errorf("%s must be given, since its schema has several defaults", keyName(name))
		return nil
	}
	f.bytes += len(name) + len(jsonvalue.Encode(values[0]))
	if f.bytes > maxFilled {
		f.err = fmt.Errorf("the defaults of the arguments that are left out come to more than %d MiB", maxFilled>>20)
		return nil
	}
	return values[0]
}

// outermost drops the parts of a shape that an earlier one leads to.
func outermost(s shape) (outer shape) {
	var reached shape
	for _, part := range s {
		if !slices.Contains(reached, part) {
			outer, reached = append(outer, part), reached.with(part)
		}
	}
	return outer
}
