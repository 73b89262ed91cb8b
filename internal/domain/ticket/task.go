package ticket

import (
	"github.com/writ/writ/internal/domain/named"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/proto/writv1"
)

// IssueTask is [Issue] with a task's terms. If every grant is left out, the ticket allows nothing.
func IssueTask(b *policy.Bundle, start policy.Start) (*writv1.TicketRecord, error) {
	task, grants, err := b.StartTask(start)
	if err != nil {
		return nil, err
	}
	terms := Terms{
		Task: task.Name, Agent: task.Agent, Holder: task.Holder, Purposes: task.Purposes, TTL: task.TTL, Uses: task.Uses, Budgets: task.Budgets,
	}
	share := shareOfRoom(grants)
	for _, g := range grants {
		grant := &writv1.Grant{Actions: g.Actions, Resources: append(g.Resources, share.fill(b.Types(), g.Named, start.Request)...), Ask: g.Ask}
		// Without any pattern it would still cover the action's tools that have no resources.
		if g.Named == nil || len(grant.Resources)+len(grant.Ask) > 0 {
			terms.Grants = append(terms.Grants, grant)
		}
	}
	return Issue(b, start.Thread, terms, start.Now)
}

// room is how much a grant may take for named resources.
type room struct{ patterns, bytes int }

// shareOfRoom divides what a ticket has left among the grants that have named, so that a request which names very
// much gets fewer resources and not a refusal.
func shareOfRoom(grants []policy.TaskGrant) room {
	left, shares := room{MaxResources, MaxGrantBytes}, 0
	for _, g := range grants {
		left.patterns -= len(g.Resources) + len(g.Ask)
		left.bytes -= patternBytes(g.Resources) + patternBytes(g.Ask)
		if g.Named != nil {
			shares++
		}
	}
	return room{left.patterns / max(1, shares), left.bytes / max(1, shares)}
}

// maxNamedBytes bounds one named resource, as a request's patterns are bounded.
const maxNamedBytes = 4096

func (r room) fill(types resource.Types, within []writv1.Pattern, request string) (patterns []writv1.Pattern) {
	for found := range named.Resources(types, within, request) {
		if len(patterns) >= r.patterns {
			break
		}
		if len(found) <= min(r.bytes, maxNamedBytes) {
			patterns, r.bytes = append(patterns, writv1.Pattern(found)), r.bytes-len(found)
		}
	}
	return patterns
}
