package learn

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/proto/writv1"
)

// TaskDraft is a task that could take the place of tickets whose terms an application spelt out. It names no
// resource, since what agents touched is their own text: the application passes resources as parameters.
type TaskDraft struct {
	Name writv1.TaskName `json:"name"`
	// Params each take one value of a resource type, or a list of them.
	Params []string `json:"params"`
	// Terms has all but the grants.
	Terms  *writv1.TicketIssueRequest `json:"terms"`
	Grants []*TaskGrantDraft          `json:"grants"`
}

// TaskGrantDraft is one action's grant in a TaskDraft.
type TaskGrantDraft struct {
	Action    writv1.Action    `json:"action"`
	Resources []writv1.Pattern `json:"resources,omitempty"`
	Named     []writv1.Pattern `json:"named,omitempty"`
	Ask       []writv1.Pattern `json:"ask,omitempty"`
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// taskDrafts turns the drafts of tickets that no task issued into tasks.
func (u *usage) taskDrafts(tickets []*TicketDraft) (drafts []*TaskDraft) {
	taken := set[writv1.TaskName]{}
	for _, t := range tickets {
		if !t.freeForm || len(t.Terms.Grants) == 0 {
			continue
		}
		name := string(t.Terms.Agent)
		for _, purpose := range t.Terms.Purposes {
			name += "_" + string(purpose)
		}
		terms := t.Terms
		d := &TaskDraft{
			Name:  writv1.TaskName(fmt.Sprintf("%.100s", notInName.ReplaceAllString(name, "_"))),
			Terms: &writv1.TicketIssueRequest{Agent: terms.Agent, Purposes: terms.Purposes, TTL: terms.TTL, Uses: terms.Uses, Budgets: terms.Budgets},
		}
		for taken[d.Name] || u.bundle.Task(d.Name) != nil {
			d.Name += "_2"
		}
		taken[d.Name] = true
		params := map[string]string{}
		for _, grant := range terms.Grants {
			d.Grants = append(d.Grants, draftGrant(u.bundle.Types(), grant, params))
		}
		d.Params = slices.Sorted(maps.Values(params))
		drafts = append(drafts, d)
	}
	return drafts
}

// draftGrant adds the parameters that it needs to params, by resource type.
func draftGrant(types resource.Types, grant *writv1.Grant, params map[string]string) *TaskGrantDraft {
	g := &TaskGrantDraft{Action: grant.Actions[0]}
	for _, name := range typeNames(grant.Resources) {
		if types[name].Kind == resource.Path { // A parameter fills only one segment of a path.
			g.Named = append(g.Named, everyPath(types, name))
			continue
		}
		if params[name] == "" {
			param := notInName.ReplaceAllString(name, "_")
			for slices.Contains(slices.Collect(maps.Values(params)), param) {
				param += "_2"
			}
			params[name] = param
		}
		g.Resources = append(g.Resources, writv1.Pattern(name+":{params."+params[name]+"}"))
	}
	for _, name := range typeNames(grant.Ask) {
		if types[name].Kind == resource.Path {
			g.Ask = append(g.Ask, everyPath(types, name))
		} else {
			g.Ask = append(g.Ask, writv1.Pattern(name+":*"))
		}
	}
	return g
}

func everyPath(types resource.Types, name string) writv1.Pattern {
	if types[name].Base != "" {
		return writv1.Pattern(name + ":**")
	}
	return writv1.Pattern(name + ":/**")
}

func typeNames(patterns []writv1.Pattern) []string {
	names := set[string]{}
	for _, pattern := range patterns {
		name, _, _ := strings.Cut(string(pattern), ":")
		names[name] = true
	}
	return names.sorted()
}

// addTasksFile adds the drafted tasks to a policy's files, if there are any.
func addTasksFile(files map[string]string, drafts []*TaskDraft) (name string) {
	if len(drafts) == 0 {
		return ""
	}
	for name = "suggested-tasks.yaml"; files[name] != ""; {
		name = "_" + name
	}
	lines := []string{"# Drafted from the tickets that were used. Give each task a name that says what it is for, and a when for who may start it.", "tasks:"}
	for _, d := range drafts {
		lines = append(lines, d.yaml()...)
	}
	files[name] = strings.Join(lines, "\n") + "\n"
	return name
}

// yaml writes names and patterns as JSON, which YAML reads whatever they hold.
func (d *TaskDraft) yaml() []string {
	var lines []string
	add := func(start string, value any, present bool) {
		if present {
			lines = append(lines, start+": "+jsonvalue.Encode(value).String())
		}
	}
	lines = append(lines, "  "+string(d.Name)+":")
	if d.Params != nil {
		lines = append(lines, "    params:")
		add("      required", d.Params, true)
		lines = append(lines, "      properties:")
		for _, name := range d.Params {
			lines = append(lines, "        "+name+": {type: [string, integer, array]}")
		}
	}
	add("    agent", d.Terms.Agent, true)
	add("    purposes", d.Terms.Purposes, d.Terms.Purposes != nil)
	add("    ttl", d.Terms.TTL.String(), true)
	add("    uses", d.Terms.GetUses(), true)
	budgets := jsonvalue.Object{}
	for name, amount := range d.Terms.Budgets {
		budgets[string(name)] = jsonvalue.Number(amount)
	}
	add("    budgets", budgets, len(budgets) > 0)
	lines = append(lines, "    grants:")
	for _, g := range d.Grants {
		add("      - actions", []writv1.Action{g.Action}, true)
		add("        resources", g.Resources, g.Resources != nil)
		add("        named", g.Named, g.Named != nil)
		add("        ask", g.Ask, g.Ask != nil)
	}
	return lines
}
