package auditlog

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/proto/writv1"
)

func queryOver(events []*writv1.Event) Query {
	for i, e := range events {
		e.Index, e.ThreadID = int64(i), "thr_1"
	}
	return func(_ context.Context, q *writv1.AuditQueryRequest) (*writv1.AuditQueryReply, error) {
		reply, filter := &writv1.AuditQueryReply{}, NewFilter(q)
		for _, e := range events {
			if filter.Matches(e) {
				reply.Events = append(reply.Events, e)
			}
		}
		return reply, nil
	}
}

func issued(id, parent writv1.CapID) *writv1.Event {
	return &writv1.Event{Kind: writv1.EventTicketIssued, CapID: id, Parent: parent}
}

func outline(tickets []*TicketStory) string {
	var parts []string
	for _, ticket := range tickets {
		part := string(ticket.CapID) + string(ticket.Approved.GetApproverID())
		for _, step := range ticket.Steps {
			part += fmt.Sprintf(" %s%s", step.Event.DecisionID, step.Settled.GetOutcome())
		}
		if ticket.Children != nil {
			part += " (" + outline(ticket.Children) + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

func TestAStoryHoldsATicketsLineAndEachCallOnce(t *testing.T) {
	allow := func(id writv1.DecisionID, spent, presented writv1.CapID) *writv1.Event {
		return &writv1.Event{Kind: writv1.EventDecision, Decision: writv1.Allow, DecisionID: id, CapID: spent, PresentedCapID: presented}
	}
	settled := func(id writv1.DecisionID, spent writv1.CapID) *writv1.Event {
		return &writv1.Event{Kind: writv1.EventSettled, DecisionID: id, CapID: spent, Outcome: ":ok"}
	}
	events := []*writv1.Event{
		{Kind: writv1.EventThreadOpened}, issued("root", ""), issued("worker", "root"), issued("sibling", "root"), issued("fresh", ""),
		settled("d1", "worker"), allow("d1", "worker", ""), allow("d2", "sibling", ""),
		{Kind: writv1.EventApprovalApproved, CapID: "click", ApproverID: "@kim"}, issued("click", "worker"), allow("d3", "click", "worker"), settled("d3", "click"),
		issued("late", "sibling"), allow("d4", "late", "fresh"), settled("d4", "late"),
	}
	query := queryOver(events)
	for id, want := range map[writv1.CapID]string{
		"worker": "root (worker d1:ok (click@kim d3:ok))",
		"click":  "root (worker d1:ok (click@kim d3:ok))",
		"fresh":  "fresh d4:ok",
		"root":   "root (worker d1:ok (click@kim d3:ok), sibling d2 (late d4:ok))",
	} {
		story, err := query.Trace(t.Context(), id)
		check(t, err)
		if outline(story.Tickets) != want || story.Opened == nil {
			t.Errorf("%s: got %s, want %s", id, outline(story.Tickets), want)
		}
	}
	story, err := query.ThreadStory(t.Context(), "thr_1")
	check(t, err)
	if outline(story.Tickets) != "root (worker d1:ok (click@kim d3:ok), sibling d2 (late d4:ok)), fresh" {
		t.Errorf("the thread: got %s", outline(story.Tickets))
	}
	story, err = queryOver(events[2:]).Trace(t.Context(), "worker")
	check(t, err)
	if story.Opened != nil || story.Tickets[0].CapID != "root" || story.Tickets[0].Issued != nil {
		t.Errorf("after retention: got %s", outline(story.Tickets))
	}
	if _, err := query.Trace(t.Context(), "nobody"); !errors.Is(err, writv1.NotFound) {
		t.Errorf("an unknown ticket: got %v", err)
	}
}
