package console

import (
	"cmp"
	"errors"
	"net/url"
	"slices"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

const (
	eventsOnTimeline = 500
	ticketsInTree    = 200
)

type threadView struct {
	listing
	*auditlog.Story
	// Thread is nil once retention has dropped it.
	Thread *writv1.Thread
	Open   bool
	Tree   []*branch
	// Pruned says that the tree has more tickets than are drawn.
	Pruned bool

	held  map[writv1.CapID]*writv1.Ticket
	drawn int
}

// branch is a ticket in the tree: what the log tells of it, and what the issuer holds.
type branch struct {
	*auditlog.TicketStory
	Ticket   *writv1.Ticket
	Calls    map[writv1.Decision]int64
	Branches []*branch
}

func (v *visit) threadID() writv1.ThreadID { return writv1.ThreadID(v.r.PathValue("id")) }

func threadPage(v *visit) (_ *page, err error) {
	id, view := v.threadID(), &threadView{held: map[writv1.CapID]*writv1.Ticket{}}
	if view.listing, err = v.list(&writv1.AuditQueryRequest{ThreadID: id, Limit: eventsOnTimeline}); err != nil {
		return nil, err
	}
	// The log is in the order of arrival, and events come to it from several services.
	slices.SortStableFunc(view.Events, func(a, b *writv1.Event) int { return cmp.Compare(a.Time, b.Time) })
	if view.Story, err = auditlog.Query(v.query).ThreadStory(v.ctx, id); err != nil {
		return nil, err
	}
	thread, threadErr := call(v, writv1.RoleApp, api.ThreadGet, &writv1.ThreadRequest{ThreadID: id})
	tickets, ticketsErr := call(v, writv1.RoleAuditor, api.TicketList, &writv1.TicketListRequest{ThreadID: id, Limit: auditlog.MaxPage})
	if err := cmp.Or(threadErr, ticketsErr); err != nil && !errors.Is(err, writv1.NotFound) {
		return nil, err
	}
	for _, ticket := range tickets.GetTickets() {
		view.held[ticket.CapID] = ticket
	}
	view.Thread, view.Open = thread, !thread.GetEnded() && writv1.Now() < thread.GetExpiresAt()
	view.Tree = view.grow(view.Tickets)
	changed := v.awaitEvent(view.listing, &writv1.AuditQueryRequest{ThreadID: id})
	return &page{template: "thread", Title: "Thread", Section: "decisions", Data: view, changed: changed}, nil
}

func (t *threadView) grow(stories []*auditlog.TicketStory) (branches []*branch) {
	for _, story := range stories {
		if t.drawn++; t.drawn > ticketsInTree {
			t.Pruned = true
			break
		}
		b := &branch{TicketStory: story, Ticket: t.held[story.CapID], Calls: map[writv1.Decision]int64{}}
		for _, step := range story.Steps {
			if step.Event.Kind == writv1.EventDecision {
				b.Calls[step.Event.Decision]++
			}
		}
		b.Branches, branches = t.grow(story.Children), append(branches, b)
	}
	return branches
}

func endThread(v *visit) (*page, error) {
	request := &writv1.EndThreadAsRequest{Session: v.session, ThreadID: v.threadID()}
	if err := api.Validate(&writv1.ThreadRequest{ThreadID: request.ThreadID}); err != nil {
		return nil, err
	}
	if _, err := bus.Ask(v.ctx, v.bus, bus.EndThreadAs, request); err != nil {
		return nil, err
	}
	return redirect(v.root + "threads/" + url.PathEscape(string(request.ThreadID)))
}
