package e2e

import (
	"testing"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func TestADelegatedTicketDrawsOnItsParentAndEndsWithIt(t *testing.T) {
	run(t, func(d desk) {
		app := d.TaskApp("runner", "lend")
		parent := d.startAs(app, lendOne)
		d.expect(writv1.ReasonOK, parent, "get_book", bookOne)
		issued := do(d, app, api.TicketDelegate, `"cap_id":%q`, parent.CapID)
		child := held{issued, parent.thread, issued.Agent}
		d.expect(writv1.ReasonResourceDenied, child, "get_book", `{"book":"2"}`)
		d.expect(writv1.ReasonOK, child, "get_book", bookOne)
		d.expect(writv1.ReasonOK, child, "get_book", bookOne)
		d.expect(writv1.ReasonExhausted, parent, "get_book", bookOne)

		refused(d, writv1.WouldWiden, app, api.TicketDelegate, `"cap_id":%q,%s`, parent.CapID, anyBook)
		refused(d, writv1.Forbidden, d.TaskApp("other", "lend"), api.TicketDelegate, `"cap_id":%q`, parent.CapID)
		refused(d, writv1.NotFound, d.otherScope().App(), api.TicketDelegate, `"cap_id":%q`, parent.CapID)
		do(d, app, api.TicketRevoke, `"cap_id":%q`, parent.CapID)
		d.expect(writv1.ReasonRevoked, child, "get_book", bookOne)
		refused(d, writv1.Revoked, app, api.TicketDelegate, `"cap_id":%q`, parent.CapID)
	})
}

func TestDelegatingKeepsToTheHoldersCeiling(t *testing.T) {
	run(t, func(d desk) {
		parent := d.issue(writv1.AnyAgent, `"holder":"desk","grants":[{"actions":["books.read"],"resources":["book:1"]},{"actions":["books.search"]}]`)
		issued := do(d, d.App(), api.TicketDelegate, `"cap_id":%q,"agent":"cashier"`, parent.CapID)
		d.expect(writv1.ReasonOK, held{issued, parent.thread, issued.Agent}, "get_book", bookOne)
		refused(d, writv1.AboveCeiling, d.App(), api.TicketDelegate, `"cap_id":%q,"agent":"cashier","grants":[{"actions":["books.search"]}]`, parent.CapID)
		equal(d, "who derived it", do(d, d.App(), api.TicketGet, `"cap_id":%q`, issued.CapID).DerivedBy, "desk")
	})
}

func TestNothingIsDelegatedFromAnApproval(t *testing.T) {
	run(t, func(d desk) {
		asked := d.expect(writv1.ReasonApprovalRequired, d.issue("cashier", refunds), "refund_fine", fiveEuro)
		approved := do(d, d.App(), api.ApprovalApprove, `"approval_id":%q,"approver":{"id":"ann"}`, asked.ApprovalID)
		refused(d, writv1.Forbidden, d.App(), api.TicketDelegate, `"cap_id":%q`, approved.CapID)
	})
}
