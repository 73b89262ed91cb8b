package policy

import (
	"fmt"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/writ/writ/internal/domain/jsonvalue"
)

// The library tries every alternative in full. Where two of them lead back to the same schema, as the "and" and the
// "or" of a filter do, each level of the arguments doubles its work, so the work is counted first.

const (
	// maxSteps bounds the pairs of a schema's part and an object or a list.
	maxSteps = 1_000_000
	// itemsPerStep makes a wide value count too, yet lets one that fills a request be read once.
	itemsPerStep = 4
	// maxInPlace ends a cycle of references that never enters the value, which the library refuses.
	maxInPlace = 64
)

var errTooManySteps = fmt.Errorf("checking the arguments against a schema that contains itself would take over %d steps", maxSteps)

// containsItself reports whether some part describes a value within its own. open maps the parts that have been
// entered to whether the search is still inside them.
func (s shape) containsItself(open map[*jsonschema.Schema]bool) bool {
	for _, part := range s {
		if inside, entered := open[part]; inside {
			return true
		} else if entered {
			continue
		}
		open[part] = true
		for _, inner := range (shape{part}).steps() {
			if inner.containsItself(open) {
				return true
			}
		}
		open[part] = false
	}
	return false
}

// steps is how many are left.
type steps int

// take follows every way in which the library might validate v, and reports whether the steps sufficed.
func (left *steps) take(part *jsonschema.Schema, v any, inPlace int) bool {
	if part == nil || !isContainer(v) || inPlace > maxInPlace {
		return true
	}
	*left--
	for _, group := range [...][]*jsonschema.Schema{{part.Ref, part.RecursiveRef, part.Not, part.If, part.Then, part.Else}, part.AllOf, part.AnyOf, part.OneOf} {
		for _, inner := range group {
			if !left.take(inner, v, inPlace+1) {
				return false
			}
		}
	}
	if part.DynamicRef != nil && !left.take(part.DynamicRef.Ref, v, inPlace+1) {
		return false
	}
	// The first part of a shape is the one that leads to the rest.
	var buffer [8]*jsonschema.Schema
	switch v := v.(type) {
	case []any:
		if inner := (shape{part}).items(buffer[:0]); len(inner) > 0 {
			*left -= steps(len(v) / itemsPerStep)
			for _, item := range v {
				if !left.take(inner[0], item, 0) {
					return false
				}
			}
		}
	case jsonvalue.Object:
		*left -= steps(len(v) / itemsPerStep)
		for name, value := range v {
			if !isContainer(value) {
				continue
			}
			if inner := (shape{part}).property(buffer[:0], name); len(inner) > 0 && !left.take(inner[0], value, 0) {
				return false
			}
		}
	}
	return *left >= 0
}
