package policy_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

func explain(w *writtest.Writ, reply *writv1.VerifyReply) *writv1.Explanation {
	w.Events(1, &writv1.AuditQueryRequest{DecisionID: reply.DecisionID})
	return writtest.Do(w, w.Auditor(), api.PolicyExplain, &writv1.PolicyExplainRequest{DecisionID: reply.DecisionID})
}

func TestAPastDecisionIsExplainedAsThingsThenWere(t *testing.T) {
	w := writtest.Start(t, writtest.Policy(library(14)))
	thread := w.Open(client.Task{User: member})
	counted := terms
	counted.Uses = client.Uses(1)
	ticket, once := w.IssueIn(thread, terms), w.IssueIn(thread, counted)

	replies := []*writv1.VerifyReply{
		lend(w, once, 1), lend(w, once, 1), lend(w, ticket, 30), lend(w, client.NewTicket(ticket.ID, "wrong"), 1),
		w.Verify("clerk", ticket, client.Call{Tool: "lend", Params: client.Object{"id": 2}}),
		w.Verify("clerk", ticket, client.Call{Tool: "browse"}), lend(w, ticket, 1),
	}
	writtest.Do(w, w.App(), api.ApprovalApprove, &writv1.ApprovalApproveRequest{ApprovalID: replies[6].ApprovalID, Approver: writv1.JSON(`{"id":"ada"}`)})
	replies = append(replies, lend(w, ticket, 1))
	writtest.Do(w, w.App(), api.ThreadUpdate, &writv1.ThreadUpdateRequest{ThreadID: thread.ID, User: writv1.JSON(`{"id":"ada","member":false}`)})
	replies = append(replies, lend(w, ticket, 1))
	writtest.Do(w, w.App(), api.ThreadEnd, &writv1.ThreadRequest{ThreadID: thread.ID})
	replies = append(replies, lend(w, ticket, 1))
	w.Push(writtest.Policy(library(0)))

	want := strings.Fields("ok exhausted policy_denied unknown_ticket resource_denied ok approval_required ok policy_denied revoked")
	for i, reply := range replies {
		if e := explain(w, reply); string(reply.Reason) != want[i] || e.Reason != reply.Reason || e.RecordedReason != reply.Reason || e.Version != 1 || len(e.Notes) > 0 {
			t.Errorf("call %d was %s, want %s, and is explained as %v", i, reply.Reason, want[i], e)
		}
	}
	if text := explain(w, replies[2]).String(); !strings.Contains(text, `{"text":"params.days <= 14","holds":false,"values":[{"name":"params.days","text":"30"}]}`) {
		t.Error(text)
	}
}

func TestExplainSaysWhenTheLogHidesAValue(t *testing.T) {
	w := writtest.Start(t, writtest.Policy(library(14)))
	e := explain(w, w.Verify("clerk", w.Issue(member, terms), client.Call{Tool: "lend", Params: client.Object{"id": 1, "days": 1, "pin": "1234"}}))
	if e.RecordedReason != writv1.ReasonOK || e.Reason != writv1.ReasonPolicyDenied || len(e.Notes) != 1 || !strings.Contains(e.String(), `"masked":true`) {
		t.Error(e)
	}
}

func TestExplainIsForAuditorsOfTheScope(t *testing.T) {
	w := writtest.Start(t, writtest.Policy(library(14)))
	reply := lend(w, w.Issue(member, terms), 1)
	explain(w, reply)
	past, web := &writv1.PolicyExplainRequest{DecisionID: reply.DecisionID}, w.OverHTTP()
	for c, want := range map[*client.Client]error{
		web.Agent("clerk"): writv1.Forbidden, web.App(): writv1.Forbidden, web.ToolHost(): writv1.Forbidden,
		w.NewScope(t, nil).Auditor(): writv1.NotFound,
	} {
		if _, err := client.Do(t.Context(), c, api.PolicyExplain, past); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	e := writtest.Do(w, w.Auditor(), api.PolicyExplain, &writv1.PolicyExplainRequest{
		Agent: "clerk", Tool: "lend", Params: writv1.JSON(`{"id":9,"days":1}`), User: writv1.JSON(`{"member":true}`), Marks: []writv1.Mark{"browsed"},
	})
	if e.Reason != writv1.ReasonApprovalRequired || e.Version != 1 || len(w.Events(0, &writv1.AuditQueryRequest{Kind: writv1.EventApprovalRequested})) > 0 {
		t.Error(e)
	}
}
