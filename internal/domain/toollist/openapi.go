package toollist

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/writ/writ/internal/domain/draft"
	"github.com/writ/writ/internal/domain/jsonvalue"
)

var (
	methods = []string{"get", "head", "options", "post", "put", "patch", "delete", "trace"}
	// The client sets these headers, and never a model.
	clientHeaders = []string{"accept", "authorization", "content-type"}

	unfitForTool = regexp.MustCompile(`[^A-Za-z0-9_.-]+|\.\.+|^\.|\.$`)
	placeholder  = regexp.MustCompile(`\{([^{}]+)\}`)
)

// maxName leaves room for a number that tells two operations apart.
const maxName = 120

// operation is one method of one path.
type operation struct {
	method, path string
	// shared is the path's item, and own the method's.
	shared, own jsonvalue.Object
}

func readOpenAPI(document jsonvalue.Object) (draft.Source, error) {
	if version := fmt.Sprint(document["openapi"]); !strings.HasPrefix(version, "3.0") && !strings.HasPrefix(version, "3.1") {
		return draft.Source{}, fmt.Errorf("this is OpenAPI %.20q, and writ reads 3.0 and 3.1", version)
	}
	source := draft.Source{Name: shortName(text(object(document["info"])["title"])), Remote: true}
	paths, taken := object(document["paths"]), map[string]bool{}
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if strings.HasPrefix(path, "x-") {
			continue
		}
		shared, err := follow(document, paths[path])
		if err != nil {
			return draft.Source{}, fmt.Errorf("the path %.100q: %w", path, err)
		}
		for _, method := range methods {
			if own := object(shared[method]); own != nil {
				tool := operation{method, path, shared, own}.tool(document)
				tool.Name = unused(tool.Name, taken)
				source.Tools = append(source.Tools, tool)
			}
		}
	}
	return source, nil
}

var titleNoise = regexp.MustCompile(`\b(the|s|api|apis|rest|web|official|openapi|swagger|spec|specification|v?[0-9]+)\b|[^a-z0-9]`)

// shortName makes github of "GitHub's v3 REST API". It is empty if nothing is left.
func shortName(title string) string {
	words := strings.Fields(titleNoise.ReplaceAllString(strings.ToLower(title), " "))
	return fmt.Sprintf("%.40s", strings.Join(words[:min(len(words), 2)], "-"))
}

// unused gives the name, with a number if it is taken, and takes it.
func unused(name string, taken map[string]bool) string {
	free := name
	for n := 2; taken[free]; n++ {
		free = name + "_" + strconv.Itoa(n)
	}
	taken[free] = true
	return free
}

func (o operation) tool(document jsonvalue.Object) draft.Tool {
	safe := o.method == "get" || o.method == "head" || o.method == "options"
	route := strings.ToUpper(o.method) + " " + o.path
	summary := cmp.Or(text(o.own["summary"]), text(o.own["description"]), text(o.shared["summary"]))
	tool := draft.Tool{
		Name: o.name(), Description: route, Keys: o.keys(),
		Annotations: jsonvalue.Object{"readOnlyHint": safe, "openWorldHint": false},
	}
	if summary != "" {
		tool.Description = fmt.Sprintf("%.300s. %s", strings.TrimSuffix(strings.Join(strings.Fields(summary), " "), "."), route)
	}
	schemas := newConverter(document)
	tool.Schema = o.arguments(schemas)
	if schemas.err != nil {
		tool.Schema, tool.Unusable = nil, schemas.err.Error()
	}
	return tool
}

func (o operation) name() string {
	name := text(o.own["operationId"])
	if unfitForTool.MatchString(name) {
		name = strings.Trim(unfitForTool.ReplaceAllString(name, "_"), "_.")
	}
	if name == "" {
		name = strings.Trim(unfitForTool.ReplaceAllString(o.method+o.path, "_"), "_.")
	}
	return strings.TrimSuffix(name[:min(len(name), maxName)], ".")
}

// keys names what each of the path's parameters identifies: order_id for the id in /orders/{id}, and else its own name.
func (o operation) keys() map[string]string {
	keys := map[string]string{}
	for _, at := range placeholder.FindAllStringSubmatchIndex(o.path, -1) {
		name := o.path[at[2]:at[3]]
		words := draft.Words(name)
		before := strings.Split(strings.TrimSuffix(o.path[:at[0]], "/"), "/")
		if collection := before[len(before)-1]; len(words) == 1 && slices.Contains(bareKeys, words[0]) && !strings.Contains(collection, "}") {
			words = append(singular(draft.Words(collection)), words...)
		}
		if len(words) > 0 {
			keys[name] = strings.Join(words, "_")
		}
	}
	return keys
}

var bareKeys = []string{"id", "name", "key", "slug", "number", "uuid"}

func singular(words []string) []string {
	if len(words) == 0 {
		return nil
	}
	last := &words[len(words)-1]
	for _, ending := range [][2]string{{"ies", "y"}, {"sses", "ss"}, {"ches", "ch"}, {"xes", "x"}, {"ss", "ss"}, {"us", "us"}, {"s", ""}} {
		if stem, ok := strings.CutSuffix(*last, ending[0]); ok && stem != "" {
			*last = stem + ending[1]
			break
		}
	}
	return words
}

// arguments gives one object of the parameters and the body's properties, as most OpenAPI-to-tool bridges do. A body
// that is no object, or that shares a name with a parameter, is the argument "body".
func (o operation) arguments(c *converter) jsonvalue.Object {
	properties, required := o.parameters(c)
	schema := jsonvalue.Object{}
	request := c.follow(o.own["requestBody"])
	if body := mediaSchema(request); body != nil {
		flat, ok := c.flatten(body, 0)
		taken := map[string]bool{}
		for name := range properties {
			taken[strings.ToLower(name)] = true
		}
		for name := range object(flat["properties"]) {
			ok = ok && !taken[strings.ToLower(name)]
		}
		if ok {
			schema = object(c.convert(flat))
			maps.Copy(properties, object(schema["properties"]))
			required = append(required, items(schema["required"])...)
		} else {
			name := unused("body", taken)
			properties[name] = c.convert(body)
			if request["required"] == true {
				required = append(required, name)
			}
		}
	}
	schema["type"] = "object"
	for keyword, value := range map[string]jsonvalue.Object{"properties": properties, "$defs": c.definitions} {
		if len(value) > 0 {
			schema[keyword] = value
		}
	}
	if len(required) > 0 {
		schema["required"] = distinct(required)
	}
	return schema
}

func (o operation) parameters(c *converter) (properties jsonvalue.Object, required []any) {
	// An operation's own parameter replaces its path's.
	byPlace := map[string]jsonvalue.Object{}
	for _, item := range slices.Concat(items(o.shared["parameters"]), items(o.own["parameters"])) {
		parameter := c.follow(item)
		name, in := text(parameter["name"]), text(parameter["in"])
		if name != "" && in != "cookie" && (in != "header" || !slices.Contains(clientHeaders, strings.ToLower(name))) {
			byPlace[name+" in "+in] = parameter
		}
	}
	for _, match := range placeholder.FindAllStringSubmatch(o.path, -1) {
		if place := match[1] + " in path"; byPlace[place] == nil {
			byPlace[place] = jsonvalue.Object{"name": match[1], "in": "path"}
		}
	}
	properties = jsonvalue.Object{}
	for _, place := range slices.Sorted(maps.Keys(byPlace)) {
		parameter := byPlace[place]
		name := text(parameter["name"])
		if properties[name] != nil {
			c.fail(fmt.Errorf("two of its parameters are named %.80q", name))
		}
		described := parameter["schema"]
		if described == nil {
			described = mediaSchema(parameter)
		}
		schema := jsonvalue.Object{}
		maps.Copy(schema, object(c.convert(described)))
		if about := text(parameter["description"]); about != "" {
			schema["description"] = about
		}
		if parameter["in"] == "path" || parameter["required"] == true {
			required = append(required, name)
		}
		properties[name] = schema
	}
	return properties, required
}

// mediaSchema prefers JSON among the forms of a body or a parameter. It is nil if there is none.
func mediaSchema(described jsonvalue.Object) any {
	content := object(described["content"])
	forms := slices.Sorted(maps.Keys(content))
	if len(forms) == 0 {
		return nil
	}
	chosen := forms[0]
	for _, preferred := range []string{"form", "json", "application/json"} {
		if i := slices.IndexFunc(forms, func(form string) bool { return strings.Contains(form, preferred) }); i >= 0 {
			chosen = forms[i]
		}
	}
	if schema := object(content[chosen])["schema"]; schema != nil {
		return schema
	}
	return jsonvalue.Object{}
}

func distinct(names []any) (kept []any) {
	seen := map[string]bool{}
	for _, name := range names {
		if name, ok := name.(string); ok && !seen[name] {
			seen[name], kept = true, append(kept, name)
		}
	}
	return kept
}
