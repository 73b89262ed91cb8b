package policy

import (
	"maps"
	"slices"

	"github.com/writ/writ/proto/writv1"
)

// Agents names the declared agents, sorted.
func (b *Bundle) Agents() []writv1.AgentName { return slices.Sorted(maps.Keys(b.agents)) }

// Calls is the agent's may_call, sorted.
func (a *Agent) Calls() []writv1.Action { return slices.Sorted(maps.Keys(a.call)) }

// Delegates is the agent's may_delegate, sorted.
func (a *Agent) Delegates() []writv1.Action { return slices.Sorted(maps.Keys(a.delegate)) }

// Constrains reports whether the rule changes or limits arguments.
func (r *Rule) Constrains() bool { return len(r.constraints) > 0 }

// Covers reports whether the action is one of the rule's.
func (r *Rule) Covers(action writv1.Action) bool { return slices.Contains(r.actions, action) }
