package issuer

import (
	"cmp"
	"context"
	"errors"

	"github.com/writ/writ/internal/domain/ledger"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

func (s *Service) requestPlan(ctx context.Context, caller writv1.Caller, request *writv1.ApprovalRequestRequest) (status *writv1.ApprovalStatus, err error) {
	bundle, err := s.policy(caller.Scope)
	if err != nil {
		return nil, err
	}
	err = s.ledger.grantThreads(ctx, caller.Scope, onTicket(request.CapID).withOpenApprovals(), func(u *unit) error {
		asking, err := u.presented(caller.Scope, request.CapID, request.CapToken)
		if err != nil {
			return err
		}
		question, err := ticket.Plan(bundle, asking, cmp.Or(agentOf(caller), ticket.User(asking.Ticket())), request, u.Now)
		if err != nil {
			return refusal(asking, err)
		}
		if err := s.refuseSuspended(u, asking, holderOf(asking, question.Approval.Agent)); err != nil {
			return err
		}
		var plan inThreads
		plan.add(asking.Thread.ThreadID, string(ledger.PlanDigest(question)))
		if err := errors.Join(u.readApprovals(latestApprovals, plan[:]), u.loadHandoffs([]writv1.CapID{request.CapID})); err != nil {
			return err
		}
		status, err = u.RequestPlan(bundle, caller, asking, question)
		return err
	})
	return status, err
}

// answer gives a person's turn at an approval to the ledger.
func (s *Service) answer(ctx context.Context, caller writv1.Caller, id writv1.ApprovalID, by approverRequest, take func(*unit, ledger.Answer) error) error {
	person, err := s.approver(ctx, caller.Scope, by)
	if err != nil {
		return err
	}
	if person.ID == "" {
		return writv1.InvalidRequest.Errorf("approver is required, or approver_token")
	}
	bundle, err := s.policy(caller.Scope)
	if err != nil {
		return err
	}
	return s.changeApproval(ctx, caller, id, func(u *unit, record *writv1.ApprovalRecord) error {
		return take(u, ledger.Answer{Bundle: bundle, Caller: caller, Person: person, Record: record})
	})
}

func (s *Service) changeApproval(ctx context.Context, caller writv1.Caller, id writv1.ApprovalID, apply func(*unit, *writv1.ApprovalRecord) error) error {
	return s.ledger.writeThreads(ctx, onApproval(id).withOpenApprovals(), func(u *unit) error {
		record, asking, err := u.approval(caller.Scope, id, true)
		if err != nil {
			return err
		}
		if err := apply(u, record); err != nil {
			return refusal(asking, err)
		}
		return nil
	})
}

func (s *Service) approve(ctx context.Context, caller writv1.Caller, request *writv1.ApprovalApproveRequest) (reply *writv1.ApprovalApproveReply, err error) {
	if err := s.ledger.outbox.Backlog(caller.Scope); err != nil {
		return nil, err
	}
	err = s.answer(ctx, caller, request.ApprovalID, request, func(u *unit, a ledger.Answer) (err error) {
		for _, other := range u.Approvals[a.Record.Approval.ThreadID] {
			// Whether this yes covers a waiting call can depend on that call's arguments.
			if other.Approval.State == writv1.ApprovalPending && (request.More != nil || a.Record.Approval.Plan != nil) {
				if err := u.loadParams(other); err != nil {
					return err
				}
			}
		}
		reply, err = u.Approve(a, request.More, request.Revision)
		return err
	})
	return reply, err
}

func (s *Service) reject(ctx context.Context, caller writv1.Caller, request *writv1.ApprovalRejectRequest) (reply *writv1.ApprovalRejectReply, err error) {
	err = s.answer(ctx, caller, request.ApprovalID, request, func(u *unit, a ledger.Answer) (err error) {
		reply, err = u.Reject(a, request.Reason)
		return err
	})
	return reply, err
}

func (s *Service) withdrawApproval(ctx context.Context, caller writv1.Caller, request *writv1.ApprovalWithdrawRequest) (*writv1.Empty, error) {
	person, err := s.approver(ctx, caller.Scope, request)
	if err != nil {
		return nil, err
	}
	tasks, err := s.tasksOf(caller)
	if err != nil {
		return nil, err
	}
	if person.ID != "" && (tasks != nil || caller.Role == writv1.RoleAgent || caller.Role == writv1.RoleTool) {
		return nil, writv1.Forbidden.Errorf("this credential may not speak for a person: leave out approver")
	}
	return &writv1.Empty{}, s.changeApproval(ctx, caller, request.ApprovalID, func(u *unit, record *writv1.ApprovalRecord) error {
		return u.Withdraw(caller, person, record)
	})
}

// lapseApprovals brings the news and masks the arguments. Every reader of an approval looks at the time itself.
func (s *Service) lapseApprovals(ctx context.Context) error {
	var threads []writv1.ThreadID
	err := s.ledger.read(ctx, func(u *unit) (err error) {
		threads, err = sqldb.Column[writv1.ThreadID](u.tx, `SELECT thread_id FROM issuer_approvals WHERE pending_until > 0 AND pending_until <= $1 LIMIT 256`, int64(u.Now))
		return err
	})
	if err != nil || len(threads) == 0 {
		return err
	}
	return s.ledger.submit(&change{ctx: ctx, weight: len(threads), needs: needs{threads: threads, openApprovals: true}, apply: func(u *unit) error {
		for _, id := range threads {
			if thread := u.Threads[id]; thread != nil { // Another issuer may hold it, until the next time.
				u.Lapse(thread)
			}
		}
		return nil
	}})
}
