package policy

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/writ/writ/internal/domain/jsonvalue"
)

// The library tries every alternative in full and cannot be stopped. Where two alternatives lead back to one schema,
// each level of the arguments doubles its work, and a pattern can take a microsecond a byte. So the work is counted first.

const (
	// maxSteps bounds the work of checking one call's arguments. A step is one value against one part of the schema.
	maxSteps = 1_000_000
	// itemsPerStep is how many values can be looked over in the time of a step.
	itemsPerStep = 8
	// bytesPerStep is how much text can be scanned in that time.
	bytesPerStep = 256
)

var errTooManySteps = fmt.Errorf("the arguments are too long or too deep: checking them would take over %d steps", maxSteps)

// inPlace yields the parts that apply to the same value as this one.
func inPlace(part *jsonschema.Schema) iter.Seq[*jsonschema.Schema] {
	return func(yield func(*jsonschema.Schema) bool) {
		single := [...]*jsonschema.Schema{part.Ref, part.RecursiveRef, part.Not, part.If, part.Then, part.Else, nil}
		if part.DynamicRef != nil {
			single[len(single)-1] = part.DynamicRef.Ref
		}
		var dependent shape
		for _, inner := range part.DependentSchemas {
			dependent = append(dependent, inner)
		}
		for _, dependency := range part.Dependencies {
			if inner, ok := dependency.(*jsonschema.Schema); ok {
				dependent = append(dependent, inner)
			}
		}
		for _, group := range [...][]*jsonschema.Schema{single[:], part.AllOf, part.AnyOf, part.OneOf, dependent} {
			for _, inner := range group {
				if inner != nil && !yield(inner) {
					return
				}
			}
		}
	}
}

// allParts gives every part that validation can reach from the root.
func allParts(root *jsonschema.Schema) []*jsonschema.Schema {
	parts, seen := []*jsonschema.Schema{root}, map[*jsonschema.Schema]bool{root: true, nil: true}
	for i := 0; i < len(parts); i++ {
		part := parts[i]
		inner := slices.AppendSeq(shape{part}.items(nil), inPlace(part))
		inner = slices.AppendSeq(slices.AppendSeq(inner, maps.Values(part.Properties)), maps.Values(part.PatternProperties))
		for _, next := range append(inner.withAny(part.AdditionalProperties), part.UnevaluatedProperties, part.PropertyNames, part.Contains) {
			if !seen[next] {
				seen[next], parts = true, append(parts, next)
			}
		}
	}
	return parts
}

// multipliesWork is false for a part that reads each value once, in about the time that parsing it took.
func multipliesWork(part *jsonschema.Schema) bool {
	for range inPlace(part) {
		return true
	}
	return part.Pattern != nil || part.Format != nil || len(part.PatternProperties) > 0 || part.Contains != nil ||
		part.UniqueItems || part.Enum != nil && len(part.Enum.Values) > itemsPerStep
}

// steps is how many are left.
type steps int

func (left *steps) spend(n int) bool {
	*left -= steps(n)
	return *left >= 0
}

// take follows every way in which the library might validate v, and reports whether the steps sufficed. above is the
// parts that led here without entering the value; the library refuses a cycle of those.
func (left *steps) take(part *jsonschema.Schema, v any, above shape) bool {
	if part == nil || slices.Contains(above, part) {
		return true
	}
	if !left.spend(1 + enumCost(part, v)) {
		return false
	}
	for inner := range inPlace(part) {
		if !left.take(inner, v, append(above, part)) {
			return false
		}
	}
	switch v := v.(type) {
	case string:
		return left.takeText(part, v)
	case []any:
		return left.takeList(part, v)
	case jsonvalue.Object:
		return left.takeObject(part, v)
	}
	return true
}

func enumCost(part *jsonschema.Schema, v any) int {
	if part.Enum == nil {
		return 0
	}
	if _, isText := v.(string); isText {
		return len(part.Enum.Values) / (4 * itemsPerStep)
	}
	return len(part.Enum.Values)
}

func (left *steps) takeText(part *jsonschema.Schema, text string) bool {
	cost := len(text) / bytesPerStep
	if part.Format != nil && part.Format.Name == "regex" {
		cost = len(text)
	}
	return left.spend(cost) && left.takePattern(part.Pattern, text)
}

func (left *steps) takePattern(expression jsonschema.Regexp, text string) bool {
	p, ours := expression.(*pattern) // The drafts' own schemas have simple ones.
	return !ours || left.spend(p.cost(text))
}

func (left *steps) takeList(part *jsonschema.Schema, list []any) bool {
	first, _ := part.Items.([]*jsonschema.Schema)
	if first == nil {
		first = part.PrefixItems
	}
	every := everyItem{schema: part.Items2020}
	if rest, ok := part.AdditionalItems.(*jsonschema.Schema); ok {
		every.schema = rest
	} else if rest, ok := part.Items.(*jsonschema.Schema); ok {
		every.schema = rest
	}
	for _, extension := range part.Extensions {
		if items, ok := extension.(everyItem); ok {
			every = items
		} else if !left.spend(weight(list) / 2) { // It is uniqueItems.
			return false
		}
	}
	for i, item := range list {
		described := every.schema
		if i < len(first) {
			described = first[i]
		} else if every.plain.accepts(item) {
			described = nil
		}
		if !left.take(described, item, nil) || !left.take(part.Contains, item, nil) || !left.take(part.UnevaluatedItems, item, nil) {
			return false
		}
	}
	return left.spend(len(list) / itemsPerStep)
}

func (left *steps) takeObject(part *jsonschema.Schema, object jsonvalue.Object) bool {
	for name, value := range object {
		described := part.Properties[name]
		if described == nil {
			described, _ = part.AdditionalProperties.(*jsonschema.Schema)
		}
		if !left.take(described, value, nil) || !left.take(part.UnevaluatedProperties, value, nil) {
			return false
		}
		if part.PropertyNames != nil && !left.take(part.PropertyNames, name, nil) {
			return false
		}
		for expression, matching := range part.PatternProperties {
			if !left.spend(1) || !left.takePattern(expression, name) || expression.MatchString(name) && !left.take(matching, value, nil) {
				return false
			}
		}
	}
	return left.spend(len(object) / itemsPerStep)
}

// weight counts the values within v, and more for long texts.
func weight(v any) int {
	total := 1
	switch v := v.(type) {
	case string:
		total += len(v) / bytesPerStep
	case []any:
		for _, item := range v {
			total += weight(item)
		}
	case jsonvalue.Object:
		for _, value := range v {
			total += weight(value)
		}
	}
	return total
}
