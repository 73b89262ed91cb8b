package mcpdesk

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/internal/platform/pathguard"
	"github.com/writ/writ/internal/server/local"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// Task is a task file.
type Task struct {
	// Terms has no Budgets: those are the thread's, which outlasts its tickets.
	Terms   client.Terms
	Budgets writv1.Budgets
	User    jsonvalue.Object
}

// ticketLife is how long each of a task's tickets lasts, unless the file says.
const ticketLife = writv1.Hour

// ReadTask reports each mistake with its line.
func ReadTask(path string) (Task, error) {
	saved, err := os.ReadFile(path)
	if err == nil {
		saved, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), saved) // Windows tools save UTF-16.
	}
	if err != nil {
		return Task{}, err
	}
	return ParseTask(path, string(saved))
}

// ParseTask is ReadTask for a file's text.
func ParseTask(name, text string) (Task, error) {
	var report yamldoc.Report
	root := report.Parse(name, text)
	if !root.Present() && report.Err() == nil {
		report.Errorf(yamldoc.Position{File: name, Line: 1, Column: 1}, "the task is empty: it needs an agent and grants")
	}
	fields := root.Fields("version", "agent", "grants", "purposes", "uses", "budgets", "ttl", "user")
	fields.Get("version").Choice("version", "1")
	task := Task{User: jsonvalue.Object{"id": local.User()}}
	task.Terms.Agent = writv1.AgentName(fields.Need("agent").Text())
	if task.Terms.Agent == writv1.AnyAgent {
		fields.Get("agent").Errorf("name one of the policy's agents")
	}
	task.Terms.Grants = policy.ReadGrants(fields.Need("grants").SomeItems())
	task.Terms.Purposes = yamldoc.Texts[writv1.Purpose](fields.Get("purposes").SomeItems())
	if uses := fields.Get("uses"); uses.Present() {
		count, err := uses.Number().Int64()
		task.Terms.Uses = &count
		if err != nil || count < 1 {
			uses.Errorf("uses is a whole number from 1; leave it out for no limit")
		}
	}
	task.Budgets = policy.ReadBudgets(fields.Get("budgets"))
	if task.Budgets == nil && fields.Get("budgets").IsMapping() {
		fields.Get("budgets").Errorf("budgets is empty; leave it out for no limit")
	}
	life := ticketLife
	fields.Get("ttl").Into(&life)
	task.Terms.TTL = life.Std()
	if person := fields.Get("user"); person.IsMapping() {
		task.User = person.JSON().(jsonvalue.Object)
	} else if person.Present() {
		task.User["id"] = person.Text()
	}
	return task, report.Err()
}

// resolvePatterns makes the task's paths name what they lead to, as those of calls do. It is done once, before
// the agent can have made a link.
func (t Task) resolvePatterns(types resource.Types) {
	for _, grant := range t.Terms.Grants {
		for _, patterns := range [][]writv1.Pattern{grant.Resources, grant.Ask} {
			for i, pattern := range patterns {
				normal, err := types.Pattern(pattern)
				typeName, path, _ := strings.Cut(string(normal), ":")
				if err != nil || types[typeName].Kind != resource.Path {
					continue // Issuing the ticket reports it.
				}
				wildcard := ""
				if !types.Exact(normal) {
					path, wildcard = filepath.Split(path)
				}
				if path, err = pathguard.Resolve(strings.ReplaceAll(path, `\*`, "*")); err == nil {
					patterns[i] = writv1.Pattern(typeName + ":" + filepath.Join(strings.ReplaceAll(path, "*", `\*`), wildcard))
				}
			}
		}
	}
}
