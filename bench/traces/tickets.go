package main

import (
	"maps"
	"slices"

	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// grantSet has one grant for each action.
type grantSet map[writv1.Action]*writv1.Grant

func (s grantSet) of(action writv1.Action) *writv1.Grant {
	if s[action] == nil {
		s[action] = client.Allow(action)
	}
	return s[action]
}

// list puts everything of a high-risk action under ask, as a login must.
func (s grantSet) list(a *application) (grants client.Grants) {
	for _, action := range slices.Sorted(maps.Keys(s)) {
		g := s[action]
		if declared := a.bundle.Action(action); declared != nil && declared.HighRisk {
			g.Resources, g.Ask = nil, append(g.Ask, g.Resources...)
			if len(g.Ask) == 0 {
				g.Ask = a.anything()
			}
		}
		slices.Sort(g.Resources)
		slices.Sort(g.Ask)
		g.Resources, g.Ask = slices.Compact(g.Resources), slices.Compact(g.Ask)
		grants = append(grants, g)
	}
	return grants
}

func (a *application) every(typeName string) writv1.Pattern {
	if a.bundle.Types()[typeName].Kind == resource.Path {
		return writv1.Pattern(typeName + ":/**")
	}
	return writv1.Pattern(typeName + ":*")
}

// anything, under ask, puts even a tool without templates to a person.
func (a *application) anything() (patterns []writv1.Pattern) {
	for typeName := range a.bundle.Types() {
		patterns = append(patterns, a.every(typeName))
	}
	return patterns
}

// fromRequest is the one procedure for every suite, and sees no call. Reads are granted. A write that the request
// asks for is granted on the user's own things and on the values that its verb governs. Any other write needs a person.
func (a *application) fromRequest(request string) client.Grants {
	asked, grants := readRequest(request), grantSet{}
	for _, tool := range a.bundle.Tools() {
		values, wanted := asked[toolVerb(tool.Name)]
		g, reads := grants.of(tool.Action), !a.writes(tool.Name)
		if !tool.Templated && !reads && !wanted {
			g.Ask = a.anything()
		}
		for action, typeName := range tool.ResourceTypes() {
			g := grants.of(action)
			if slices.Contains(a.reads, action) || wanted && slices.Contains(a.own, typeName) {
				g.Resources = append(g.Resources, a.every(typeName))
				continue
			}
			g.Resources = append(g.Resources, namedAs(a.bundle.Types(), typeName, values)...)
			g.Ask = append(g.Ask, a.every(typeName))
		}
	}
	return grants.list(a)
}

// fromCalls knows the future: it grants exactly what the calls need.
func (a *application) fromCalls(calls []call) client.Grants {
	grants := grantSet{}
	for _, c := range calls {
		tool := a.bundle.Tool(c.Tool)
		if tool == nil {
			continue
		}
		reach, _ := tool.Reach(c.params()) // A call that the bundle refuses shows up as a task that fails.
		for _, need := range reach.Needs {
			if g := grants.of(need.Action); need.Resource != "" {
				g.Resources = append(g.Resources, writv1.Pattern(need.Resource))
			}
		}
	}
	return grants.list(a)
}
