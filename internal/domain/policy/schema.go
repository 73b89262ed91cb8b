package policy

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/yamldoc"
)

// schema is a tool's compiled params. Its root is nil only in a bundle that fails to load.
type schema struct {
	root      *jsonschema.Schema
	recursive bool
}

func (s schema) validate(params jsonvalue.Object) error {
	if s.recursive && !new(steps(maxSteps)).take(s.root, params, 0) {
		return errTooManySteps
	}
	if err := s.root.Validate(params); err != nil {
		return invalidArguments{err}
	}
	var buffer [4]*jsonschema.Schema
	return shape(buffer[:0]).with(s.root).refuseUnlisted(params, true)
}

// invalidArguments puts off wording a schema's objections until someone reads them.
type invalidArguments struct{ cause error }

func (e invalidArguments) Error() string {
	var lines []string
	for _, leaf := range leaves(nil, e.cause) {
		if lines = append(lines, leaf.Error()); len(lines) == 5 {
			break
		}
	}
	return strings.Join(lines, "; ")
}

// leaves appends the innermost causes of a validation error.
func leaves(found []*jsonschema.ValidationError, err error) []*jsonschema.ValidationError {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return found
	}
	if len(invalid.Causes) == 0 {
		return append(found, invalid)
	}
	for _, cause := range invalid.Causes {
		found = leaves(found, cause)
	}
	return found
}

const schemaURL = "writ:///params"

// loadSchema compiles a tool's params, or takes an equal schema from those compiled before.
func loadSchema(n yamldoc.Node, compiled map[string]schema) schema {
	if n.Present() && !n.IsMapping() {
		n.Entries() // Reports it.
		return schema{}
	}
	document := any(jsonvalue.Object{})
	if n.Present() {
		checkKeywords(n)
		document = n.JSON()
	}
	key := string(jsonvalue.Encode(document))
	if s, ok := compiled[key]; ok {
		return s
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // The default reads files.
	var s schema
	err := compiler.AddResource(schemaURL, document)
	if err == nil {
		s.root, err = compiler.Compile(schemaURL)
	}
	if err != nil {
		reportSchema(n, err)
		return schema{}
	}
	if !s.find(nil).mayBe("object") {
		n.Errorf("params must describe an object")
	}
	shape{}.with(s.root).replaceListKeywords(map[*jsonschema.Schema]bool{})
	s.recursive = shape{}.with(s.root).containsItself(map[*jsonschema.Schema]bool{})
	compiled[key] = s
	return s
}

func reportSchema(n yamldoc.Node, err error) {
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		reported := map[yamldoc.Node]bool{}
		for _, leaf := range leaves(nil, invalid.Err) {
			if at := locate(n, leaf.InstanceLocation); !reported[at] {
				reported[at] = true
				at.Errorf("not a valid JSON Schema: %v", leaf)
			}
		}
		if len(reported) > 0 {
			return
		}
	}
	if remote, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		n.Errorf("a schema may refer only to its own parts, as #/$defs/name does, and not to %.200q", remote.URL)
		return
	}
	n.Errorf("not a valid JSON Schema: %s", strings.ReplaceAll(err.Error(), schemaURL, ""))
}

func locate(n yamldoc.Node, steps []string) yamldoc.Node {
	for _, step := range steps {
		if n.IsMapping() {
			for _, entry := range n.Entries() {
				if entry.Name == step {
					n = entry.Value
				}
			}
		} else if i, err := strconv.Atoi(step); err == nil && n.IsList() && i < len(n.Items()) {
			n = n.Items()[i]
		}
	}
	return n
}

var (
	keywordsWithSchemas = strings.Fields(`additionalItems additionalProperties allOf anyOf contains contentSchema else if
		items not oneOf prefixItems propertyNames then unevaluatedItems unevaluatedProperties`)
	keywordsWithNames = strings.Fields(`$defs definitions dependencies dependentSchemas patternProperties properties`)
	// The last line is annotations that OpenAPI and MCP schemas often carry.
	keywords = slices.Concat(keywordsWithSchemas, keywordsWithNames, strings.Fields(`$anchor $comment $dynamicAnchor
		$dynamicRef $id $recursiveAnchor $recursiveRef $ref $schema const contentEncoding contentMediaType default
		dependentRequired deprecated description enum examples exclusiveMaximum exclusiveMinimum format maxContains
		maxItems maxLength maxProperties maximum minContains minItems minLength minProperties minimum multipleOf
		pattern readOnly required title type uniqueItems writeOnly
		discriminator enumNames example externalDocs nullable`))
)

// checkKeywords refuses what JSON Schema would ignore: a misspelt maximum is no limit at all.
func checkKeywords(n yamldoc.Node) {
	if n.IsList() {
		for _, item := range n.Items() {
			checkKeywords(item)
		}
	}
	if !n.IsMapping() {
		return
	}
	for _, entry := range n.Entries() {
		switch {
		case slices.Contains(keywordsWithSchemas, entry.Name):
			checkKeywords(entry.Value)
		case slices.Contains(keywordsWithNames, entry.Name) && entry.Value.IsMapping():
			for _, named := range entry.Value.Entries() {
				checkKeywords(named.Value)
			}
		case !slices.Contains(keywords, entry.Name) && !strings.HasPrefix(entry.Name, "x-"):
			yamldoc.Unknown(entry.Key, "JSON Schema keyword", entry.Name, slices.Values(keywords))
		}
	}
}
