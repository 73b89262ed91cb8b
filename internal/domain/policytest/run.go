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
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// Report is the outcome of some cases.
type Report struct {
	Results []Result `json:"results"`
	Failed  int      `json:"failed"`
	// Uncovered is the bundle's own rules that no call matched.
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

// Uncovered is a rule without a test.
type Uncovered struct {
	Rule writv1.RuleID `json:"rule"`
	yamldoc.Position
}

// Run runs each case in a thread of its own.
func Run(bundle *policy.Bundle, cases []*Case) Report {
	var report Report
	matched := map[writv1.RuleID]bool{}
	for _, c := range cases {
		result := c.run(bundle, matched)
		if report.Results = append(report.Results, result); result.Failure != "" {
			report.Failed++
		}
	}
	for _, r := range bundle.Rules() {
		if !matched[r.ID] && Own(r.Position.File) {
			report.Uncovered = append(report.Uncovered, Uncovered{r.ID, r.Position})
		}
	}
	return report
}

// token opens every ticket that this package makes up.
const token writv1.Token = "hypothetical"

// task is a case's ticket, in a ledger of its own.
type task struct {
	bundle *policy.Bundle
	ticket.Chain
	state   *ledger.State
	records policy.Records
}

func (c *Case) run(bundle *policy.Bundle, matched map[writv1.RuleID]bool) Result {
	result := Result{Name: c.Name, Position: c.Position}
	t, err := c.open(bundle)
	if err != nil {
		result.Failure = "the ticket is refused: " + err.Error()
		return result
	}
	for i, call := range c.calls {
		t.state.Now = t.state.Now.Add(call.after)
		verdict, trace, err := t.verify(call)
		if err != nil {
			result.Position, result.Failure = call.position, fmt.Sprintf("call %d, %s: %v", i+1, call.request.Tool, err)
			break
		}
		for _, id := range verdict.Rules {
			matched[id] = true
		}
		if wrong := call.mismatch(verdict); wrong != "" {
			result.Position, result.Explanation = call.position, explanation(call.request.Tool, verdict, trace)
			result.Failure = fmt.Sprintf("call %d, %s: %s", i+1, call.request.Tool, wrong)
			break
		}
	}
	return result
}

func (c *Case) open(bundle *policy.Bundle) (*task, error) {
	thread, issue := proto.CloneOf(c.thread), proto.CloneOf(c.issue)
	user, _ := jsonvalue.ParseObject(thread.User) // Parse has checked it.
	thread.ThreadID, thread.UserID, thread.ExpiresAt = writv1.NewThreadID(), policy.PersonID(user), c.now.Add(ticket.MaxThreadTTL)
	if err := cmp.Or(api.Validate(issue), ticket.DeclaredBudgets(bundle, thread.BudgetsLeft)); err != nil {
		return nil, err
	}
	record, err := ticket.Issue(bundle, thread, termsOf(issue), c.now)
	if err != nil {
		return nil, err
	}
	chain := ticket.Chain{Thread: thread, Records: []*writv1.TicketRecord{record}}
	for _, terms := range c.derived {
		// Whoever may use a ticket derives from it. If that is anyone, no agent's ceiling applies.
		by := ticket.User(chain.Ticket())
		if by == writv1.AnyAgent {
			by = ""
		}
		if record, err = ticket.Derive(bundle, chain, by, termsOf(proto.CloneOf(terms)), c.now); err != nil {
			return nil, err
		}
		chain.Records = append(chain.Records, record)
	}
	record.TokenHash = token.Hash()
	state := ledger.NewState(c.now)
	state.KnowChain(chain)
	return &task{bundle: bundle, Chain: chain, state: state, records: everyRecord(c.record)}, nil
}

func termsOf(r *writv1.TicketIssueRequest) ticket.Terms {
	return ticket.Terms{Agent: r.Agent, Holder: r.Holder, Grants: r.Grants, Purposes: r.Purposes, TTL: r.TTL, Uses: r.Uses, Budgets: r.Budgets}
}

func (t *task) check(c call, trace *policy.Trace) decide.Check {
	request := proto.CloneOf(c.request)
	request.CapID, request.CapToken = t.Ticket().CapID, token
	params, _ := jsonvalue.ParseObject(request.Params) // Parse has checked them.
	return decide.Check{Bundle: t.bundle, Thread: t.Thread, Ticket: t.Leaf(), Request: request, Params: params, Now: t.state.Now, Records: t.records, Trace: trace}
}

// verify makes a call as the services would. If a person is asked and the case has answers, it gives them and calls again.
func (t *task) verify(c call) (decide.Verdict, *policy.Trace, error) {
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
func (t *task) answer(c call, id writv1.ApprovalID, trace *policy.Trace) bool {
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
			_, err = t.state.Approve(a, nil)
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
