package policy

import (
	"maps"
	"slices"
	"strconv"

	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// MaxTicketTTL is the longest life that a ticket is issued or renewed with.
const MaxTicketTTL = 24 * writv1.Hour

// Task is a named ticket. Its terms are those of ticket.issue.
type Task struct {
	Name          writv1.TaskName
	Description   string
	Position      yamldoc.Position
	Agent, Holder writv1.AgentName
	Purposes      []writv1.Purpose
	TTL           writv1.Duration
	Uses          *int64
	Budgets       writv1.Budgets

	schema schema
	when   []*expression
	grants []*grantTemplate
}

// grantTemplate is one of a task's grants, before its patterns are filled in.
type grantTemplate struct {
	actions               []writv1.Action
	when                  []*expression
	resources, ask, named []*patternTemplate
}

// Task is nil if the task is not defined.
func (b *Bundle) Task(name writv1.TaskName) *Task { return b.tasks[name] }

// Tasks is every task, sorted by name.
func (b *Bundle) Tasks() (tasks []*Task) {
	for _, name := range slices.Sorted(maps.Keys(b.tasks)) {
		tasks = append(tasks, b.tasks[name])
	}
	return tasks
}

func (l *loader) loadTasks(entries []yamldoc.Entry) {
	l.tasks = map[writv1.TaskName]*Task{}
	schemas := map[string]schema{}
	for _, entry := range entries {
		fields := entry.Value.Fields("description", "params", "when", "agent", "holder", "purposes", "grants", "ttl", "uses", "budgets")
		t := &Task{
			Name: writv1.TaskName(entry.Name), Description: orAbsent(fields.Get("description")).Text(), Position: entry.Key.Position(),
			Purposes: allDeclared(fields.Get("purposes").SomeItems(), "purpose", l.purposes),
			schema:   loadSchema(orAbsent(fields.Get("params")), schemas), when: l.conditions(fields.Get("when")),
		}
		l.loadTaskAgent(t, fields)
		l.loadTaskBounds(t, fields)
		for _, item := range fields.Need("grants").SomeItems() {
			t.grants = append(t.grants, l.loadGrantTemplate(t, item))
		}
		l.tasks[t.Name] = t
		l.afterCompile = append(l.afterCompile, func() { l.checkTask(t) })
	}
}

func (l *loader) loadTaskAgent(t *Task, fields yamldoc.Fields) {
	t.Agent = writv1.AgentName(fields.Need("agent").Text())
	if t.Agent == writv1.AnyAgent {
		t.Holder, _ = declared(fields.Get("holder"), "agent", l.agents)
		return
	}
	declared(fields.Get("agent"), "agent", l.agents)
	fields.Get("holder").Errorf(`only a task for the agent "*" can have a holder`)
}

func (l *loader) loadTaskBounds(t *Task, fields yamldoc.Fields) {
	fields.Get("ttl").Into(&t.TTL)
	if t.TTL > MaxTicketTTL {
		fields.Get("ttl").Errorf("a ticket's ttl may be at most %s; ticket.renew extends it", MaxTicketTTL)
	}
	if number := fields.Get("uses").Number(); number != "" {
		uses, err := strconv.ParseInt(string(number), 10, 64)
		if err != nil || uses <= 0 {
			fields.Get("uses").Errorf("uses must be a whole number above zero")
		}
		t.Uses = &uses
	}
	t.Budgets = ReadBudgets(fields.Get("budgets"))
	for _, budget := range fields.Get("budgets").Entries() {
		declared(budget.Key, "budget", l.budgets)
	}
	if fields.Get("budgets").IsMapping() && t.Budgets == nil {
		fields.Get("budgets").Errorf("budgets is empty, which limits nothing: leave it out or fill it")
	}
}

func (l *loader) loadGrantTemplate(t *Task, n yamldoc.Node) *grantTemplate {
	fields := n.Fields("actions", "when", "resources", "ask", "named")
	g := &grantTemplate{
		actions: allDeclared(fields.Need("actions").SomeItems(), "action", l.actions), when: l.conditions(fields.Get("when")),
		resources: l.loadPatternTemplates(t, fields.Get("resources")),
		ask:       l.loadPatternTemplates(t, fields.Get("ask")),
		named:     l.loadPatternTemplates(t, fields.Get("named")),
	}
	for _, name := range g.actions {
		if !l.actions[name].HighRisk {
			continue
		}
		const remedy = "give its grant ask alone, or grant the action that it requires"
		if fields.Get("named").Present() {
			fields.Get("named").Errorf("%s is high-risk, so naming a resource does not grant it: %s", name, remedy)
		} else if fields.Get("resources").Present() || !fields.Get("ask").Present() {
			n.Errorf("%s is high-risk, so only a person's approval grants it: %s", name, remedy)
		}
	}
	return g
}
