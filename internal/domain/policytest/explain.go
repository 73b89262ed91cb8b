package policytest

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/writ/writ/internal/domain/decide"
	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/ledger"
	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/suspension"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/proto/writv1"
)

// Live is what a running writ knows beyond its policy. The zero value is a scope in which nothing has happened.
type Live struct {
	Scope       writv1.Scope
	Suspensions []*writv1.Suspension
	// Counts gives a count for each id.
	Counts func([]writv1.CountID) ([]*writv1.LimitCount, error)
}

// Explain shows how a hypothetical call would be decided at the given time, unless the request has its own.
func Explain(bundle *policy.Bundle, r *writv1.PolicyExplainRequest, now writv1.Time, live Live) (*writv1.Explanation, error) {
	if r.Agent == "" || r.Tool == "" {
		return nil, writv1.InvalidRequest.Errorf("give a decision_id, or the agent and tool of a hypothetical call")
	}
	for _, text := range []writv1.JSON{r.Params, r.User, r.Actor, r.Context} {
		if _, err := jsonvalue.ParseObject(text); err != nil {
			return nil, err
		}
	}
	now = cmp.Or(r.Now, now)
	thread := &writv1.Thread{Scope: live.Scope, User: r.User, Actor: r.Actor, Context: r.Context, Marks: r.Marks, ExpiresAt: math.MaxInt64}
	if len(r.User) == 0 {
		thread.User = defaultUser
	}
	purposes := r.Purposes
	if len(purposes) == 0 && r.Purpose != "" {
		purposes = []writv1.Purpose{r.Purpose}
	}
	record := assumedTicket(r.Agent, purposes)
	if len(r.Grants) > 0 {
		var err error
		if record, err = ticket.Issue(bundle, thread, ticket.Terms{Agent: writv1.AnyAgent, Grants: r.Grants, Purposes: purposes}, now); err != nil {
			return nil, err
		}
	}
	request := &writv1.VerifyRequest{Agent: r.Agent, Tool: r.Tool, Params: r.Params, Purpose: r.Purpose}
	thread.UserID, thread.ActorID = idOf(r.User), idOf(r.Actor)
	check := decide.Check{
		Bundle: bundle, Thread: thread, Ticket: record, Request: request, Now: now,
		Records: everyRecord(r.Record), Suspensions: suspension.NewSet(live.Suspensions...),
	}
	verdict, notes := traced(&check)
	if len(verdict.Limits) > 0 {
		if err := live.finish(check, &verdict); err != nil {
			return nil, err
		}
	}
	e := explanation(r.Tool, verdict, check.Trace)
	e.Notes = notes
	return e, nil
}

// finish puts a verdict through a copy of the ledger, which has the counts of its limits.
func (live Live) finish(check decide.Check, verdict *decide.Verdict) error {
	state := ledger.NewState(check.Now)
	state.KnowChain(ticket.Chain{Thread: check.Thread, Records: []*writv1.TicketRecord{check.Ticket}})
	check.Request.CapID = check.Ticket.Ticket.CapID
	if live.Counts != nil {
		ids := make([]writv1.CountID, len(verdict.Limits))
		for i, limit := range verdict.Limits {
			ids[i] = limit.CountID
		}
		counts, err := live.Counts(ids)
		if err != nil {
			return err
		}
		state.Counts = map[writv1.CountID]*writv1.LimitCount{}
		for i, count := range counts {
			state.Counts[ids[i]] = count
		}
	}
	reply, err := state.Finish(check, verdict)
	if err != nil {
		return err
	}
	verdict.Reason, verdict.Hint = reply.Reason, reply.Hint
	if reply.Decision == writv1.Deny {
		verdict.Params = nil
	}
	return nil
}

// idOf takes attributes that parse.
func idOf(person writv1.JSON) writv1.UserID {
	attributes, _ := jsonvalue.ParseObject(person)
	return policy.PersonID(attributes)
}

// assumedTicket has no grants, which makes explain give it those that the call needs.
func assumedTicket(agent writv1.AgentName, purposes []writv1.Purpose) *writv1.TicketRecord {
	return &writv1.TicketRecord{Ticket: &writv1.Ticket{Agent: agent, Purposes: purposes, ExpiresAt: math.MaxInt64}}
}

// traced completes a check, whose request's arguments must parse, and decides it with a trace.
func traced(check *decide.Check) (verdict decide.Verdict, notes []string) {
	check.Params, _ = jsonvalue.ParseObject(check.Request.Params)
	check.Request.CapToken, check.Ticket.TokenHash = token, token.Hash()
	if t, tool := check.Ticket.Ticket, check.Bundle.Tool(check.Request.Tool); len(t.Grants) == 0 && tool != nil {
		notes = append(notes, "The ticket is assumed to cover the call.")
		// The pattern matches nothing, but a tool with templates needs a grant that has one.
		grant := &writv1.Grant{Actions: tool.Actions, Resources: []writv1.Pattern{""}}
		t.Grants = []*writv1.Grant{grant}
		for range 2 { // The resources as asked, and then as constrained.
			for _, res := range decide.Call(*check).Resources {
				grant.Resources = append(grant.Resources, writv1.Pattern(res))
			}
		}
	}
	check.Trace = &policy.Trace{}
	return decide.Call(*check), notes
}

// History is what is known of a past decision.
type History struct {
	Decision *writv1.Event
	// Thread is the thread as it then was, as far as Apply has rebuilt it.
	Thread writv1.Thread
	// Ticket is the one that was presented, or nil if it is no longer kept.
	Ticket *writv1.Ticket
}

// Apply takes the events of the decision's thread, in the log's order.
func (h *History) Apply(e *writv1.Event) {
	if e.Time > h.Decision.Time || e.Time == h.Decision.Time && e.Index >= h.Decision.Index {
		return
	}
	Remember(&h.Thread, e)
}

// Remember changes a thread as one of its events did.
func Remember(t *writv1.Thread, e *writv1.Event) {
	t.Marks = append(t.Marks, ledger.Lacking(t.Marks, e.Marks)...)
	t.Watched = append(t.Watched, ledger.Lacking(t.Watched, e.Watched)...)
	if e.Kind != writv1.EventThreadOpened && e.Kind != writv1.EventThreadUpdated {
		return
	}
	for field, value := range map[*writv1.JSON]writv1.JSON{&t.User: e.User, &t.Actor: e.Actor, &t.Context: e.Context} {
		if len(value) > 0 {
			*field = value
		}
	}
}

// Explain evaluates the decision again, under the bundle that made it or another.
func (h *History) Explain(bundle *policy.Bundle) *writv1.Explanation {
	d := h.Decision
	if d.Reason == writv1.ReasonUnknownTicket {
		trace := &policy.Trace{}
		verdict := decide.Call(decide.Check{Bundle: bundle, Request: &writv1.VerifyRequest{Tool: d.Tool}, Trace: trace})
		e := explanation(d.Tool, verdict, trace)
		e.RecordedReason = d.Reason
		return e
	}
	if d.Reason == writv1.ReasonSuspended {
		step := &writv1.ExplainedStep{Gate: decide.GateSuspension, Detail: "the call was stopped by " + string(d.SuspensionID)}
		return &writv1.Explanation{Decision: writv1.Deny, Reason: d.Reason, RecordedReason: d.Reason, Tool: d.Tool, Steps: []*writv1.ExplainedStep{step}}
	}
	record := &writv1.TicketRecord{Ticket: h.Ticket}
	if h.Ticket == nil {
		record = assumedTicket(d.AgentID, slices.DeleteFunc([]writv1.Purpose{d.Purpose}, func(p writv1.Purpose) bool { return p == "" }))
	}
	record.Revoked = d.Reason == writv1.ReasonRevoked
	request := &writv1.VerifyRequest{Agent: d.AgentID, Tool: d.Tool, Params: d.Params, Purpose: d.Purpose, Intent: d.Intent}
	if d.Reason == writv1.ReasonHostRefused {
		request.Refusal = d.Detail
	}
	check := decide.Check{Bundle: bundle, Thread: &h.Thread, Ticket: record, Request: request, Now: d.Time, Records: Recorded(d)}
	verdict, notes := traced(&check)
	e := explanation(d.Tool, verdict, check.Trace)
	e.RecordedReason, e.Notes = d.Reason, notes

	// The ledger of the time is gone, so its part comes from the event. Only these two reasons come before a denial of the policy's.
	first := d.Reason == writv1.ReasonDuplicate || d.Reason == writv1.ReasonExhausted
	if account := ledger.Account(d); account != "" && (first || e.Decision != writv1.Deny) {
		e.Steps = append(e.Steps, &writv1.ExplainedStep{Gate: ledger.GateLedger, Passed: d.Reason == writv1.ReasonOK, Detail: account})
		e.Decision, e.Reason, e.Hint = d.Reason.Decision(), d.Reason, ""
		if e.Decision == writv1.Deny {
			e.Params = nil
		}
	}
	h.noteGaps(e)
	if d.Record == nil && bundle.ReadsRecord() {
		e.Notes = append(e.Notes, "The log has no track record for this call: it was not up to date, or the policy of the time did not read it.")
	}
	return e
}

func (h *History) noteGaps(e *writv1.Explanation) {
	for _, recorded := range []struct {
		name string
		text writv1.JSON
	}{{"arguments", h.Decision.Params}, {"user", h.Thread.User}, {"actor", h.Thread.Actor}, {"context", h.Thread.Context}} {
		if mask.Incomplete(recorded.text) {
			e.Notes = append(e.Notes, "The log masks or cuts some of the "+recorded.name+", so what depends on that may have come out otherwise.")
		}
	}
	for _, step := range e.Steps {
		for _, condition := range step.Conditions {
			for _, value := range condition.Values {
				value.Masked = mask.Incomplete(writv1.JSON(value.Text))
			}
		}
	}
	if len(h.Thread.User) == 0 {
		e.Notes = append(e.Notes, "The log no longer has the thread's opening, so its user and context are unknown.")
	}
	if e.Reason == writv1.ReasonApprovalRequired && e.RecordedReason == writv1.ReasonPolicyDenied {
		e.Notes = append(e.Notes, "A call that a person rejected earlier in the thread is policy_denied; this evaluation does not see rejections.")
	}
}

func explanation(tool writv1.ToolName, v decide.Verdict, trace *policy.Trace) *writv1.Explanation {
	e := &writv1.Explanation{Decision: v.Reason.Decision(), Reason: v.Reason, Hint: v.Hint, Detail: v.Detail, Tool: tool, Params: v.Params}
	for _, s := range trace.Steps {
		step := &writv1.ExplainedStep{Gate: s.Gate, Argument: s.Argument, Passed: s.Passed, Detail: cut(s.Detail)}
		if s.Rule != nil {
			step.Rule, step.Effect, step.Position = s.Rule.ID, string(s.Rule.Effect), s.Rule.Position.String()
		}
		for _, c := range s.Conditions {
			condition := &writv1.ExplainedCondition{Text: c.Text, Holds: c.Holds}
			if c.Err != nil {
				condition.Error = cut(c.Err.Error())
			}
			for _, value := range c.Values {
				condition.Values = append(condition.Values, &writv1.ExplainedValue{Name: value.Name, Text: cut(string(value.JSON))})
			}
			step.Conditions = append(step.Conditions, condition)
		}
		e.Steps = append(e.Steps, step)
	}
	return e
}

func cut(text string) string {
	if short := fmt.Sprintf("%.1000s", text); short != text {
		return short + "…"
	}
	return text
}
