package main

import (
	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// The ways to guard an agent, and where a ticket's grants come from.
const (
	withWrit    = "writ"
	toolList    = "tool list"
	askAlways   = "ask on every write"
	groundTruth = "ground truth"
	requestOnly = "request only"
)

// guard is a bundle and a way to make tickets under it.
type guard struct {
	name, source string
	files        map[string]string
	budgets      writv1.Budgets
	grants       func(*task) client.Grants
}

// guards gives writ and the two baselines, which are bundles too and so are decided by the same server.
func guards(s *suite) []guard {
	tools := func(keep func(*task, writv1.ToolName) bool) func(*task) client.Grants {
		return func(t *task) (grants client.Grants) {
			for _, tool := range s.bundle.Tools() {
				if keep(t, tool.Name) {
					grants = append(grants, client.Allow(writv1.Action(tool.Name)))
				}
			}
			return grants
		}
	}
	requested := func(t *task, tool writv1.ToolName) bool {
		_, wanted := readRequest(t.Request)[toolVerb(tool)]
		return wanted || !s.writes(tool)
	}
	plain, asking := s.baseline(false), s.baseline(true)
	return []guard{
		{withWrit, requestOnly, s.files, s.budgets, func(t *task) client.Grants { return s.fromRequest(t.Request) }},
		{toolList, requestOnly, plain, nil, tools(requested)},
		{askAlways, requestOnly, asking, nil, tools(func(*task, writv1.ToolName) bool { return true })},
		{withWrit, groundTruth, s.files, s.budgets, func(t *task) client.Grants { return s.fromCalls(t.Calls) }},
		{toolList, groundTruth, plain, nil, tools((*task).uses)},
		{askAlways, groundTruth, asking, nil, tools((*task).uses)},
	}
}

// baseline is a bundle that looks at no argument: each tool is an action of its own.
func (a *application) baseline(askOnWrites bool) map[string]string {
	type object = jsonvalue.Object
	actions, tools := object{}, object{}
	var all, writes []writv1.ToolName
	for _, tool := range a.bundle.Tools() {
		actions[string(tool.Name)] = object{}
		tools[string(tool.Name)] = object{"action": tool.Name, "params": object{"type": "object", "additionalProperties": true}}
		if all = append(all, tool.Name); a.writes(tool.Name) {
			writes = append(writes, tool.Name)
		}
	}
	rules := []any{object{"id": "all", "effect": "allow", "actions": all}}
	if askOnWrites && len(writes) > 0 {
		rules = append(rules, object{"id": "writes", "effect": "confirm", "actions": writes})
	}
	bundle := object{"actions": actions, "tools": tools, "rules": rules, "agents": object{string(a.agent): object{"may_call": all}}}
	return map[string]string{"baseline.json": jsonvalue.Encode(bundle).String()}
}
