package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func (d desk) settle(reply *writv1.VerifyReply, outcome writv1.Outcome) bool {
	d.t.Helper()
	return do(d, d.ToolHost(), api.Settle, `"decision_id":%q,"outcome":%q`, reply.DecisionID, outcome).Restored
}

func (d desk) left(h held) string {
	d.t.Helper()
	shown := do(d, d.App(), api.TicketGet, `"cap_id":%q`, h.CapID)
	return fmt.Sprintf("%d uses, %s eur", shown.GetUsesLeft(), shown.BudgetsLeft["eur"])
}

func TestAKeyIsAllowedOnce(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("desk", anyBook)
		d.expect(writv1.ReasonPolicyDenied, h, "get_book", `{"book":"sealed"}`, `"idempotency_key":"k"`)
		equal(d, "the answers", d.race(20, func(int) string { return h.call("get_book", bookOne, `"idempotency_key":"k"`) }), "map[duplicate:19 ok:1]")

		first := d.expect(writv1.ReasonOK, h, "get_book", bookOne, `"idempotency_key":"j"`)
		d.settle(first, writv1.OutcomeFailed)
		again := d.expect(writv1.ReasonDuplicate, d.issueIn(h.thread, "desk", anyBook), "get_book", `{"book":"2"}`, `"idempotency_key":"j"`)
		equal(d, "the first decision", again.FirstDecisionID, first.DecisionID)
		equal(d, "its outcome", again.Outcome, writv1.OutcomeFailed)
		d.expect(writv1.ReasonOK, d.issue("desk", anyBook), "get_book", bookOne, `"idempotency_key":"j"`)
	})
}

func TestOnlyACallThatNeverArrivedGivesBackAndOnlyOnce(t *testing.T) {
	run(t, func(d desk) {
		root := d.issue("cashier", waivers+`,"uses":9,"budgets":{"eur":100}`)
		h := d.derive(root, "")
		for _, outcome := range []writv1.Outcome{writv1.OutcomeSucceeded, writv1.OutcomeFailed, writv1.OutcomeUnknown} {
			equal(d, "restored", d.settle(d.expect(writv1.ReasonOK, h, "waive_fine", fiveEuro, fmt.Sprintf(`"idempotency_key":%q`, outcome)), outcome), false)
		}
		equal(d, "restored without a key", d.settle(d.expect(writv1.ReasonOK, h, "waive_fine", fiveEuro, `"attempt_id":"a"`), writv1.OutcomeNotReached), false)
		equal(d, "what is left", d.left(root), "5 uses, 80 eur")

		const key = `"idempotency_key":"k"`
		first := d.expect(writv1.ReasonOK, h, "waive_fine", fiveEuro, key)
		host := d.ToolHost()
		settled := together(10, func(int) (writv1.Reason, error) {
			reply, err := try(d, host, api.Settle, `"decision_id":%q,"outcome":"not_reached"`, first.DecisionID)
			return writv1.Reason(fmt.Sprint(reply.GetRestored())), err
		})
		equal(d, "the answers", fmt.Sprint(settled), "map[already_decided:9 true:1]")
		equal(d, "what is left", d.left(root), "5 uses, 80 eur")
		equal(d, "restored twice", d.settle(d.expect(writv1.ReasonOK, h, "waive_fine", fiveEuro, key), writv1.OutcomeNotReached), false)
		d.expect(writv1.ReasonDuplicate, h, "waive_fine", fiveEuro, key)
		equal(d, "what is left", d.left(root), "4 uses, 75 eur")
	})
}

func TestALostAnswerIsGivenAgainOnlyToTheSameAttempt(t *testing.T) {
	run(t, func(d desk) {
		const attempt = `"attempt_id":"a"`
		h := d.issue("desk", anyBook+`,"uses":1`)
		first := d.expect(writv1.ReasonOK, h, "get_book", `{"book":"1","pin":"7"}`, attempt)
		again := d.expect(writv1.ReasonOK, h, "get_book", `{"pin":"7","book":"1"}`, attempt)
		equal(d, "the decision", again.DecisionID, first.DecisionID)
		d.expect(writv1.ReasonExhausted, h, "get_book", `{"book":"1","pin":"8"}`, attempt)
		d.expect(writv1.ReasonExhausted, h, "get_book", `{"book":"1","pin":"7"}`, `"attempt_id":"b"`)
		equal(d, "another host's answer", do(d, d.ToolHost("get_book"), api.Verify, "%s", h.call("get_book", `{"book":"1","pin":"7"}`, attempt)).Reason, writv1.ReasonExhausted)
		d.settle(first, writv1.OutcomeSucceeded)
		d.expect(writv1.ReasonExhausted, h, "get_book", `{"book":"1","pin":"7"}`, attempt)

		h = d.issue("desk", anyBook)
		d.expect(writv1.ReasonOK, h, "get_book", bookOne, attempt)
		do(d, d.App(), api.TicketRevoke, `"cap_id":%q`, h.CapID)
		d.expect(writv1.ReasonRevoked, h, "get_book", bookOne, attempt)
	})
}

func TestADecisionIsSettledByItsOwnCaller(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("desk", oneBook)
		allowed, denied := d.expect(writv1.ReasonOK, h, "get_book", bookOne), d.expect(writv1.ReasonResourceDenied, h, "get_book", `{"book":"2"}`)
		const settle = `"decision_id":%q,"outcome":"succeeded"`
		refused(d, writv1.Forbidden, d.ToolHost("get_book"), api.Settle, settle, allowed.DecisionID)
		refused(d, writv1.NotFound, d.otherScope().ToolHost(), api.Settle, settle, allowed.DecisionID)
		refused(d, writv1.NotFound, d.ToolHost(), api.Settle, settle, denied.DecisionID)
		d.settle(allowed, writv1.OutcomeSucceeded)
		refused(d, writv1.AlreadyDecided, d.ToolHost(), api.Settle, settle, allowed.DecisionID)
		for _, respelt := range []string{strings.TrimPrefix(string(allowed.DecisionID), "dec_"), string(allowed.DecisionID) + "\n"} {
			refused(d, writv1.NotFound, d.ToolHost(), api.Settle, settle, respelt)
		}
	})
}

func TestAttemptsAreKeptHoweverManyATicketMakes(t *testing.T) {
	run(t, func(d desk) {
		const calls = 20
		h := d.issue("desk", anyBook+fmt.Sprintf(`,"uses":%d`, calls))
		attempt := func(i int) string { return fmt.Sprintf(`"attempt_id":"a%d"`, i) }
		var first []*writv1.VerifyReply
		for i := range calls {
			first = append(first, d.expect(writv1.ReasonOK, h, "get_book", bookOne, attempt(i)))
			if i%2 == 1 {
				d.settle(first[i], writv1.OutcomeSucceeded)
			}
			for j := i; j >= 0; j-- {
				if j%2 == 1 {
					refused(d, writv1.AlreadyDecided, d.ToolHost(), api.Settle, `"decision_id":%q,"outcome":"failed"`, first[j].DecisionID)
				} else {
					equal(d, "the decision", d.expect(writv1.ReasonOK, h, "get_book", bookOne, attempt(j)).DecisionID, first[j].DecisionID)
				}
			}
		}
		d.settle(first[0], writv1.OutcomeSucceeded)
		d.expect(writv1.ReasonExhausted, h, "get_book", bookOne, attempt(0))
	})
}

func TestAnApprovedAttemptStandsBesideTheOthers(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("cashier", `"grants":[{"actions":["fines.prepare","fines.waive"],"resources":["member:ann"]}],"uses":3`)
		do(d, d.App(), api.ApprovalApprove, byAnn, d.ask(h, "refund_fine", fiveEuro))
		calls := [][]string{{"waive_fine", `"attempt_id":"a"`}, {"waive_fine", `"attempt_id":"a","idempotency_key":"k"`}, {"refund_fine", `"attempt_id":"a"`}}
		var first []writv1.DecisionID
		for _, call := range calls {
			first = append(first, d.expect(writv1.ReasonOK, h, call[0], fiveEuro, call[1]).DecisionID)
			for i, id := range first {
				equal(d, "the decision", d.expect(writv1.ReasonOK, h, calls[i][0], fiveEuro, calls[i][1]).DecisionID, id)
			}
		}
		d.expect(writv1.ReasonExhausted, h, "waive_fine", fiveEuro, `"attempt_id":"b"`)
	})
}
