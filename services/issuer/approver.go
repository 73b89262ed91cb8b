package issuer

import (
	"context"
	"fmt"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/proto/writv1"
)

// maxRejections is how many calls a thread may have had rejected one by one. The next rejection ends it.
const maxRejections = 256

// mayApprove holds if the person may approve every action that the call or the plan needs.
func mayApprove(bundle *policy.Bundle, thread *writv1.Thread, record *writv1.ApprovalRecord, approver writv1.JSON, now writv1.Time) bool {
	grants := record.Approval.GetPlan().GetGrants()
	if grants == nil {
		grants = ticket.GrantsFor(append([]*writv1.Need{{Action: record.Approval.Action}}, record.Needs...))
	}
	for _, grant := range grants {
		for _, action := range grant.Actions {
			if !bundle.MayApprove(action, thread, record.Approval, approver, now) {
				return false
			}
		}
	}
	return true
}

// answer runs a person's decision, if the approval is theirs to decide and still pending.
func (s *Service) answer(ctx context.Context, caller writv1.Caller, id writv1.ApprovalID, approver writv1.JSON, kind writv1.EventKind,
	decide func(*unit, *writv1.ApprovalRecord, ticket.Chain, func() *writv1.Event) error,
) error {
	person, err := s.parseAttributes("approver", approver, true)
	if err != nil {
		return err
	}
	bundle, err := s.policy(caller.Scope)
	if err != nil {
		return err
	}
	return s.ledger.write(ctx, func(u *unit) error {
		record, asking, err := u.approval(caller.Scope, id, true)
		if err != nil {
			return err
		}
		approval := record.Approval
		if !mayApprove(bundle, asking.Thread, record, approver, u.now) {
			return refusal(asking, writv1.Forbidden.Errorf("%.100q may not decide the approval %s", person.id, id))
		}
		switch approval.State {
		case writv1.ApprovalPending:
		case writv1.ApprovalExpired:
			return writv1.Expired.Errorf("the approval has expired, or its ticket was revoked")
		case writv1.ApprovalRejected:
			u.restrict(asking.Thread)
			fallthrough
		default:
			return writv1.AlreadyDecided.Errorf("the approval was already %s", approval.State)
		}
		approval.ApproverID, approval.DecidedAt, record.Approver = person.id, u.now, approver
		return decide(u, record, asking, func() *writv1.Event {
			event := u.approvalEvent(kind, caller, asking.Thread, approval)
			event.ApproverID, event.Approver, event.Waited = person.id, person.masked, writv1.Duration(max(u.now-approval.RequestedAt, 1))
			return event
		})
	})
}

func (s *Service) approve(ctx context.Context, caller writv1.Caller, request *writv1.ApprovalApproveRequest) (*writv1.ApprovalApproveReply, error) {
	if err := s.ledger.outbox.Backlog(caller.Scope); err != nil {
		return nil, err
	}
	reply := &writv1.ApprovalApproveReply{}
	return reply, s.answer(ctx, caller, request.ApprovalID, request.Approver, writv1.EventApprovalApproved,
		func(u *unit, record *writv1.ApprovalRecord, asking ticket.Chain, recordClick func() *writv1.Event) error {
			approval := record.Approval
			plans, err := plansOf(record, request.More)
			if err != nil {
				return err
			}
			issued := make([]*writv1.TicketRecord, len(plans))
			for i, plan := range plans {
				if issued[i], err = ticket.Approve(asking, approval, plan, u.now); err != nil {
					return err
				}
			}
			for i, given := range issued {
				event := recordClick()
				event.CapID, event.Parent = given.Ticket.CapID, approval.AskingCapID
				if i > 0 {
					event.Detail = fmt.Sprintf("and the next %d like it, for %s", request.More.Uses, request.More.TTL)
				}
				if i > 0 || approval.Plan != nil {
					record.Standing = given.Ticket.CapID
				}
				if err := u.add(caller, given); err != nil {
					return err
				}
			}
			approval.CapID = issued[0].Ticket.CapID
			reply.CapID = approval.CapID
			return u.conclude(asking.Thread, record, writv1.ApprovalApproved)
		})
}

// plansOf gives the terms of each ticket that a yes issues: first for what was asked, then for any more.
func plansOf(record *writv1.ApprovalRecord, more *writv1.More) ([]*writv1.Plan, error) {
	approval := record.Approval
	switch {
	case more != nil && approval.Plan != nil:
		return nil, writv1.InvalidRequest.Errorf("a plan is approved as it stands, without more")
	case more != nil && approval.Risk == writv1.RiskHigh:
		return nil, writv1.InvalidRequest.Errorf("a high-risk call is approved one at a time, without more")
	case approval.Plan != nil:
		return []*writv1.Plan{approval.Plan}, nil
	}
	grants := ticket.GrantsFor(record.Needs)
	plans := []*writv1.Plan{{Grants: grants, Uses: 1, TTL: min(record.UseWithin, ticket.MaxTTL)}}
	if more != nil {
		plans = append(plans, &writv1.Plan{Grants: grants, Uses: more.Uses, TTL: more.TTL})
	}
	return plans, nil
}

func (s *Service) reject(ctx context.Context, caller writv1.Caller, request *writv1.ApprovalRejectRequest) (*writv1.ApprovalRejectReply, error) {
	return &writv1.ApprovalRejectReply{}, s.answer(ctx, caller, request.ApprovalID, request.Approver, writv1.EventApprovalRejected,
		func(u *unit, record *writv1.ApprovalRecord, asking ticket.Chain, recordClick func() *writv1.Event) error {
			thread := asking.Thread
			recordClick()
			if err := u.conclude(thread, record, writv1.ApprovalRejected); err != nil {
				return err
			}
			if thread.OnReject != writv1.RejectDeniesCall || len(thread.Rejected) >= maxRejections {
				return u.end(caller, thread.ThreadID, "an approval was rejected")
			}
			extend(u, thread, &thread.Rejected, []writv1.Digest{record.Call})
			return nil
		})
}
