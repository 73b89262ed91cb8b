package policy

import (
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/resource"
)

// ResolvePaths puts each local path that the tool's templates name through resolve, which is given it absolute and
// normalised. Where that path was relative or leads elsewhere, the argument is replaced in a copy of params. A
// path that is built from several parts cannot be replaced, so resolve is told whether it is a whole argument.
// Values that Reach would refuse are left for it.
func (t *Tool) ResolvePaths(params jsonvalue.Object, resolve func(path string, whole bool) (string, error)) (_ jsonvalue.Object, changed bool, failure error) {
	// A default is a path too, and may be relative or pass through a link.
	filled, _, err := t.withDefaults(params)
	if err != nil {
		filled = params
	}
	for _, template := range t.templates {
		if declared := t.types[template.typeName]; declared.Kind != resource.Path || declared.Remote {
			continue
		}
		whole := len(template.slots) == 1 && template.literals[0]+template.literals[1] == ""
		var one edit
		one = func(v any) (any, bool, error) {
			if list, ok := v.([]any); ok {
				return argument{eachItem}.rewrite(list, one)
			}
			text, _ := v.(string)
			normal, refused := t.types.Resource(template.typeName, text)
			if refused != nil || failure != nil {
				return v, false, nil //nolint:nilerr // Reach reports it.
			}
			path := strings.ReplaceAll(string(normal[len(template.typeName)+1:]), `\*`, "*")
			var resolved string
			resolved, failure = resolve(path, whole)
			return resolved, resolved != path || text[0] != '/', nil
		}
		if !whole {
			texts, _ := template.fill(nil, resource.Path, filled)
			for _, text := range texts {
				_, _, _ = one(text)
			}
		} else if edited, replaced, _ := template.slots[0].path.rewrite(filled, one); replaced {
			filled = edited.(jsonvalue.Object)
			params, changed = filled, true
		}
	}
	return params, changed, failure
}
