// Package policy loads a bundle of policy files and evaluates its tool catalog and rules. It does no I/O, and the
// time is an argument.
//
// What is unknown denies. A bundle with any error does not load. A deny or confirm rule that cannot be evaluated
// denies the call, and so does an allow rule with constraints. No number is rounded.
package policy

import (
	"maps"
	"slices"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// MaxBundleBytes bounds the names and texts of a bundle's files together.
const MaxBundleBytes = 32 << 20

type (
	// Problem is an error or a warning at a file, line and column.
	Problem = yamldoc.Problem
	// Problems is the error of a bundle that does not load.
	Problems = yamldoc.Problems
)

// Bundle is a loaded policy. It is safe for concurrent use; callers must not change what it returns.
type Bundle struct {
	purposes  map[writv1.Purpose]bool
	declared  []*writv1.DeclaredPurpose
	budgets   map[writv1.BudgetName]bool
	types     resource.Types
	actions   map[writv1.Action]*Action
	agents    map[writv1.AgentName]*Agent
	tools     map[writv1.ToolName]*Tool
	variables map[string]*expression // by full name, such as "variables.is_manager"
	lists     map[string]*namedList  // by full name, such as "lists.blocked"
	rules     []*Rule
	limits    []*Limit
	// confirmRules has those that name approvers.
	confirmRules map[writv1.RuleID]*Rule
	tasks        map[writv1.TaskName]*Task
	warnings     Problems

	misleading  Problems
	readsRecord bool
}

// Action is something that tools do and tickets grant.
type Action struct {
	Name     writv1.Action
	HighRisk bool
	Warning  string
	// Requires is the action that a ticket holds in place of this high-risk one.
	Requires writv1.Action
	// Wait is how long a person has to answer, and UseWithin how long their approval lasts.
	Wait, UseWithin writv1.Duration
	// Related need confirmation in a thread once this action was policy_denied there.
	Related []writv1.Action
	// Offline lets tickets for the action be exported as signed tokens.
	Offline bool
	// OtherwiseConfirm asks a person when no allow rule matches.
	OtherwiseConfirm bool
	// Spends is every budget that the action's tools spend.
	Spends []writv1.BudgetName

	approvers []*expression
	people    int64
	limits    []*Limit
	// tools have this action, or a template that needs it.
	tools []*Tool
	// watchable is set if another action lists this one as related.
	watchable bool
	// callable is set if some agent may call the action.
	callable bool
	// deniedBy is a rule that denies every call of the action.
	deniedBy *Rule
	// allows holds the allow rules, and restrictions the deny and confirm rules.
	allows, restrictions index
}

// Agent is a ceiling. A nil Agent may do nothing.
type Agent struct {
	call, delegate map[writv1.Action]bool
	mcp            []string
}

// MayCall reports whether the agent may ever take the action.
func (a *Agent) MayCall(action writv1.Action) bool { return a != nil && a.call[action] }

// MayDelegate reports whether the agent may hand the action to another.
func (a *Agent) MayDelegate(action writv1.Action) bool { return a != nil && a.delegate[action] }

// Digest identifies a bundle by its files' names and texts.
func Digest(files map[string]string) writv1.Digest {
	object := make(jsonvalue.Object, len(files))
	for name, text := range files {
		object[name] = text
	}
	return jsonvalue.Digest("writ.bundle.v1", object)
}

// Types is the resource types.
func (b *Bundle) Types() resource.Types { return b.types }

// HasPurpose reports whether the purpose is declared.
func (b *Bundle) HasPurpose(name writv1.Purpose) bool { return b.purposes[name] }

// Purposes describes the declared purposes. The caller must not change them.
func (b *Bundle) Purposes() []*writv1.DeclaredPurpose { return b.declared }

// HasBudget reports whether some tool spends the budget.
func (b *Bundle) HasBudget(name writv1.BudgetName) bool { return b.budgets[name] }

// Action is nil if the action is not declared.
func (b *Bundle) Action(name writv1.Action) *Action { return b.actions[name] }

// Agent is nil if the agent is not declared.
func (b *Bundle) Agent(name writv1.AgentName) *Agent { return b.agents[name] }

// Tool is nil if the tool is not in the catalog.
func (b *Bundle) Tool(name writv1.ToolName) *Tool { return b.tools[name] }

// Tools is the catalog, sorted by name.
func (b *Bundle) Tools() []*Tool {
	tools := make([]*Tool, 0, len(b.tools))
	for _, name := range slices.Sorted(maps.Keys(b.tools)) {
		tools = append(tools, b.tools[name])
	}
	return tools
}

// Rules is every rule, in the order of the files' names and then of their lines.
func (b *Bundle) Rules() []*Rule { return b.rules }

// Misleading is Problems for what a bundle seems to say and does not, such as a schema's keyword that cannot apply, or nil.
func (b *Bundle) Misleading() error {
	if len(b.misleading) == 0 {
		return nil
	}
	return b.misleading
}

// Warnings is what loads but is probably a mistake.
func (b *Bundle) Warnings() Problems { return b.warnings }

// Unconditional reports whether every call of the action by the agent, for any of the purposes, is allowed as it
// is and leaves no trace on the thread. Only then may a ticket be checked without the verifier.
func (b *Bundle) Unconditional(name writv1.Action, agent writv1.AgentName, purposes, rootPurposes []writv1.Purpose) bool {
	action := b.actions[name]
	if action == nil || action.HighRisk || action.watchable || len(action.limits) > 0 || !b.agents[agent].MayCall(name) {
		return false
	}
	for _, tool := range action.tools {
		if len(tool.spends) > 0 || len(tool.Marks) > 0 || len(tool.Actions) > 1 || tool.sql != nil || tool.shell != nil {
			return false
		}
	}
	if len(action.restrictions.find(nil, nil, agent, slices.Concat(purposes, rootPurposes))) > 0 {
		return false
	}
	if len(purposes) == 0 {
		purposes = []writv1.Purpose{""}
	}
	for _, purpose := range purposes {
		rules := action.allows.find(nil, nil, agent, []writv1.Purpose{purpose})
		if purpose != "" && !b.purposes[purpose] ||
			!slices.ContainsFunc(rules, func(r *Rule) bool { return len(r.when) == 0 }) ||
			slices.ContainsFunc(rules, func(r *Rule) bool { return len(r.constraints) > 0 }) {
			return false
		}
	}
	return true
}
