package issuer

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/writ/writ/internal/domain/decisionid"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// commit finishes a batch of one scope's checks in one transaction.
func (s *Service) commit(ctx context.Context, request *writv1.CommitRequest) (*writv1.CommitReply, error) {
	scope := request.Scope
	if err := s.ledger.outbox.Backlog(scope); err != nil {
		return nil, err
	}
	var bundle *policy.Bundle
	if slices.ContainsFunc(request.Claims, func(c *writv1.Claim) bool { return c.Question != nil }) {
		var err error
		if bundle, err = s.policy(scope); err != nil {
			return nil, err
		}
	}
	reply := &writv1.CommitReply{Results: make([]*writv1.CommitReply_Result, len(request.Claims))}
	events := takeEvents(len(request.Claims))
	defer spareEvents.Put(events)
	return reply, s.ledger.writeMany(bus.WithCaller(ctx, writv1.Caller{Scope: scope}), len(request.Claims), func(u *unit) error {
		events, results := *events, make([]writv1.CommitReply_Result, len(request.Claims))
		clear(events)
		tickets := make([]writv1.CapID, len(events))
		for i, claim := range request.Claims {
			if err := writv1.DecodeBinary(claim.Event, &events[i]); err != nil {
				return err
			}
			tickets[i] = events[i].CapID
		}
		if err := u.expect(tickets); err != nil {
			return err
		}
		for i, claim := range request.Claims {
			f := finish{unit: u, claim: claim, bundle: bundle, ids: s.decisions, event: &events[i]}
			answer, err := f.run(scope)
			failure, refused := errors.AsType[*writv1.Failure](err)
			if err != nil && !refused {
				return err
			}
			results[i].Reply, results[i].Failure, reply.Results[i] = answer, failure, &results[i]
		}
		return nil
	})
}

// spareEvents holds the events of earlier batches. An event is large, and memory that was just used is quick.
var spareEvents = sync.Pool{New: func() any { return new([]writv1.Event) }}

func takeEvents(n int) *[]writv1.Event {
	events := spareEvents.Get().(*[]writv1.Event)
	*events = slices.Grow((*events)[:0], n)[:n]
	return events
}

// finish is the ledger's part of one decision.
type finish struct {
	*unit
	claim  *writv1.Claim
	caller writv1.Caller
	bundle *policy.Bundle
	ids    decisionid.Key

	presented ticket.Chain
	event     *writv1.Event
	attempt   string
}

// run gives the first reason that applies, in the order of the contract.
func (f *finish) run(scope writv1.Scope) (_ *writv1.VerifyReply, err error) {
	claim := f.claim
	if claim.Final {
		return f.record(scope, f.event).Reply(claim.Hint), nil
	}
	if f.presented, err = f.chain(scope, f.event.CapID); err != nil {
		return nil, err
	}
	f.caller, f.attempt = f.event.Caller.In(scope), attemptOf(claim, f.event)
	thread, account := f.presented.Thread, f.presented.Account()
	f.event.UsesBefore = account.UsesLeft()
	f.event.UsesAfter = f.event.UsesBefore
	if f.presented.Revoked() {
		return f.refuse(writv1.ReasonRevoked), nil
	}
	if reply, err := f.replay(); reply != nil || err != nil {
		return reply, err
	}
	key, err := f.key(thread, claim.IdempotencyKey)
	if err != nil {
		return nil, err
	}
	switch {
	case key.DecisionID != "":
		first, err := f.call(thread, key.DecisionID)
		f.event.FirstDecisionID, f.event.Outcome = key.DecisionID, first.Outcome
		return f.refuse(writv1.ReasonDuplicate), err
	case account.Exhausted():
		return f.refuse(writv1.ReasonExhausted), nil
	case f.event.Decision == writv1.Deny:
		extend(f.unit, thread, &thread.Watched, claim.Related)
		f.event.Watched = claim.Related
		return f.refuse(f.event.Reason), nil
	case slices.Contains(thread.Rejected, claim.Call):
		return f.refuse(writv1.ReasonPolicyDenied), nil
	case !account.Affords(claim.Spends):
		return f.refuse(writv1.ReasonBudgetExceeded), nil
	case claim.Question == nil:
		return f.allow(key, nil)
	}
	return f.confirm(key)
}

// refuse records a decision that spends nothing.
func (f *finish) refuse(reason writv1.Reason) *writv1.VerifyReply {
	hint := ""
	if reason == f.event.Reason {
		hint = f.claim.Hint
	}
	f.event.Decide(reason)
	f.event.DecisionID = decisionid.Refused()
	return f.record(f.caller.Scope, f.event).Reply(hint)
}

// confirm allows a call that a person has approved, and otherwise asks.
func (f *finish) confirm(key *writv1.KeyRecord) (*writv1.VerifyReply, error) {
	f.claim.Question.Approval.Agent = f.event.AgentID
	latest, err := f.latestApproval(f.presented.Thread, f.claim.Call)
	if err != nil {
		return nil, err
	}
	approved, err := f.approved(latest)
	if err != nil {
		return nil, err
	}
	if approved != nil {
		return f.allow(key, approved)
	}
	if f.event.ApprovalID, err = f.ask(f.caller, f.presented, f.claim.Call, f.claim.Question, latest); err != nil {
		if failure, refused := errors.AsType[*writv1.Failure](err); refused {
			event := f.happened(writv1.EventRequestRefused, f.caller, f.presented.Thread)
			event.CapID, event.AgentID, event.Tool, event.Operation = f.event.CapID, f.event.AgentID, f.event.Tool, api.Verify.Name
			event.Code, event.Detail = failure.Code, failure.Message
		}
		return nil, err
	}
	return f.refuse(writv1.ReasonApprovalRequired), nil
}

// approved finds a live ticket that a person gave for this call alone, or else for calls like it.
func (f *finish) approved(latest *writv1.ApprovalRecord) (*ticket.Chain, error) {
	if id := latest.GetApproval().GetCapID(); id != "" {
		chain, err := f.chain(anyScope, id)
		if err != nil || chain.State(f.now) == writv1.TicketLive {
			f.event.ApprovalID = latest.Approval.ApprovalID
			return &chain, err
		}
	}
	standing, err := f.standingApprovals(f.presented.Thread)
	if err != nil {
		return nil, err
	}
	for _, record := range standing {
		chain, err := f.chain(anyScope, record.Standing)
		if err != nil || (chain.State(f.now) == writv1.TicketLive && chain.Account().Affords(f.claim.Spends) && f.extendsTo(record, chain.Ticket())) {
			f.event.ApprovalID = record.Approval.ApprovalID
			return &chain, err
		}
	}
	return nil, nil
}

// extendsTo reports whether a standing approval speaks for the call. It does not once the thread has a mark or a
// watched action that the person did not know of, or if the person could not approve this very call.
func (f *finish) extendsTo(record *writv1.ApprovalRecord, standing *writv1.Ticket) bool {
	given, asked, thread := record.Approval, f.claim.Question.Approval, f.presented.Thread
	if given.Agent != asked.Agent || given.Purpose != asked.Purpose || record.History != history(thread) ||
		(given.Plan == nil && given.Tool != asked.Tool) || (asked.Risk == writv1.RiskHigh && given.Risk != writv1.RiskHigh) {
		return false
	}
	covering := ticket.NewCovering(f.bundle.Types(), standing.Grants)
	for _, need := range f.claim.Question.Needs {
		if covering.Cover(need.Action, need.Resource) != ticket.Covered {
			return false
		}
	}
	return mayApprove(f.bundle, thread, &writv1.ApprovalRecord{Approval: asked, Needs: f.claim.Question.Needs}, record.Approver, f.now)
}

// allow draws on the presented ticket and, if there is one, on the approved ticket.
func (f *finish) allow(key *writv1.KeyRecord, approved *ticket.Chain) (*writv1.VerifyReply, error) {
	claim, event, thread := f.claim, f.event, f.presented.Thread
	call := &writv1.CallRecord{Presented: event.CapID, Spent: claim.Spends, IdempotencyKey: claim.IdempotencyKey}
	account := f.presented.Account()
	if approved != nil {
		account.Records = append(slices.Clip(account.Records), approved.Leaf())
		call.Approved = approved.Ticket().CapID
		event.CapID, event.PresentedCapID = call.Approved, call.Presented
	}
	event.UsesBefore = account.UsesLeft()
	account.Draw(claim.Spends)
	f.moved(account, claim.Spends)
	event.Decide(writv1.ReasonOK)
	event.UsesAfter, event.Spent, event.Marks = account.UsesLeft(), claim.Spends, extend(f.unit, thread, &thread.Marks, claim.Marks)
	event.DecisionID = f.ids.Allowed(f.caller, event.CapID)
	call.DecisionID = event.DecisionID
	if approved != nil {
		if err := f.noteRun(); err != nil {
			return nil, err
		}
	}
	return f.record(f.caller.Scope, event).Reply(""), f.remember(call, key)
}
