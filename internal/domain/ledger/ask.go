package ledger

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// latest is the thread's last approval about a call, or nil.
func (s *State) latest(thread *writv1.Thread, call writv1.Digest) *writv1.ApprovalRecord {
	for _, record := range slices.Backward(s.Approvals[thread.ThreadID]) {
		if record.Call == call {
			return record
		}
	}
	return nil
}

func (s *State) isPending(record *writv1.ApprovalRecord) bool {
	return record.GetApproval().GetState() == writv1.ApprovalPending && s.Now < record.Approval.ExpiresAt
}

func (s *State) pending(thread *writv1.Thread) (records []*writv1.ApprovalRecord) {
	for _, record := range s.Approvals[thread.ThreadID] {
		if s.isPending(record) {
			records = append(records, record)
		}
	}
	return records
}

// PlanDigest stands for a plan as a call's digest does for the call.
func PlanDigest(question *writv1.Question) writv1.Digest {
	return jsonvalue.Digest("plan", question.Approval.Agent, question.Approval.Purpose, question.Approval.Plan.String())
}

// RequestPlan puts a plan to a person, unless it is pending or was rejected. The state must have the thread's pending
// approvals and those with the plan's digest, with their tickets.
func (s *State) RequestPlan(bundle *policy.Bundle, caller writv1.Caller, asking ticket.Chain, question *writv1.Question) (*writv1.ApprovalStatus, error) {
	asked := &writv1.ApprovalRecord{Approval: question.Approval, Call: PlanDigest(question)}
	if Consent(bundle, asked).ReadsArguments() {
		return nil, writv1.InvalidRequest.Errorf("who may approve these actions depends on each call's arguments, so ask for the calls one by one")
	}
	if before := s.latest(asking.Thread, asked.Call).GetApproval(); before.GetState() == writv1.ApprovalRejected {
		return &writv1.ApprovalStatus{ApprovalID: before.ApprovalID, State: before.State}, nil
	} else if before != nil {
		given := s.Tickets[before.CapID].GetTicket()
		asked.Approval.RanBefore = before.RanBefore + given.GetUses() - given.GetUsesLeft()
	}
	id, err := s.ask(bundle, caller, asking, asked, question.Wait)
	return &writv1.ApprovalStatus{ApprovalID: id, State: writv1.ApprovalPending}, err
}

// ask puts a question to people, unless the latest one about the same call is still pending.
func (s *State) ask(bundle *policy.Bundle, caller writv1.Caller, asking ticket.Chain, asked *writv1.ApprovalRecord, wait writv1.Duration) (writv1.ApprovalID, error) {
	thread, approval, consent := asking.Thread, asked.Approval, Consent(bundle, asked)
	approval.People, approval.Approvers = consent.People, consent.Conditions()
	if waiting := s.latest(thread, asked.Call); s.isPending(waiting) {
		s.refresh(waiting, asked)
		return waiting.Approval.ApprovalID, nil
	}
	// A yes would have to put all that the call touches on a ticket.
	if err := ticket.Fits(ticket.GrantsFor(asked.Needs)); err != nil {
		return "", err
	}
	if len(s.pending(thread)) >= api.MaxPendingInThread {
		return "", writv1.TooLarge.Errorf("the thread has %d pending approvals, which is the limit", api.MaxPendingInThread)
	}
	if intent := approval.Intent; intent != nil {
		approval.Intent = &writv1.Intent{Action: intent.Action, Resource: intent.Resource, Description: mask.Text(intent.Description)}
	}
	size := int64(proto.Size(asked))
	if err := ticket.Room(thread, size); err != nil {
		return "", err
	}
	approval.ApprovalID, approval.State = writv1.NewApprovalID(), writv1.ApprovalPending
	approval.ThreadID, approval.AskingCapID, approval.Chain = thread.ThreadID, asking.Ticket().CapID, s.agents(asking, approval.Agent)
	approval.RequestedAt, approval.ExpiresAt = s.Now, min(s.Now.Add(wait), thread.ExpiresAt)
	thread.ApprovalCount++
	thread.StoredBytes += size
	s.ThreadChanged(thread)
	asked.Ordinal, asked.AskedBy, asked.PendingBytes = thread.ApprovalCount, caller.LogName(), int64(len(approval.Params))
	s.KnowApproval(asked)
	s.approvalChanged(asked)
	s.announce(thread, approval)

	event := s.approvalEvent(writv1.EventApprovalRequested, caller, thread, approval)
	event.ExpiresAt = approval.ExpiresAt
	for resource, label := range approval.Labels {
		if event.Labels == nil {
			event.Labels = writv1.Labels{}
		}
		event.Labels[writv1.Resource(mask.Text(string(resource)))] = mask.Text(label)
	}
	return approval.ApprovalID, nil
}

// refresh brings a pending approval up to date with who must answer, and why, since the policy may have changed.
func (s *State) refresh(waiting, asked *writv1.ApprovalRecord) {
	was, now := waiting.Approval, asked.Approval
	if slices.Equal(waiting.Rules, asked.Rules) && slices.Equal(was.Why, now.Why) && was.People == now.People && slices.Equal(was.Approvers, now.Approvers) {
		return
	}
	waiting.Rules, waiting.Limits, waiting.OverLimit = asked.Rules, asked.Limits, asked.OverLimit
	was.Why, was.People, was.Approvers = now.Why, now.People, now.Approvers
	s.approvalChanged(waiting)
}

// MaxHandoffsShown bounds how far back an approval's chain of agents goes.
const MaxHandoffsShown = 16

// HandedOffFrom is the ticket that was given up for a chain's root, if there is one.
func HandedOffFrom(chain ticket.Chain) writv1.CapID {
	if root := chain.Records[0].Ticket; root.Origin == writv1.OriginHandoff {
		return root.Parent
	}
	return ""
}

// agents lists who held the task on its way to the last, through derivations and the hand-offs that the state has.
func (s *State) agents(chain ticket.Chain, last writv1.AgentName) []writv1.AgentName {
	agents := append(chain.Agents(), last)
	for range MaxHandoffsShown {
		earlier, err := s.Chain(AnyScope, HandedOffFrom(chain))
		if err != nil {
			break
		}
		chain, agents = earlier, append(earlier.Agents(), agents...)
	}
	return slices.Compact(agents)
}

func (s *State) approvalEvent(kind writv1.EventKind, caller writv1.Caller, thread *writv1.Thread, approval *writv1.Approval) *writv1.Event {
	event := s.Happened(kind, caller, thread)
	event.ApprovalID, event.CapID, event.AgentID = approval.ApprovalID, approval.AskingCapID, approval.Agent
	event.Tool, event.Action, event.Resources, event.Purpose = approval.Tool, approval.Action, mask.Resources(approval.Resources), approval.Purpose
	if approval.Plan != nil {
		event.Detail = fmt.Sprintf("a plan of up to %d calls in %s", approval.Plan.Uses, approval.Plan.TTL)
	}
	return event
}

func (s *State) approvalChanged(record *writv1.ApprovalRecord) {
	put(&s.Changes.Approvals, record, true)
}

// Status is what those who wait for an approval are told.
func Status(approval *writv1.Approval) *writv1.ApprovalStatus {
	return &writv1.ApprovalStatus{ApprovalID: approval.ApprovalID, State: approval.State, Ended: approval.Ended, Reason: approval.Reason}
}

func (s *State) announce(thread *writv1.Thread, approval *writv1.Approval) {
	s.Changes.News = append(s.Changes.News, News{thread.Scope, Status(approval)})
}

// conclude takes an approval to a state other than pending. Its arguments are then kept only masked.
func (s *State) conclude(thread *writv1.Thread, record *writv1.ApprovalRecord, state writv1.ApprovalState) {
	if record.PendingBytes > 0 {
		thread.StoredBytes -= record.PendingBytes
		s.ThreadChanged(thread)
	}
	if record.MaskedParams != nil {
		record.Approval.Params = record.MaskedParams
	}
	record.Approval.State, record.MaskedParams, record.PendingBytes = state, nil, 0
	s.approvalChanged(record)
	s.announce(thread, record.Approval)
}

func (s *State) expire(thread *writv1.Thread, record *writv1.ApprovalRecord, why writv1.ApprovalEnd) {
	record.Approval.Ended = why
	s.conclude(thread, record, writv1.ApprovalExpired)
}

// Lapse ends those of a thread's approvals that nobody answered in time.
func (s *State) Lapse(thread *writv1.Thread) {
	for _, record := range s.Approvals[thread.ThreadID] {
		if record.Approval.State == writv1.ApprovalPending && !s.isPending(record) {
			s.expire(thread, record, writv1.EndedUnanswered)
		}
	}
}
