package issuer

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/writ/writ/internal/domain/ledger"
	"github.com/writ/writ/proto/writv1"
)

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
			status = ledger.Status(u.Shown(record))
			if caller.Role == writv1.RoleAgent {
				status.Reason = ""
			}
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
	delete(w.waiting[id], changed)
	if len(w.waiting[id]) == 0 {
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
