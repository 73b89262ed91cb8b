// Package named finds the resources that a user's own words name.
//
// A value is named only whole: al@x.example names neither l@x.example nor al@x.example.org. What is found is always one
// resource and never a pattern. A value that is missed costs a question to a person, so what is doubtful is left out.
package named

import (
	"iter"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/proto/writv1"
)

// Resources gives each resource that the request names and one of the normalised patterns covers, once.
func Resources(types resource.Types, patterns []writv1.Pattern, request string) iter.Seq[writv1.Resource] {
	return func(yield func(writv1.Resource) bool) {
		for _, typeName := range typeNames(patterns) {
			tried := map[writv1.Resource]bool{}
			for _, value := range values(types[typeName], request) {
				found, err := types.Resource(typeName, value)
				if err != nil || tried[found] {
					continue
				}
				tried[found] = true
				covered := slices.ContainsFunc(patterns, func(p writv1.Pattern) bool { return types.Matches(p, found) })
				if covered && !yield(found) {
					return
				}
			}
		}
	}
}

func typeNames(patterns []writv1.Pattern) (names []string) {
	for _, pattern := range patterns {
		if name, _, _ := strings.Cut(string(pattern), ":"); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// values lists what may be values of the type. The type's own parser has the last word.
func values(t resource.Type, request string) []string {
	switch t.Kind {
	case resource.Email:
		return addresses(request)
	case resource.Host:
		return urls(request)
	case resource.Path:
		return paths(request, t.Base != "")
	case resource.ID, resource.Text:
		return labels(request)
	}
	return nil
}
