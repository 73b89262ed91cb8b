package policy

import (
	"slices"

	"cel.dev/cel-go/cel"

	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// placedRead is a read and where it was written.
type placedRead struct {
	read
	at yamldoc.Position
}

// allReads is what the expressions read, themselves and through variables.
func (l *loader) allReads(expressions []*expression) (reads []placedRead) {
	seen := map[*expression]bool{}
	for queue := slices.Clone(expressions); len(queue) > 0; queue = queue[1:] {
		for _, r := range queue[0].reads {
			reads = append(reads, placedRead{r, queue[0].node.Within(r.line, r.column)})
			if variable := l.variables[r.root]; variable != nil && !seen[variable] {
				seen[variable] = true
				queue = append(queue, variable)
			}
		}
	}
	return reads
}

// checkConditions checks conditions against the tools whose calls they will see.
func (l *loader) checkConditions(conditions []*expression, tools *toolSet, seesApprover bool) {
	for _, e := range conditions {
		if !l.mayBeBoolean(e, tools) {
			e.node.Errorf("a condition must be true or false, and %.80q is not", e.text)
		}
	}
	l.checkReads(conditions, tools, seesApprover)
}

func (l *loader) mayBeBoolean(e *expression, tools *toolSet) bool {
	// The count ends a cycle of variables, which is reported elsewhere.
	for range len(l.variables) {
		if e.whole == nil || len(e.whole.path) > 0 || l.variables[e.whole.root] == nil {
			break
		}
		e = l.variables[e.whole.root]
	}
	switch {
	case e.run == nil:
		return true
	case e.whole != nil && e.whole.root == "params":
		use := tools.argument(e.whole.path)
		return use.mayBeBoolean || use.problem != ""
	case e.whole != nil && len(e.whole.path) == 0 && l.variables[e.whole.root] == nil:
		return false
	}
	return e.result.IsExactType(cel.BoolType) || e.result.IsExactType(cel.DynType)
}

func (l *loader) checkReads(expressions []*expression, tools *toolSet, seesApprover bool) {
	reads := l.allReads(expressions)
	guards := slices.DeleteFunc(slices.Clone(reads), func(r placedRead) bool { return !r.guard || r.root != "params" })
	for _, r := range reads {
		if r.root == "approver" && !seesApprover {
			l.report.Errorf(r.at, "only approvers can see approver")
		}
		if r.root == "request" {
			l.report.Errorf(r.at, "only a task and its grants can see request")
		}
		if r.root == "record" {
			l.checkRecordRead(r, seesApprover)
		}
		if r.root == "params" {
			tools.noteRead(r.path)
		}
		if r.root != "params" || len(r.path) == 0 {
			continue
		}
		// A loop over an object ranges over its keys, and a[0] may be one of them.
		if r.path[len(r.path)-1] == eachItem {
			for len(r.path) > 0 && r.path[len(r.path)-1] == eachItem {
				r.path = r.path[:len(r.path)-1]
			}
			// A loop reads its list as well, and one report is enough.
			if len(r.path) == 0 || slices.ContainsFunc(reads, func(o placedRead) bool { return o.root == r.root && slices.Equal(o.path, r.path) }) {
				continue
			}
		}
		use := tools.argument(r.path)
		if use.problem != "" {
			l.report.Errorf(r.at, "%s", use.problem)
		}
		if use.lacking == nil || r.guard {
			continue
		}
		guarded := slices.ContainsFunc(guards, func(g placedRead) bool {
			shared := min(len(g.path), len(r.path))
			return slices.Equal(g.path[:shared], r.path[:shared])
		})
		if !guarded {
			l.report.Warnf(r.at, "a call to %s may lack %s, and then this fails to evaluate; test it first with has()", use.lacking.Name, r.read)
		}
	}
}

// warnIfDead warns of a rule that no call can match.
func (l *loader) warnIfDead(r *Rule, tools *toolSet) {
	if why := l.neverApplies(r.actions, r.agents, r.when, tools); why != "" {
		l.report.Warnf(r.Position, "the rule %q can never match: %s", r.ID, why)
	} else if r.Effect != EffectDeny && !slices.ContainsFunc(r.actions, func(name writv1.Action) bool { return l.actions[name].deniedBy == nil }) {
		l.report.Warnf(r.Position, "the rule %q has no effect: %q denies every call", r.ID, l.actions[r.actions[0]].deniedBy.ID)
	}
}

// neverApplies says why no call can meet a rule or a limit. It is empty if some call might.
func (l *loader) neverApplies(actions []writv1.Action, agents []writv1.AgentName, when []*expression, tools *toolSet) string {
	someAgent := slices.ContainsFunc(agents, func(name writv1.AgentName) bool { return slices.ContainsFunc(actions, l.agents[name].MayCall) })
	if len(agents) == 0 {
		someAgent = slices.ContainsFunc(actions, func(name writv1.Action) bool { return l.actions[name].callable })
	}
	switch {
	case len(tools.tools) == 0:
		return "no tool has its actions"
	case !someAgent:
		return "its actions are in the may_call of none of its agents"
	case slices.ContainsFunc(when, (*expression).alwaysFalse):
		return "one of its conditions is always false"
	}
	return ""
}

func (e *expression) alwaysFalse() bool {
	if e.run == nil || len(e.reads) > 0 {
		return false
	}
	holds, err := (&Call{}).holds(e)
	return err == nil && !holds
}
