package policy

import (
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/writ/writ/internal/domain/jsonvalue"
)

// replaceListKeywords gives a part of a schema its own items and uniqueItems, for lists that fill a request.
func replaceListKeywords(part *jsonschema.Schema) {
	if items, ok := part.Items.(*jsonschema.Schema); ok {
		part.Items, part.Extensions = nil, append(part.Extensions, everyItem{items, plainOf(items, 0)})
	} else if items := part.Items2020; items != nil && len(part.PrefixItems) == 0 {
		part.Items2020, part.Extensions = nil, append(part.Extensions, everyItem{items, plainOf(items, 0)})
	}
	if part.UniqueItems {
		part.UniqueItems, part.Extensions = false, append(part.Extensions, uniqueItems{})
	}
}

// everyItem stands in for the items keyword, under which the library keeps an error for each bad item: most of a
// gigabyte for a list that fills a request.
type everyItem struct {
	schema *jsonschema.Schema
	plain  *plain
}

func (e everyItem) Validate(ctx *jsonschema.ValidatorContext, v any) {
	list, _ := v.([]any)
	for i, item := range list {
		if e.plain.accepts(item) {
			continue
		}
		if err := ctx.Validate(e.schema, item, []string{strconv.Itoa(i)}); err != nil {
			ctx.AddErr(err)
			return
		}
	}
}

// plain is a schema that has only the commonest keywords. It accepts what is clearly valid without allocating, and
// leaves every other value to the library, which makes a big.Rat of each number. A nil plain accepts nothing.
type plain struct {
	text, integer, number, boolean, null, object bool
	// enum is nil if there is none.
	enum       map[any]bool
	bounds     []bound
	required   []string
	properties map[string]*plain
	closed     bool
}

type bound struct {
	// nearest is rounded as a value is, so a value whose double is beyond it is beyond the bound.
	nearest float64
	lower   bool
	// allowed is the bound's own text, unless it is exclusive.
	allowed jsonvalue.Number
}

var plainFields = strings.Fields(`DraftVersion Location Types Enum Minimum Maximum ExclusiveMinimum ExclusiveMaximum
	Required Properties AdditionalProperties Title Description Default Comment ReadOnly WriteOnly Examples Deprecated`)

// plainDepth bounds the objects within an item, which $ref cannot add to.
const plainDepth = 4

func plainOf(s *jsonschema.Schema, depth int) *plain {
	// By reflection, so that a keyword which the library gains is not skipped.
	for field, value := range reflect.ValueOf(*s).Fields() {
		if field.IsExported() && !value.IsZero() && !slices.Contains(plainFields, field.Name) {
			return nil
		}
	}
	if _, hasSchema := s.AdditionalProperties.(*jsonschema.Schema); hasSchema || depth > plainDepth {
		return nil
	}
	may := func(name string) bool { return s.Types == nil || slices.Contains(s.Types.ToStrings(), name) }
	p := &plain{
		text: may("string"), integer: may("integer"), number: may("number"), boolean: may("boolean"), null: may("null"),
		object: may("object"), required: s.Required, properties: map[string]*plain{}, closed: s.AdditionalProperties == false,
	}
	if s.Enum != nil {
		p.enum = map[any]bool{}
		for _, value := range s.Enum.Values {
			if !isContainer(value) {
				p.enum[value] = true
			}
		}
	}
	for i, limit := range []*big.Rat{s.Minimum, s.Maximum, s.ExclusiveMinimum, s.ExclusiveMaximum} {
		if limit != nil {
			b := bound{lower: i%2 == 0}
			b.nearest, _ = limit.Float64()
			if i < 2 {
				b.allowed = jsonvalue.Number(limit.RatString())
			}
			p.bounds = append(p.bounds, b)
		}
	}
	for name, property := range s.Properties {
		p.properties[name] = plainOf(property, depth+1)
	}
	return p
}

func (p *plain) accepts(v any) bool {
	if p == nil || p.enum != nil && (isContainer(v) || !p.enum[v]) {
		return false
	}
	switch v := v.(type) {
	case nil:
		return p.null
	case bool:
		return p.boolean
	case string:
		return p.text
	case jsonvalue.Number:
		return (p.number || p.integer && !strings.ContainsAny(string(v), ".eE")) && p.within(v)
	case jsonvalue.Object:
		return p.object && p.acceptsProperties(v)
	}
	return false
}

func (p *plain) within(n jsonvalue.Number) bool {
	if len(p.bounds) == 0 {
		return true
	}
	f, err := strconv.ParseFloat(string(n), 64)
	return err == nil && !slices.ContainsFunc(p.bounds, func(b bound) bool {
		return n != b.allowed && (b.lower && f <= b.nearest || !b.lower && f >= b.nearest)
	})
}

func (p *plain) acceptsProperties(object jsonvalue.Object) bool {
	for _, name := range p.required {
		if _, present := object[name]; !present {
			return false
		}
	}
	for name, value := range object {
		if property, listed := p.properties[name]; listed && !property.accepts(value) || !listed && p.closed {
			return false
		}
	}
	return true
}

// uniqueItems stands in for its keyword. The library's hash ignores signs and nesting, so a list can be made whose
// items it compares in all pairs.
type uniqueItems struct{}

func (uniqueItems) Validate(ctx *jsonschema.ValidatorContext, v any) {
	list, _ := v.([]any)
	seen := map[string]int{}
	var key []byte
	for i, item := range list {
		key = appendIdentity(key[:0], item)
		if first, repeated := seen[string(key)]; repeated {
			ctx.AddError(&kind.UniqueItems{Duplicates: [2]int{first, i}})
			return
		}
		seen[string(key)] = i
	}
}

// appendIdentity writes the same bytes for two values only if they are equal, as 1 and 1.0 are.
func appendIdentity(key []byte, v any) []byte {
	switch v := v.(type) {
	case jsonvalue.Number:
		d := decimal(v)
		d.Reduce(d)
		d.Negative = d.Negative && !d.IsZero()
		return append(d.Append(key, 'e'), ',')
	case []any:
		key = append(key, '[')
		for _, item := range v {
			key = appendIdentity(key, item)
		}
		return append(key, ']')
	case jsonvalue.Object:
		key = append(key, '{')
		for _, name := range slices.Sorted(maps.Keys(v)) {
			key = appendIdentity(strconv.AppendQuote(key, name), v[name])
		}
		return append(key, '}')
	}
	return append(key, jsonvalue.Encode(v)...)
}
