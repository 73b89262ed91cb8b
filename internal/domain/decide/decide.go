// Package decide answers whether an agent may make a call, as a pure function of the ticket, the thread, the
// bundle, the request and the time.
//
// The first reason that applies is the answer. What needs the ledger is left to the issuer, which may still turn
// ok into duplicate, exhausted, budget_exceeded or limit_exceeded, and approval_required into ok.
package decide

import (
	"cmp"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/sqlguard"
	"github.com/writ/writ/internal/domain/suspension"
	"github.com/writ/writ/proto/writv1"
)

// Check is everything that a decision depends on. Call changes none of it but the Trace.
type Check struct {
	Bundle *policy.Bundle
	// Thread and Ticket are nil for an unknown ticket.
	Thread  *writv1.Thread
	Ticket  *writv1.TicketRecord
	Request *writv1.VerifyRequest
	// Params is the request's arguments, parsed.
	Params jsonvalue.Object
	Now    writv1.Time
	// Records is nil where track records are not known.
	Records policy.Records
	// Suspensions are the scope's.
	Suspensions suspension.Set
	// Trace, if set, receives each gate and each condition with its values.
	Trace *policy.Trace
}

// Verdict is a decision. A denial has the Action, Resources and Purpose too, where they can be known.
type Verdict struct {
	Reason writv1.Reason
	Hint   string
	// Detail is set with invalid_params. It says which argument broke which requirement, and repeats no value.
	Detail    string
	Action    writv1.Action
	Resources []writv1.Resource
	Purpose   writv1.Purpose
	// Rules are those that matched.
	Rules []writv1.RuleID
	// Params is the arguments to run: the request's own bytes, unless a default or a constraint Changed them. Allowed is the
	// same, parsed. A denial has neither.
	Params  writv1.JSON
	Allowed jsonvalue.Object
	Changed bool
	// Needs is what the ticket had to cover.
	Needs []policy.Need
	// Spends and Marks are what an allow draws from budgets and sets on the thread.
	Spends writv1.Budgets
	Marks  []writv1.Mark
	// Limits are the counts that an allow adds to.
	Limits []*writv1.LimitClaim
	// MarksRead is set if the verdict depends on the thread's marks.
	MarksRead bool
	// Audience is the back end for which an allow carries a token.
	Audience string
	// Related is the actions that a policy_denied puts under watch.
	Related []writv1.Action
	// Suspension is set with suspended.
	Suspension writv1.SuspensionID
	// Question is set with approval_required, and with ok if a limit may yet put the call to a person.
	Question *writv1.Question

	agent writv1.AgentName
	tool  writv1.ToolName
	// params is the arguments as far as they were constrained.
	params jsonvalue.Object
}

// Digest binds the agent, the tool, the purpose and the constrained arguments, in any key order.
func (v Verdict) Digest() writv1.Digest {
	return jsonvalue.Digest("writ.call.v1", string(v.agent), string(v.tool), string(v.Purpose), v.params)
}

// decision is a Verdict in the making.
type decision struct {
	Check
	Verdict
	ticket *writv1.Ticket
	// entry is the tool in the catalog, and action its action.
	entry  *policy.Tool
	action *policy.Action
	// own and statement are those of the call's policy.Reach.
	own       []writv1.Action
	statement *sqlguard.Statement
	// why is the reasons to ask a person.
	why []string
	// confirming is the confirm rules that matched.
	confirming []writv1.RuleID
}

// Call decides a call.
func Call(check Check) Verdict {
	if check.Params == nil {
		check.Params = jsonvalue.Object{}
	}
	request := check.Request
	d := decision{Check: check, ticket: check.Ticket.GetTicket(), entry: check.Bundle.Tool(request.Tool)}
	d.Verdict = Verdict{Purpose: request.Purpose, agent: request.Agent, tool: request.Tool, params: check.Params}
	if d.entry != nil {
		d.Action, d.action = d.entry.Action, check.Bundle.Action(d.entry.Action)
	}
	d.Reason = d.decide()
	if d.Reason.Decision() == writv1.Deny {
		d.Verdict.Params, d.Allowed, d.Changed, d.Spends, d.Marks, d.Limits = nil, nil, false, nil, nil, nil
	}
	return d.Verdict
}

func (d *decision) decide() writv1.Reason {
	// Nothing is spent on the arguments of a caller who has no ticket.
	if d.ticket == nil || d.Thread == nil || !d.Request.CapToken.Matches(d.Ticket.TokenHash) {
		return d.refuse(gateTicket, writv1.ReasonUnknownTicket, "there is no such ticket, or its token is wrong")
	}
	if d.Purpose == "" && len(d.ticket.Purposes) == 1 {
		d.Purpose = d.ticket.Purposes[0]
	}
	var invalid error
	if d.entry != nil {
		invalid = d.reach(d.Check.Params)
	}
	if reason := d.admit(); reason != writv1.ReasonOK {
		return reason
	}
	switch {
	case !d.validArguments(invalid):
		d.Detail = policy.Detail(invalid)
		return writv1.ReasonInvalidParams
	case d.Request.Refusal != "":
		return d.refuse(gateHost, writv1.ReasonHostRefused, d.Request.Refusal)
	case !d.intentAgrees():
		return writv1.ReasonIntentMismatch
	case !d.covered():
		return writv1.ReasonResourceDenied
	case !d.purposeHeld():
		return writv1.ReasonPurposeDenied
	}
	reason := d.applyRules()
	if reason == writv1.ReasonPolicyDenied {
		for _, name := range d.own {
			d.Related = append(d.Related, d.Bundle.Action(name).Related...)
		}
	}
	if reason != writv1.ReasonOK {
		return reason
	}
	if d.Changed && d.suspended() { // A constraint may have added an action.
		return writv1.ReasonSuspended
	}
	d.Allowed, d.Audience = d.params, d.entry.Audience
	if !d.Changed {
		d.Verdict.Params = d.Request.Params
		if len(d.Request.Params) == 0 {
			d.Verdict.Params = writv1.JSON("{}")
		}
	}
	return d.confirmation()
}

// reach computes what the arguments touch and spend.
func (d *decision) reach(params jsonvalue.Object) error {
	reach, err := d.entry.ReachAgain(params, d.statement)
	if reach.Filled != nil {
		d.params, d.Verdict.Params, d.Changed = reach.Filled, jsonvalue.Encode(reach.Filled), true
	}
	if reach.Needs != nil {
		d.Needs, d.Resources, d.Spends, d.Marks = reach.Needs, reach.Resources, reach.Spends, reach.Marks
		d.own, d.statement = reach.Own, reach.Statement
		d.Action, d.action = d.own[0], d.Bundle.Action(d.own[0])
	}
	if len(reach.Unknown) > 0 {
		d.ask("What this command does cannot be known before it runs: " + strings.Join(reach.Unknown, "; ") + ".")
	}
	return err
}

func (d *decision) admit() writv1.Reason {
	agent, named := d.Request.Agent, d.ticket.Agent
	if named == writv1.AnyAgent {
		named = cmp.Or(d.ticket.Holder, agent)
	}
	switch {
	case d.Ticket.Revoked || d.Thread.Ended:
		return d.refuse(gateTicket, writv1.ReasonRevoked, "it is revoked, or its thread has ended")
	case d.suspended():
		return writv1.ReasonSuspended
	case d.Now >= d.ticket.ExpiresAt:
		return d.refuse(gateTicket, writv1.ReasonExpired, "it has expired")
	case named != agent:
		return d.refuse(gateTicket, writv1.ReasonWrongAgent, "it is for "+string(named)+", not "+string(agent))
	}
	if d.Trace != nil {
		d.Trace.Gate(gateTicket, true, "it is live and serves %s", agent)
	}
	if d.entry == nil {
		return d.refuse(gateTool, writv1.ReasonUnknownTool, string(d.Request.Tool)+" is not in the catalog")
	}
	// A statement that was not accepted has no action, and any of the tool's leads on to invalid_params.
	if d.Action == "" && !slices.ContainsFunc(d.entry.Actions, d.mayTake) || d.Action != "" && !d.mayTake(d.Action) || !d.mayTakeOthers() {
		return writv1.ReasonActionDenied
	}
	return writv1.ReasonOK
}

// others is the actions that the call needs besides its Action: those of a statement's other tables, and that of
// any template which gave a resource.
func (d *decision) others() (others []writv1.Action) {
	for _, need := range d.Needs {
		if need.Action != d.Action && !slices.Contains(others, need.Action) {
			others = append(others, need.Action)
		}
	}
	return others
}

func (d *decision) mayTakeOthers() bool {
	return !slices.ContainsFunc(d.others(), func(name writv1.Action) bool { return !d.mayTake(name) })
}

func (d *decision) validArguments(invalid error) bool {
	if d.Trace != nil && invalid != nil {
		d.Trace.Gate(gateArguments, false, "%v", invalid)
	} else if d.Trace != nil {
		d.Trace.Gate(gateArguments, true, "they fit the schema of %s", d.entry.Name)
	}
	return invalid == nil
}

func (d *decision) intentAgrees() bool {
	intent := d.Request.Intent
	if intent == nil {
		return true
	}
	agrees := (intent.Action == "" || intent.Action == d.Action) && (intent.Resource == "" || d.touches(intent.Resource))
	if d.Trace != nil {
		d.Trace.Gate(gateIntent, agrees, "the agent says %s; the call is %s on %s",
			strings.TrimSpace(string(intent.Action)+" "+string(intent.Resource)), d.Action, list(d.Resources))
	}
	return agrees
}

// touches reports whether one of the call's resources is the stated one, or of the stated type.
func (d *decision) touches(stated writv1.Resource) bool {
	typeName, value, whole := strings.Cut(string(stated), ":")
	if !whole {
		return slices.ContainsFunc(d.Resources, func(r writv1.Resource) bool { return strings.HasPrefix(string(r), typeName+":") })
	}
	normal, err := d.Bundle.Types().Resource(typeName, value)
	return slices.Contains(d.Resources, stated) || err == nil && slices.Contains(d.Resources, normal)
}

func (d *decision) purposeHeld() bool {
	held := len(d.ticket.Purposes) == 0
	if d.Purpose != "" {
		held = slices.Contains(d.ticket.Purposes, d.Purpose) && d.Bundle.HasPurpose(d.Purpose)
	}
	if d.Trace != nil {
		d.Trace.Gate(gatePurpose, held, "the call has %s; the ticket has %s", cmp.Or(d.Purpose, "none"), list(d.ticket.Purposes))
	}
	return held
}

// The gates of a trace.
const (
	gateTicket    = "ticket"
	gateTool      = "tool"
	gateAction    = "action"
	gateArguments = "arguments"
	gateHost      = "tool host"
	gateIntent    = "intent"
	gateResources = "resources"
	gatePurpose   = "purpose"
	gateRules     = "rules"
	gateApproval  = "approval"
)

func (d *decision) refuse(gate string, reason writv1.Reason, detail string) writv1.Reason {
	if d.Trace != nil {
		d.Trace.Gate(gate, false, "%s", detail)
	}
	return reason
}

// list words the first few of some names.
func list[T ~string](names []T) string {
	const shown = 10
	texts := make([]string, min(len(names), shown))
	for i := range texts {
		texts[i] = string(names[i])
	}
	if len(names) > shown {
		texts = append(texts, "and more")
	}
	return cmp.Or(strings.Join(texts, ", "), "none")
}
