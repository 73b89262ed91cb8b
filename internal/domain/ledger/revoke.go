package ledger

import (
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/proto/writv1"
)

// End ends a thread, and with it its pending approvals, which the state must have. It returns the event, or nil if
// the thread had already ended.
func (s *State) End(caller writv1.Caller, thread *writv1.Thread, why string) *writv1.Event {
	s.Invalidate(thread)
	if thread.Ended {
		return nil
	}
	thread.Ended, thread.EndedAt = true, s.Now
	s.ThreadChanged(thread)
	event := s.Happened(writv1.EventThreadEnded, caller, thread)
	event.Detail = why
	for _, record := range s.pending(thread) {
		s.expire(thread, record, writv1.EndedWithThread)
	}
	return event
}

// Revoke revokes a ticket, and ends the pending approvals that it or its descendants asked for. The state must have
// the thread's pending approvals and the tickets that asked. It returns the event, or nil if the ticket was already revoked.
func (s *State) Revoke(caller writv1.Caller, chain ticket.Chain, why string) *writv1.Event {
	s.Invalidate(chain.Thread)
	if chain.Revoked() {
		return nil
	}
	chain.Leaf().Revoked = true
	s.TicketChanged(chain.Leaf())
	event := s.Happened(writv1.EventTicketRevoked, caller, chain.Thread)
	t := chain.Ticket()
	event.CapID, event.AgentID, event.Task, event.Detail = t.CapID, ticket.User(t), t.Task, why
	for _, record := range s.pending(chain.Thread) {
		if asking, err := s.Chain(AnyScope, record.Approval.AskingCapID); err != nil || asking.Revoked() {
			s.expire(chain.Thread, record, writv1.EndedRevoked)
		}
	}
	return event
}
