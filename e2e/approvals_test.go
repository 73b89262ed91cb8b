package e2e

import (
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

const (
	byAnn    = `"approval_id":%q,"approver":{"id":"ann"}`
	askBooks = `"grants":[{"actions":["books.read"],"ask":["book:*"]},{"actions":["reviews.read"]}]`
)

func (d desk) ask(h held, tool, params string, more ...string) writv1.ApprovalID {
	d.t.Helper()
	return d.expect(writv1.ReasonApprovalRequired, h, tool, params, more...).ApprovalID
}

func (d desk) approval(id writv1.ApprovalID) *writv1.Approval {
	d.t.Helper()
	return do(d, d.App(), api.ApprovalGet, `"approval_id":%q`, id)
}

func TestAnApprovedCallRunsOnceAndOnlyAsShown(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("desk", oneBook)
		h.IssuedTicket, h.agent = do(d, d.App(), api.TicketHandoff, `"cap_id":%q,"agent":"cashier",%s,"uses":5`, h.CapID, refunds), "cashier"
		id := d.ask(h, "refund_fine", fiveEuro)
		equal(d, "the same call's approval", d.ask(h, "refund_fine", `{"amount":5,"member":"ann"}`), id)
		shown := d.approval(id)
		equal(d, "what is shown", fmt.Sprint(shown.Params, shown.Risk, shown.Chain, shown.User), fiveEuro+`high[desk cashier] {"id":"ann","member":true}`)
		refused(d, writv1.Forbidden, d.App(), api.ApprovalApprove, `"approval_id":%q,"approver":{"id":"bo"}`, id)
		refused(d, writv1.Forbidden, d.App(), api.ApprovalGet, `"approval_id":%q,"approver":{"id":"bo"}`, id)
		refused(d, writv1.InvalidRequest, d.App(), api.ApprovalApprove, byAnn+`,"more":{"uses":2,"ttl":"1m"}`, id)
		refused(d, writv1.NotFound, d.otherScope().App(), api.ApprovalApprove, byAnn, id)
		app := d.App()
		clicks := together(8, func(int) (writv1.Reason, error) {
			_, err := try(d, app, api.ApprovalApprove, byAnn, id)
			return "done", err
		})
		equal(d, "the clicks", fmt.Sprint(clicks), "map[already_decided:7 done:1]")

		d.ask(h, "refund_fine", `{"member":"ann","amount":5.0}`)
		d.ask(d.issue("cashier", refunds), "refund_fine", fiveEuro)
		equal(d, "the answers", d.race(12, func(int) string { return h.call("refund_fine", fiveEuro) }), "map[approval_required:11 ok:1]")
		equal(d, "the presented ticket", d.left(h), "4 uses,  eur")
		equal(d, "earlier runs", d.approval(d.ask(h, "refund_fine", fiveEuro)).RanBefore, 1)
	})
}

func TestAnApprovalEscapesNoBudget(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("cashier", `"grants":[{"actions":["fines.prepare","fines.waive"],"resources":["member:ann"]}],"budgets":{"eur":8}`)
		do(d, d.App(), api.ApprovalApprove, byAnn, d.ask(h, "refund_fine", fiveEuro))
		d.expect(writv1.ReasonOK, h, "waive_fine", fiveEuro)
		d.expect(writv1.ReasonBudgetExceeded, h, "refund_fine", fiveEuro)
	})
}

func TestAnApprovedCallThatNeverArrivedCanBeRepeated(t *testing.T) {
	run(t, func(d desk) {
		const key = `"idempotency_key":"k"`
		h := d.issue("cashier", refunds+`,"uses":1`)
		minted := do(d, d.App(), api.ApprovalApprove, byAnn, d.ask(h, "refund_fine", fiveEuro, key)).CapID
		first := d.expect(writv1.ReasonOK, h, "refund_fine", fiveEuro, key, `"attempt_id":"a"`)
		replayed := d.expect(writv1.ReasonOK, h, "refund_fine", fiveEuro, key, `"attempt_id":"a"`)
		equal(d, "the replay", fmt.Sprint(replayed.DecisionID, replayed.CapID), fmt.Sprint(first.DecisionID, minted))
		equal(d, "restored", d.settle(first, writv1.OutcomeNotReached), true)
		equal(d, "the ticket spent", d.expect(writv1.ReasonOK, h, "refund_fine", fiveEuro, key).CapID, minted)
		d.expect(writv1.ReasonDuplicate, h, "refund_fine", fiveEuro, key)
	})
}

func TestRevokingTheAskingTicketExpiresItsApprovals(t *testing.T) {
	run(t, func(d desk) {
		root := d.issue("desk", askBooks)
		h := d.derive(root, "")
		pending, approved := d.ask(h, "get_book", bookOne), d.ask(h, "get_book", `{"book":"2"}`)
		do(d, d.App(), api.ApprovalApprove, byAnn, approved)
		do(d, d.App(), api.TicketRevoke, `"cap_id":%q`, root.CapID)
		equal(d, "the states", fmt.Sprint(d.approval(pending).State, d.approval(approved).State), "expiredexpired")
		refused(d, writv1.Expired, d.App(), api.ApprovalApprove, byAnn, pending)
		if d.ask(d.issueIn(root.thread, "desk", askBooks), "get_book", `{"book":"2"}`) == approved {
			d.t.Fatal("a fresh ticket got the expired approval")
		}
	})
}

func TestARejectionEndsTheThreadOrDeniesTheCall(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("desk", askBooks)
		do(d, d.App(), api.ApprovalReject, byAnn, d.ask(h, "get_book", bookOne))
		d.expect(writv1.ReasonRevoked, h, "read_reviews", `{}`)

		h = d.issueIn(d.open(ann+`,"on_reject":"deny_call"`), "desk", askBooks)
		id := d.ask(h, "get_book", bookOne)
		do(d, d.App(), api.ApprovalReject, byAnn, id)
		refused(d, writv1.AlreadyDecided, d.App(), api.ApprovalApprove, byAnn, id)
		d.expect(writv1.ReasonPolicyDenied, h, "get_book", bookOne)
		d.expect(writv1.ReasonPolicyDenied, d.issueIn(h.thread, "desk", anyBook), "get_book", bookOne)
		d.ask(h, "get_book", `{"book":"2"}`)
	})
}

func TestWaitersAndTheApplicationHearOfChanges(t *testing.T) {
	run(t, func(d desk) {
		news, err := d.App().ApprovalNews(d.t.Context())
		equal(d, "the error", err, nil)
		next, stop := iter.Pull(news)
		defer stop()
		hear := func(id writv1.ApprovalID, want writv1.ApprovalState) {
			d.t.Helper()
			status, _ := next()
			equal(d, "the news", fmt.Sprint(status.ApprovalID, status.State), fmt.Sprint(id, want))
		}
		h := d.issue("desk", `"grants":[{"actions":["books.discard"],"resources":["book:1"]},{"actions":["books.read"],"ask":["book:*"]}]`)
		id := d.ask(h, "get_book", bookOne)
		hear(id, writv1.ApprovalPending)
		refused(d, writv1.NotFound, d.Agent("cashier"), api.ApprovalWait, `"approval_id":%q`, id)
		equal(d, "the state", do(d, d.Agent("desk"), api.ApprovalWait, `"approval_id":%q,"timeout":"10ms"`, id).State, writv1.ApprovalPending)
		waited, agent := make(chan writv1.ApprovalState), d.Agent("desk")
		go func() {
			state, _ := agent.WaitApproval(d.t.Context(), id)
			waited <- state
		}()
		do(d, d.App(), api.ApprovalApprove, byAnn, id)
		hear(id, writv1.ApprovalApproved)
		equal(d, "what the waiter heard", <-waited, writv1.ApprovalApproved)

		id = d.ask(h, "discard_book", bookOne)
		hear(id, writv1.ApprovalPending)
		hear(id, writv1.ApprovalExpired)
	})
}

func TestPeopleSeeAndDecideOnlyWhatThePolicyGivesThem(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("desk", `"grants":[{"actions":["shelves.move"]}]`)
		front, vault := d.ask(h, "move_shelf", `{"shelf":"front"}`), d.ask(h, "move_shelf", `{"shelf":"vault"}`)
		const librarian = `"approver":{"id":"lee","role":"librarian"}`
		for approver, want := range map[string]int{`"approver":{"id":"ann"}`: 0, librarian: 1, `"approver":{"id":"head","role":"librarian"}`: 2, "": 2} {
			equal(d, "the inbox of "+approver, len(do(d, d.App(), api.ApprovalList, "%s", approver).Approvals), want)
		}
		refused(d, writv1.Forbidden, d.App(), api.ApprovalReject, `"approval_id":%q,%s`, vault, librarian)
		do(d, d.App(), api.ApprovalApprove, `"approval_id":%q,%s,"more":{"uses":1,"ttl":"1m"}`, front, librarian)
		d.ask(h, "move_shelf", `{"shelf":"vault"}`)
		d.expect(writv1.ReasonOK, h, "move_shelf", `{"shelf":"back"}`)
		d.ask(h, "move_shelf", `{"shelf":"attic"}`)
		d.expect(writv1.ReasonOK, h, "move_shelf", `{"shelf":"front"}`)
	})
}

func TestMoreCoversTheSameResourcesUntilTheThreadIsMarked(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("desk", askBooks)
		do(d, d.App(), api.ApprovalApprove, byAnn+`,"more":{"uses":9,"ttl":"1m"}`, d.ask(h, "get_book", bookOne))
		d.expect(writv1.ReasonOK, h, "get_book", bookOne)
		d.expect(writv1.ReasonOK, h, "get_book", `{"book":"1","pin":"2"}`)
		d.ask(h, "get_book", `{"book":"2"}`)
		d.ask(d.issueIn(h.thread, "cashier", `"grants":[{"actions":["books.read"],"ask":["book:*"]}]`), "get_book", bookOne)
		d.expect(writv1.ReasonOK, h, "read_reviews", `{}`)
		d.ask(h, "get_book", bookOne)
	})
}

func TestAPlanIsBoundedAndRulesStillApply(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("desk", askBooks)
		plan := do(d, d.Agent("desk"), api.ApprovalRequest, `%s,%s,"uses":2`, h.ref(), anyBook).ApprovalID
		equal(d, "the same plan's approval", do(d, d.Agent("desk"), api.ApprovalRequest, `%s,%s,"uses":2`, h.ref(), anyBook).ApprovalID, plan)
		d.ask(h, "get_book", `{"book":"0"}`)
		minted := do(d, d.App(), api.ApprovalApprove, byAnn, plan).CapID
		d.expect(writv1.ReasonPolicyDenied, h, "get_book", `{"book":"sealed"}`)
		equal(d, "the ticket spent", d.expect(writv1.ReasonOK, h, "get_book", bookOne).CapID, minted)
		d.expect(writv1.ReasonOK, h, "get_book", `{"book":"2"}`)
		d.ask(h, "get_book", `{"book":"3"}`)

		h = d.issue("cashier", `"grants":[{"actions":["fines.prepare"],"resources":["member:*"]}]`)
		const refund = `%s,"uses":9,"grants":[{"actions":["fines.refund"],"resources":[%q]}]%s`
		cashier := d.Agent("cashier")
		refused(d, writv1.WouldWiden, cashier, api.ApprovalRequest, `%s,%s,"uses":2`, h.ref(), anyBook)
		refused(d, writv1.InvalidRequest, cashier, api.ApprovalRequest, refund, h.ref(), "member:*", `,"budgets":{"eur":12}`)
		refused(d, writv1.InvalidRequest, cashier, api.ApprovalRequest, refund, h.ref(), "member:ann", "")
		do(d, d.App(), api.ApprovalApprove, byAnn, do(d, cashier, api.ApprovalRequest, refund, h.ref(), "member:ann", `,"budgets":{"eur":12}`).ApprovalID)
		d.ask(h, "refund_fine", `{"member":"bo","amount":1}`)
		equal(d, "the answers", d.race(6, func(int) string { return h.call("refund_fine", fiveEuro) }), "map[approval_required:4 ok:2]")
	})
}

func TestHistoryFollowsTheThread(t *testing.T) {
	run(t, func(d desk) {
		const grants = `"grants":[{"actions":["notes.send","reviews.read","books.reserve"],"resources":["book:*"]}]`
		for _, cause := range []func(held){
			func(h held) { d.expect(writv1.ReasonOK, h, "read_reviews", `{}`) },
			func(h held) { d.expect(writv1.ReasonPolicyDenied, h, "reserve_book", bookOne) },
			func(h held) { do(d, d.App(), api.ThreadUpdate, `"thread_id":%q,"marks":["untrusted"]`, h.thread) },
		} {
			thread := d.open(`"user":{"id":"ann","member":false}`)
			h := d.issueIn(thread, "desk", grants)
			d.expect(writv1.ReasonOK, h, "send_note", `{}`)
			cause(d.issueIn(thread, "desk", grants))
			d.ask(h, "send_note", `{}`)
		}
	})
}

func TestAThreadHasABoundedInbox(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("desk", askBooks)
		equal(d, "the answers", d.race(40, func(i int) string { return h.call("get_book", fmt.Sprintf(`{"book":"%d"}`, i)) }), "map[approval_required:32 too_large:8]")
	})
}

func TestAnApprovalShowsItsEmptyFieldsToo(t *testing.T) {
	run(t, func(d desk) {
		id := d.ask(d.issue("desk", `"grants":[{"actions":["shelves.move"]}]`), "move_shelf", `{"shelf":"front"}`)
		_, body := d.post(d.Token(writv1.RoleApp, "web"), "", api.ApprovalGet.Name, fmt.Sprintf(`{"approval_id":%q}`, id))
		for _, field := range []string{`"resources":[]`, `"purpose":""`, `"warning":""`} {
			equal(d, "whether the approval has "+field, strings.Contains(body, field), true)
		}
	})
}
