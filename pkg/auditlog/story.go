package auditlog

import (
	"cmp"
	"context"
	"slices"

	"github.com/writ/writ/proto/writv1"
)

const (
	// MaxStorySteps bounds a story's memory.
	MaxStorySteps = 20_000
	// fewTickets is how many tickets are cheaper to look up one by one than to pick out of their thread.
	fewTickets = 32
)

// Story is what the log says about some of a thread's tickets.
type Story struct {
	ThreadID writv1.ThreadID `json:"thread_id"`
	// Opened is the login behind every ticket. It and Ended are nil if the log does not hold them.
	Opened *writv1.Event `json:"opened,omitzero"`
	Ended  *writv1.Event `json:"ended,omitzero"`
	// Tickets are the roots of the ticket tree. A hand-off is a child of the ticket that it replaced.
	Tickets []*TicketStory `json:"tickets"`
	// Truncated says that steps past MaxStorySteps were left out.
	Truncated bool `json:"truncated,omitzero"`
}

// TicketStory is one ticket's part in a story.
type TicketStory struct {
	CapID writv1.CapID `json:"cap_id"`
	// Issued holds the origin, the agent, and who asked. It is nil if retention has dropped it.
	Issued *writv1.Event `json:"issued,omitzero"`
	// Approved is the click that created the ticket, if one did.
	Approved *writv1.Event `json:"approved,omitzero"`
	// Steps are its calls and whatever else happened to it, oldest first.
	Steps    []*Step        `json:"steps"`
	Children []*TicketStory `json:"children,omitzero"`
}

// Step is an event, and for an allow its settlement if there is one.
type Step struct {
	Event   *writv1.Event `json:"event"`
	Settled *writv1.Event `json:"settled,omitzero"`
}

// Trace tells one ticket's story, with the tickets that it came from and those that came from it.
func (query Query) Trace(ctx context.Context, id writv1.CapID) (*Story, error) {
	for e, err := range query.Events(ctx, &writv1.AuditQueryRequest{CapID: id, Limit: MaxPage}) {
		if err != nil {
			return nil, err
		}
		if e.ThreadID != "" {
			return query.tell(ctx, e.ThreadID, id)
		}
	}
	return nil, writv1.NotFound.Errorf("the audit log knows no ticket %.60q", id)
}

// ThreadStory tells the story of all of a thread's tickets.
func (query Query) ThreadStory(ctx context.Context, id writv1.ThreadID) (*Story, error) {
	story, err := query.tell(ctx, id, "")
	if err == nil && story.Opened == nil && story.Ended == nil && len(story.Tickets) == 0 {
		return nil, writv1.NotFound.Errorf("the audit log knows no thread %.60q", id)
	}
	return story, err
}

// DecisionStory is Trace for the ticket behind a decision.
func (query Query) DecisionStory(ctx context.Context, id writv1.DecisionID) (*Story, error) {
	e, err := query.first(ctx, &writv1.AuditQueryRequest{DecisionID: id, Kind: writv1.EventDecision})
	switch {
	case err != nil:
		return nil, err
	case e == nil || id == "":
		return nil, writv1.NotFound.Errorf("the audit log knows no decision %.100q", id)
	case e.ThreadID == "":
		return nil, writv1.NotFound.Errorf("that decision (event %d, %s) belongs to no thread", e.Index, e.Reason)
	}
	return query.tell(ctx, e.ThreadID, e.CapID)
}

func (query Query) first(ctx context.Context, q *writv1.AuditQueryRequest) (*writv1.Event, error) {
	q.Limit = 1
	for e, err := range query.Events(ctx, q) {
		return e, err
	}
	return nil, nil
}

type teller struct {
	*Story
	tickets map[writv1.CapID]*TicketStory
	allows  map[writv1.DecisionID]*Step
	settled map[writv1.DecisionID]*writv1.Event
	steps   int
}

func (query Query) tell(ctx context.Context, thread writv1.ThreadID, focus writv1.CapID) (_ *Story, err error) {
	t := &teller{
		Story: &Story{ThreadID: thread}, tickets: map[writv1.CapID]*TicketStory{},
		allows: map[writv1.DecisionID]*Step{}, settled: map[writv1.DecisionID]*writv1.Event{},
	}
	if t.Opened, err = query.first(ctx, &writv1.AuditQueryRequest{ThreadID: thread, Kind: writv1.EventThreadOpened}); err != nil {
		return nil, err
	}
	if t.Ended, err = query.first(ctx, &writv1.AuditQueryRequest{ThreadID: thread, Kind: writv1.EventThreadEnded}); err != nil {
		return nil, err
	}
	issued := map[writv1.CapID]*writv1.Event{}
	for e, err := range query.Events(ctx, &writv1.AuditQueryRequest{ThreadID: thread, Kind: writv1.EventTicketIssued}) {
		if err != nil {
			return nil, err
		}
		issued[e.CapID] = e
	}
	cast := t.plant(issued, focus)
	searches := []*writv1.AuditQueryRequest{{ThreadID: thread}}
	if focus != "" && len(cast) <= fewTickets {
		searches = nil
		for _, id := range cast {
			searches = append(searches, &writv1.AuditQueryRequest{ThreadID: thread, CapID: id})
		}
	}
	for _, search := range searches {
		for e, err := range query.Events(ctx, search) {
			if err != nil {
				return nil, err
			}
			t.take(e, search.CapID)
			if t.Truncated {
				break
			}
		}
	}
	for id, step := range t.allows {
		// The settlement names only the ticket that was spent, which may be outside the story.
		step.Settled = t.settled[id]
		if step.Settled == nil && t.tickets[step.Event.CapID] == nil {
			if step.Settled, err = query.first(ctx, &writv1.AuditQueryRequest{DecisionID: id, Kind: writv1.EventSettled}); err != nil {
				return nil, err
			}
		}
	}
	return t.Story, nil
}

// plant builds the tree of the focus's line, or of every ticket, and lists its tickets.
func (t *teller) plant(issued map[writv1.CapID]*writv1.Event, focus writv1.CapID) (cast []writv1.CapID) {
	children := map[writv1.CapID][]writv1.CapID{}
	for id, e := range issued {
		children[e.Parent] = append(children[e.Parent], id)
	}
	join := func(id writv1.CapID) bool {
		if id == "" || t.tickets[id] != nil {
			return false
		}
		t.tickets[id], cast = &TicketStory{CapID: id, Issued: issued[id]}, append(cast, id)
		return true
	}
	join(focus)
	for id := range issued {
		if focus == "" {
			join(id)
		}
	}
	for i := 0; i < len(cast); i++ {
		for _, child := range children[cast[i]] {
			join(child)
		}
	}
	for id := issued[focus].GetParent(); join(id); {
		id = issued[id].GetParent()
	}
	slices.SortFunc(cast, func(a, b writv1.CapID) int { return cmp.Compare(issued[a].GetIndex(), issued[b].GetIndex()) })
	for _, id := range cast {
		if parent := t.tickets[issued[id].GetParent()]; parent != nil {
			parent.Children = append(parent.Children, t.tickets[id])
		} else {
			t.Tickets = append(t.Tickets, t.tickets[id])
		}
	}
	return cast
}

// take files an event under its ticket. A call that spent an approved ticket is found under both of its tickets,
// so when the search was for one ticket, only that ticket's own events are taken.
func (t *teller) take(e *writv1.Event, searched writv1.CapID) {
	ticket := cmp.Or(t.tickets[e.CapID], t.tickets[e.PresentedCapID])
	switch {
	case ticket == nil || searched != "" && searched != ticket.CapID, e.Kind == writv1.EventTicketIssued, e.Kind == writv1.EventThreadEnded:
	case e.Kind == writv1.EventApprovalApproved && e.CapID == ticket.CapID:
		ticket.Approved = e
	case e.Kind == writv1.EventSettled:
		t.settled[e.DecisionID] = e
	case t.steps == MaxStorySteps:
		t.Truncated = true
	default:
		step := &Step{Event: e}
		if e.Kind == writv1.EventDecision && e.Decision == writv1.Allow {
			t.allows[e.DecisionID] = step
		}
		ticket.Steps, t.steps = append(ticket.Steps, step), t.steps+1
	}
}
