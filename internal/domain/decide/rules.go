package decide

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

// applyRules runs the rules on the arguments as they were asked, and again as constraints left them.
func (d *decision) applyRules() writv1.Reason {
	call := &policy.Call{
		Bundle: d.Bundle, Thread: d.Thread, Agent: d.Request.Agent, Tool: d.Request.Tool, Action: d.Action,
		Purpose: d.Purpose, RootPurposes: d.ticket.RootPurposes, Params: d.params, Resources: d.Resources,
		Also: d.own[1:], Statement: d.statement, Now: d.Now, Records: d.Records, Trace: d.Trace,
	}
	if len(call.RootPurposes) == 0 {
		call.RootPurposes = d.ticket.Purposes
	}
	allowance := call.Allow()
	d.Rules = allowance.Rules
	var found policy.Restrictions
	d.restrict(call, &found)
	if allowance.Changed {
		d.statement = call.Statement
		if reason := d.constrained(allowance.Params); reason != writv1.ReasonOK {
			return reason
		}
		call.See(d.Action, d.params, d.Resources)
		d.restrict(call, &found)
	}
	for _, r := range slices.Concat(found.Deny, found.Confirm) {
		d.Rules = append(d.Rules, r.ID)
	}

	switch {
	case len(found.Deny) > 0:
		for _, r := range found.Deny {
			d.Hint = cmp.Or(d.Hint, r.Hint)
		}
		return d.refuse(gateRules, writv1.ReasonPolicyDenied, "denied by "+string(found.Deny[0].ID))
	case allowance.Refused:
		d.Hint = allowance.Hint
		return d.refuse(gateRules, writv1.ReasonPolicyDenied, "an allow rule's constraints are not met, or it cannot be evaluated")
	case slices.ContainsFunc(allowance.Unmatched, func(name writv1.Action) bool { return !d.Bundle.Action(name).OtherwiseConfirm }):
		d.Hint = allowance.Hint
		return d.refuse(gateRules, writv1.ReasonPolicyDenied, "no allow rule matches for "+list(allowance.Unmatched))
	case len(d.Thread.Rejected) > 0 && slices.Contains(d.Thread.Rejected, d.Digest()):
		return d.refuse(gateRules, writv1.ReasonPolicyDenied, "a person rejected this call")
	case !d.entry.MarksFit(d.Thread.Marks, d.Marks):
		return d.refuse(gateRules, writv1.ReasonPolicyDenied, fmt.Sprintf("the thread has %d marks, and takes no more for resources", policy.FullThread))
	case len(allowance.Unmatched) > 0:
		d.ask("No rule allows this call, and for " + list(allowance.Unmatched) + " the policy then asks a person.")
	case d.Trace != nil:
		d.Trace.Gate(gateRules, true, "allowed by %s", list(allowance.Rules))
	}
	for _, r := range found.Confirm {
		if r.Description == "" {
			d.ask("The rule " + string(r.ID) + " asks for confirmation.")
		} else {
			d.ask("The rule " + string(r.ID) + " asks for confirmation: " + r.Description)
		}
		d.Hint, d.confirming = cmp.Or(d.Hint, r.Hint), append(d.confirming, r.ID)
	}
	return d.findLimits(call)
}

// findLimits gives the verdict the counts that the call falls under, as the tool will get it.
func (d *decision) findLimits(call *policy.Call) writv1.Reason {
	if len(d.Bundle.Limits()) > 0 {
		limits, failed, err := call.Limits(append(d.others(), d.Action))
		if failed != nil {
			d.Hint = ""
			return d.refuse(gateRules, writv1.ReasonPolicyDenied, fmt.Sprintf("the limit %s cannot be evaluated: %v", failed.ID, err))
		}
		d.Limits = limits
	}
	d.MarksRead = call.MarksRead
	return writv1.ReasonOK
}

// restrict runs the deny and confirm rules of every action that the call needs, so that a tool which copies a
// file is no way round a rule on reading it.
func (d *decision) restrict(call *policy.Call, found *policy.Restrictions) {
	call.Restrict(found)
	for _, other := range d.others() {
		call.See(other, call.Params, call.Resources)
		call.Restrict(found)
	}
}

// constrained puts changed arguments through the gates that the agent's own have passed.
func (d *decision) constrained(params jsonvalue.Object) writv1.Reason {
	text := jsonvalue.Encode(params)
	if d.Trace != nil {
		d.Trace.Gate(gateArguments, true, "constraints changed them, so they are checked again")
	}
	// Parsing applies the limits, and refuses a key that was set beside the agent's own in another case.
	params, err := jsonvalue.ParseObject(text)
	if err == nil {
		d.params, d.Verdict.Params, d.Changed = params, text, true
		err = d.reach(params)
	}
	if !d.validArguments(err) {
		d.Detail = policy.Unusable // The fault is in what a rule made of them.
		return writv1.ReasonInvalidParams
	}
	if !d.mayTakeOthers() {
		return writv1.ReasonActionDenied
	}
	if !d.covered() {
		return writv1.ReasonResourceDenied
	}
	return writv1.ReasonOK
}
