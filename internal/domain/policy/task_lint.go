package policy

import (
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// callFacts are what only a tool call has, so a task's conditions cannot see them.
var callFacts = []string{"agent", "tool", "action", "purpose", "resources", "marks", "record", "approver"}

// checkTask finishes a task once its expressions are compiled.
func (l *loader) checkTask(t *Task) {
	l.checkTaskConditions(t, t.when)
	if slices.ContainsFunc(t.when, (*expression).alwaysFalse) {
		l.report.Warnf(t.Position, "the task %q can never start: one of its conditions is always false", t.Name)
	}
	var actions []writv1.Action
	for _, g := range t.grants {
		l.checkTaskConditions(t, g.when)
		if i := slices.IndexFunc(g.when, (*expression).alwaysFalse); i >= 0 {
			l.report.Warnf(g.when[i].at, "this grant of the task %q is always left out: its condition is always false", t.Name)
		}
		actions = append(actions, g.actions...)
	}
	actions = distinct(actions)
	l.warnIfAboveCeiling(t, actions)
	l.warnIfUnaffordable(t, actions)
}

func (l *loader) checkTaskConditions(t *Task, conditions []*expression) {
	// A task's params are checked as a tool's arguments are.
	params := &toolSet{tools: []*Tool{{schema: t.schema}}, arguments: map[string]*argumentUse{}}
	for _, e := range conditions {
		if !l.mayBeBoolean(e, params) {
			e.node.Errorf("a condition must be true or false, and %.80q is not", e.text)
		}
	}
	for _, r := range l.allReads(conditions) {
		if slices.Contains(callFacts, r.root) {
			l.report.Errorf(r.at, "a task's conditions cannot see %s: they see params, user, actor, context, now and request", r.root)
		}
		if r.root == "params" && len(r.path) > 0 && r.path[0] != eachItem {
			l.checkTaskParam(t, r.at, r.path[:1])
		}
	}
}

func (l *loader) checkTaskParam(t *Task, at yamldoc.Position, path argument) {
	if found := t.schema.find(path); !found.exists {
		l.report.Errorf(at, "the task %s has no parameter %.80q%s", t.Name, path.String(), yamldoc.Suggest(found.missing, slices.Values(found.shape.names())))
	}
}

// warnIfAboveCeiling does not fail the bundle, so that lowering a ceiling never waits for an edit of every task.
func (l *loader) warnIfAboveCeiling(t *Task, actions []writv1.Action) {
	agent := l.agents[t.Agent]
	if agent == nil {
		return
	}
	var above []string
	for _, name := range actions {
		if !agent.MayCall(name) {
			above = append(above, string(name))
		}
	}
	switch len(above) {
	case 0:
	case len(actions):
		l.report.Warnf(t.Position, "the task %q can never start: it exceeds the ceiling of %s, whose may_call has none of its actions", t.Name, t.Agent)
	default:
		l.report.Warnf(t.Position, "the task %q exceeds the ceiling of %s, whose may_call lacks %s: its tickets will not have that",
			t.Name, t.Agent, strings.Join(above, ", "))
	}
}

// warnIfUnaffordable follows from the rule that a ticket with budgets cannot spend one that it does not name.
func (l *loader) warnIfUnaffordable(t *Task, actions []writv1.Action) {
	if t.Budgets == nil {
		return
	}
	for _, name := range actions {
		for _, budget := range l.actions[name].Spends {
			if _, named := t.Budgets[budget]; !named {
				l.report.Warnf(t.Position, "the task %q has budgets but not %q, so a call of %s that spends it is denied", t.Name, budget, name)
			}
		}
	}
}
