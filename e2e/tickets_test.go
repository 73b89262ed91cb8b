package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func TestBothTransportsGiveTheSameAnswers(t *testing.T) {
	run(t, func(d desk) {
		for _, d := range []desk{d, {d.OverHTTP(), d.t}} {
			h := d.issue("desk", oneBook)
			const params = `{"book":"1","extra":{"n":9007199254740993.10}}`
			allowed := d.expect(writv1.ReasonOK, h, "get_book", params)
			equal(d, "the allow", fmt.Sprint(allowed.Params, allowed.UserID, allowed.CapID), fmt.Sprint(writv1.JSON(params), writv1.UserID("ann"), h.CapID))
			denied := d.expect(writv1.ReasonResourceDenied, h, "get_book", `{"book":"2"}`)
			equal(d, "what a denial tells", fmt.Sprint(len(denied.Params), denied.UserID, denied.CapID), "0")
			d.expect(writv1.ReasonWrongAgent, h.by("cashier"), "get_book", bookOne)
			refused(d, writv1.Forbidden, d.Agent("desk"), api.TicketIssue, `"thread_id":%q,"agent":"desk",%s`, h.thread, anyBook)
		}
	})
}

func TestTheFirstReasonThatAppliesIsGiven(t *testing.T) {
	run(t, func(d desk) {
		const key = `"idempotency_key":"k"`
		thread := d.open(ann)
		d.expect(writv1.ReasonOK, d.issueIn(thread, "desk", oneBook), "get_book", bookOne, key)
		spent := d.issueIn(thread, "desk", oneBook+`,"uses":1`)
		brief := d.derive(spent, `,"ttl":"1ms"`)
		time.Sleep(time.Until(brief.ExpiresAt.Std()))
		d.expect(writv1.ReasonExpired, brief.by("cashier"), "no_tool", `{}`)
		d.expect(writv1.ReasonOK, spent, "get_book", bookOne)
		d.expect(writv1.ReasonExhausted, brief.by("cashier"), "no_tool", `{}`)
		d.expect(writv1.ReasonDuplicate, brief.by("cashier"), "no_tool", `{}`, key)
		do(d, d.App(), api.TicketRevoke, `"cap_id":%q`, spent.CapID)
		d.expect(writv1.ReasonRevoked, brief.by("cashier"), "no_tool", `{}`, key)
		brief.CapToken = spent.CapToken
		d.expect(writv1.ReasonUnknownTicket, brief, "no_tool", `{}`, key)
	})
}

func TestUsesAreSharedDownTheTreeUnderConcurrency(t *testing.T) {
	run(t, func(d desk) {
		root := d.issue("desk", oneBook+`,"uses":7`)
		limited := d.derive(root, `,"uses":100`)
		tree := []held{root, limited, d.derive(limited, ""), d.derive(root, "")}
		equal(d, "the child's uses", do(d, d.App(), api.TicketGet, `"cap_id":%q`, limited.CapID).GetUsesLeft(), 7)
		d.expect(writv1.ReasonResourceDenied, tree[2], "get_book", `{"book":"2"}`)
		equal(d, "the answers", d.race(60, func(i int) string { return tree[i%4].call("get_book", bookOne) }), "map[exhausted:53 ok:7]")
		equal(d, "the state", do(d, d.ToolHost(), api.TicketCheck, `"cap_id":%q`, tree[3].CapID).State, writv1.TicketExhausted)
	})
}

func TestBudgetsAreExactAndOutlastHandoffs(t *testing.T) {
	run(t, func(d desk) {
		h := d.issueIn(d.open(ann+`,"budgets":{"eur":1.00}`), "cashier", waivers+`,"budgets":{"eur":0.7}`)
		equal(d, "the answers", d.race(30, func(int) string { return h.call("waive_fine", `{"member":"bo","amount":0.1}`) }), "map[budget_exceeded:23 ok:7]")
		h.IssuedTicket = do(d, d.App(), api.TicketHandoff, `"cap_id":%q,"agent":"cashier",%s`, h.CapID, waivers)
		d.expect(writv1.ReasonBudgetExceeded, h, "waive_fine", `{"member":"bo","amount":0.30000000000000000001}`)
		d.expect(writv1.ReasonOK, h, "waive_fine", `{"member":"bo","amount":3e-1}`)
		equal(d, "what is left", do(d, d.App(), api.ThreadGet, `"thread_id":%q`, h.thread).BudgetsLeft["eur"].Cmp("0"), 0)
		refused(d, writv1.InvalidRequest, d.App(), api.ThreadOpen, `%s,"budgets":{"euro":1}`, ann)
	})
}

func TestEveryWayOfRevokingIsSeenByTheNextCheck(t *testing.T) {
	run(t, func(d desk) {
		for name, revoke := range map[string]func(root, child held){
			"the application": func(root, _ held) { do(d, d.App(), api.TicketRevoke, `"cap_id":%q`, root.CapID) },
			"an auditor":      func(root, _ held) { do(d, d.Auditor(), api.ThreadEnd, `"thread_id":%q`, root.thread) },
			"the deriver":     func(_, child held) { do(d, d.Agent("manager"), api.TicketRevoke, "%s", child.ref()) },
			"the agent":       func(_, child held) { do(d, d.Agent("desk"), api.TicketRevoke, "%s", child.ref()) },
			"a logout":        func(_, _ held) { do(d, d.App(), api.UserLogout, `"user_id":"ann"`) },
			"actor's logout":  func(_, _ held) { do(d, d.App(), api.UserLogout, `"user_id":"admin"`) },
			"a hand-off": func(root, _ held) {
				do(d, d.App(), api.TicketHandoff, `"cap_id":%q,"agent":"desk",%s`, root.CapID, oneBook)
			},
		} {
			d.t.Log(name)
			bystander := d.issueIn(d.open(`"user":{"id":"bo"}`), "desk", oneBook)
			root := d.issueIn(d.open(ann+`,"actor":{"id":"admin"}`), "*", anyBook+`,"holder":"manager"`).by("manager")
			child := d.derive(root, `,"agent":"desk"`).by("desk")
			leaf := d.derive(child, "")
			d.expect(writv1.ReasonOK, leaf, "get_book", bookOne)
			revoke(root, child)
			d.expect(writv1.ReasonRevoked, leaf, "get_book", bookOne)
			d.expect(writv1.ReasonOK, bystander, "get_book", bookOne)
			refused(d, writv1.Revoked, d.Agent("desk"), api.TicketDerive, "%s", leaf.ref())
			refused(d, writv1.Revoked, d.App(), api.TicketHandoff, `"cap_id":%q,"agent":"desk",%s`, leaf.CapID, oneBook)
		}
	})
}

func TestAnAgentRevokesOnlyItsOwn(t *testing.T) {
	run(t, func(d desk) {
		h, anyones := d.issue("desk", oneBook), d.issue("*", oneBook)
		refused(d, writv1.Forbidden, d.Agent("desk"), api.TicketRevoke, `"cap_id":%q`, h.CapID)
		refused(d, writv1.Forbidden, d.Agent("cashier"), api.TicketRevoke, "%s", h.ref())
		refused(d, writv1.Forbidden, d.Agent("desk"), api.TicketRevoke, "%s", anyones.ref())
		d.expect(writv1.ReasonOK, h, "get_book", bookOne)
	})
}

func TestAThreadUpdateAppliesAtOnce(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("desk", `"grants":[{"actions":["books.reserve"],"resources":["book:*"]}]`)
		d.expect(writv1.ReasonOK, h, "reserve_book", bookOne)
		refused(d, writv1.InvalidRequest, d.App(), api.ThreadUpdate, `"thread_id":%q,"user":{"id":"bo","member":true}`, h.thread)
		do(d, d.App(), api.ThreadUpdate, `"thread_id":%q,"user":{"id":"ann","member":false}`, h.thread)
		equal(d, "the hint", d.expect(writv1.ReasonPolicyDenied, h, "reserve_book", bookOne).Hint, "Only members reserve.")
	})
}

func TestATicketLivesNoLongerThanItsThread(t *testing.T) {
	run(t, func(d desk) {
		thread := do(d, d.App(), api.ThreadOpen, `%s,"ttl":"1m"`, ann)
		root := d.issueIn(thread.ThreadID, "desk", oneBook+`,"ttl":"1h"`)
		equal(d, "the expiry", root.ExpiresAt, thread.ExpiresAt)
		equal(d, "the child's expiry", d.derive(root, `,"ttl":"9000h"`).ExpiresAt, thread.ExpiresAt)
		gone := do(d, d.App(), api.ThreadOpen, `%s,"ttl":"1us"`, ann)
		refused(d, writv1.Expired, d.App(), api.TicketIssue, `"thread_id":%q,"agent":"desk",%s`, gone.ThreadID, oneBook)
	})
}

func TestLimitsAreRefusedByName(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("desk", anyBook)
		refused(d, writv1.TooLarge, d.App(), api.ThreadOpen, `%s,"ttl":"8d"`, ann)
		refused(d, writv1.TooLarge, d.App(), api.TicketIssue, `"thread_id":%q,"agent":"desk","ttl":"25h",%s`, h.thread, oneBook)
		half := `{"actions":["books.read"],"resources":[` + strings.Repeat(`"book:1",`, ticket.MaxResources/2-1) + `"book:2"]}`
		d.derive(h, `,"grants":[`+half+`,`+half+`]`)
		refused(d, writv1.TooLarge, d.Agent("desk"), api.TicketDerive, `%s,"grants":[%s,%[2]s,%[2]s]`, h.ref(), half)
		for range ticket.MaxDepth {
			h = d.derive(h, "")
		}
		d.expect(writv1.ReasonOK, h, "get_book", bookOne)
		refused(d, writv1.TooLarge, d.Agent("desk"), api.TicketDerive, "%s", h.ref())
	})
}

func TestTicketsAreListedInPages(t *testing.T) {
	run(t, func(d desk) {
		root := d.issue("desk", oneBook)
		want := []writv1.CapID{root.CapID, d.derive(root, "").CapID, d.derive(root, "").CapID}
		d.otherScope().issue("desk", oneBook)
		for _, filter := range []string{"", fmt.Sprintf(`,"thread_id":%q`, root.thread)} {
			first := do(d, d.Auditor(), api.TicketList, `"limit":2%s`, filter)
			rest := do(d, d.Auditor(), api.TicketList, `"cursor":%q%s`, first.Cursor, filter)
			var got []writv1.CapID
			for _, listed := range append(first.Tickets, rest.Tickets...) {
				got = append(got, listed.CapID)
			}
			equal(d, "the list", fmt.Sprint(got, rest.Cursor), fmt.Sprint(want))
		}
	})
}
