package e2e

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

// addPolicy activates the library's policy with one more file.
func (d desk) addPolicy(text string) {
	d.t.Helper()
	files := map[string]string{"more.yaml": text}
	names, _ := fs.Glob(library, "*.yaml") // The pattern is valid.
	for _, name := range names {
		content, err := fs.ReadFile(library, name)
		if err != nil {
			d.t.Fatal(err)
		}
		files[name] = string(content)
	}
	writtest.Do(d.Writ, d.Admin(), api.PolicyPush, &writv1.PolicyPushRequest{Files: files})
}

func dailyWaivers(terms string) string {
	return `limits: [{id: daily, actions: [fines.waive], per: [user.id], window: 24h, hint: Try tomorrow., ` + terms + `}]`
}

func euros(amount string) string { return `{"member":"ann","amount":` + amount + `}` }

func TestALimitHoldsAcrossThreadsAndPushes(t *testing.T) {
	run(t, func(d desk) {
		d.addPolicy(dailyWaivers("budgets: {eur: 100}"))
		var tickets []held
		for range 4 {
			tickets = append(tickets, d.issue("cashier", waivers))
		}
		equal(d, "the answers", d.race(24, func(i int) string { return tickets[i%4].call("waive_fine", euros("30")) }), "map[limit_exceeded:21 ok:3]")
		denied := d.expect(writv1.ReasonLimitExceeded, tickets[0], "waive_fine", euros("10.01"))
		equal(d, "the hint", denied.Hint, "Try tomorrow.")
		d.expect(writv1.ReasonOK, d.issueIn(d.open(`"user":{"id":"bo"}`), "cashier", waivers), "waive_fine", euros("100"))
		d.expect(writv1.ReasonBudgetExceeded, d.issue("cashier", waivers+`,"budgets":{"eur":1}`), "waive_fine", euros("50"))

		usage := do(d, d.Auditor(), api.LimitUsage, `"limit":"daily","per":["ann"]`).Counts[0]
		equal(d, "what is used", fmt.Sprint(usage.Calls, usage.Spent), "3 map[eur:90]")
		full := do(d, d.Auditor(), api.LimitUsage, `"min_percent":95`).Counts
		equal(d, "the counts near their end", fmt.Sprint(len(full), full[0].Per), "1 [bo]")
		explained := do(d, d.Admin(), api.PolicyExplain, `"agent":"cashier","tool":"waive_fine","user":{"id":"ann"},"params":%s`, euros("11"))
		if last := explained.Steps[len(explained.Steps)-1].Detail; explained.Reason != writv1.ReasonLimitExceeded ||
			!strings.Contains(last, "daily for ann has 90 of 100 eur used") || !strings.Contains(last, "room returns at") {
			d.t.Fatalf("explain says %v", explained)
		}

		d.addPolicy(dailyWaivers("budgets: {eur: 200}, calls: 4"))
		d.expect(writv1.ReasonOK, tickets[0], "waive_fine", euros("110"))
		d.expect(writv1.ReasonLimitExceeded, tickets[0], "waive_fine", euros("0"))
		d.addPolicy(strings.Replace(dailyWaivers("calls: 4"), "user.id", "params.member", 1))
		equal(d, "the counts under another per", len(do(d, d.Auditor(), api.LimitUsage, "").Counts), 0)
		d.expect(writv1.ReasonOK, tickets[0], "waive_fine", euros("1"))
	})
}

func TestALimitGetsBackACallThatNeverArrivedAndCountsARepeatOnce(t *testing.T) {
	run(t, func(d desk) {
		d.addPolicy(dailyWaivers("calls: 1"))
		h := d.issue("cashier", waivers)
		const call = `"idempotency_key":"k","attempt_id":"a"`
		first := d.expect(writv1.ReasonOK, h, "waive_fine", fiveEuro, call)
		equal(d, "the repeat", d.expect(writv1.ReasonOK, h, "waive_fine", fiveEuro, call).DecisionID, first.DecisionID)
		d.expect(writv1.ReasonLimitExceeded, h, "waive_fine", fiveEuro)
		equal(d, "restored", d.settle(first, writv1.OutcomeNotReached), true)
		d.expect(writv1.ReasonOK, h, "waive_fine", fiveEuro)
		d.expect(writv1.ReasonLimitExceeded, h, "waive_fine", fiveEuro)
	})
}

func TestACallOverALimitNeedsItsOwnApprovalAndThenCounts(t *testing.T) {
	run(t, func(d desk) {
		d.addPolicy(dailyWaivers("budgets: {eur: 8}, over: confirm"))
		h := d.issue("cashier", waivers)
		d.expect(writv1.ReasonOK, h, "waive_fine", fiveEuro)
		id := d.ask(h, "waive_fine", fiveEuro)
		draw := d.approval(id).Draws[0]
		equal(d, "what it draws", fmt.Sprint(draw.Limit, " ", draw.Takes, " ", draw.Left, " ", draw.Total), "daily 5 3 8")
		do(d, d.App(), api.ApprovalApprove, byAnn+`,"more":{"uses":5,"ttl":"1m"}`, id)
		d.expect(writv1.ReasonOK, h, "waive_fine", fiveEuro)
		d.ask(h, "waive_fine", euros("1"))
		equal(d, "what is used", do(d, d.Auditor(), api.LimitUsage, "").Counts[0].Spent["eur"], "10")
	})
}

func TestRoomComesBackAndALimitThatCannotBeEvaluatedDenies(t *testing.T) {
	run(t, func(d desk) {
		d.addPolicy(`limits:
  - {id: rate, actions: [books.search], calls: 1, window: 1s}
  - {id: team, actions: [books.read], per: [user.team], calls: 9, window: 1h}`)
		h := d.issue("desk", `"grants":[{"actions":["books.search"]},{"actions":["books.read"],"resources":["book:*"]}]`)
		d.expect(writv1.ReasonPolicyDenied, h, "get_book", bookOne)
		began := time.Now()
		d.expect(writv1.ReasonOK, h, "search", `{}`)
		for do(d, d.ToolHost(), api.Verify, "%s", h.call("search", `{}`)).Reason != writv1.ReasonOK {
			if time.Since(began) > time.Minute {
				d.t.Fatal("room never came back")
			}
			time.Sleep(50 * time.Millisecond)
		}
		if time.Since(began) < time.Second {
			d.t.Fatal("room came back within the window")
		}
	})
}

func TestAYesGivenWithinALimitDoesNotPassIt(t *testing.T) {
	run(t, func(d desk) {
		d.addPolicy(`limits: [{id: daily, actions: [fines.refund], per: [user.id], window: 24h, calls: 1, over: confirm}]`)
		h := d.issue("cashier", refunds)
		for _, amount := range []string{"5", "6"} {
			do(d, d.App(), api.ApprovalApprove, byAnn, d.ask(h, "refund_fine", euros(amount)))
		}
		d.expect(writv1.ReasonOK, h, "refund_fine", euros("5"))
		do(d, d.App(), api.ApprovalApprove, byAnn, d.ask(h, "refund_fine", euros("6")))
		d.expect(writv1.ReasonOK, h, "refund_fine", euros("6"))
	})
}
