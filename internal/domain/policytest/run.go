package policytest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/decide"
	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/ledger"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/suspension"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// Report is the outcome of some cases.
type Report struct {
	Results []Result `json:"results"`
	Failed  int      `json:"failed"`
	// Uncovered is the bundle's own rules, tasks and limits that no case reached.
	Uncovered []Uncovered `json:"uncovered"`
}

// Result is the outcome of one case. A case stops at its first failure, since later calls depend on earlier ones.
type Result struct {
	Name string `json:"name"`
	// Position is the case's, or that of the call that failed.
	yamldoc.Position
	// Failure is empty if the case passed.
	Failure     string              `json:"failure,omitempty"`
	Explanation *writv1.Explanation `json:"explanation,omitempty"`
}

// Run runs each case in a ledger of its own.
func Run(bundle *policy.Bundle, cases []*Case) Report {
	var report Report
	reached := coverage{}
	for _, c := range cases {
		result := c.run(bundle, reached)
		report.Results = append(report.Results, result)
		if result.Failure != "" {
			report.Failed++
		}
	}
	report.Uncovered = reached.lacking(bundle)
	return report
}

// token opens every ticket that this package makes up.
const token writv1.Token = "hypothetical"

// world is all that the services would keep for a case.
type world struct {
	bundle      *policy.Bundle
	state       *ledger.State
	records     policy.Records
	suspensions []*writv1.Suspension
	tickets     map[*opening]ticket.Chain
	reached     coverage
}

func (c *Case) run(bundle *policy.Bundle, reached coverage) Result {
	result := Result{Name: c.Name, Position: c.Position}
	w := &world{bundle: bundle, state: ledger.NewState(c.now), records: everyRecord(c.record), tickets: map[*opening]ticket.Chain{}, reached: reached}
	switch _, err := w.enter(c.own); {
	case err != nil && c.refusal == "":
		result.Failure = "the ticket is refused: " + err.Error()
	case err != nil && !errors.Is(err, c.refusal):
		result.Failure = fmt.Sprintf("expected %s, and the ticket is refused with %v", c.refusal, err)
	case err == nil && c.refusal != "":
		result.Failure = "the ticket is issued, expected " + string(c.refusal)
	}
	for i, call := range c.calls {
		if result.Failure != "" {
			break
		}
		if failure, why := w.step(call); failure != "" {
			result.Position, result.Failure, result.Explanation = call.position, fmt.Sprintf("call %d, %s", i+1, failure), why
		}
	}
	return result
}

// step says what went wrong, if anything.
func (w *world) step(c call) (failure string, why *writv1.Explanation) {
	w.state.Now = w.state.Now.Add(c.after)
	if c.emergency != nil {
		if err := w.apply(c.emergency); err != nil {
			return "lift: " + err.Error(), nil
		}
		return "", nil
	}
	tool := c.request.Tool
	t, err := w.enter(c.in)
	if err != nil {
		return fmt.Sprintf("%s: its thread's ticket is refused: %v", tool, err), nil
	}
	if c.request.Agent == "" && ticket.User(t.Ticket()) == writv1.AnyAgent {
		return fmt.Sprintf("%s: the ticket serves any agent, so the call must name its agent", tool), nil
	}
	verdict, trace, err := t.verify(c)
	if err != nil {
		return fmt.Sprintf("%s: %v", tool, err), nil
	}
	for _, id := range verdict.Rules {
		w.reached[Uncovered{Rule: id}] = true
	}
	for _, claim := range verdict.Limits {
		w.reached[Uncovered{Limit: claim.Limit}] = true
	}
	if wrong := c.mismatch(verdict); wrong != "" {
		return fmt.Sprintf("%s: %s", tool, wrong), explanation(tool, verdict, trace)
	}
	return "", nil
}

// holder makes calls with one ticket.
type holder struct {
	*world
	ticket.Chain
}

// enter opens a thread when it is first needed, so that its ticket's life begins then.
func (w *world) enter(o *opening) (*holder, error) {
	chain, opened := w.tickets[o]
	if !opened {
		var err error
		if chain, err = o.open(w.bundle, suspension.NewSet(w.suspensions...), w.state.Now); err != nil {
			return nil, err
		}
		w.state.KnowChain(chain)
		w.tickets[o], w.reached[Uncovered{Task: chain.Thread.Task}] = chain, true
	}
	return &holder{w, chain}, nil
}

func (t *holder) check(c call, trace *policy.Trace) decide.Check {
	request := proto.CloneOf(c.request)
	request.CapID, request.CapToken = t.Ticket().CapID, token
	request.Agent = cmp.Or(request.Agent, ticket.User(t.Ticket()))
	params, _ := jsonvalue.ParseObject(request.Params) // Parse has checked them.
	return decide.Check{
		Bundle: t.bundle, Thread: t.Thread, Ticket: t.Leaf(), Request: request, Params: params, Now: t.state.Now,
		Records: t.records, Suspensions: suspension.NewSet(t.suspensions...), Trace: trace,
	}
}

// verify makes a call as the services would. If a person is asked and the case has answers, it gives them and calls again.
func (t *holder) verify(c call) (decide.Verdict, *policy.Trace, error) {
	trace := &policy.Trace{}
	// The traced run only explains: the one that counts takes the same path through the index as a verifier.
	traced := t.check(c, trace)
	decide.Call(traced)
	verdict := decide.Call(t.check(c, nil))
	reply, err := t.state.Finish(traced, &verdict)
	if err == nil && reply.Decision == writv1.Confirm && t.answer(c, reply.ApprovalID, trace) {
		reply, err = t.state.Finish(traced, &verdict)
	}
	if err != nil {
		return verdict, trace, err
	}
	if reply.Reason == writv1.ReasonDuplicate || reply.Reason == writv1.ReasonExhausted {
		verdict.Rules = nil
	}
	if reply.Decision == writv1.Deny {
		verdict.Params = nil
	}
	verdict.Reason, verdict.Hint = reply.Reason, reply.Hint
	return verdict, trace, nil
}

// answer has each of the call's approvers say yes, or the last of them no. It reports whether the call is approved.
func (t *holder) answer(c call, id writv1.ApprovalID, trace *policy.Trace) bool {
	approvals := t.state.Approvals[t.Thread.ThreadID]
	record := approvals[slices.IndexFunc(approvals, func(r *writv1.ApprovalRecord) bool { return r.Approval.ApprovalID == id })]
	for i, approver := range c.approvers {
		attributes, _ := jsonvalue.ParseObject(approver) // Parse has checked them.
		a := ledger.Answer{Bundle: t.bundle, Person: ledger.Person{ID: policy.PersonID(attributes), Attributes: approver}, Record: record}
		var err error
		says := "approves"
		if c.rejects && i == len(c.approvers)-1 {
			says = "rejects"
			_, err = t.state.Reject(a, "")
		} else {
			_, err = t.state.Approve(a, nil, 0)
		}
		switch {
		case errors.Is(err, writv1.Forbidden):
			trace.Gate(ledger.GateLedger, false, "%s may not approve this call", approver)
		case err != nil:
			trace.Gate(ledger.GateLedger, false, "%s cannot answer: %s", approver, writv1.AsFailure(err).Message)
		default:
			trace.Gate(ledger.GateLedger, says == "approves", "%s %s", approver, says)
		}
	}
	if approval := record.Approval; approval.State == writv1.ApprovalPending && len(approval.ApprovedBy) > 0 {
		trace.Gate(ledger.GateLedger, false, "%d of the %d people that it needs have approved", len(approval.ApprovedBy), approval.People)
	}
	return record.Approval.State == writv1.ApprovalApproved
}

func (c call) mismatch(v decide.Verdict) string {
	sorted := func(ids []writv1.RuleID) []writv1.RuleID { return slices.Sorted(slices.Values(ids)) }
	switch {
	case v.Reason != c.reason:
		return fmt.Sprintf("got %s, expected %s", v.Reason, c.reason)
	case c.runsWith != nil && string(v.Params) != string(c.runsWith):
		// Both were written by jsonvalue.Encode, so equal values are equal texts.
		return fmt.Sprintf("runs with %s, expected %s", cmp.Or(string(v.Params), "nothing"), c.runsWith)
	case c.hint != nil && v.Hint != *c.hint:
		return fmt.Sprintf("the hint is %q, expected %q", v.Hint, *c.hint)
	case c.rules != nil && !slices.Equal(sorted(v.Rules), sorted(c.rules)):
		return fmt.Sprintf("the rules that match are %v, expected %v", v.Rules, c.rules)
	}
	return ""
}
