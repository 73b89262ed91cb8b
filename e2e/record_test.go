package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func TestEveryChangeOfAuthorityIsLoggedOnceAndInOrder(t *testing.T) {
	run(t, func(d desk) {
		h := d.issue("desk", askBooks+`,"uses":2`)
		child := d.derive(h, "")
		refused(d, writv1.WouldWiden, d.Agent("desk"), api.TicketDerive, "%s,%s", child.ref(), anyBook)
		minted := do(d, d.App(), api.ApprovalApprove, byAnn, d.ask(child, "get_book", bookOne)).CapID
		d.settle(d.expect(writv1.ReasonOK, child, "get_book", bookOne), writv1.OutcomeSucceeded)
		do(d, d.App(), api.ThreadUpdate, `"thread_id":%q,"marks":["m"]`, h.thread)
		for range 2 {
			do(d, d.App(), api.TicketRevoke, `"cap_id":%q`, child.CapID)
		}
		for range 2 {
			do(d, d.App(), api.ThreadEnd, `"thread_id":%q`, h.thread)
		}
		d.expect(writv1.ReasonRevoked, h, "get_book", bookOne)
		d.Events(1, &writv1.AuditQueryRequest{ThreadID: h.thread, Reason: writv1.ReasonRevoked, Kind: writv1.EventDecision})

		names := map[writv1.CapID]string{"": "", h.CapID: ":root", child.CapID: ":child", minted: ":approved"}
		var story []string
		for _, e := range d.Events(13, &writv1.AuditQueryRequest{ThreadID: h.thread}) {
			if e.Kind != writv1.EventAlert {
				story = append(story, string(e.Kind)+names[e.CapID])
			}
			if e.Decision == writv1.Allow {
				equal(d, "the allow", fmt.Sprintf("%d %d %s %s", e.GetUsesBefore(), e.GetUsesAfter(), e.Rules, e.PresentedCapID), "1 0 [open] "+string(child.CapID))
			}
		}
		equal(d, "the story", strings.Join(story, " "), "thread_opened ticket_issued:root ticket_issued:child request_refused:child "+
			"approval_requested:child decision:child approval_approved:approved ticket_issued:approved decision:approved settled:approved "+
			"thread_updated ticket_revoked:child thread_ended decision:root")
	})
}

func TestEveryAnsweredDecisionIsLoggedOnce(t *testing.T) {
	run(t, func(d desk) {
		tickets, host := []held{d.issue("desk", oneBook), d.issue("desk", oneBook+`,"uses":50`)}, d.ToolHost()
		answered := together(300, func(i int) (writv1.Reason, error) {
			reply, err := try(d, host, api.Verify, "%s", tickets[i%2].call("get_book", bookOne))
			return writv1.Reason(reply.GetDecisionID()), err
		})
		for _, event := range d.Events(300, &writv1.AuditQueryRequest{Kind: writv1.EventDecision, Limit: 1000}) {
			answered[string(event.DecisionID)]--
		}
		for id, count := range answered {
			equal(d, "answers less records of "+id, count, 0)
		}
	})
}

func TestTheLogHoldsNoSecretAndNoGrant(t *testing.T) {
	run(t, func(d desk) {
		thread := d.open(`"user":{"id":"ann","password":"SECRET1"},"context":{"db":"mysql://a:SECRET2@db.example"},"request":"see https://a:SECRET3@x.example"`)
		h := d.issueIn(thread, "desk", `"grants":[{"actions":["books.read"],"resources":["book:SECRET4"],"ask":["book:1"]}]`)
		const params = `{"book":"1","pin":"SECRET5","extra":{"a":[{"api_key":"SECRET6"}]}}`
		token := h.CapToken.Reveal()
		id := d.ask(h, "get_book", params, fmt.Sprintf(`"intent":{"description":"my token is %s"}`, token))
		do(d, d.App(), api.ApprovalApprove, `"approval_id":%q,"approver":{"id":"ann","session_token":"SECRET7"}`, id)
		equal(d, "the arguments to run", string(d.expect(writv1.ReasonOK, h, "get_book", params).Params), params)
		d.expect(writv1.ReasonPurposeDenied, h, "get_book", params, fmt.Sprintf(`"purpose":%q,"idempotency_key":%[1]q`, token))
		refused(d, writv1.WouldWiden, d.Agent("desk"), api.TicketDerive, `%s,"grants":[{"actions":["books.read"],"resources":["book:%s"]}]`, h.ref(), token)
		swapped := held{&writv1.IssuedTicket{CapID: writv1.CapID(token), CapToken: writv1.Token(h.CapID)}, thread, "desk"}
		d.expect(writv1.ReasonUnknownTicket, swapped, "get_book", params)
		d.Events(4, &writv1.AuditQueryRequest{Kind: writv1.EventDecision})
		for _, event := range d.Events(1, &writv1.AuditQueryRequest{}) {
			if line, _ := writv1.EncodeJSON(event); strings.Contains(string(line), "SECRET") || strings.Contains(string(line), token) {
				d.t.Errorf("the log holds %s", line)
			}
		}
	})
}
