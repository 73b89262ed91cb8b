package console_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"golang.org/x/sync/errgroup"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

func mail(members string) client.Call {
	return client.Call{Tool: "send_mail", Params: writv1.JSON(`{"to":"lee@corp.example",` + members + `}`)}
}

func (d desk) answers(ticket client.Ticket, call client.Call, want writv1.Reason) {
	d.t.Helper()
	if got := d.Verify("refunds", ticket, call).Reason; got != want {
		d.t.Errorf("%s %s is %s, not %s", call.Tool, call.Params, got, want)
	}
}

func aPersonSignsInApprovesAndRejects(d desk) {
	t := d.t
	b := d.browser()
	b.open("/")
	b.survey("sign-in")
	b.open(api.SignInURL("", d.link(sam, false), ""))
	b.survey("link")
	b.press("#sign-in")
	b.survey("inbox-empty")

	reception := d.Issue(writv1.JSON(sam), client.Terms{Agent: "reception", Grants: client.Grants{client.Allow("orders.read", "order:9821")}})
	ticket, err := d.App().Handoff(t.Context(), reception, refundsTerms)
	must(t, err)
	call := refund(`49.90,"note":"Kettle lost in transit"`)
	call.Intent = &writv1.Intent{Description: "The carrier confirmed the loss, so I am refunding the full price."}
	first := d.askWith(ticket, call)
	second := d.ask(mail(`"subject":"Your refund"`))
	d.ask(client.Call{Tool: "delete_order", Params: client.Object{"order_id": "1"}})
	b.await(".rows li", 2)
	b.survey("inbox")

	b.press("#" + string(first.id) + " a")
	b.shows("main", "refunds asks to call refund_order", "high risk", "cannot be undone", "49.90", "order:9821", "Sam Okafor (sam)",
		"is a high-risk action", "has not run before", "s left", "Ends the whole task")
	holds(t, b.text(".chain"), "reception\nrefunds")
	holds(t, b.text(".unverified"), "unverified", "The carrier confirmed")
	b.await("#more", 0)
	b.survey("approval")
	b.leave(chromedp.Focus(chromedp.CSS("#why-not summary")), chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Enter))
	holds(t, b.text("#outcome"), "Approved by sam")
	b.survey("approved")
	d.answers(ticket, call, writv1.ReasonOK)
	b.open(d.askWith(ticket, call).path)
	b.shows("#findings", "already run once in this task")

	b.open(second.path)
	b.press("#reject")
	d.expect(second, writv1.ApprovalRejected, "sam")
	d.answers(second.ticket, mail(`"subject":"Your refund"`), writv1.ReasonRevoked)

	b.open("/console/")
	b.await(".rows li", 1)
	writtest.Do(d.Writ, d.App(), api.SessionEnd, &writv1.SessionEndRequest{UserID: "sam"})
	b.leave(chromedp.Func(func(context.Context, *chromedp.Target) error { return d.App().Revoke(t.Context(), ticket) }))
	holds(t, b.text("h1"), "Sign in")
}

func twoTabsApproveOnce(d desk) {
	t := d.t
	q, left := d.ask(refund("10")), d.browserOf(sam, false)
	right, watching := left.another(), left.another()
	tabs := []tab{left, right}
	for _, b := range tabs {
		b.open(q.path)
		b.click("#pulse") // Or the form would go as soon as the tab heard of the other's click.
	}
	watching.open(q.path)
	var clicks errgroup.Group
	for _, b := range tabs {
		clicks.Go(func() error {
			_, err := chromedp.RunResponse(b.ctx, chromedp.Evaluate[chromedp.Void](`delete document.body.dataset.settling; document.getElementById("approve").click()`))
			return err
		})
	}
	must(t, clicks.Wait())
	for _, b := range tabs {
		b.shows("#outcome", "Approved by sam")
		lacks(t, b.text("#outcome"), "changed nothing")
	}
	holds(t, d.signIn(sam, false).post(http.StatusOK, q.path+"/reject").text(), "Approved by sam", "changed nothing")
	watching.await("#outcome", 1)
	watching.await("#approve", 0)
	d.answers(q.ticket, refund("10"), writv1.ReasonOK)
	d.answers(q.ticket, refund("10"), writv1.ReasonApprovalRequired)
	d.Events(2, &writv1.AuditQueryRequest{Kind: writv1.EventApprovalRequested})
	if clicks := d.Events(1, &writv1.AuditQueryRequest{Kind: writv1.EventApprovalApproved}); len(clicks) != 1 || clicks[0].Caller != "app/console" {
		t.Errorf("the log has %v", clicks)
	}
}

func markupAndHiddenCharactersAreShownAsText(d desk) {
	const markup = `</pre></dd><script>window.ran=1</script><img src=x onerror='window.ran=1'><button id=approve>{{.}}&amp;`
	t := d.t
	person := client.Object{"id": "<i>sam</i>", "name": markup}
	thread := d.Open(client.Task{User: person, Actor: client.Object{"id": "root\u202e"}, Request: markup})
	call := mail(fmt.Sprintf(`"body":%q,%[1]q:{"deep":[%[1]q,"\u0061dmin\u200b"]},"file":"invoice\u202efdp.exe\u001b[2K","lines":"one\ntwo\n\n\n\nsix",
		"typed":"\\u202e","site":"p\u0430ypal.example","id":12345678901234567890.10,"long":"%s"`, markup, strings.Repeat("x", 300)+"END"))
	call.Intent = &writv1.Intent{Description: markup}
	q := d.askWith(d.IssueIn(thread, refundsTerms), call)
	b := d.browserOf(`{"id":"<i>sam</i>"}`, true)
	decision := d.Events(1, &writv1.AuditQueryRequest{Kind: writv1.EventDecision})[0].DecisionID
	for _, path := range []string{
		"/console/", "/console/requests", "/console/overview", "/console/threads", "/console/user?id=<i>sam</i>", "/console/agent?id=refunds",
		"/console/decisions?user=<i>sam</i>", "/console/decisions/" + string(decision), "/console/threads/" + string(thread.ID), q.path,
	} {
		b.open(path)
		holds(t, b.text("body"), "<i>sam</i>")
		if evaluate[bool](b, `"ran" in window || !!document.querySelector("main :is(script, img, i)") || /[\u202e\u200b\u001b]/.test(document.body.textContent)`) {
			t.Errorf("%s does not keep text as text", path)
		}
	}
	b.await("#approve", 1)
	holds(t, b.text(".arguments"), markup, `invoice\u202efdp.exe\u001b[2K`, `"admin\u200b"`, "12345678901234567890.10", "xEND", "one\\n\ntwo\\n\\n\\n\\n\nsix", "mixes Latin")
	if marks := b.text(".arguments mark"); strings.Count(marks, `\u202e`) != 1 {
		t.Errorf("an escape that was typed must not be marked, and the real character must: %q", marks)
	}
	b.shows("#findings", `root\u202e is acting as `, "(<i>sam</i>)")
	b.survey("markup")
}

func rightToLeftLettersDoNotReorderWhatIsAroundThem(d desk) {
	t := d.t
	q, b := d.ask(mail(`"account":"א 12 34 56","path":"/ב/7/ג/8","pair":{"ד":"ה"},"note":"שלום, עולם",
		"hebrew":"שלם 49 אל 12 34 היום","arabic":"ادفع 75 دولار","persian":"می\u200cخواهم","emoji":"❤\ufe0f 👩\u200d💻","name":"山田\u3000太郎"`)), d.browserOf(sam, false)
	b.do(chromedp.EmulateViewport(1200, 640)) // So that no line wraps.
	b.open(q.path)
	const leftToRight = `[...document.querySelectorAll(".arguments pre")].map(pre => {
		const letters = [], texts = document.createTreeWalker(pre, NodeFilter.SHOW_TEXT), range = new Range();
		for (let node; node = texts.nextNode(); ) for (let i = 0; i < node.length; i++) {
			range.setStart(node, i), range.setEnd(node, i + 1);
			if (/[\p{L}\d]/u.test(node.data[i])) letters.push([range.getBoundingClientRect().x, node.data[i]]);
		}
		return letters.sort((a, b) => a[0] - b[0]).map(letter => letter[1]).join("");
	}).join(" ")`
	holds(t, evaluate[string](b, leftToRight), "א123456", "ב7ג8", "דה", "םלועםולש", "םויה1234לא49םלש", "رالود75عفدا")
	b.await(".arguments mark", 0)
	holds(t, b.text(".arguments"), "Start at the left")
	b.survey("right-to-left")
}

func aPlansTargetsAreShownAsCarefullyAsArguments(d desk) {
	t := d.t
	ticket, b := d.Issue(writv1.JSON(sam), refundsTerms), d.browserOf(sam, false)
	b.open(d.plan(ticket, 2, "", "order:a  b ", "order:p\u0430y").path)
	holds(t, b.text("main"), "order:a  b ", "mixes Latin")
	b.survey("plan-targets")
	b.open(d.ask(mail(`"b\u0441c":1`)).path)
	holds(t, b.text(".arguments"), "mixes Latin")
}

func aClickAsThePageAppearsDecidesNothing(d desk) {
	t := d.t
	q, b := d.ask(refund("10")), d.browserOf(sam, false)
	b.open(q.path)
	for _, button := range []string{"approve", "reject"} {
		evaluate[chromedp.Void](b, `dispatchEvent(new Event("focus")); document.getElementById(%q).click()`, button)
	}
	holds(t, b.text("#too-soon"), "was ignored")
	d.expect(q, writv1.ApprovalPending, "")
	b.survey("too-soon")
	b.press("#approve")
	d.expect(q, writv1.ApprovalApproved, "sam")
}

func moreAndPlansSayWhatTheyCover(d desk) {
	t := d.t
	q, b := d.ask(mail(`"subject":"1"`)), d.browserOf(sam, false)
	b.open(q.path)
	b.click("#more summary")
	holds(t, b.text("#more"), "other arguments may differ")
	b.survey("more")
	b.do(chromedp.SetValue(chromedp.CSS("[name=uses]"), "2"))
	b.press("#approve-more")
	for _, subject := range []string{"1", "2", "3"} {
		d.answers(q.ticket, mail(`"subject":"`+subject+`"`), writv1.ReasonOK)
	}
	d.answers(q.ticket, mail(`"subject":"4"`), writv1.ReasonApprovalRequired)

	b.open(d.plan(q.ticket, 3, "Three parcels were lost.", "order:9821", "order:9822", "order:9830").path)
	holds(t, b.text("main"), "up to 3 calls", "refund.execute", "order:9830", "120.50", "5m", "high risk")
	b.survey("plan")
	b.press("#approve")
	for range 3 {
		d.answers(q.ticket, refund("30"), writv1.ReasonOK)
	}
	b.open(d.askWith(q.ticket, refund("30")).path)
	b.shows("#findings", "already run 3 times in this task")
}

func TestMoreIsRefusedForAHighRiskCallAndWithBadNumbers(t *testing.T) {
	d := newDesk(t)
	risky, plain, v := d.ask(refund("10")), d.ask(mail(`"a":1`)), d.signIn(sam, false)
	holds(t, v.post(http.StatusBadRequest, risky.path+"/approve", "uses", "5", "minutes", "5").text(), "one at a time")
	for _, uses := range []string{"", "0", "-1", "1e3", "99999999999999999999"} {
		v.post(http.StatusBadRequest, plain.path+"/approve", "uses", uses, "minutes", "5")
	}
	d.expect(risky, writv1.ApprovalPending, "")
	d.expect(plain, writv1.ApprovalPending, "")
	must(t, d.App().Revoke(t.Context(), plain.ticket))
	holds(t, v.post(http.StatusOK, plain.path+"/approve").text(), "was revoked", "changed nothing")
}

func BenchmarkApprovalPage(b *testing.B) {
	d := newDesk(b)
	v := d.signIn(sam, false)
	var members strings.Builder
	for i := range 80_000 {
		fmt.Fprintf(&members, `"k%d":1,`, i)
	}
	for name, call := range map[string]client.Call{
		"small": refund("10"), "1MiB text": mail(`"body":"` + strings.Repeat("word ", 200_000) + `"`), "80000 members": mail(members.String() + `"z":1`),
	} {
		path := d.ask(call).path
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				v.get(http.StatusOK, path)
			}
		})
	}
}
