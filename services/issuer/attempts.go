package issuer

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/proto/writv1"
)

// maxHeldAttempts is how many allows stand in a ticket's own record, which a call has to read and write anyway.
// Most tickets make no more. With the next, or with one that needed an approval, they all move to issuer_calls.
const maxHeldAttempts = 8

// attemptOf names one execution of one call by one tool host. It is empty if the host gave no attempt id.
func attemptOf(claim *writv1.Claim, asked *writv1.Event) string {
	if claim.AttemptID == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(strings.Join([]string{
		string(asked.Caller), string(claim.AttemptID), string(claim.Call), string(asked.CapID), string(claim.IdempotencyKey),
	}, "\x00")))
	return writv1.IDEncoding.EncodeToString(sum[:20])
}

// lastAttempt gives the latest allow for the claim's attempt, or nil.
func (f *finish) lastAttempt() (*writv1.CallRecord, error) {
	if leaf := f.presented.Leaf(); leaf.HoldsAttempts && f.claim.IdempotencyKey == "" {
		for _, held := range slices.Backward(leaf.Attempts) {
			if held.Name == f.attempt {
				return asCall(leaf, held), nil
			}
		}
		return nil, nil
	}
	call := &writv1.CallRecord{}
	found, err := f.load(call, `SELECT record FROM issuer_calls WHERE thread_id = $1 AND attempt = $2 AND attempt <> '' ORDER BY decision_id DESC LIMIT 1`,
		string(f.presented.Thread.ThreadID), f.attempt)
	if !found || err != nil {
		return nil, err
	}
	return call, nil
}

func asCall(record *writv1.TicketRecord, held *writv1.Attempt) *writv1.CallRecord {
	return &writv1.CallRecord{DecisionID: held.DecisionID, Presented: record.Ticket.CapID, Outcome: held.Outcome}
}

// keepAttempt stores an allow that has no idempotency key, if it can be asked for again.
func (f *finish) keepAttempt(call *writv1.CallRecord) error {
	leaf, thread := f.presented.Leaf(), f.presented.Thread
	if f.attempt == "" {
		return nil
	}
	if leaf.HoldsAttempts {
		f.changedTickets[leaf.Ticket.CapID] = true
		if call.Approved == "" && len(leaf.Attempts) < maxHeldAttempts {
			leaf.Attempts = append(leaf.Attempts, &writv1.Attempt{Name: f.attempt, DecisionID: call.DecisionID})
			return nil
		}
		for _, held := range leaf.Attempts {
			if err := f.storeCall(thread, asCall(leaf, held), held.Name); err != nil {
				return err
			}
		}
		leaf.Attempts, leaf.HoldsAttempts = nil, false
	}
	return f.storeCall(thread, call, f.attempt)
}

func heldAttempt(record *writv1.TicketRecord, id writv1.DecisionID) *writv1.Attempt {
	for _, held := range record.Attempts {
		if held.DecisionID == id {
			return held
		}
	}
	return nil
}

// callOn is call for any allow on a ticket, wherever it stands.
func (u *unit) callOn(spent ticket.Chain, id writv1.DecisionID) (*writv1.CallRecord, error) {
	if held := heldAttempt(spent.Leaf(), id); held != nil {
		return asCall(spent.Leaf(), held), nil
	}
	return u.call(spent.Thread, id)
}

func (u *unit) storeOutcome(spent ticket.Chain, call *writv1.CallRecord) error {
	if held := heldAttempt(spent.Leaf(), call.DecisionID); held != nil {
		held.Outcome, u.changedTickets[spent.Ticket().CapID] = call.Outcome, true
		return nil
	}
	return u.storeCall(spent.Thread, call, "")
}
