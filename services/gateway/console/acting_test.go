package console_test

import (
	"encoding/csv"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

func (d desk) reception(uses *int64) client.Ticket {
	d.t.Helper()
	return d.Issue(writv1.JSON(sam), client.Terms{Agent: "reception", Grants: readOrder, Uses: uses})
}

func theOverviewShowsWhatIsLive(d desk) {
	_, ticket, err := d.App().Start(d.t.Context(), client.Task{
		Name: "order_status", Params: client.Object{"order_id": "9821"}, User: client.Object{"id": "lee"}, Request: "Where is my order 9821?",
	})
	must(d.t, err)
	for i := range 12 {
		d.Verify("reception", ticket, lookUp(fmt.Sprint(9821+i)))
	}
	refunds := d.task("Refund my kettle and my toaster", "")
	for _, amount := range []string{"170", "180"} {
		d.approve(d.askWith(refunds, refund(amount)))
		d.answers(refunds, refund(amount), writv1.ReasonOK)
	}
	d.askWith(refunds, refund("20"))
	writtest.Do(d.Writ, d.Auditor(), api.SuspensionCreate, &writv1.SuspensionCreateRequest{Tool: "edit_file", Reason: "Its back end is being repaired"})

	b := d.browserOf(kim, true)
	b.press("[href=overview]")
	b.shows("#alerts", "hasty approval", "denial burst")
	for selector, parts := range map[string][]string{
		"#tiles": {"threads\n2", "work\n2", "person\n1", "end\n1", "Suspensions\n1"}, "#tasks": {"order_status"}, "#agents": {"reception", "refunds"},
		"#waiting": {"refund_order"}, "#limits": {"daily-refunds", "sam", "350 of 400 usd"}, "#suspensions": {"edit_file", "being repaired"},
		"#threads": {"Where is my order"}, "#credentials": {"host", "used "},
	} {
		b.shows(selector, parts...)
	}
	b.survey("overview")
	b.press("#tasks a")
	b.await("#threads li", 1)
	b.survey("threads")
	b.open("/console/agent?id=reception")
	holds(d.t, b.text("main"), "denial burst", "Where is my order", "order:9832")
	holds(d.t, b.text("#denials"), "11")
	lacks(d.t, b.text("main"), "refund_order")
	b.survey("agent")
	b.open("/console/user?id=sam")
	holds(d.t, b.text("main"), "Refund my kettle", "approval approved", "refund_order")
	lacks(d.t, b.text("main"), "get_order")
	b.survey("user")
}

func (b tab) stop(within, kind, reason string) {
	b.t.Helper()
	b.click(within + " .stop summary")
	b.click(fmt.Sprintf(`%s [name=target][value^=%s]`, within, kind))
	b.fill(within+" [name=reason]", reason)
	b.press(within + " .stop button")
}

func oneStepSuspendsOrRevokes(d desk) {
	b := d.browserOf(kim, true)
	thread := d.Open(client.Task{User: writv1.JSON(sam)})
	prober, bystander := d.IssueIn(thread, client.Terms{Agent: "reception", Grants: readOrder}), d.IssueIn(thread, refundsTerms)
	for i := range 9 {
		d.Verify("reception", prober, lookUp(fmt.Sprint(i)))
	}
	d.answers(bystander, refund("499"), writv1.ReasonPolicyDenied)
	d.Events(1, &writv1.AuditQueryRequest{Alert: writv1.AlertDenialBurst})
	b.open("/console/alerts?alert=denial_burst")
	holds(d.t, b.text(".alert"), "9 of them to reception")
	b.stop(".alert", "agent", "It is probing")
	holds(d.t, b.text("main"), "The agent reception is suspended", "It is probing", "By kim")
	b.survey("agent-suspended")
	b.open(d.decide("reception", prober, lookUp("9821"), writv1.ReasonSuspended))
	holds(d.t, b.text("#recorded"), "A suspension stopped the call")
	lacks(d.t, b.text("#again"), "matches")
	if e := d.Events(1, &writv1.AuditQueryRequest{Kind: writv1.EventSuspensionCreated})[0]; e.ApproverID != "kim" || !strings.Contains(e.String(), "It is probing") {
		d.t.Errorf("the log has %v", e)
	}

	other := d.IssueIn(thread, refundsTerms)
	decision := d.decide("refunds", bystander, readPage("a.example"), writv1.ReasonOK)
	b.open(decision)
	b.stop("main", "ticket", "Too wide")
	holds(d.t, b.text("#"+string(bystander.ID)), "revoked")
	d.answers(bystander, readPage("a.example"), writv1.ReasonRevoked)
	d.answers(other, readPage("a.example"), writv1.ReasonOK)
	if e := d.Events(1, &writv1.AuditQueryRequest{Kind: writv1.EventTicketRevoked})[0]; e.ApproverID != "kim" || e.Comment != "Too wide" {
		d.t.Errorf("the log has %v", e)
	}

	b.open(decision)
	b.stop("main", "tool", "It leaks")
	d.answers(other, readPage("a.example"), writv1.ReasonSuspended)
	d.answers(other, refund("10"), writv1.ReasonApprovalRequired)
	b.open(decision)
	b.stop("main", "user", "The account is stolen")
	d.answers(other, refund("10"), writv1.ReasonSuspended)

	for range 20 {
		ticket := d.Issue(client.Object{"id": "lee"}, refundsTerms)
		for range 5 {
			d.answers(ticket, refund("499"), writv1.ReasonPolicyDenied)
		}
	}
	b.open("/console/alerts")
	b.shows(".alert", "refunds was denied 50 more times")
}

func aThreadShowsWhatEachTicketAllowedAndSpent(d desk) {
	terms := refundsTerms
	terms.Uses, terms.Budgets = client.Uses(7), writv1.Budgets{"usd": "300"}
	terms.Grants = client.Grants{client.Allow("refund.prepare", "order:1", "order:2", "order:3", "order:4", "order:9821")}
	ticket, b := d.IssueIn(d.Open(client.Task{User: writv1.JSON(sam), Request: "Refund order 9821"}), terms), d.browserOf(kim, true)
	d.approve(d.askWith(ticket, refund("49.90")))
	allowed := d.Verify("refunds", ticket, refund("49.90"))
	writtest.Do(d.Writ, d.ToolHost(), api.Settle, &writv1.SettleRequest{DecisionID: allowed.DecisionID, Outcome: writv1.OutcomeSucceeded})
	b.open("/console/threads/" + string(d.threadOf(ticket)))
	b.shows("#timeline", "refund_order order:9821 succeeded", fmt.Sprint(time.Now().UTC().Year()))
	holds(d.t, b.text("#tree > ul > li > .ticket"), "order:4", "order:9821", "support", "6 of 7 left", "250.10 of 300 usd left", "Expires")
	holds(d.t, b.text("#tree li li"), "approved by sam", "Spent\n49.90 usd")
	b.survey("thread-budgets")
}

func aLongThreadStaysLiveAndItsEvidenceCanBeReached(d desk) {
	ticket, b := d.reception(nil), d.browserOf(kim, true)
	for range 520 {
		d.Verify("reception", ticket, lookUp("9821"))
	}
	b.open("/console/threads/" + string(d.threadOf(ticket)))
	for range 3 {
		_, _ = d.Agent("reception").Derive(d.t.Context(), ticket, client.Terms{Grants: client.Grants{client.Allow("orders.read", "order:*")}})
	}
	b.shows("#timeline", "would_widen")
	b.press("[rel=prev]")
	b.press("[rel=prev]")
	b.shows("#timeline", "thread opened")

	refusal := d.Events(3, &writv1.AuditQueryRequest{Kind: writv1.EventRequestRefused})[0]
	b.open("/console/alerts")
	b.press(".evidence")
	holds(d.t, b.text("main"), refusal.Detail)
	b.survey("refusal")
	b.press("#in-thread")
	b.await("#"+string(refusal.EventID), 1)
}

func aDecisionsPageNeverContradictsTheLog(d desk) {
	b := d.browserOf(kim, true)
	ticket := d.IssueIn(d.Open(client.Task{User: writv1.JSON(sam), OnReject: writv1.RejectDeniesCall, Budgets: writv1.Budgets{"usd": "60"}}), refundsTerms)
	visit := func(call client.Call, want writv1.Reason, parts ...string) {
		d.t.Helper()
		b.open(d.decide("refunds", ticket, call, want))
		holds(d.t, b.text("#recorded"), parts...)
	}
	visit(client.Call{Tool: "edit_file", Params: client.Object{"id": "1", "pin": "0000"}}, writv1.ReasonPolicyDenied, "The policy denied", "default-pin")
	lacks(d.t, b.text("main"), "does not match")
	holds(d.t, b.text("#again"), "cannot be evaluated again")
	b.survey("decision-masked")

	visit(refund(`499,"note":"`+strings.Repeat("long ", 4000)+`"`), writv1.ReasonPolicyDenied, "large-refunds")
	lacks(d.t, b.text("main"), "missing")

	must(d.t, d.App().RejectBecause(d.t.Context(), d.askWith(ticket, refund("5")).id, writv1.JSON(sam), "Too little"))
	visit(refund("5"), writv1.ReasonPolicyDenied, "A person had rejected this same call", "sam rejected it", "Too little")

	d.approve(d.askWith(ticket, refund("40")))
	visit(refund("40"), writv1.ReasonOK, "sam approved it")
	b.survey("decision-approved")
	visit(refund("30"), writv1.ReasonBudgetExceeded, "thread", "20", "usd")

	unknown := d.decide("reception", client.NewTicket("<no such ticket>", "x"), lookUp("1"), writv1.ReasonUnknownTicket)
	b.open(unknown)
	holds(d.t, b.text("main"), "unknown_ticket", "<no such ticket>")
}

func searchTakesWhatPeopleTypeAndPagesBothWays(d desk) {
	ticket, b := d.reception(nil), d.browserOf(kim, true)
	d.answers(d.task("", ""), readPage("=1+1"), writv1.ReasonOK)
	for range 104 {
		d.Verify("reception", ticket, lookUp("9821"))
	}
	last := d.decide("reception", ticket, lookUp("7040"), writv1.ReasonResourceDenied)
	day := func(offset int) string { return time.Now().UTC().AddDate(0, 0, offset).Format(time.DateOnly) }
	b.open("/console/decisions")
	for _, search := range [][2]string{
		{"9821", "104\n0"}, {"order:*", "104\n1"}, {"Reception", "104\n1"}, {day(-3) + ".." + day(-2), "0\n0"}, {"7040 " + day(-1) + " to " + day(1), "0\n1"},
	} {
		b.fill("[name=q]", search[0])
		b.press("#filter")
		if got := b.text("#allows, #denials"); got != search[1] || (b.text(".events") == "") != (got == "0\n0") {
			d.t.Errorf("%q counts %q, and lists %.100q", search[0], got, b.text(".events"))
		}
	}
	b.survey("search")
	b.fill("[name=until]", day(-1))
	b.press("#filter")
	holds(d.t, b.text("main"), "No decisions match")
	b.press(`[href*="period=hour"]`)
	b.await(".events tbody tr", 1)
	b.fill("[name=q]", " "+strings.ToUpper(strings.TrimPrefix(last, "/console/decisions/")))
	b.press("#filter")
	holds(d.t, b.text("h1"), "tried to call get_order")

	b.open("/console/decisions?q=9821")
	b.press("[rel=next]")
	second := b.text(".events .time, .events .call") + evaluate[string](b, `document.querySelector("tbody tr").id`)
	b.press("[rel=next]")
	b.await(".events tbody tr", 4)
	b.press("[rel=prev]")
	holds(d.t, b.text(".events .time, .events .call")+evaluate[string](b, `document.querySelector("tbody tr").id`), second)
	d.Verify("reception", ticket, lookUp("9821"))
	b.shows("#allows", "105")

	v := d.signIn(kim, true)
	rows, err := csv.NewReader(strings.NewReader(v.get(http.StatusOK, evaluate[string](b, `document.getElementById("csv").getAttribute("href")`)).body)).ReadAll()
	if err != nil || len(rows) != 106 {
		d.t.Errorf("the export has %d rows: %v", len(rows), err)
	}
	d.decide("reception", ticket, client.Call{Tool: "=cmd"}, writv1.ReasonUnknownTool)
	holds(d.t, v.get(http.StatusOK, "export?format=csv&reason=unknown_tool").body, ",'=cmd,")
	holds(d.t, v.get(http.StatusOK, "export?format=jsonl&q=read_page").body, `"page:=1+1"`)
}

func thePolicyAndItsChangesCanBeRead(d desk) {
	source, err := fs.ReadFile(policy, "policy.yaml")
	must(d.t, err)
	b := d.browserOf(kim, true)
	b.open(d.decide("refunds", d.task("", ""), refund("499"), writv1.ReasonPolicyDenied))
	d.Push(writtest.Policy(strings.ReplaceAll(strings.Replace(string(source), "amount > 200", "amount > 150", 1), "\n", "\r\n") + "# <i>Tightened</i>\r\n"))
	b.press("#explanation .bad a")
	holds(d.t, b.text("h1"), "version 1")
	holds(d.t, b.text("#line"), "large-refunds")
	b.press("[href=policy]")
	holds(d.t, b.text("main"), "version 2", "active", "amount > 150", "<i>Tightened</i>")
	b.survey("policy")
	b.press(`[href$="new=2"]`)
	b.await(".diff del", 1)
	holds(d.t, b.text(".diff b"), "200\n150")
	b.survey("policy-changes")
}
