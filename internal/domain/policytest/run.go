package policytest

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/decide"
	"github.com/writ/writ/internal/domain/jsonvalue"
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

// task is the state that the issuer would keep for a case.
type task struct {
	bundle *policy.Bundle
	ticket.Chain
	now     writv1.Time
	records policy.Records
	// keys are those of the calls that were allowed.
	keys []writv1.IdempotencyKey
}

func (c *Case) run(bundle *policy.Bundle, matched map[writv1.RuleID]bool) Result {
	result := Result{Name: c.Name, Position: c.Position}
	t, err := c.open(bundle)
	if err != nil {
		result.Failure = "the ticket is refused: " + err.Error()
		return result
	}
	for i, call := range c.calls {
		t.now = t.now.Add(call.after)
		trace := &policy.Trace{}
		// The traced run only explains: the one that counts takes the same path through the index as a verifier.
		decide.Call(t.check(call, trace))
		verdict := t.finish(call, decide.Call(t.check(call, nil)), trace)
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
	thread.UserID, thread.ExpiresAt = writv1.UserID(fmt.Sprint(user["id"])), c.now.Add(ticket.MaxThreadTTL)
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
	return &task{bundle: bundle, Chain: chain, now: c.now, records: everyRecord(c.record)}, nil
}

func termsOf(r *writv1.TicketIssueRequest) ticket.Terms {
	return ticket.Terms{Agent: r.Agent, Holder: r.Holder, Grants: r.Grants, Purposes: r.Purposes, TTL: r.TTL, Uses: r.Uses, Budgets: r.Budgets}
}

func (t *task) check(c call, trace *policy.Trace) decide.Check {
	request := proto.CloneOf(c.request)
	request.CapToken = token
	params, _ := jsonvalue.ParseObject(request.Params) // Parse has checked them.
	return decide.Check{Bundle: t.bundle, Thread: t.Thread, Ticket: t.Leaf(), Request: request, Params: params, Now: t.now, Records: t.records, Trace: trace}
}

const gateLedger = "ledger"

// finish does the issuer's part: counts, budgets, the approval and the thread's history.
func (t *task) finish(c call, v decide.Verdict, trace *policy.Trace) decide.Verdict {
	account := t.Account()
	key := c.request.IdempotencyKey
	switch {
	case v.Reason == writv1.ReasonRevoked:
		return v
	case key != "" && slices.Contains(t.keys, key):
		trace.Gate(gateLedger, false, "a call with the key %s has been allowed", key)
		return decide.Verdict{Reason: writv1.ReasonDuplicate}
	case account.Exhausted():
		trace.Gate(gateLedger, false, "the ticket has no uses left")
		return decide.Verdict{Reason: writv1.ReasonExhausted}
	case v.Reason.Decision() == writv1.Deny:
		t.Thread.Watched = extended(t.Thread.Watched, v.Related)
		return v
	case !account.Affords(v.Spends):
		trace.Gate(gateLedger, false, "the call spends %s, and what is left is %s", jsonvalue.Encode(v.Spends), jsonvalue.Encode(account.BudgetsLeft()))
		return decide.Verdict{Reason: writv1.ReasonBudgetExceeded, Rules: v.Rules}
	case v.Question != nil && c.approver == nil:
		return v
	case v.Question != nil && !t.bundle.MayApprove(v.Action, t.Thread, v.Question.Approval, c.approver, t.now):
		trace.Gate(gateLedger, false, "%s may not approve this call", c.approver)
		return v
	case v.Question != nil && c.rejects:
		trace.Gate(gateLedger, false, "%s rejects", c.approver)
		t.Thread.Rejected, t.Thread.Ended = append(t.Thread.Rejected, v.Digest()), t.Thread.OnReject != writv1.RejectDeniesCall
		return v
	case v.Question != nil:
		trace.Gate(gateLedger, true, "%s approves", c.approver)
		v.Reason, v.Hint = writv1.ReasonOK, ""
	}
	account.Draw(v.Spends)
	t.keys = append(t.keys, key)
	t.Thread.Marks = extended(t.Thread.Marks, v.Marks)
	return v
}

func extended[T comparable](set, more []T) []T {
	for _, item := range more {
		if !slices.Contains(set, item) {
			set = append(set, item)
		}
	}
	return set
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
