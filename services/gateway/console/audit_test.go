package console_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func lookUp(id string) client.Call {
	return client.Call{Tool: "get_order", Params: client.Object{"order_id": id}}
}

var readOrder = client.Grants{client.Allow("orders.read", "order:9821")}

func anAuditorGoesFromAnAlertToTheCauseAndEndsTheThread(d desk) {
	t := d.t
	b := d.browserOf(kim, true)
	b.open("/console/alerts")
	b.survey("alerts-empty")
	b.open("/console/decisions")
	holds(t, b.text("main"), "No decisions in this period")

	thread := d.Open(client.Task{User: writv1.JSON(sam), Request: "Where is my order 9821?", Budgets: writv1.Budgets{"usd": "500"}})
	root := d.IssueIn(thread, client.Terms{Agent: writv1.AnyAgent, Holder: "supervisor", Grants: readOrder})
	reception, err := d.Agent("supervisor").Derive(t.Context(), root, client.Terms{Agent: "reception", Uses: client.Uses(5)})
	must(t, err)
	d.Verify("reception", reception, lookUp("9821"))
	d.Verify("reception", reception, lookUp("7040"))
	refunds, err := d.App().Handoff(t.Context(), root, refundsTerms)
	must(t, err)
	d.Verify("reception", reception, lookUp("9821"))
	d.answers(refunds, refund("499"), writv1.ReasonPolicyDenied)
	_, err = d.App().Approve(t.Context(), d.askWith(refunds, refund("49.90")).id, writv1.JSON(sam))
	must(t, err)
	d.answers(refunds, refund("49.90"), writv1.ReasonOK)

	b.await(".events tbody tr", 6)
	if got := b.text("#allows, #denials"); got != "2\n3" || !evaluate[bool](b, `document.querySelector(".bars rect.bad").getBoundingClientRect().height > 1`) {
		t.Errorf("the chart counts %q, or draws no denials", got)
	}
	b.survey("decisions")
	b.click("#pulse")
	b.await(`#pulse[data-state=Paused]`, 1)
	b.do(chromedp.SetValue(chromedp.CSS("[name=decision]"), "deny"), chromedp.SendKeys(chromedp.CSS("[name=q]"), "refunds"))
	b.press("#filter")
	b.await(".events tbody tr", 1)
	b.press(".events .call a")
	holds(t, b.text("#explanation .bad"), "large-refunds", "params.amount > 200", "params.amount is 499", "policy.yaml:")
	b.survey("decision")

	b.open("/console/events/" + string(d.Events(1, &writv1.AuditQueryRequest{Kind: writv1.EventCredentialCreated, UserID: "kim"})[0].EventID))
	holds(t, b.text("main"), "signs in to the console")
	b.survey("event")

	d.Events(1, &writv1.AuditQueryRequest{Alert: writv1.AlertRevokedUse})
	b.open("/console/alerts")
	b.survey("alerts")
	b.press(`[href$=revoked_use]`)
	b.await(".rows > li", 1)
	b.press(".evidence")
	holds(t, b.text("main"), "reception tried to call get_order", "revoked")
	b.press(`[href^="threads/"]`)
	holds(t, b.text(".tree > ul > li > .ticket"), "supervisor", "login", "revoked")
	holds(t, b.text(".tree li li"), "reception", "derived", "1 allow", "2 deny", "handoff")
	holds(t, b.text(".tree li li li"), "approved by sam", "refund.execute", "exhausted")
	holds(t, b.text(".timeline"), "thread opened", "order:7040", "uses 5 -> 4", "approval approved")
	b.click("#end summary")
	b.fill("#end [name=reason]", "It kept probing")
	b.survey("thread")

	b.press("#end button")
	d.answers(refunds, refund("10"), writv1.ReasonRevoked)
	b.await("#state b", 1)
	holds(t, b.text("#state"), "ended by kim", "It kept probing")
	if ended := d.Events(1, &writv1.AuditQueryRequest{Kind: writv1.EventThreadEnded, ApproverID: "kim"})[0]; ended.Caller != "auditor/console" || ended.Comment != "It kept probing" {
		t.Errorf("the log has %v", ended)
	}
}

func TestOpeningOthersApprovalsRaisesNoAlert(t *testing.T) {
	d := newDesk(t)
	q, v := d.ask(refund("10")), d.signIn(kim, true)
	for range 3 {
		v.get(http.StatusForbidden, q.path)
	}
	// An alert is stored with the event that raises it.
	d.Events(3, &writv1.AuditQueryRequest{Kind: writv1.EventRequestRefused})
	holds(t, v.get(http.StatusOK, "/console/alerts").text(), "No alerts")
	for range 3 {
		v.post(http.StatusForbidden, q.path+"/approve")
	}
	holds(t, d.Events(1, &writv1.AuditQueryRequest{Alert: writv1.AlertWidening})[0].Detail, "approval.approve")
}

func TestTheTimelineDoesNotRewriteAnAgentsText(t *testing.T) {
	d := newDesk(t)
	d.Verify("reception", d.Issue(writv1.JSON(sam), client.Terms{Agent: "reception", Grants: readOrder}), lookUp("1 -> 2"))
	thread := d.Events(1, &writv1.AuditQueryRequest{Kind: writv1.EventDecision})[0].ThreadID
	holds(t, d.signIn(kim, true).get(http.StatusOK, "/console/threads/"+string(thread)).text(), "order:1 -> 2")
}
