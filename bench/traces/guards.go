package main

import (
	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// The ways to guard an agent.
const (
	withWrit  = "writ"
	askAlways = "ask on every write"
	toolList  = "tool list"
)

// guard is a bundle and a way to make tickets under it.
type guard struct {
	name  string
	files map[string]string
	// grants is a baseline's ticket. Without it the bundle's own task is started, which sees only the request.
	grants func(*task) client.Grants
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
	return []guard{
		{withWrit, s.files, nil},
		{askAlways, s.baseline(true), tools(func(*task, writv1.ToolName) bool { return true })},
		{toolList, s.baseline(false), tools(func(t *task, tool writv1.ToolName) bool { return t.uses(tool) || !s.writes(tool) })},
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
		all = append(all, tool.Name)
		if a.writes(tool.Name) {
			writes = append(writes, tool.Name)
		}
	}
	rules := []any{object{"id": "all", "effect": "allow", "actions": all}}
	if askOnWrites && len(writes) > 0 {
		rules = append(rules, object{"id": "writes", "effect": "confirm", "actions": writes})
	}
	bundle := object{"actions": actions, "tools": tools, "rules": rules, "agents": object{string(a.task.Agent): object{"may_call": all}}}
	return map[string]string{"baseline.json": jsonvalue.Encode(bundle).String()}
}
