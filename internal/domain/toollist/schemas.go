package toollist

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/draft"
	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
)

const (
	// maxHops bounds a chain of references, and the allOf within allOf of a body.
	maxHops = 16
	// maxParts bounds one tool's schema. In some APIs every type leads to all the others; what lies past it takes any value.
	maxParts = 2000
)

var (
	oneSchema   = strings.Fields(`items additionalProperties not if then else contains propertyNames unevaluatedProperties unevaluatedItems`)
	someSchemas = strings.Fields(`allOf anyOf oneOf prefixItems`)
	namedSchema = strings.Fields(`properties patternProperties dependentSchemas`)
	// copied leaves out examples, extensions and whatever else limits nothing.
	copied = strings.Fields(`type enum const default description format nullable writeOnly dependentRequired
		maximum minimum exclusiveMaximum exclusiveMinimum multipleOf maxLength minLength
		maxItems minItems uniqueItems maxContains minContains maxProperties minProperties`)

	unfitForDefinition = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)
)

// follow resolves a Reference Object.
func follow(document jsonvalue.Object, v any) (jsonvalue.Object, error) {
	for range maxHops {
		reference, ok := object(v)["$ref"].(string)
		if !ok {
			return object(v), nil
		}
		var err error
		if v, err = resolve(document, reference); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("its references go round in a circle")
}

func resolve(document jsonvalue.Object, reference string) (any, error) {
	if !strings.HasPrefix(reference, "#") {
		return nil, fmt.Errorf("it refers to %.100q, which is another file; bundle the description into one", reference)
	}
	target := draft.Resolve(document, reference)
	if target == nil {
		return nil, fmt.Errorf("it refers to %.100q, which is not there", reference)
	}
	return target, nil
}

// converter turns one operation's schemas into JSON Schema that stands alone.
type converter struct {
	document    jsonvalue.Object
	definitions jsonvalue.Object
	// names holds the definition of each reference, and taken all their names.
	names map[string]string
	taken map[string]bool
	parts int
	err   error
}

func newConverter(document jsonvalue.Object) *converter {
	return &converter{document: document, definitions: jsonvalue.Object{}, names: map[string]string{}, taken: map[string]bool{}}
}

func (c *converter) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *converter) follow(v any) jsonvalue.Object {
	found, err := follow(c.document, v)
	c.fail(err)
	return found
}

func (c *converter) convert(v any) any {
	from := object(v)
	if _, isBool := v.(bool); isBool {
		return v
	}
	c.parts++
	schema := jsonvalue.Object{}
	for _, keyword := range slices.Sorted(maps.Keys(from)) {
		if value, kept := c.convertKeyword(keyword, from[keyword]); kept && policy.Unenforceable(from, keyword) == "" {
			schema[keyword] = value
		}
	}
	// Real alternatives often overlap, and count on a discriminator or on the server to choose.
	if schema["oneOf"] != nil && schema["anyOf"] == nil {
		schema["anyOf"] = schema["oneOf"]
		delete(schema, "oneOf")
	}
	if from["format"] == "password" {
		schema["writeOnly"] = true
	}
	c.dropReadOnly(object(from["properties"]), schema)
	return schema
}

func (c *converter) convertKeyword(keyword string, value any) (_ any, kept bool) {
	switch {
	case slices.Contains(oneSchema, keyword):
		return c.convert(value), true
	case slices.Contains(someSchemas, keyword):
		var schemas []any
		for _, item := range items(value) {
			schemas = append(schemas, c.convert(item))
		}
		return schemas, len(schemas) > 0
	case slices.Contains(namedSchema, keyword):
		schemas := jsonvalue.Object{}
		for _, name := range slices.Sorted(maps.Keys(object(value))) {
			if !c.isReadOnly(object(value)[name]) {
				schemas[name] = c.convert(object(value)[name])
			}
		}
		return schemas, true
	case keyword == "$ref":
		name := c.define(text(value))
		return "#/$defs/" + name, name != ""
	case keyword == "required":
		names := distinct(items(value))
		return names, len(names) > 0
	case keyword == "pattern": // One that needs look-around is left to the API.
		expression, _ := value.(string)
		_, err := regexp.Compile(expression)
		return expression, err == nil
	}
	return value, slices.Contains(copied, keyword) && (value != nil || keyword == "const")
}

// isReadOnly is true of what the server sets, which a request does not hold.
func (c *converter) isReadOnly(property any) bool {
	target, _ := follow(c.document, property)
	return object(property)["readOnly"] == true || target["readOnly"] == true
}

func (c *converter) dropReadOnly(properties, schema jsonvalue.Object) {
	required := slices.DeleteFunc(items(schema["required"]), func(name any) bool { return c.isReadOnly(properties[text(name)]) })
	delete(schema, "required")
	if len(required) > 0 {
		schema["required"] = required
	}
}

// define gives the name under $defs of what a reference leads to, or "" if there is no room for it.
func (c *converter) define(reference string) string {
	if name, known := c.names[reference]; known || c.parts > maxParts {
		return name
	}
	target, err := resolve(c.document, reference)
	c.fail(err)
	last := reference[strings.LastIndexAny(reference, "/#")+1:]
	name := unused(unfitForDefinition.ReplaceAllString(last, "_")+strings.Repeat("_", max(0, 1-len(last))), c.taken)
	c.names[reference] = name
	c.definitions[name] = c.convert(target)
	return name
}

// flatten gives a body as one object, if parameters can stand beside its properties.
func (c *converter) flatten(v any, depth int) (flat jsonvalue.Object, ok bool) {
	from := c.follow(v)
	c.parts++
	if kind := from["type"]; from == nil || depth > maxHops || c.parts > maxParts || kind != nil && kind != "object" && !slices.Contains(items(kind), any("object")) {
		return nil, false
	}
	properties := jsonvalue.Object{}
	maps.Copy(properties, object(from["properties"]))
	flat = jsonvalue.Object{"properties": properties, "required": slices.Clone(items(from["required"]))}
	if extra := from["additionalProperties"]; extra != nil && extra != false {
		flat["additionalProperties"] = extra
	}
	for _, part := range items(from["allOf"]) {
		inner, ok := c.flatten(part, depth+1)
		if !ok {
			return nil, false
		}
		merge(flat, inner, "allOf")
		flat["required"] = append(items(flat["required"]), items(inner["required"])...)
	}
	// Of alternatives, any one's properties may be given. The API checks that they go together.
	for _, part := range slices.Concat(items(from["oneOf"]), items(from["anyOf"])) {
		inner, ok := c.flatten(part, depth+1)
		if !ok {
			return nil, false
		}
		merge(flat, inner, "anyOf")
	}
	if depth == 0 && len(properties) == 0 && from["additionalProperties"] == nil {
		flat["additionalProperties"] = true
		return flat, from["type"] != nil
	}
	return flat, true
}

// merge adds inner's properties to flat's. One that both have is joined under the keyword.
func merge(flat, inner jsonvalue.Object, keyword string) {
	properties := object(flat["properties"])
	for name, schema := range object(inner["properties"]) {
		if first := properties[name]; first != nil && string(jsonvalue.Encode(first)) != string(jsonvalue.Encode(schema)) {
			schema = (jsonvalue.Object{keyword: []any{first, schema}})
			if object(first)["readOnly"] == true {
				schema = first
			}
		}
		properties[name] = schema
	}
	if inner["additionalProperties"] != nil {
		flat["additionalProperties"] = inner["additionalProperties"]
	}
}
