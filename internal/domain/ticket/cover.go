package ticket

import (
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/proto/writv1"
)

// Coverage is how far grants go towards a call. A greater one goes further.
type Coverage int

// The coverages.
const (
	NotCovered Coverage = iota
	// AskOnly needs a person's approval.
	AskOnly
	Covered
)

// Holds reports whether some grant has the action.
func Holds(grants []*writv1.Grant, action writv1.Action) bool {
	return slices.ContainsFunc(grants, func(g *writv1.Grant) bool { return slices.Contains(g.Actions, action) })
}

// Cover says how the grants cover an action on a resource. An empty resource means a tool without templates,
// which any grant of the action covers, unless all that the grant has is ask.
func Cover(types resource.Types, grants []*writv1.Grant, action writv1.Action, res writv1.Resource) Coverage {
	matches := func(p writv1.Pattern) bool { return res == "" || types.Matches(p, res) }
	best := NotCovered
	for _, g := range grants {
		switch {
		case !slices.Contains(g.Actions, action):
		case slices.ContainsFunc(g.Resources, matches), res == "" && len(g.Ask) == 0:
			return Covered
		case slices.ContainsFunc(g.Ask, matches):
			best = AskOnly
		}
	}
	return best
}

// Covering answers as Cover does, for many questions about the same grants. A normalised pattern may stand for
// the resource: the answer then holds for all that it matches.
type Covering struct {
	types   resource.Types
	grants  []*writv1.Grant
	indexes map[writv1.Action]*CoverIndex
}

// NewCovering indexes each action's patterns when it is first asked about.
func NewCovering(types resource.Types, grants []*writv1.Grant) Covering {
	return Covering{types, grants, map[writv1.Action]*CoverIndex{}}
}

// Cover says how the grants cover an action on a resource.
func (c Covering) Cover(action writv1.Action, res writv1.Resource) Coverage {
	if c.indexes[action] == nil {
		c.indexes[action] = NewCoverIndex(c.types, c.grants, action)
	}
	return c.indexes[action].Cover(res)
}

// CoverIndex answers as Cover does for one action, without trying every pattern on every resource.
type CoverIndex struct {
	types resource.Types
	// bare is the coverage of a tool without templates.
	bare Coverage
	// byEnds files each pattern under the text before its wildcard and after it, which a match must have.
	byEnds  map[[2]string][]coveringPattern
	lengths [][2]int
}

type coveringPattern struct {
	pattern  writv1.Pattern
	coverage Coverage
}

// NewCoverIndex indexes the patterns that the grants have for the action.
func NewCoverIndex(types resource.Types, grants []*writv1.Grant, action writv1.Action) *CoverIndex {
	x := &CoverIndex{types: types, bare: Cover(types, grants, action, ""), byEnds: map[[2]string][]coveringPattern{}}
	for _, g := range grants {
		if slices.Contains(g.Actions, action) {
			x.add(g.Resources, Covered)
			x.add(g.Ask, AskOnly)
		}
	}
	return x
}

func (x *CoverIndex) add(patterns []writv1.Pattern, coverage Coverage) {
	for _, p := range patterns {
		text := string(p)
		ends := [2]string{text, ""}
		if last := strings.LastIndexByte(text, '*'); last >= 0 && !x.types.Exact(p) {
			// A folder's /** also matches the folder, which has no slash after it.
			ends = [2]string{strings.TrimSuffix(strings.TrimSuffix(text[:last], "*"), "/"), text[last+1:]}
			if lengths := [2]int{len(ends[0]), len(ends[1])}; !slices.Contains(x.lengths, lengths) {
				x.lengths = append(x.lengths, lengths)
			}
		}
		if entry := (coveringPattern{p, coverage}); !slices.Contains(x.byEnds[ends], entry) {
			x.byEnds[ends] = append(x.byEnds[ends], entry)
		}
	}
}

// Cover says how the grants cover the action on a resource.
func (x *CoverIndex) Cover(res writv1.Resource) Coverage {
	if res == "" {
		return x.bare
	}
	best, text := NotCovered, string(res)
	try := func(start, end string) {
		for _, p := range x.byEnds[[2]string{start, end}] {
			if p.coverage > best && x.types.Matches(p.pattern, res) {
				best = p.coverage
			}
		}
	}
	try(text, "")
	for _, n := range x.lengths {
		if best != Covered && n[0]+n[1] <= len(text) {
			try(text[:n[0]], text[len(text)-n[1]:])
		}
	}
	return best
}
