package learn

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/proto/writv1"
)

// TicketDraft is terms that would have covered any one of the tickets that an agent used for a purpose.
type TicketDraft struct {
	// Terms lacks only the thread. A resource such as "order:{task}" is for the application to fill in.
	Terms *writv1.TicketIssueRequest `json:"terms"`
	// From counts the tickets that it rests on.
	From int64 `json:"from_tickets"`

	// freeForm is set if some of those came from no task.
	freeForm bool
}

const (
	// A draft names resources only if they are few, and threads have come back to each. Otherwise they belong to the task.
	fewResources = 8
	ownResource  = ":{task}"
)

type task struct {
	agent   writv1.AgentName
	purpose writv1.Purpose
}

type taskUse struct {
	tickets, uses int64
	freeForm      bool
	life          writv1.Duration
	budgets       writv1.Budgets
	grants        map[grantKey]*resourceUse
}

// grantKey has no resource type for a tool without templates.
type grantKey struct {
	action       writv1.Action
	ask          bool
	resourceType string
}

type resourceUse struct {
	// threads holds the one thread that has touched a resource, or nothing once another has too.
	threads map[writv1.Resource]writv1.ThreadID
	varied  bool
}

type ticketUseKey struct {
	writv1.CapID
	task
}

type ticketUse struct {
	calls int64
	spent writv1.Budgets
}

func (u *usage) addToTask(e *writv1.Event, needs []policy.Need, shown *writv1.Ticket) {
	key := ticketUseKey{shown.CapID, task{e.AgentID, e.Purpose}}
	t := u.tasks[key.task]
	if t == nil {
		t = &taskUse{budgets: writv1.Budgets{}, grants: map[grantKey]*resourceUse{}}
		u.tasks[key.task] = t
	}
	own, known := u.tickets.Get(key)
	if !known {
		own = &ticketUse{}
		u.tickets.Put(key, own)
		t.tickets++
		t.freeForm = t.freeForm || shown.Task == ""
		u.noteHeld(e.AgentID, shown)
	}
	own.calls++
	t.uses, t.life = max(t.uses, own.calls), max(t.life, writv1.Duration(e.Time-shown.IssuedAt))
	for name, amount := range e.Spent {
		if own.spent == nil {
			own.spent = writv1.Budgets{}
		}
		own.spent[name] = amount.Add(cmp.Or(own.spent[name], "0"))
		if u.bundle.HasBudget(name) && own.spent[name].Cmp(cmp.Or(t.budgets[name], "0")) >= 0 {
			t.budgets[name] = own.spent[name]
		}
	}
	for _, need := range needs {
		u.addGrant(t, need, shown)
	}
}

func (u *usage) noteHeld(agent writv1.AgentName, shown *writv1.Ticket) {
	for _, grant := range shown.Grants {
		for _, action := range grant.Actions {
			if r := (right{agent, inTickets, action}); !u.rights[r] {
				u.rights[r] = false
			}
		}
	}
}

// addGrant keeps the way in which the ticket covered a need, so that what took a person's approval still does.
func (u *usage) addGrant(t *taskUse, need policy.Need, shown *writv1.Ticket) {
	types, action := u.bundle.Types(), u.bundle.Action(need.Action)
	name, coverage := need.Action, ticket.Cover(types, shown.Grants, need.Action, need.Resource)
	if prepared := ticket.Cover(types, shown.Grants, action.Requires, need.Resource); prepared > coverage {
		name, coverage = action.Requires, prepared
	}
	if coverage == ticket.NotCovered {
		return
	}
	resourceType, _, _ := strings.Cut(string(need.Resource), ":")
	key := grantKey{name, coverage == ticket.AskOnly || u.bundle.Action(name).HighRisk, resourceType}
	if t.grants[key] == nil {
		t.grants[key] = &resourceUse{threads: map[writv1.Resource]writv1.ThreadID{}}
	}
	switch use := t.grants[key]; {
	case use.varied:
	case mask.Incomplete(writv1.JSON(need.Resource)):
		use.varied = true
	default:
		if first, seen := use.threads[need.Resource]; !seen {
			use.threads[need.Resource], use.varied = shown.ThreadID, len(use.threads) >= fewResources
		} else if first != shown.ThreadID {
			use.threads[need.Resource] = ""
		}
	}
}

func (r *resourceUse) patterns(resourceType string) (patterns []writv1.Pattern) {
	for _, resource := range slices.Sorted(maps.Keys(r.threads)) {
		patterns, r.varied = append(patterns, writv1.Pattern(resource)), r.varied || r.threads[resource] != ""
	}
	if r.varied {
		return []writv1.Pattern{writv1.Pattern(resourceType + ownResource)}
	}
	return patterns
}

func (u *usage) ticketDrafts() (drafts []*TicketDraft) {
	for key, t := range u.tasks {
		// Twice the longest that was needed, since a slow day should not be a denial.
		life := min((2*t.life/writv1.Minute+1)*writv1.Minute, ticket.MaxTTL)
		terms := &writv1.TicketIssueRequest{Agent: key.agent, TTL: life, Uses: new(t.uses), Grants: u.grants(t)}
		if key.purpose != "" {
			terms.Purposes = []writv1.Purpose{key.purpose}
		}
		if len(t.budgets) > 0 {
			terms.Budgets = t.budgets
		}
		drafts = append(drafts, &TicketDraft{terms, t.tickets, t.freeForm})
	}
	slices.SortFunc(drafts, func(a, b *TicketDraft) int {
		return cmp.Or(cmp.Compare(a.Terms.Agent, b.Terms.Agent), slices.Compare(a.Terms.Purposes, b.Terms.Purposes))
	})
	return drafts
}

func (u *usage) grants(t *taskUse) (grants []*writv1.Grant) {
	byAction := map[writv1.Action]*writv1.Grant{}
	for key, use := range t.grants {
		if byAction[key.action] == nil {
			byAction[key.action] = &writv1.Grant{Actions: []writv1.Action{key.action}}
		}
		switch g := byAction[key.action]; {
		case key.ask && key.resourceType == "":
			// Any ask pattern makes a tool without templates ask, but there must be one.
			for _, name := range slices.Sorted(maps.Keys(u.bundle.Types()))[:min(1, len(u.bundle.Types()))] {
				g.Ask = append(g.Ask, writv1.Pattern(name+ownResource))
			}
		case key.ask:
			g.Ask = append(g.Ask, use.patterns(key.resourceType)...)
		case key.resourceType != "":
			g.Resources = append(g.Resources, use.patterns(key.resourceType)...)
		}
	}
	for _, action := range slices.Sorted(maps.Keys(byAction)) {
		g := byAction[action]
		slices.Sort(g.Resources)
		slices.Sort(g.Ask)
		g.Ask, grants = slices.Compact(g.Ask), append(grants, g)
	}
	return grants
}
