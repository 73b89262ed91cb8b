package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

const (
	twoClerks = `rules:
  - {id: two, effect: confirm, actions: [fines.refund], when: ['params.amount > 100'], people: 2, approvers: ['approver.role == "clerk"']}`
	byClerk     = `"approval_id":%q,"approver":{"id":%q,"role":"clerk"}`
	refundsPlan = `%s,"grants":[{"actions":["fines.refund"],"resources":["member:ann"]}],"uses":%d,"budgets":{"eur":900}`
)

func (d desk) planRefunds(h held, uses int) writv1.ApprovalID {
	d.t.Helper()
	return do(d, d.Agent(h.agent), api.ApprovalRequest, refundsPlan, h.ref(), uses).ApprovalID
}

func TestALargeRefundNeedsTwoDifferentPeople(t *testing.T) {
	run(t, func(d desk) {
		d.addPolicy(twoClerks)
		h := d.issue("cashier", refunds)
		id := d.ask(h, "refund_fine", euros("300"))
		refused(d, writv1.Forbidden, d.App(), api.ApprovalApprove, byAnn, id)
		first := do(d, d.App(), api.ApprovalApprove, byClerk, id, "kim")
		equal(d, "the first reply", fmt.Sprint(first.CapID, first.PeopleNeeded), "1")
		refused(d, writv1.AlreadyDecided, d.App(), api.ApprovalApprove, byClerk, id, "kim")
		equal(d, "the question", d.ask(h, "refund_fine", euros("300")), id)
		shown := d.approval(id)
		equal(d, "what is shown", fmt.Sprint(shown.State, " ", shown.People, shown.ApprovedBy, shown.Approvers), `pending 2 [kim] [approver.role == "clerk"]`)
		do(d, d.App(), api.ApprovalApprove, byClerk, id, "jo")
		d.expect(writv1.ReasonOK, h, "refund_fine", euros("300"))

		id = d.ask(h, "refund_fine", euros("400"))
		do(d, d.App(), api.ApprovalApprove, byClerk, id, "kim")
		equal(d, "the thread ended", do(d, d.App(), api.ApprovalReject, byClerk+`,"reason":"Too much."`, id, "jo").ThreadEnded, true)
		equal(d, "the application's news", do(d, d.App(), api.ApprovalWait, `"approval_id":%q`, id).Reason, "Too much.")
		equal(d, "the agent's news", do(d, d.Agent("cashier"), api.ApprovalWait, `"approval_id":%q`, id).Reason, "")
	})
}

func TestAYesCoversACallOnlyIfItMeetsWhatAppliesWhenItIsUsed(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("cashier", refunds)
		own := d.ask(h, "refund_fine", euros("300"))
		do(d, d.App(), api.ApprovalApprove, byAnn, own)
		do(d, d.App(), api.ApprovalApprove, byAnn, d.planRefunds(h, 3))
		d.addPolicy(twoClerks)
		if d.ask(h, "refund_fine", euros("300")) == own {
			d.t.Fatal("the old approval was offered again")
		}
		d.expect(writv1.ReasonOK, h, "refund_fine", fiveEuro)
	})
}

func TestAWaitingCallGoesAheadUnderANewPlanAndCannotBeApprovedAgain(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("cashier", refunds)
		first, second := d.ask(h, "refund_fine", fiveEuro), d.ask(h, "refund_fine", euros("6"))
		plan := d.planRefunds(h, 1)
		equal(d, "the covered requests", fmt.Sprint(do(d, d.App(), api.ApprovalApprove, byAnn, plan).Covered), fmt.Sprint([]writv1.ApprovalID{first}))
		equal(d, "the first's state", do(d, d.Agent("cashier"), api.ApprovalWait, `"approval_id":%q`, first).State, writv1.ApprovalApproved)
		equal(d, "the second's state", d.approval(second).State, writv1.ApprovalPending)
		d.expect(writv1.ReasonOK, h, "refund_fine", fiveEuro)
		refused(d, writv1.AlreadyDecided, d.App(), api.ApprovalApprove, byAnn, first)
		shown := d.approval(first)
		equal(d, "what the first shows", fmt.Sprint(shown.CoveredBy, " ", shown.RanBefore), fmt.Sprint(plan, " 1"))
		d.ask(h, "refund_fine", fiveEuro)
	})
}

func TestARequestIsClosedWhenItsCallRunsUnderAPlan(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("cashier", refunds)
		d.ask(h, "refund_fine", fiveEuro)
		second := d.ask(h, "refund_fine", euros("6"))
		do(d, d.App(), api.ApprovalApprove, byAnn, d.planRefunds(h, 1))
		d.expect(writv1.ReasonOK, h, "refund_fine", euros("6"))
		equal(d, "why it ended", d.approval(second).Ended, writv1.EndedRan)
		refused(d, writv1.Expired, d.App(), api.ApprovalApprove, byAnn, second)
	})
}

func TestMoreReleasesParallelCallsAndCanBeWithdrawn(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("desk", askBooks)
		first, parallel := d.ask(h, "get_book", bookOne), d.ask(h, "get_book", `{"book":"1","extra":{}}`)
		other := d.ask(h, "get_book", `{"book":"2"}`)
		do(d, d.App(), api.ApprovalApprove, byAnn+`,"more":{"uses":3,"ttl":"10m"}`, first)
		equal(d, "the states", fmt.Sprint(d.approval(parallel).State, " ", d.approval(other).State), "approved pending")
		d.expect(writv1.ReasonOK, h, "get_book", `{"book":"1","extra":{}}`)
		granted := do(d, d.App(), api.ApprovalList, `"show":"granted","approver":{"id":"ann"}`).Approvals
		equal(d, "the standing grants", fmt.Sprint(len(granted), granted[0].Standing.UsesLeft, granted[0].Standing.TTL), "1 2 10m")
		equal(d, "the user's requests", len(do(d, d.App(), api.ApprovalList, `"show":"requested","approver":{"id":"ann"}`).Approvals), 3)

		refused(d, writv1.AlreadyDecided, d.Agent("desk"), api.ApprovalWithdraw, `"approval_id":%q`, first)
		refused(d, writv1.Forbidden, d.App(), api.ApprovalWithdraw, `"approval_id":%q,"approver":{"id":"bo"}`, first)
		do(d, d.App(), api.ApprovalWithdraw, byAnn, first)
		equal(d, "why it ended", d.approval(first).Ended, writv1.EndedWithdrawn)
		d.ask(h, "get_book", bookOne)

		refused(d, writv1.Forbidden, d.Agent("cashier"), api.ApprovalWithdraw, `"approval_id":%q`, other)
		refused(d, writv1.Forbidden, d.ToolHost("get_book"), api.ApprovalWithdraw, `"approval_id":%q`, other)
		do(d, d.ToolHost(), api.ApprovalWithdraw, `"approval_id":%q`, other)
		equal(d, "the news", do(d, d.Agent("desk"), api.ApprovalWait, `"approval_id":%q`, other).Ended, writv1.EndedWithdrawn)
	})
}

func TestAPlanKnowsOfWhatHappenedBeforeItsYesAndLapsesAloud(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("desk", askBooks)
		plan := do(d, d.Agent("desk"), api.ApprovalRequest, `%s,"grants":[{"actions":["books.read"],"resources":["book:1"]}],"uses":3`, h.ref()).ApprovalID
		d.expect(writv1.ReasonOK, h, "read_reviews", `{}`)
		do(d, d.App(), api.ApprovalApprove, byAnn, plan)
		d.expect(writv1.ReasonOK, h, "get_book", bookOne)
		do(d, d.App(), api.ThreadUpdate, `"thread_id":%q,"marks":["later"]`, h.thread)
		if why := d.approval(d.ask(h, "get_book", bookOne)).Why; !strings.Contains(why[len(why)-1], "has since gained a mark") {
			d.t.Fatalf("the question says %q", why)
		}
		equal(d, "the plan has lapsed", d.approval(plan).Standing.Lapsed, true)
	})
}

func TestAPlanThatNobodyCouldOpenIsRefused(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("desk", `"grants":[{"actions":["books.discard"],"resources":["book:*"]}]`)
		refused(d, writv1.InvalidRequest, d.Agent("desk"), api.ApprovalRequest, `%s,"grants":[{"actions":["books.discard"],"resources":["book:1"]}],"uses":2`, h.ref())
	})
}

func TestAnApprovalShowsLabelsAndKeepsNoSecretOnceItHasEnded(t *testing.T) {
	run(t, func(d desk) {
		h := d.issueIn(d.open(ann+`,"request":"Find Emma."`), "desk", askBooks)
		id := d.ask(h, "get_book", `{"book":"1","pin":"4711"}`, `"labels":{"book:1":"Emma","book:2":"Not this one"}`)
		shown := d.approval(id)
		equal(d, "what is shown", fmt.Sprint(shown.Request, shown.Labels, shown.Params), `Find Emma.map[book:1:Emma] {"book":"1","pin":"4711"}`)
		do(d, d.App(), api.ThreadEnd, `"thread_id":%q`, h.thread)
		shown = d.approval(id)
		equal(d, "what is kept", fmt.Sprint(shown.Ended, " ", shown.Params), `thread_ended {"book":"1","pin":"[masked]"}`)
	})
}

func TestAThreadStoresOnlySoMuch(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("desk", askBooks+`,"uses":1`)
		words := strings.Repeat("word ", 200_000)
		plan := do(d, d.Agent("desk"), api.ApprovalRequest, `%s,"grants":[{"actions":["books.read"],"resources":["book:1"]}],"uses":1,"description":%q`, h.ref(), words)
		if kept := len(d.approval(plan.ApprovalID).Intent.Description); kept > 64<<10 {
			d.t.Fatalf("%d bytes of a description are kept", kept)
		}
		large := func(i int) string {
			return fmt.Sprintf(`{"book":"%d","extra":{"text":%q}}`, i, strings.Repeat(words, 4))
		}
		for i := range 16 {
			d.ask(h, "get_book", large(i))
		}
		refused(d, writv1.TooLarge, d.ToolHost(), api.Verify, "%s", h.call("get_book", large(16)))
	})
}

func TestAPlanDoesNotCoverWhatHappenedAfterItWasShown(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("cashier", refunds)
		plan := d.planRefunds(h, 3)
		shown := d.approval(plan).Revision
		do(d, d.App(), api.ThreadUpdate, `"thread_id":%q,"marks":["later"]`, h.thread)
		do(d, d.App(), api.ApprovalApprove, byAnn+`,"revision":%d`, plan, shown)
		d.ask(h, "refund_fine", fiveEuro)

		plan = d.planRefunds(h, 4)
		do(d, d.App(), api.ApprovalApprove, byAnn+`,"revision":%d`, plan, d.approval(plan).Revision)
		d.expect(writv1.ReasonOK, h, "refund_fine", fiveEuro)
	})
}

func TestALostAnswerIsNotGivenAgainOnceThePolicyAsksMore(t *testing.T) {
	run(t, func(d desk) {
		const attempt = `"attempt_id":"a"`
		h := d.issue("cashier", refunds)
		do(d, d.App(), api.ApprovalApprove, byAnn, d.ask(h, "refund_fine", euros("300")))
		first := d.expect(writv1.ReasonOK, h, "refund_fine", euros("300"), attempt)
		d.addPolicy(dailyWaivers("calls: 1"))
		equal(d, "the repeat", d.expect(writv1.ReasonOK, h, "refund_fine", euros("300"), attempt).DecisionID, first.DecisionID)
		d.addPolicy(twoClerks)
		d.ask(h, "refund_fine", euros("300"), attempt)
		d.addPolicy(`rules: [{id: none, effect: deny, actions: [fines.refund]}]`)
		d.expect(writv1.ReasonPolicyDenied, h, "refund_fine", euros("300"), attempt)
	})
}

func TestOneYesIsEnoughOnceThePolicyNeedsOnePerson(t *testing.T) {
	run(t, func(d desk) {
		d.addPolicy(twoClerks)
		h := d.issue("cashier", refunds)
		id := d.ask(h, "refund_fine", euros("300"))
		do(d, d.App(), api.ApprovalApprove, byClerk, id, "kim")
		d.addPolicy(strings.Replace(twoClerks, "people: 2", "people: 1", 1))
		do(d, d.App(), api.ApprovalApprove, byClerk, id, "kim")
		equal(d, "who approved", fmt.Sprint(d.approval(id).ApprovedBy), "[kim]")
		d.expect(writv1.ReasonOK, h, "refund_fine", euros("300"))
	})
}

func TestMaskingAnEndedApprovalShowsItToNobodyNew(t *testing.T) {
	run(t, func(d desk) {
		d.addPolicy(`rules: [{id: pin, effect: confirm, actions: [books.read], approvers: ['approver.id == "ann" || params.pin != "4711"']}]`)
		id := d.ask(d.issue("desk", anyBook), "get_book", `{"book":"1","pin":"4711"}`)
		const byBo = `"approval_id":%q,"approver":{"id":"bo"}`
		refused(d, writv1.Forbidden, d.App(), api.ApprovalGet, byBo, id)
		do(d, d.App(), api.ApprovalApprove, byAnn, id)
		refused(d, writv1.Forbidden, d.App(), api.ApprovalGet, byBo, id)
		refused(d, writv1.AlreadyDecided, d.App(), api.ApprovalApprove, byAnn, id)
		equal(d, "what is kept", string(do(d, d.App(), api.ApprovalGet, byAnn, id).Params), `{"book":"1","pin":"[masked]"}`)
	})
}
