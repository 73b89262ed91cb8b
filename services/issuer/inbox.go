package issuer

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

var errNoApproval = writv1.NotFound.Errorf("there is no such approval in this scope")

// approval loads an approval in its present state, with the ticket that asked for it.
func (u *unit) approval(scope writv1.Scope, id writv1.ApprovalID, withParams bool) (record *writv1.ApprovalRecord, asking ticket.Chain, err error) {
	records, err := u.approvals(`id = $1 AND scope = $2`, string(id), string(scope))
	if err != nil || len(records) == 0 {
		return nil, asking, cmp.Or(err, errNoApproval)
	}
	approval := records[0].Approval
	if withParams {
		if _, err := u.tx.Get(`SELECT params FROM issuer_approvals WHERE id = $1`, []any{string(id)}, (*[]byte)(&approval.Params)); err != nil {
			return nil, asking, err
		}
	}
	if approval.State == writv1.ApprovalPending && u.now >= approval.ExpiresAt {
		approval.State = writv1.ApprovalExpired
	}
	if approval.State == writv1.ApprovalApproved {
		given, err := u.chain(scope, approval.CapID)
		if err != nil {
			return nil, asking, err
		}
		if t := given.Ticket(); t.GetUsesLeft() == t.GetUses() && given.Usable(u.now) != nil {
			approval.State = writv1.ApprovalExpired
		}
	}
	asking, err = u.chain(scope, approval.AskingCapID)
	return records[0], asking, err
}

// reader is someone who may see only what they may approve. Without an approver it is the application itself.
type reader struct {
	approver writv1.JSON
	bundle   *policy.Bundle
}

func (s *Service) reader(scope writv1.Scope, approver writv1.JSON) (r reader, err error) {
	if _, err = s.parseAttributes("approver", approver, true); err == nil && len(approver) > 0 {
		r.approver = approver
		r.bundle, err = s.policy(scope)
	}
	return r, err
}

// read gives nil for an approval that the reader may not see.
func (r reader) read(u *unit, scope writv1.Scope, id writv1.ApprovalID, withParams bool) (*writv1.Approval, error) {
	record, asking, err := u.approval(scope, id, withParams || r.approver != nil)
	if err != nil || (r.approver != nil && !mayApprove(r.bundle, asking.Thread, record, r.approver, u.now)) {
		return nil, err
	}
	approval := record.Approval
	if approval.User, approval.Actor = asking.Thread.User, asking.Thread.Actor; !withParams {
		approval.Params = nil
	}
	return approval, nil
}

func (s *Service) getApproval(ctx context.Context, caller writv1.Caller, request *writv1.ApprovalGetRequest) (approval *writv1.Approval, err error) {
	reader, err := s.reader(caller.Scope, request.Approver)
	if err != nil {
		return nil, err
	}
	err = s.ledger.read(ctx, func(u *unit) (err error) {
		if approval, err = reader.read(u, caller.Scope, request.ApprovalID, true); approval == nil && err == nil {
			return writv1.Forbidden.Errorf("this person may not decide the approval %s", request.ApprovalID)
		}
		return err
	})
	return approval, err
}

func (s *Service) listApprovals(ctx context.Context, caller writv1.Caller, request *writv1.ApprovalListRequest) (*writv1.ApprovalListReply, error) {
	limit, limitErr := pageSize(request.Limit)
	visible, visibleErr := s.visibleTo(caller)
	reader, err := s.reader(caller.Scope, request.Approver)
	if err = cmp.Or(limitErr, visibleErr, err); err != nil {
		return nil, err
	}
	reply := &writv1.ApprovalListReply{}
	return reply, s.ledger.read(ctx, func(u *unit) error {
		reply.Reset()
		ids, err := sqldb.Column[writv1.ApprovalID](u.tx, `SELECT id FROM issuer_approvals WHERE scope = $1 AND id > $2 AND pending_until > 0 AND pending_until > $3
			AND (thread_id = $4 OR $4 = '') ORDER BY id LIMIT $5`, string(caller.Scope), request.Cursor, int64(u.now), string(request.ThreadID), int64(maxPage+1))
		size := 0
		for i, id := range ids {
			if int64(len(reply.Approvals)) == limit || i == maxPage || size > maxPageBytes {
				reply.Cursor = string(ids[i-1])
				break
			}
			approval, err := reader.read(u, caller.Scope, id, false)
			if err != nil {
				return err
			}
			if approval != nil && visible(u.threads[approval.ThreadID]) {
				reply.Approvals, size = append(reply.Approvals, approval), size+proto.Size(approval)
			}
		}
		return err
	})
}

func (s *Service) countPending(ctx context.Context) (count float64, err error) {
	err = s.ledger.read(ctx, func(u *unit) error {
		_, err := u.tx.Get(`SELECT COUNT(*) FROM issuer_approvals WHERE pending_until > 0 AND pending_until > $1`, []any{int64(u.now)}, &count)
		return err
	})
	return count, err
}

const (
	defaultWait = 30 * writv1.Second
	maxWait     = 5 * writv1.Minute
	// recheckInterval covers news that was lost.
	recheckInterval = 5 * time.Second
)

func (s *Service) waitForApproval(ctx context.Context, caller writv1.Caller, request *writv1.ApprovalWaitRequest) (status *writv1.ApprovalStatus, err error) {
	if request.Timeout > maxWait {
		return nil, writv1.TooLarge.Errorf("timeout may be at most %s: wait again after that", maxWait)
	}
	changed := s.waiters.add(request.ApprovalID)
	defer s.waiters.remove(request.ApprovalID, changed)
	timeout := time.After(cmp.Or(request.Timeout, defaultWait).Std())
	for {
		err := s.ledger.read(ctx, func(u *unit) error {
			record, _, err := u.approval(caller.Scope, request.ApprovalID, false)
			if err != nil {
				return err
			}
			if agent := agentOf(caller); agent != "" && agent != record.Approval.Agent {
				return errNoApproval
			}
			status = statusOf(record.Approval)
			return nil
		})
		if err != nil || status.State != writv1.ApprovalPending {
			return status, err
		}
		select {
		case <-changed:
		case <-time.After(recheckInterval):
		case <-timeout:
			return status, nil
		case <-s.server.Stopping():
			return status, nil
		}
	}
}

// waiters wakes each approval.wait when any instance has news of its approval.
type waiters struct {
	mu      sync.Mutex
	waiting map[writv1.ApprovalID]map[chan struct{}]bool
}

func (w *waiters) add(id writv1.ApprovalID) chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting == nil {
		w.waiting = map[writv1.ApprovalID]map[chan struct{}]bool{}
	}
	if w.waiting[id] == nil {
		w.waiting[id] = map[chan struct{}]bool{}
	}
	changed := make(chan struct{}, 1)
	w.waiting[id][changed] = true
	return changed
}

func (w *waiters) remove(id writv1.ApprovalID, changed chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if delete(w.waiting[id], changed); len(w.waiting[id]) == 0 {
		delete(w.waiting, id)
	}
}

func (w *waiters) hear(message *nats.Msg) {
	var status writv1.ApprovalStatus
	if writv1.DecodeJSON(message.Data, &status) != nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for changed := range w.waiting[status.ApprovalID] {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}
