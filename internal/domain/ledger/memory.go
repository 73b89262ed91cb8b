package ledger

import (
	"fmt"

	"github.com/writ/writ/internal/domain/decide"
	"github.com/writ/writ/internal/domain/decisionid"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/proto/writv1"
)

// The gates that the ledger adds to a trace.
const (
	GateLedger = "ledger"
	GateLimit  = "limit"
)

// imaginedHost asks for every decision that Finish makes, and imaginedIDs names them.
const imaginedHost writv1.CallerName = "tool/imagined"

var imaginedIDs = decisionid.NewKey(nil)

// KnowChain takes in a ticket that has already been issued, with its ancestors and its thread.
func (s *State) KnowChain(chain ticket.Chain) {
	put(&s.Threads, chain.Thread.ThreadID, chain.Thread)
	for _, record := range chain.Records {
		put(&s.Tickets, record.Ticket.CapID, record)
	}
}

// Finish does in memory what a verifier and the issuer do with a verdict. The state must have the check's ticket, which
// the request must name. If the check has a trace, it gains the ledger's steps.
func (s *State) Finish(check decide.Check, v *decide.Verdict) (*writv1.VerifyReply, error) {
	if !Needed(check, v) {
		return &writv1.VerifyReply{Decision: v.Reason.Decision(), Reason: v.Reason, Hint: v.Hint}, nil
	}
	if check.Trace != nil {
		for _, limit := range v.Limits {
			usage, room := Usage(s.Counts[limit.CountID], limit, s.Now), fits(livePeriods(s.Counts[limit.CountID], limit.Window, s.Now), limit, v.Spends)
			if !room {
				usage.RoomAt = roomAt(s.Counts[limit.CountID], limit, v.Spends, s.Now)
			}
			check.Trace.Gate(GateLimit, room, "%s", usage.Describe())
		}
	}
	claim, event := &writv1.Claim{}, &writv1.Event{}
	FillClaim(claim, imaginedHost, check, v)
	reply, err := s.Commit(Setting{Scope: check.Thread.Scope, Bundle: check.Bundle, IDs: imaginedIDs}, claim, event)
	if err != nil {
		return nil, err
	}
	if account := Account(event); check.Trace != nil && account != "" && event.Reason != writv1.ReasonLimitExceeded {
		check.Trace.Gate(GateLedger, event.Reason == writv1.ReasonOK, "%s", account)
	}
	return reply, nil
}

// Account says what the ledger added to a decision, from its event. It is empty if the ledger had nothing to say.
func Account(decision *writv1.Event) string {
	switch reason := decision.Reason; {
	case reason == writv1.ReasonDuplicate:
		return "its idempotency key had been allowed before"
	case reason == writv1.ReasonExhausted:
		return "the ticket or one above it had no uses left"
	case reason == writv1.ReasonBudgetExceeded && decision.Detail != "":
		return decision.Detail
	case reason == writv1.ReasonBudgetExceeded:
		return "the call spent more than was left of a budget"
	case reason == writv1.ReasonOK && decision.ApprovalID != "":
		return fmt.Sprintf("it had been approved, in %s", decision.ApprovalID)
	case reason == writv1.ReasonOK && decision.Asked != nil:
		return "the tool host was told to ask its user"
	case decision.Limit != nil:
		return decision.Limit.Describe()
	}
	return ""
}
