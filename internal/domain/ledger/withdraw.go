package ledger

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/proto/writv1"
)

// Withdraw ends a pending request, or for an application, what is left of a yes. person is left out unless an
// application acts for someone. The state must have what an [Answer] needs.
func (s *State) Withdraw(caller writv1.Caller, person Person, record *writv1.ApprovalRecord) error {
	approval, shown := record.Approval, s.Shown(record)
	thread := s.Threads[approval.ThreadID]
	asker := caller.Role == writv1.RoleAgent || caller.Role == writv1.RoleTool
	switch {
	case caller.Role == writv1.RoleAgent && approval.Agent != writv1.AgentName(caller.Name), caller.Role == writv1.RoleTool && record.AskedBy != caller.LogName():
		return writv1.Forbidden.Errorf("a request is withdrawn by its own agent or tool host, or by the application")
	case person.ID != "" && person.ID != thread.UserID && (shown.State == writv1.ApprovalPending || !slices.Contains(approval.ApprovedBy, person.ID)):
		return writv1.Forbidden.Errorf("%.100q is not the thread's user, and did not give this approval", person.ID)
	case shown.Ended == writv1.EndedWithdrawn:
		return nil
	case shown.State == writv1.ApprovalExpired:
		return writv1.Expired.Errorf("the approval has expired (%s)", shown.Ended)
	case shown.State != writv1.ApprovalPending && (asker || (s.live(approval.CapID) == nil && s.live(record.Standing) == nil)):
		return writv1.AlreadyDecided.Errorf("the approval was already %s, and this caller has nothing of it to withdraw", shown.State)
	}
	event := s.approvalEvent(writv1.EventApprovalWithdrawn, caller, thread, approval)
	event.ApproverID, event.Approver, event.Provider = person.ID, person.Masked, person.Provider
	s.expire(thread, record, writv1.EndedWithdrawn)
	for _, id := range []writv1.CapID{approval.CapID, record.Standing} {
		if given, err := s.Chain(AnyScope, id); err == nil {
			s.Revoke(caller, given, "its approval was withdrawn")
		}
	}
	return nil
}

// Shown is an approval as it stands now, which differs from its record once time has run out. The state must have
// the approval's tickets.
func (s *State) Shown(record *writv1.ApprovalRecord) *writv1.Approval {
	approval := proto.CloneOf(record.Approval)
	thread := s.Threads[approval.ThreadID]
	approval.User, approval.Actor, approval.Request = thread.User, thread.Actor, thread.Request
	approval.Marks, approval.OnReject, approval.People = thread.Marks, thread.OnReject, max(approval.People, 1)
	approval.Revision = history(thread) + 1
	if approval.State == writv1.ApprovalPending && !s.isPending(record) {
		approval.State, approval.Ended = writv1.ApprovalExpired, writv1.EndedUnanswered
	}
	if standing, err := s.Chain(AnyScope, record.Standing); err == nil {
		t := standing.Ticket()
		approval.Standing = &writv1.Standing{
			CapID: t.CapID, Uses: t.GetUses(), TTL: max(approval.Plan.GetTTL(), record.More.GetTTL()), UsesLeft: t.GetUsesLeft(),
			BudgetsLeft: t.BudgetsLeft, ExpiresAt: t.ExpiresAt, State: standing.State(s.Now), Lapsed: record.History != history(thread),
		}
	}
	if approval.State == writv1.ApprovalApproved && s.wasted(approval.CapID) && (record.Standing == "" || s.wasted(record.Standing)) {
		approval.State, approval.Ended = writv1.ApprovalExpired, writv1.EndedUnused
		if given, _ := s.Chain(AnyScope, approval.CapID); thread.Ended {
			approval.Ended = writv1.EndedWithThread
		} else if given.Revoked() {
			approval.Ended = writv1.EndedRevoked
		}
	}
	return approval
}

// wasted reports whether an approved ticket was never drawn on, and no longer can be.
func (s *State) wasted(id writv1.CapID) bool {
	given, err := s.Chain(AnyScope, id)
	return err == nil && given.Ticket().GetUsesLeft() == given.Ticket().GetUses() && given.Usable(s.Now) != nil
}
