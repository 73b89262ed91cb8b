package issuer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

type approvalNews struct {
	scope  writv1.Scope
	status *writv1.ApprovalStatus
}

func statusOf(approval *writv1.Approval) *writv1.ApprovalStatus {
	return &writv1.ApprovalStatus{ApprovalID: approval.ApprovalID, State: approval.State}
}

// history measures what has happened in a thread that can make a call need a person. It only grows.
func history(thread *writv1.Thread) int64 { return int64(len(thread.Marks) + len(thread.Watched)) }

func (u *unit) approvals(query string, args ...any) ([]*writv1.ApprovalRecord, error) {
	rows, err := sqldb.Column[[]byte](u.tx, `SELECT record FROM issuer_approvals WHERE `+query, args...)
	records := make([]*writv1.ApprovalRecord, len(rows))
	for i, row := range rows {
		records[i] = &writv1.ApprovalRecord{}
		err = cmp.Or(err, proto.Unmarshal(row, records[i]))
	}
	return records, err
}

// latestApproval is nil if the thread has never asked about the call.
func (u *unit) latestApproval(thread *writv1.Thread, call writv1.Digest) (*writv1.ApprovalRecord, error) {
	records, err := u.approvals(`thread_id = $1 AND call_digest = $2 ORDER BY ordinal DESC LIMIT 1`, string(thread.ThreadID), string(call))
	if len(records) == 0 {
		return nil, err
	}
	return records[0], err
}

func (u *unit) standingApprovals(thread *writv1.Thread) ([]*writv1.ApprovalRecord, error) {
	return u.approvals(`thread_id = $1 AND standing_until > $2 ORDER BY ordinal`, string(thread.ThreadID), int64(u.now))
}

func (u *unit) pendingApprovals(thread *writv1.Thread) ([]*writv1.ApprovalRecord, error) {
	if thread.ApprovalCount == 0 {
		return nil, nil
	}
	return u.approvals(`thread_id = $1 AND pending_until > $2`, string(thread.ThreadID), int64(u.now))
}

// ask puts a question to a person, unless the latest one about the same call is still pending.
func (u *unit) ask(caller writv1.Caller, asking ticket.Chain, call writv1.Digest, question *writv1.Question, latest *writv1.ApprovalRecord) (writv1.ApprovalID, error) {
	thread, before := asking.Thread, latest.GetApproval()
	if before.GetState() == writv1.ApprovalPending && u.now < before.ExpiresAt {
		return before.ApprovalID, nil
	}
	// A yes would have to put all that the call touches on a ticket.
	if err := ticket.Fits(ticket.GrantsFor(question.Needs)); err != nil {
		return "", err
	}
	var pending int64
	_, err := u.tx.Get(`SELECT COUNT(*) FROM issuer_approvals WHERE thread_id = $1 AND pending_until > $2`, []any{string(thread.ThreadID), int64(u.now)}, &pending)
	if err != nil {
		return "", err
	}
	if pending >= api.MaxPendingInThread {
		return "", writv1.TooLarge.Errorf("the thread has %d pending approvals, which is the limit", api.MaxPendingInThread)
	}
	approval := proto.CloneOf(question.Approval)
	if approval.RanBefore, err = u.ranBefore(thread, call, before); err != nil {
		return "", err
	}
	approval.ApprovalID, approval.State, approval.ThreadID, approval.AskingCapID = writv1.NewApprovalID(), writv1.ApprovalPending, thread.ThreadID, asking.Ticket().CapID
	approval.RequestedAt, approval.ExpiresAt = u.now, min(u.now.Add(question.Wait), thread.ExpiresAt)
	if approval.Chain, err = u.agents(asking, approval.Agent); err != nil {
		return "", err
	}
	params := approval.Params
	approval.Params = nil

	thread.ApprovalCount++
	u.changedThreads[thread.ThreadID] = true
	u.approvalEvent(writv1.EventApprovalRequested, caller, thread, approval).ExpiresAt = approval.ExpiresAt
	u.news = append(u.news, approvalNews{thread.Scope, statusOf(approval)})
	record := &writv1.ApprovalRecord{Approval: approval, Call: call, Needs: question.Needs, UseWithin: question.UseWithin, History: history(thread)}
	return approval.ApprovalID, u.store(record, `INSERT INTO issuer_approvals (record, id, scope, thread_id, call_digest, ordinal, pending_until, standing_until, params)
		VALUES ($1, $2, $3, $4, $5, $6, $7, 0, $8)`,
		string(approval.ApprovalID), string(thread.Scope), string(thread.ThreadID), string(call), thread.ApprovalCount, int64(approval.ExpiresAt), []byte(params))
}

// maxHandoffsShown bounds how far back an approval's chain of agents goes.
const maxHandoffsShown = 16

// agents lists who held the task on its way to the last, through derivations and hand-offs.
func (u *unit) agents(chain ticket.Chain, last writv1.AgentName) (agents []writv1.AgentName, err error) {
	agents = append(chain.Agents(), last)
	for range maxHandoffsShown {
		root := chain.Records[0].Ticket
		if root.Origin != writv1.OriginHandoff {
			break
		}
		if chain, err = u.chain(anyScope, root.Parent); err != nil {
			return nil, err
		}
		agents = append(chain.Agents(), agents...)
	}
	return slices.Compact(agents), nil
}

func (u *unit) approvalEvent(kind writv1.EventKind, caller writv1.Caller, thread *writv1.Thread, approval *writv1.Approval) *writv1.Event {
	event := u.happened(kind, caller, thread)
	event.ApprovalID, event.CapID, event.AgentID = approval.ApprovalID, approval.AskingCapID, approval.Agent
	event.Tool, event.Action, event.Resources, event.Purpose = approval.Tool, approval.Action, mask.Resources(approval.Resources), approval.Purpose
	if approval.Plan != nil {
		event.Detail = fmt.Sprintf("a plan of up to %d calls in %s", approval.Plan.Uses, approval.Plan.TTL)
	}
	return event
}

// conclude stores an approval's new state.
func (u *unit) conclude(thread *writv1.Thread, record *writv1.ApprovalRecord, state writv1.ApprovalState) error {
	record.Approval.State, record.Approval.Params = state, nil
	u.news = append(u.news, approvalNews{thread.Scope, statusOf(record.Approval)})
	return u.store(record, `UPDATE issuer_approvals SET record = $1, pending_until = 0, standing_until = $2 WHERE id = $3`,
		int64(u.tickets[record.Standing].GetTicket().GetExpiresAt()), string(record.Approval.ApprovalID))
}

// withdrawApprovals expires a thread's pending approvals whose asking ticket has been revoked.
func (u *unit) withdrawApprovals(thread *writv1.Thread) error {
	pending, err := u.pendingApprovals(thread)
	if err != nil {
		return err
	}
	for _, record := range pending {
		asking, err := u.chain(anyScope, record.Approval.AskingCapID)
		if err == nil && asking.Revoked() {
			err = u.conclude(thread, record, writv1.ApprovalExpired)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lapseApprovals only brings the news: every reader of an approval looks at the time itself.
func (s *Service) lapseApprovals(ctx context.Context) error {
	var lapsed []*writv1.ApprovalRecord
	find := func(u *unit) (err error) {
		lapsed, err = u.approvals(`pending_until > 0 AND pending_until <= $1 LIMIT 256`, int64(u.now))
		return err
	}
	if err := s.ledger.read(ctx, find); err != nil || len(lapsed) == 0 {
		return err
	}
	return s.ledger.write(ctx, func(u *unit) error {
		if err := find(u); err != nil {
			return err
		}
		for _, record := range lapsed {
			thread, err := u.thread(anyScope, record.Approval.ThreadID)
			if err == nil {
				err = u.conclude(thread, record, writv1.ApprovalExpired)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Service) requestPlan(ctx context.Context, caller writv1.Caller, request *writv1.ApprovalRequestRequest) (*writv1.ApprovalStatus, error) {
	bundle, err := s.policy(caller.Scope)
	if err != nil {
		return nil, err
	}
	status := &writv1.ApprovalStatus{State: writv1.ApprovalPending}
	return status, s.ledger.grant(ctx, caller.Scope, func(u *unit) error {
		asking, err := u.presented(caller.Scope, request.CapID, request.CapToken)
		if err != nil {
			return err
		}
		question, err := ticket.Plan(bundle, asking, cmp.Or(agentOf(caller), ticket.User(asking.Ticket())), request, u.now)
		if err != nil {
			return refusal(asking, err)
		}
		if err := s.refuseSuspended(u, asking, holderOf(asking, question.Approval.Agent)); err != nil {
			return err
		}
		plan := jsonvalue.Digest("plan", question.Approval.Agent, question.Approval.Purpose, question.Approval.Plan.String())
		latest, err := u.latestApproval(asking.Thread, plan)
		if err != nil {
			return err
		}
		if latest.GetApproval().GetState() == writv1.ApprovalRejected {
			status.ApprovalID, status.State = latest.Approval.ApprovalID, writv1.ApprovalRejected
			return nil
		}
		status.ApprovalID, err = u.ask(caller, asking, plan, question, latest)
		return err
	})
}
