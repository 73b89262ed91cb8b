package console

import (
	"cmp"
	"maps"
	"slices"

	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

const ticketsInTree = 200

// ticketTree joins what the issuer holds of a thread's tickets with what the log tells. Either may be missing.
type ticketTree struct {
	Roots []*branch
	// Pruned says that the thread has more tickets or calls than are drawn.
	Pruned bool
	// Calls gives the call that a settlement is about.
	Calls map[writv1.DecisionID]*writv1.Event

	all  map[writv1.CapID]*branch
	page *page
}

// branch is one ticket.
type branch struct {
	CapID            writv1.CapID
	Ticket           *writv1.Ticket
	Issued, Approved *writv1.Event
	Decisions        map[writv1.Decision]int64
	// Spent is by the ticket's own calls, less what was given back.
	Spent    writv1.Budgets
	Branches []*branch
	// Page is for the branch's form.
	Page *page
}

func newTicketTree(p *page, held *writv1.TicketListReply, story *auditlog.Story) *ticketTree {
	t := &ticketTree{Calls: map[writv1.DecisionID]*writv1.Event{}, all: map[writv1.CapID]*branch{}, page: p}
	for _, ticket := range held.GetTickets() {
		t.branch(ticket.CapID).Ticket = ticket
	}
	t.tell(story.Tickets)
	ids := slices.Sorted(maps.Keys(t.all)) // Ids sort by time.
	t.Pruned = story.Truncated || held.GetCursor() != "" || len(ids) > ticketsInTree
	for _, id := range ids[:min(len(ids), ticketsInTree)] {
		b := t.all[id]
		if parent := t.all[cmp.Or(b.Ticket.GetParent(), b.Issued.GetParent())]; parent != nil {
			parent.Branches = append(parent.Branches, b)
		} else {
			t.Roots = append(t.Roots, b)
		}
	}
	return t
}

func (t *ticketTree) branch(id writv1.CapID) *branch {
	if t.all[id] == nil {
		t.all[id] = &branch{CapID: id, Page: t.page, Decisions: map[writv1.Decision]int64{}, Spent: writv1.Budgets{}}
	}
	return t.all[id]
}

func (t *ticketTree) tell(stories []*auditlog.TicketStory) {
	for _, story := range stories {
		b := t.branch(story.CapID)
		b.Issued, b.Approved = story.Issued, story.Approved
		for _, step := range story.Steps {
			e := step.Event
			if e.Kind != writv1.EventDecision {
				continue
			}
			t.Calls[e.DecisionID] = e
			b.Decisions[e.Decision]++
			for name, amount := range e.Spent {
				if e.Decision == writv1.Allow && !step.Settled.GetRestored() && amount.Validate() == nil {
					b.Spent[name] = amount.Add(cmp.Or(b.Spent[name], "0"))
				}
			}
		}
		t.tell(story.Children)
	}
}

// Agent is who may use the ticket.
func (b *branch) Agent() writv1.AgentName {
	return cmp.Or(b.Ticket.GetHolder(), b.Ticket.GetAgent(), b.Issued.GetAgentID())
}

// Revocable holds for an expired ticket too, which an application could renew.
func (b *branch) Revocable() bool {
	return b.Ticket != nil && b.Ticket.State != writv1.TicketRevoked && b.Ticket.State != writv1.TicketExhausted
}

// Origin is how the ticket came to be.
func (b *branch) Origin() writv1.Origin { return cmp.Or(b.Ticket.GetOrigin(), b.Issued.GetOrigin()) }
