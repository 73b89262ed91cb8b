package policy

import (
	"fmt"
	"slices"

	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// toolSet is the tools whose calls a rule sees. Rules with the same actions share one, and it remembers what it
// was asked, so that checking a bundle does not cost its rules times its tools.
type toolSet struct {
	tools     []*Tool
	arguments map[string]*argumentUse
	// verdicts holds what checkAgainst found, by argument and sort of constraint.
	verdicts map[string][]remark
	// read holds the arguments that noteRead has passed on to the tools.
	read map[string]bool
}

// argumentUse is what some tools' schemas say about one argument.
type argumentUse struct {
	// problem is set if none of the tools has it.
	problem string
	// lacking is a tool whose calls may be without it.
	lacking      *Tool
	mayBeBoolean bool
}

// remark is an error or a warning that has no position yet.
type remark struct {
	warning bool
	text    string
}

// toolsOf gives the tools of sorted actions, and if borrowed is set, those with a template that needs one of them.
func (l *loader) toolsOf(actions []writv1.Action, borrowed bool) *toolSet {
	key := fmt.Sprint(actions, borrowed)
	if l.toolSets[key] == nil {
		var tools []*Tool
		for _, name := range actions {
			for _, tool := range l.actions[name].tools {
				if borrowed || tool.allowedBy(actions) {
					tools = append(tools, tool)
				}
			}
		}
		l.toolSets[key] = &toolSet{distinct(tools), map[string]*argumentUse{}, map[string][]remark{}, map[string]bool{}}
	}
	return l.toolSets[key]
}

func (s *toolSet) argument(path argument) *argumentUse {
	key := fmt.Sprintf("%q", []string(path))
	if s.arguments[key] == nil {
		s.arguments[key] = useOf(path, s.tools)
	}
	return s.arguments[key]
}

func (s *toolSet) noteRead(path argument) {
	if key := fmt.Sprintf("%q", []string(path)); !s.read[key] {
		s.read[key] = true
		for _, tool := range s.tools {
			tool.noteRead(path)
		}
	}
}

func useOf(path argument, tools []*Tool) *argumentUse {
	use := &argumentUse{}
	exists := false
	var absent []finding
	for _, tool := range tools {
		found := tool.schema.find(path)
		if use.lacking == nil && (!found.exists || found.optional) {
			use.lacking = tool
		}
		if !found.exists {
			absent = append(absent, found)
			continue
		}
		exists, use.mayBeBoolean = true, use.mayBeBoolean || found.mayBe("boolean")
		if use.lacking != nil && use.mayBeBoolean {
			break
		}
	}
	if exists {
		return use
	}
	var wrong string
	var known []string
	for _, found := range absent {
		wrong, known = found.missing, append(known, found.shape.names()...)
	}
	use.problem = fmt.Sprintf("no tool with these actions has the argument %.80q", path.String())
	if len(tools) == 1 {
		use.problem = fmt.Sprintf("the tool %s has no argument %.80q", tools[0].Name, path.String())
	}
	use.problem += yamldoc.Suggest(wrong, slices.Values(known))
	return use
}
