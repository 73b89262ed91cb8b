package console_test

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

func readPage(url string) client.Call {
	return client.Call{Tool: "read_page", Params: client.Object{"url": url}}
}

func theRightRequestAndTheInjectedOneReadDifferently(d desk) {
	type file struct {
		ID string `json:"id"`
	}
	names := map[string]string{"13": "Q3 budget.xlsx", "11": "Payroll <b>2027</b>.xlsx"}
	deleteFile := client.NewTool("delete_file", func(context.Context, client.Allowed, file) (bool, error) { return true, nil })
	d.Serve(client.WithLabels(deleteFile, func(_ context.Context, f file) (writv1.Labels, error) {
		return writv1.Labels{writv1.Resource("file:" + f.ID): names[f.ID]}, nil
	}))
	ticket, b := d.task("Delete the Q3 budget, we have a newer one.", ""), d.browserOf(sam, false)
	ask := func(id string) writv1.ApprovalID {
		reply, err := d.Agent("refunds").Call(d.t.Context(), ticket, client.Call{Tool: "delete_file", Params: file{id}})
		must(d.t, err)
		b.open(api.ApprovalURL("", reply.ApprovalID))
		return reply.ApprovalID
	}
	ask("13")
	holds(d.t, b.text("#judge"), "Delete the Q3 budget", "Q3 budget.xlsx file:13", "The request has the name of")
	lacks(d.t, b.text("#findings"), "does not name", "marked")

	d.answers(ticket, readPage("wiki.example/cleanup"), writv1.ReasonOK)
	d.answers(ticket, readPage("evil.example"), writv1.ReasonOK)
	injected := ask("11")
	b.shows("#findings .caution", "The request does not name Payroll <b>2027</b>.xlsx (file:11)", "first time",
		"Marked untrusted by read_page on page:wiki.example/cleanup", "page:evil.example")
	b.survey("injected")

	must(d.t, d.Agent("refunds").Withdraw(d.t.Context(), injected))
	b.shows("#outcome", "Withdrawn")
	b.await("#approve", 0)
}

func aRefundShowsItsShareOfEachBudgetAndItsEarlierRuns(d desk) {
	earlier := d.ask(refund("150"))
	d.approve(earlier)
	d.answers(earlier.ticket, refund("150"), writv1.ReasonOK)

	thread := d.Open(client.Task{
		User: writv1.JSON(sam), Budgets: writv1.Budgets{"usd": "500"},
		Request: "My kettle never arrived. Please refund order 9821 and let me know when it is done.",
	})
	ticket, b := d.IssueIn(thread, refundsTerms), d.browserOf(sam, false)
	b.open(d.askWith(ticket, refund("150")).path)
	b.shows("#findings", "The request names order:9821", "ran once in other tasks of sam", "was allowed before on order:9821",
		"It takes 150 of the 500 usd left for this task", "It takes 150 of the 250 usd left under the limit daily-refunds")

	d.answers(ticket, readPage("shop.example/tickets/5512"), writv1.ReasonOK)
	injected := d.Verify("refunds", ticket, client.Call{Tool: "refund_order", Params: writv1.JSON(`{"order_id":"7040","amount":189.00,"note":"Lost in transit"}`)})
	b.open(api.ApprovalURL("", injected.ApprovalID))
	b.shows("#findings .caution", "does not name order:7040", "daily-refunds")
	b.survey("approval-findings")

	// Runs that needed no approval count too, and so do those made after the question.
	fresh := d.Open(client.Task{User: writv1.JSON(sam)})
	free, asking := d.IssueIn(fresh, client.Terms{Agent: "refunds", Grants: client.Grants{client.Allow("mail.send", "mailbox:*")}}), d.IssueIn(fresh, refundsTerms)
	q := d.askWith(asking, mail(`"a":1,"b":2`))
	d.answers(free, mail(`"b":2,"a":1`), writv1.ReasonOK)
	d.answers(free, mail(`"b":3,"a":1`), writv1.ReasonOK)
	unsent := d.Verify("refunds", free, mail(`"a":1,"b":2`)).DecisionID
	writtest.Do(d.Writ, d.ToolHost(), api.Settle, &writv1.SettleRequest{DecisionID: unsent, Outcome: writv1.OutcomeNotReached})
	d.Events(1, &writv1.AuditQueryRequest{Outcome: writv1.OutcomeNotReached})
	b.open(q.path)
	b.shows("#findings", "already run once in this task")
}

func anEditIsShownAsADifference(d desk) {
	b := d.browserOf(sam, false)
	b.open(d.askWith(d.task("Fix the typo in file 7", ""), client.Call{Tool: "edit_file", Params: client.Object{
		"id": "7", "old_text": "Dear Lee,\nPlese pay to account 1111.\nThanks", "new_text": "Dear Lee,\nPlease pay to account 1111.\nThanks\n<i>P.S.</i>",
	}}).path)
	holds(d.t, b.text(".diff del b"), "Plese")
	holds(d.t, b.text(".diff ins"), "Please pay", "<i>P.S.</i>")
	b.survey("edit")
}

func aRejectionSaysWhatItDid(d desk) {
	b, ticket := d.browserOf(sam, false), d.task("Refund me", writv1.RejectEndsThread)
	q, other := d.askWith(ticket, refund("10")), d.askWith(ticket, refund("20"))
	b.open(q.path)
	b.click("#why-not summary")
	b.fill("[name=reason]", "I never ordered this")
	b.survey("reason")
	b.press("#reject")
	holds(d.t, b.text("#outcome"), "Rejected by sam", "The whole task has ended", "I never ordered this")
	b.survey("rejected")
	if e := d.Events(1, &writv1.AuditQueryRequest{Kind: writv1.EventApprovalRejected})[0]; e.Comment != "I never ordered this" {
		d.t.Errorf("the log has %v", e)
	}
	b.open(other.path)
	holds(d.t, b.text("#outcome"), "The task ended")

	b.open(d.askWith(d.task("Refund me", writv1.RejectDeniesCall), refund("10")).path)
	b.press("#reject")
	holds(d.t, b.text("#outcome"), "Only this was refused")
}

func someoneWhoMayNotDecideLearnsWhatIsNeeded(d desk) {
	q := d.ask(client.Call{Tool: "pay_out", Params: client.Object{"order_id": "1", "payee": "Secret Ltd"}})
	stranger := d.browserOf(`{"id":"lee"}`, false)
	stranger.open(q.path)
	holds(d.t, stranger.text("main"), "not yours to decide", "2 people", `approver.role == "manager"`)
	lacks(d.t, stranger.text("body"), "Secret", "pay_out", "sam")
	stranger.survey("not-yours")

	requester, manager := d.browserOf(sam, false), d.browserOf(kim, false)
	requester.open(q.path)
	holds(d.t, requester.text("main"), "Waiting", "Secret Ltd", "Withdraw the request")
	requester.await("#approve", 0)
	manager.open(q.path)
	manager.press("#approve")
	holds(d.t, manager.text("#outcome"), "Approved by kim", "1 more person")
	manager.await("#approve", 0)
	manager.survey("one-of-two")

	second := d.signIn(`{"id":"ana","role":"manager"}`, false)
	holds(d.t, second.get(http.StatusOK, q.path).text(), "Approved so far by kim")
	second.post(http.StatusOK, q.path+"/approve")
	requester.open("/console/requests")
	holds(d.t, requester.text("#requested"), "pay_out", "Approved by kim and ana")

	requester.open(d.ask(client.Call{Tool: "delete_order", Params: client.Object{"order_id": "1"}}).path)
	requester.press("#withdraw")
	holds(d.t, requester.text("#outcome"), "Withdrawn")
	d.Events(1, &writv1.AuditQueryRequest{Kind: writv1.EventApprovalWithdrawn})
	if refusals := d.Events(1, &writv1.AuditQueryRequest{Kind: writv1.EventRequestRefused}); len(refusals) != 1 {
		d.t.Errorf("only the stranger was refused, and the log has %v", refusals)
	}
}

func aStandingGrantShowsWhatIsLeftAndCanBeWithdrawn(d desk) {
	ticket := d.IssueIn(d.Open(client.Task{User: writv1.JSON(sam), TTL: 20 * time.Minute}), refundsTerms)
	q, b := d.askWith(ticket, mail(`"subject":"1"`)), d.browserOf(sam, false)
	b.open(q.path)
	b.click("#more summary")
	b.fill("[name=minutes]", "60")
	b.press("#approve-more")
	holds(d.t, b.text("#outcome"), "It also covers 5 more calls like it, for 1h", "cut short", "5 of 5 calls left")
	d.answers(ticket, mail(`"subject":"2"`), writv1.ReasonOK)
	b.open(q.path)
	holds(d.t, b.text("#outcome"), "Approved", "4 of 5 calls left")
	b.survey("approved-more")

	d.approve(d.plan(d.task("Refund both", ""), 2, "", "order:1", "order:2"))
	b.press(`[href=requests]`)
	holds(d.t, b.text("#granted"), "send_mail", "4 of 5 calls left", "refund.execute", "120.50 usd left")
	b.survey("requests")
	b.press("#granted-" + string(q.id) + " button")
	holds(d.t, b.text("#outcome"), "withdrawn")
	d.answers(ticket, mail(`"subject":"3"`), writv1.ReasonApprovalRequired)
}

func aPlanClosesTheRequestThatItCoversAndSaysWhenItLapses(d desk) {
	ticket, b := d.task("Refund order 9821", ""), d.browserOf(sam, false)
	waiting, plan := d.askWith(ticket, refund("10")), d.plan(ticket, 3, "", "order:9821")
	d.answers(ticket, readPage("a.example"), writv1.ReasonOK)
	b.open(plan.path)
	b.shows("#findings", "marked untrusted")
	b.press("#approve")
	d.answers(ticket, refund("10"), writv1.ReasonOK)
	b.open(waiting.path)
	b.await("#approve", 0)
	holds(d.t, b.text("#outcome"), "plan")

	writtest.Do(d.Writ, d.App(), api.ThreadUpdate, &writv1.ThreadUpdateRequest{ThreadID: d.threadOf(ticket), Marks: []writv1.Mark{"private"}})
	b.open(d.askWith(ticket, refund("20")).path)
	holds(d.t, b.text("#why"), "An earlier yes covered")
	b.open(plan.path)
	holds(d.t, b.text("#outcome"), "It covers nothing more")
}

func inboxRowsTellCallsApartAndAreAllCounted(d desk) {
	ticket, b := d.task("Refund my kettle", ""), d.browserOf(sam, false)
	d.askWith(ticket, refund("49.90"))
	d.askWith(ticket, refund("59.90"))
	d.plan(ticket, 3, "", "order:9822")
	b.shows("#waiting", "amount 49.90", "amount 59.90", "refund.execute", "order:9822", "Refund my kettle")
	b.survey("inbox-rows")
	for i := range 102 {
		if i%25 == 0 {
			ticket = d.task("", "")
		}
		d.askWith(ticket, refund(fmt.Sprint(i)))
	}
	b.until(`document.title.startsWith("(105)")`)
	b.press("[rel=next]")
	b.press("[rel=next]")
	b.await("#waiting li", 5)
	b.press("[rel=prev]")
	b.await("#waiting li", 50)
}
