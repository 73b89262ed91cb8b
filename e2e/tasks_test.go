package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

const lendOne = `"task":"lend","params":{"book":"1"}`

func (d desk) startAs(app *client.Client, fields string) held {
	d.t.Helper()
	started := do(d, app, api.TaskStart, "%s,%s", ann, fields)
	ticket := &writv1.IssuedTicket{CapID: started.CapID, CapToken: started.CapToken, ExpiresAt: started.ExpiresAt}
	return held{ticket, started.ThreadID, started.Agent}
}

func TestATaskGivesItsTicketAndItsEventsNameIt(t *testing.T) {
	run(t, func(d desk) {
		for _, app := range []*client.Client{d.App(), d.OverHTTP().App()} {
			h := d.startAs(app, lendOne)
			d.expect(writv1.ReasonOK, h, "get_book", bookOne)
			d.expect(writv1.ReasonResourceDenied, h, "get_book", `{"book":"2"}`)
			d.expect(writv1.ReasonActionDenied, h, "reserve_book", bookOne)
			child := do(d, app, api.TicketGet, `"cap_id":%q`, d.derive(h, "").CapID)
			equal(d, "the derived ticket", fmt.Sprint(child.Task, child.GetUsesLeft(), child.Purposes), "lend2 [lending]")
			equal(d, "the tickets", do(d, app, api.ThreadGet, `"thread_id":%q`, h.thread).TicketCount, 2)

			next := do(d, app, api.TicketHandoff, `"cap_id":%q,"task":"settle_fines"`, h.CapID)
			d.expect(writv1.ReasonOK, held{next, h.thread, "cashier"}, "waive_fine", fiveEuro)
			d.expect(writv1.ReasonBudgetExceeded, held{next, h.thread, "cashier"}, "waive_fine", fiveEuro)
			for _, event := range d.Events(10, &writv1.AuditQueryRequest{ThreadID: h.thread}) {
				want := writv1.TaskName("lend")
				if event.CapID == next.CapID {
					want = "settle_fines"
				}
				equal(d, "the task of "+string(event.Kind), event.Task, want)
			}
		}
	})
}

func TestATaskThatIsRefusedOpensNoThread(t *testing.T) {
	run(t, func(d desk) {
		for _, params := range []string{`{}`, `{"book":"*"}`, `{"book":""}`, `{"book":1}`, `{"book":"1","shelf":"2"}`, `["1"]`} {
			refused(d, writv1.InvalidRequest, d.App(), api.TaskStart, `%s,"task":"lend","params":%s`, ann, params)
		}
		refused(d, writv1.InvalidRequest, d.App(), api.TaskStart, `%s,"task":"lent"`, ann)
		refused(d, writv1.TooLarge, d.App(), api.TaskStart, `%s,"task":"lend","params":{"book":%q}`, ann, strings.Repeat("1", api.MaxAttributeBytes))
		refused(d, writv1.Forbidden, d.App(), api.TaskStart, `"user":{"id":"bo","member":false},%s`, lendOne)
		refused(d, writv1.Forbidden, d.App(), api.TaskStart, `"user":{"id":"bo"},%s`, lendOne)
		for _, event := range d.Events(2, &writv1.AuditQueryRequest{UserID: "bo"}) {
			equal(d, "the event", fmt.Sprint(event.Kind, " ", event.Task), "request_refused lend")
		}

		thread := d.open(ann)
		equal(d, "ann's first event", d.Events(1, &writv1.AuditQueryRequest{UserID: "ann"})[0].ThreadID, thread)
		for _, fields := range []string{lendOne + `,"uses":9`, lendOne + "," + anyBook, `"params":{},"agent":"desk",` + anyBook, anyBook, `"agent":"desk"`} {
			refused(d, writv1.InvalidRequest, d.App(), api.TicketIssue, `"thread_id":%q,%s`, thread, fields)
		}
	})
}

func TestALaterTaskSeesAllThatTheUserHasAsked(t *testing.T) {
	run(t, func(d desk) {
		first := d.startAs(d.App(), `"task":"chat","request":"Is book 1 in? See https://ann:hunter2@shelf.example"`)
		d.expect(writv1.ReasonOK, first, "get_book", bookOne)
		d.expect(writv1.ReasonApprovalRequired, first, "reserve_book", bookOne)
		thread := do(d, d.App(), api.ThreadGet, `"thread_id":%q`, first.thread)
		equal(d, "whether the thread lasts as long as its ticket", thread.ExpiresAt, thread.OpenedAt.Add(2*writv1.Hour))
		equal(d, "whether the thread keeps a secret", strings.Contains(thread.Request, "hunter2"), false)

		do(d, d.App(), api.ThreadUpdate, `"thread_id":%q,"request":"Then reserve it."`, first.thread)
		d.expect(writv1.ReasonApprovalRequired, first, "reserve_book", bookOne)
		second := held{do(d, d.App(), api.TicketIssue, `"thread_id":%q,"task":"chat"`, first.thread), first.thread, "desk"}
		d.expect(writv1.ReasonOK, second, "reserve_book", bookOne)

		for range 5 {
			do(d, d.App(), api.ThreadUpdate, `"thread_id":%q,"request":%q`, first.thread, strings.Repeat("book-77 ", 1500))
		}
		kept := do(d, d.App(), api.ThreadGet, `"thread_id":%q`, first.thread).Request
		equal(d, "whether the request is bounded", len(kept) <= 32<<10, true)
		equal(d, "its words", fmt.Sprint(slices.Compact(strings.Fields(kept))), "[book-77]")
	})
}

func TestARenewedTicketWorksAgainAndKeepsItsCount(t *testing.T) {
	run(t, func(d desk) {
		root := d.issueIn(d.open(ann+`,"ttl":"30m"`), "desk", oneBook+`,"uses":2`)
		d.expect(writv1.ReasonOK, root, "get_book", bookOne)
		brief := d.derive(root, `,"ttl":"1ms"`)
		time.Sleep(time.Until(brief.ExpiresAt.Std()))
		d.expect(writv1.ReasonExpired, brief, "get_book", bookOne) // The verifier has it cached now.

		equal(d, "the child's expiry", do(d, d.App(), api.TicketRenew, `"cap_id":%q,"ttl":"1h"`, brief.CapID).ExpiresAt, root.ExpiresAt)
		equal(d, "the live tickets", len(do(d, d.App(), api.TicketList, "").Tickets), 2)
		d.expect(writv1.ReasonOK, brief, "get_book", bookOne)
		d.expect(writv1.ReasonExhausted, brief, "get_book", bookOne)

		end := do(d, d.App(), api.ThreadGet, `"thread_id":%q`, root.thread).ExpiresAt
		equal(d, "the root's expiry", do(d, d.App(), api.TicketRenew, `"cap_id":%q,"ttl":"1h"`, root.CapID).ExpiresAt, end)
		equal(d, "its expiry after a short renewal", do(d, d.App(), api.TicketRenew, `"cap_id":%q,"ttl":"1s"`, root.CapID).ExpiresAt, end)
		d.Events(3, &writv1.AuditQueryRequest{Kind: writv1.EventTicketRenewed})

		refused(d, writv1.TooLarge, d.App(), api.TicketRenew, `"cap_id":%q,"ttl":"25h"`, root.CapID)
		refused(d, writv1.Forbidden, d.Agent("desk"), api.TicketRenew, `"cap_id":%q`, root.CapID)
		refused(d, writv1.NotFound, d.otherScope().App(), api.TicketRenew, `"cap_id":%q`, root.CapID)
		do(d, d.App(), api.TicketRevoke, `"cap_id":%q`, root.CapID)
		refused(d, writv1.Revoked, d.App(), api.TicketRenew, `"cap_id":%q`, brief.CapID)

		asked := d.expect(writv1.ReasonApprovalRequired, d.issue("cashier", refunds), "refund_fine", fiveEuro)
		approved := do(d, d.App(), api.ApprovalApprove, `"approval_id":%q,"approver":{"id":"ann"}`, asked.ApprovalID)
		refused(d, writv1.Forbidden, d.App(), api.TicketRenew, `"cap_id":%q`, approved.CapID)
	})
}

func TestALateApprovalWorksOnceItsTicketIsRenewed(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("cashier", refunds)
		asked := d.expect(writv1.ReasonApprovalRequired, h, "refund_fine", fiveEuro)
		brief := d.derive(h, `,"ttl":"1ms"`)
		time.Sleep(time.Until(brief.ExpiresAt.Std()))
		do(d, d.App(), api.ApprovalApprove, `"approval_id":%q,"approver":{"id":"ann"}`, asked.ApprovalID)
		d.expect(writv1.ReasonExpired, brief, "refund_fine", fiveEuro)
		do(d, d.App(), api.TicketRenew, `"cap_id":%q,"ttl":"1m"`, brief.CapID)
		d.expect(writv1.ReasonOK, brief, "refund_fine", fiveEuro)
	})
}

func TestATaskCredentialStaysWithinItsTasksAndThreads(t *testing.T) {
	run(t, func(d desk) {
		kiosk := d.TaskApp("kiosk", "chat")
		own, other := d.startAs(kiosk, `"task":"chat"`), d.startAs(d.App(), `"task":"chat"`)
		ownAsk := d.expect(writv1.ReasonApprovalRequired, own, "reserve_book", bookOne).ApprovalID
		otherAsk := d.expect(writv1.ReasonApprovalRequired, other, "reserve_book", bookOne).ApprovalID

		refused(d, writv1.Forbidden, kiosk, api.TaskStart, "%s,%s", ann, lendOne)
		refused(d, writv1.Forbidden, kiosk, api.TicketIssue, `"thread_id":%q,"agent":"desk",%s`, own.thread, anyBook)
		refused(d, writv1.Forbidden, kiosk, api.TicketHandoff, `"cap_id":%q,"agent":"desk",%s`, own.CapID, anyBook)
		refused(d, writv1.Forbidden, d.TaskApp("any", writv1.AnyTask), api.TicketIssue, `"thread_id":%q,"agent":"desk",%s`, own.thread, anyBook)
		refused(d, writv1.Forbidden, kiosk, api.ThreadUpdate, `"thread_id":%q,%s`, own.thread, ann)
		refused(d, writv1.Forbidden, kiosk, api.ApprovalApprove, `"approval_id":%q,"approver":{"id":"ann"}`, ownAsk)
		refused(d, writv1.Forbidden, kiosk, api.ApprovalReject, `"approval_id":%q,"approver":{"id":"ann"}`, ownAsk)

		refused(d, writv1.Forbidden, kiosk, api.ApprovalHistory, `"approval_id":%q`, ownAsk)
		_, err := kiosk.ApprovalNews(d.t.Context())
		equal(d, "whether it hears of the whole scope's approvals", err == nil, false)
		equal(d, "the tickets that it lists", len(do(d, kiosk, api.TicketList, "").Tickets), 1)
		equal(d, "the tickets that it looks up", len(do(d, kiosk, api.TicketLookup, `"cap_ids":[%q,%q]`, own.CapID, other.CapID).Tickets), 1)
		equal(d, "the approvals that it lists", len(do(d, kiosk, api.ApprovalList, "").Approvals), 1)

		// Every operation's example, aimed at the other application's thread, is refused or shows nothing of it.
		ids := strings.NewReplacer("THREAD_ID", string(other.thread), "CAP_ID", string(other.CapID), "APPROVAL_ID", string(otherAsk))
		harmless := []writv1.OpName{"thread.open", "thread.list", "ticket.lookup", "approval.list"}
		for _, spec := range api.All() {
			reply, err := try(d, kiosk, api.Op[proto.Message, proto.Message]{Spec: spec}, "%s", ids.Replace(spec.Example[1:len(spec.Example)-1]))
			if err == nil && slices.Contains(harmless, spec.Name) && !strings.Contains(fmt.Sprint(reply), string(other.thread)) {
				continue
			}
			if err == nil || writv1.AsFailure(err).Code != writv1.Forbidden {
				d.t.Errorf("%s: got %v, %v", spec.Name, reply, err)
			}
		}

		wider := d.issueIn(own.thread, "desk", anyBook)
		refused(d, writv1.Forbidden, kiosk, api.TicketRenew, `"cap_id":%q`, wider.CapID)
		refused(d, writv1.Forbidden, kiosk, api.TicketDelegate, `"cap_id":%q,"agent":"desk",%s`, wider.CapID, anyBook)

		rotated := d.TaskApp("kiosk", "chat")
		do(d, rotated, api.ApprovalGet, `"approval_id":%q`, ownAsk)
		do(d, rotated, api.ApprovalWait, `"approval_id":%q,"timeout":"1ms"`, ownAsk)
		do(d, rotated, api.ThreadUpdate, `"thread_id":%q,"request":"Reserve 1."`, own.thread)
		do(d, rotated, api.TicketRenew, `"cap_id":%q`, own.CapID)
		do(d, rotated, api.TicketHandoff, `"cap_id":%q,"task":"chat"`, own.CapID)
		do(d, rotated, api.ThreadEnd, `"thread_id":%q`, own.thread)

		for _, fields := range []string{
			`"role":"app","name":"kiosk"`, `"role":"app","name":"kiosk","tasks":["lend"]`, `"role":"app","name":"app","tasks":["lend"]`,
			`"role":"app","name":"console","tasks":["lend"]`, `"role":"agent","name":"desk","tasks":["lend"]`,
		} {
			refused(d, writv1.InvalidRequest, d.Admin(), api.CredentialCreate, "%s", fields)
		}
	})
}
