package ledger

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// confirm allows a call that people have approved, and otherwise asks. over is the limit that the call is past, if any.
func (c *commit) confirm(over *writv1.LimitClaim) (*writv1.VerifyReply, error) {
	claim, question := c.claim, c.claim.Question
	asked := &writv1.ApprovalRecord{
		Approval: proto.CloneOf(question.Approval), Call: claim.Call, Needs: question.Needs, UseWithin: question.UseWithin,
		Rules: question.Rules, Spends: claim.Spends, Limits: claim.Limits, OverLimit: over != nil,
	}
	if masked := c.event.AllowedParams; !bytes.Equal(masked, asked.Approval.Params) {
		asked.MaskedParams, asked.MaskedBytes = masked, int64(len(masked))
	}
	hint := claim.Hint
	if over != nil {
		asked.Approval.Why = append(asked.Approval.Why, fmt.Sprintf("The call is over the limit %s.", over.Limit))
		hint = cmp.Or(hint, over.Hint)
	}
	if given, approved := c.approval(asked); approved != nil {
		c.event.ApprovalID = given.Approval.ApprovalID
		return c.allow(approved, nil), nil
	}
	if c.lapsedPlanCovers(asked) {
		asked.Approval.Why = append(asked.Approval.Why, "An earlier yes covered calls like this, but the thread has since gained a mark or had a related call denied.")
	}
	if claim.HostAsks && asked.Approval.Risk != writv1.RiskHigh && c.thread.ActorID == "" && Consent(c.Bundle, asked).UserAlone() {
		return c.allow(nil, asked.Approval.Why), nil
	}
	id, err := c.ask(c.Bundle, c.caller, c.presented, asked, question.Wait)
	if failure, refused := errors.AsType[*writv1.Failure](err); refused {
		event := c.Happened(writv1.EventRequestRefused, c.caller, c.thread)
		event.CapID, event.AgentID, event.Tool, event.Operation = claim.CapID, c.event.AgentID, c.event.Tool, api.Verify.Name
		event.Code, event.Detail = failure.Code, failure.Message
		return nil, err
	}
	c.event.ApprovalID = id
	return c.refuse(writv1.ReasonApprovalRequired, hint), nil
}

// consentDigest stands for who must say yes to the claim's call. It is empty if the claim has no question.
func (c *commit) consentDigest() writv1.Digest {
	question := c.claim.Question
	if question == nil {
		return ""
	}
	consent := Consent(c.Bundle, &writv1.ApprovalRecord{Approval: question.Approval, Needs: question.Needs, Rules: question.Rules})
	return jsonvalue.Digest(question.Approval.Risk, consent.People, consent.UserAlone(), consent.Conditions())
}

// approval finds a live ticket that people gave for this call alone, or else for calls like it.
func (c *commit) approval(asked *writv1.ApprovalRecord) (*writv1.ApprovalRecord, *writv1.TicketRecord) {
	if own := c.latest(c.thread, asked.Call); own != nil && (own.OverLimit || !asked.OverLimit) {
		if given := c.live(own.Approval.CapID); given != nil && c.consented(c.Bundle, c.thread, asked, own) {
			return own, given
		}
	}
	for _, record := range c.Approvals[c.thread.ThreadID] {
		given := c.live(record.Standing)
		if given != nil && record.History == history(c.thread) && standingAccount(given).Affords(asked.Spends) &&
			c.covers(c.Bundle, c.thread, record, asked) {
			return record, given
		}
	}
	return nil, nil
}

// lapsedPlanCovers reports whether a plan or "more" would cover the call but for what has happened in the thread since.
func (c *commit) lapsedPlanCovers(asked *writv1.ApprovalRecord) bool {
	return slices.ContainsFunc(c.Approvals[c.thread.ThreadID], func(record *writv1.ApprovalRecord) bool {
		return c.live(record.Standing) != nil && record.History != history(c.thread) && c.covers(c.Bundle, c.thread, record, asked)
	})
}

// live gives a ticket that can be drawn on, or nil.
func (s *State) live(id writv1.CapID) *writv1.TicketRecord {
	if chain, err := s.Chain(AnyScope, id); err == nil && chain.State(s.Now) == writv1.TicketLive {
		return chain.Leaf()
	}
	return nil
}

func standingAccount(given *writv1.TicketRecord) ticket.Account {
	return ticket.Account{Records: []*writv1.TicketRecord{given}}
}

// history measures what has happened in a thread that can make a call need a person. It only grows.
func history(thread *writv1.Thread) int64 { return int64(len(thread.Marks) + len(thread.Watched)) }

// covers reports whether a plan or "more" speaks for a call, whatever is left of it.
func (s *State) covers(bundle *policy.Bundle, thread *writv1.Thread, standing, asked *writv1.ApprovalRecord) bool {
	given, call := standing.Approval, asked.Approval
	if asked.OverLimit || call.Plan != nil || given.Agent != call.Agent || given.Purpose != call.Purpose ||
		(given.Plan == nil && given.Tool != call.Tool) || (call.Risk == writv1.RiskHigh && given.Risk != writv1.RiskHigh) {
		return false
	}
	covering := ticket.NewCovering(bundle.Types(), s.Tickets[standing.Standing].Ticket.Grants)
	for _, need := range asked.Needs {
		if covering.Cover(need.Action, need.Resource) != ticket.Covered {
			return false
		}
	}
	return s.consented(bundle, thread, asked, standing)
}

// consented reports whether enough of the people who gave a yes could approve the asked call now.
func (s *State) consented(bundle *policy.Bundle, thread *writv1.Thread, asked, given *writv1.ApprovalRecord) bool {
	consent := Consent(bundle, asked)
	return s.admitted(consent, thread, asked, given.Approvers) >= consent.People
}

func (s *State) admitted(consent policy.Consent, thread *writv1.Thread, asked *writv1.ApprovalRecord, people []writv1.JSON) (n int64) {
	for _, person := range people {
		if consent.Admits(thread, asked.Approval, person, s.Now) {
			n++
		}
	}
	return n
}

// Consent is who must say yes to a call or a plan under a policy.
func Consent(bundle *policy.Bundle, record *writv1.ApprovalRecord) policy.Consent {
	var actions []writv1.Action
	for _, grant := range record.Approval.GetPlan().GetGrants() {
		actions = append(actions, grant.Actions...)
	}
	if record.Approval.Plan == nil {
		actions = append(actions, record.Approval.Action)
	}
	for _, need := range record.Needs {
		if !slices.Contains(actions, need.Action) {
			actions = append(actions, need.Action)
		}
	}
	return bundle.Consent(record.Approval.Tool, actions, record.Rules)
}
