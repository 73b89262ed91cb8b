package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/writ/writ/internal/domain/decisionid"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/proto/writv1"
)

// Setting is what all the claims of one scope are committed with.
type Setting struct {
	Scope writv1.Scope
	// Bundle is the policy that the claims were decided under. Only a claim with a question needs it.
	Bundle *policy.Bundle
	IDs    decisionid.Key
}

// ErrStale means that the thread gained a mark after the claim was decided, so the call must be decided again.
var ErrStale = errors.New("the thread has gained a mark since the call was decided")

// commit is one claim on its way to an answer.
type commit struct {
	*State
	Setting
	claim     *writv1.Claim
	caller    writv1.Caller
	event     *writv1.Event
	thread    *writv1.Thread
	presented ticket.Chain
}

// Commit finishes a decision. It gives the first reason that applies, makes the changes that follow, and completes
// and records the decision's event, which is masked and so never bears on the outcome.
// The reply lacks the arguments. The error is ErrStale or a writv1.Failure.
//
// The state must have the presented ticket's chain; the claim's key and the call that holds it; its attempt's latest
// call, with any approved ticket; its limits' counts; and if it has a question, the thread's pending and standing
// approvals and those about the same call, with their tickets.
func (s *State) Commit(in Setting, claim *writv1.Claim, event *writv1.Event) (*writv1.VerifyReply, error) {
	if claim.Final {
		return s.Record(in.Scope, event).Reply(claim.Hint), nil
	}
	presented, err := s.Chain(in.Scope, claim.CapID)
	if err != nil {
		return nil, err
	}
	c := commit{State: s, Setting: in, claim: claim, caller: claim.Caller.In(in.Scope), event: event, thread: presented.Thread, presented: presented}
	return c.run()
}

func (c *commit) run() (*writv1.VerifyReply, error) {
	claim, account := c.claim, c.presented.Account()
	c.event.UsesBefore = account.UsesLeft()
	c.event.UsesAfter = c.event.UsesBefore
	if c.presented.Revoked() {
		return c.refuse(writv1.ReasonRevoked, ""), nil
	}
	if reply := c.repeat(); reply != nil {
		return reply, nil
	}
	switch first := c.Keys[c.key()].GetDecisionID(); {
	case first != "":
		c.event.FirstDecisionID = first
		if call := c.Calls[first]; call != nil {
			c.event.Outcome = call.Outcome
		}
		return c.refuse(writv1.ReasonDuplicate, ""), nil
	case account.Exhausted():
		return c.refuse(writv1.ReasonExhausted, ""), nil
	case claim.Reason.Decision() == writv1.Deny:
		extend(c.State, c.thread, &c.thread.Watched, claim.Related)
		c.event.Watched = claim.Related
		return c.refuse(claim.Reason, claim.Hint), nil
	case slices.Contains(c.thread.Rejected, claim.Call):
		return c.refuse(writv1.ReasonPolicyDenied, ""), nil
	case c.stale():
		c.Invalidate(c.thread)
		return nil, ErrStale
	case !account.Affords(claim.Spends):
		c.event.Detail = shortfall(account, claim.Spends)
		return c.refuse(writv1.ReasonBudgetExceeded, ""), nil
	}
	over := c.overLimit()
	if over != nil {
		c.event.Limit = Usage(c.Counts[over.CountID], over, c.Now)
		c.event.Limit.RoomAt = roomAt(c.Counts[over.CountID], over, claim.Spends, c.Now)
	}
	switch {
	case over != nil && !over.Confirms:
		return c.refuse(writv1.ReasonLimitExceeded, over.Hint), nil
	case over == nil && claim.Reason == writv1.ReasonOK:
		return c.allow(nil, nil), nil
	}
	return c.confirm(over)
}

// stale reports whether a call that sets a new mark was decided by marks that are no longer all the thread's. A call
// that sets none can be taken to have come before whatever did.
func (c *commit) stale() bool {
	marks, seen := c.thread.Marks, int(c.claim.MarksSeen)
	if len(marks) <= seen || (!c.claim.MarksRead && len(marks) < policy.FullThread) {
		return false
	}
	return Lacking(marks[:seen], c.claim.Marks) != nil
}

// overLimit gives a limit that has no room for the call: one that denies if there is any, or else one that asks.
func (c *commit) overLimit() (over *writv1.LimitClaim) {
	for _, limit := range c.claim.Limits {
		if !fits(livePeriods(c.Counts[limit.CountID], limit.Window, c.Now), limit, c.claim.Spends) && (over == nil || (over.Confirms && !limit.Confirms)) {
			over = limit
		}
	}
	return over
}

// refuse records a decision that spends nothing.
func (c *commit) refuse(reason writv1.Reason, hint string) *writv1.VerifyReply {
	c.event.Decide(reason)
	c.event.DecisionID = decisionid.Refused()
	return c.Record(c.Scope, c.event).Reply(hint)
}

// allow draws on the presented ticket, on the limits and, if there is one, on the approved ticket. ask is why the
// tool host must put the call to its user.
func (c *commit) allow(approved *writv1.TicketRecord, ask []string) *writv1.VerifyReply {
	claim, event := c.claim, c.event
	if claim.Preview {
		return Previewed()
	}
	call := &writv1.CallRecord{Presented: claim.CapID, IdempotencyKey: claim.IdempotencyKey, Ask: ask}
	account, spent := c.presented.Account(), claim.CapID
	if approved != nil {
		account.Records = append(slices.Clip(account.Records), approved)
		spent = approved.Ticket.CapID
		call.Approved, event.PresentedCapID = spent, claim.CapID
	}
	event.UsesBefore = account.UsesLeft()
	account.Draw(claim.Spends)
	c.accountChanged(account, claim.Spends)
	for _, limit := range claim.Limits {
		c.count(c.Scope, limit, claim.Spends)
	}
	added := c.Mark(c.thread, claim.Marks)
	call.DecisionID = c.IDs.Allowed(c.caller, spent)
	if approved != nil || ask != nil {
		call.Consent = c.consentDigest()
		c.Changes.Runs = append(c.Changes.Runs, Run{c.thread.ThreadID, claim.Call, call.DecisionID})
	}
	c.remember(call)
	if waiting := c.latest(c.thread, claim.Call); c.isPending(waiting) {
		c.expire(c.thread, waiting, writv1.EndedRan)
	}

	event.Decide(writv1.ReasonOK)
	event.DecisionID, event.CapID, event.Asked = call.DecisionID, spent, ask
	event.UsesAfter, event.Spent, event.Marks = account.UsesLeft(), claim.Spends, added
	return c.Record(c.Scope, event).Reply("")
}

// Previewed is the answer to a preview of a call that would be allowed. It has nothing to run or settle.
func Previewed() *writv1.VerifyReply {
	return &writv1.VerifyReply{Decision: writv1.Allow, Reason: writv1.ReasonOK, Preview: true}
}

// accountChanged notes that a call drew on an account or gave back to it.
func (s *State) accountChanged(account ticket.Account, spends writv1.Budgets) {
	for _, record := range account.Records {
		if t := record.Ticket; t.UsesLeft != nil || (len(t.BudgetsLeft) > 0 && len(spends) > 0) {
			s.TicketChanged(record)
		}
	}
	if len(account.Thread.GetBudgetsLeft()) > 0 && len(spends) > 0 {
		s.ThreadChanged(account.Thread)
	}
}

// shortfall says, for the log, whose budget a call does not fit.
func shortfall(account ticket.Account, spends writv1.Budgets) string {
	for _, draw := range accountDraws(account, spends) {
		if draw.Budget != "" && draw.Takes.Cmp(draw.Left) > 0 {
			whose := "the thread"
			if draw.From == writv1.DrawTicket {
				whose = "the ticket " + string(draw.CapID)
			}
			return fmt.Sprintf("the call spends %s %s, and %s has %s left", draw.Takes, draw.Budget, whose, draw.Left)
		}
	}
	left := account.BudgetsLeft()
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(spends)), func(name writv1.BudgetName) bool { return left[name] != "" })
	return fmt.Sprintf("the call spends %s, and the ticket and its thread have budgets, but none of that name", cmp.Or(names...))
}
