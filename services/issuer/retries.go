package issuer

import (
	"context"
	"errors"

	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/proto/writv1"
)

// replay gives an attempt its first answer again, if that call is unsettled and still passes but for its own spending.
func (f *finish) replay() (*writv1.VerifyReply, error) {
	if f.attempt == "" {
		return nil, nil
	}
	call, err := f.lastAttempt()
	if call == nil || call.Outcome != "" || (f.claim.Question != nil && call.Approved == "") {
		return nil, err
	}
	if call.Approved != "" {
		approved, err := f.chain(anyScope, call.Approved)
		if err != nil || approved.Usable(f.now) != nil {
			return nil, err
		}
		f.event.CapID = call.Approved
	}
	extend(f.unit, f.presented.Thread, &f.presented.Thread.Marks, f.claim.Marks)
	f.event.Decide(writv1.ReasonOK)
	f.event.DecisionID = call.DecisionID
	return f.event.Reply(""), nil
}

// remember keeps an allow that can be asked for again or given back, and takes its key.
func (f *finish) remember(call *writv1.CallRecord, key *writv1.KeyRecord) error {
	thread := f.presented.Thread
	if call.IdempotencyKey == "" {
		return f.keepAttempt(call)
	}
	key.DecisionID = call.DecisionID
	if err := f.storeKey(thread, call.IdempotencyKey, key); err != nil {
		return err
	}
	return f.storeCall(thread, call, f.attempt)
}

// key gives an empty record for a key that is new or left out.
func (u *unit) key(thread *writv1.Thread, name writv1.IdempotencyKey) (key *writv1.KeyRecord, err error) {
	if key = (&writv1.KeyRecord{}); name != "" {
		_, err = u.load(key, `SELECT record FROM issuer_idempotency_keys WHERE thread_id = $1 AND name = $2`, string(thread.ThreadID), string(name))
	}
	return key, err
}

func (u *unit) storeKey(thread *writv1.Thread, name writv1.IdempotencyKey, key *writv1.KeyRecord) error {
	return u.store(key, `INSERT INTO issuer_idempotency_keys (record, thread_id, name) VALUES ($1, $2, $3)
		ON CONFLICT (thread_id, name) DO UPDATE SET record = excluded.record`, string(thread.ThreadID), string(name))
}

// call finds an allow that had a key or an approval. It gives an empty record for one that left none.
func (u *unit) call(thread *writv1.Thread, id writv1.DecisionID) (*writv1.CallRecord, error) {
	call := &writv1.CallRecord{DecisionID: id}
	_, err := u.load(call, `SELECT record FROM issuer_calls WHERE thread_id = $1 AND decision_id = $2`, string(thread.ThreadID), string(id))
	return call, err
}

func (u *unit) storeCall(thread *writv1.Thread, call *writv1.CallRecord, attempt string) error {
	return u.store(call, `INSERT INTO issuer_calls (record, thread_id, decision_id, attempt) VALUES ($1, $2, $3, $4)
		ON CONFLICT (thread_id, decision_id) DO UPDATE SET record = excluded.record`, string(thread.ThreadID), string(call.DecisionID), attempt)
}

func (s *Service) settle(ctx context.Context, caller writv1.Caller, request *writv1.SettleRequest) (*writv1.SettleReply, error) {
	spent, authentic := s.decisions.Open(caller, request.DecisionID)
	reply := &writv1.SettleReply{}
	// An outcome is taken even while the journal is full, since the call has happened.
	return reply, s.ledger.write(ctx, func(u *unit) error {
		chain, err := u.chain(caller.Scope, spent)
		if errors.Is(err, writv1.NotFound) {
			return writv1.NotFound.Errorf("there is no allow with this decision_id in this scope; only an allow is settled")
		}
		if err != nil {
			return err
		}
		if !authentic {
			return refusal(chain, writv1.Forbidden.Errorf("a decision is settled by the caller that asked for it"))
		}
		call, err := u.callOn(chain, request.DecisionID)
		if err != nil {
			return err
		}
		if call.Outcome != "" {
			return writv1.AlreadyDecided.Errorf("the decision was already settled as %s", call.Outcome)
		}
		call.Outcome = request.Outcome
		if reply.Restored, err = u.restore(chain, call); err != nil {
			return err
		}
		event := u.happened(writv1.EventSettled, caller, chain.Thread)
		event.CapID, event.DecisionID, event.Outcome, event.Restored = spent, call.DecisionID, call.Outcome, new(reply.Restored)
		if call.Approved != "" {
			event.PresentedCapID = call.Presented
		}
		return u.storeOutcome(chain, call)
	})
}

// restore gives back what a call that never reached its tool drew, once per key.
func (u *unit) restore(spent ticket.Chain, call *writv1.CallRecord) (bool, error) {
	if call.Outcome != writv1.OutcomeNotReached || call.IdempotencyKey == "" {
		return false, nil
	}
	key, err := u.key(spent.Thread, call.IdempotencyKey)
	if err != nil || key.Restored {
		return false, err
	}
	presented, err := u.chain(anyScope, call.Presented)
	if err != nil {
		return false, err
	}
	account := presented.Account()
	if call.Approved != "" {
		account.Records = append(account.Records, spent.Leaf())
	}
	account.Restore(call.Spent)
	u.moved(account, call.Spent)
	return true, u.storeKey(spent.Thread, call.IdempotencyKey, &writv1.KeyRecord{Restored: true})
}
