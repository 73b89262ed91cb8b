package verifier_test

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/platform/broker"
	"github.com/writ/writ/internal/platform/bundles"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
	"github.com/writ/writ/services/audit"
	"github.com/writ/writ/services/issuer"
	"github.com/writ/writ/services/policy"
	"github.com/writ/writ/services/verifier"
)

const recordCatalog = `
resources: {box: id}
actions: {read: {}, send: {}, burn: {risk: high}}
agents: {clerk: {may_call: [read, send, burn]}, novice: {may_call: [send]}}
tools: {read: {action: read}, send: {action: send}, burn: {action: burn}}
rules:
  - {id: open, effect: allow, actions: [read, send, burn]}
`

const untilProven = recordCatalog + `
  - {id: until-proven, effect: confirm, actions: [send, burn], when: ["record.succeeded < 2 || record.rejected > 0"]}
`

type recordScope struct {
	*writtest.Writ
	t *testing.T
}

func (s recordScope) task(agent writv1.AgentName) client.Ticket {
	return s.Issue(client.Object{"id": "kim"}, client.Terms{Agent: agent, Grants: client.Grants{client.Allow("read"), client.Allow("send"), client.Ask("burn", "box:*")}})
}

// succeed makes a call, has it approved if need be, and settles it.
func (s recordScope) succeed(ticket client.Ticket, tool writv1.ToolName) {
	s.t.Helper()
	reply := s.Verify("clerk", ticket, client.Call{Tool: tool})
	if reply.Decision == writv1.Confirm {
		writtest.Do(s.Writ, s.App(), api.ApprovalApprove, &writv1.ApprovalApproveRequest{ApprovalID: reply.ApprovalID, Approver: writv1.JSON(`{"id":"kim"}`)})
		reply = s.Verify("clerk", ticket, client.Call{Tool: tool})
	}
	writtest.Do(s.Writ, s.ToolHost(), api.Settle, &writv1.SettleRequest{DecisionID: reply.DecisionID, Outcome: writv1.OutcomeSucceeded})
}

// seen waits until the verifier decides with the record, and gives that decision's event.
func (s recordScope) seen(agent writv1.AgentName, tool writv1.ToolName, want *writv1.TrackRecord) (decision *writv1.Event) {
	s.t.Helper()
	eventually(s.t, func() bool {
		reply := s.Verify(agent, s.task(agent), client.Call{Tool: tool})
		decision = s.Events(1, &writv1.AuditQueryRequest{DecisionID: reply.DecisionID})[0]
		if decision.Record != nil {
			want.Days = decision.Record.Days // The test may run over midnight.
		}
		return proto.Equal(decision.Record, want)
	})
	return decision
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came to hold")
		}
	}
}

func TestATrackRecordWaivesAConfirmRuleAndNothingElse(t *testing.T) {
	t.Parallel()
	s := recordScope{writtest.Start(t, writtest.Policy(recordCatalog)), t}
	want := func(decision *writv1.Event, want writv1.Decision, why string) {
		t.Helper()
		if decision.Decision != want {
			t.Fatalf("%s: got %v", why, decision)
		}
	}
	first := s.task("clerk")
	for range 5 {
		s.succeed(first, "send")
		s.succeed(s.task("clerk"), "read")
	}
	for _, e := range s.Events(10, &writv1.AuditQueryRequest{Kind: writv1.EventDecision}) {
		if e.Record != nil {
			t.Fatalf("a policy that does not read records was given one: %v", e)
		}
	}

	s.Push(writtest.Policy(untilProven))
	want(s.seen("clerk", "send", &writv1.TrackRecord{Succeeded: 1, Users: 1}), writv1.Confirm, "one thread's repeats and another action prove nothing")
	s.succeed(s.task("clerk"), "send")
	waived := s.seen("clerk", "send", &writv1.TrackRecord{Succeeded: 2, Approved: 1, Users: 1})
	want(waived, writv1.Allow, "a second thread proves the agent")
	want(s.seen("novice", "send", &writv1.TrackRecord{}), writv1.Confirm, "another agent is not proven")

	for _, request := range []*writv1.PolicyExplainRequest{{DecisionID: waived.DecisionID}, {Agent: "clerk", Tool: "send"}} {
		e := writtest.Do(s.Writ, s.Auditor(), api.PolicyExplain, request)
		if e.Decision != writv1.Allow || !strings.Contains(e.String(), `{"name":"record.succeeded","text":"2"}`) {
			t.Errorf("explaining %v: %v", request, e)
		}
	}

	s.succeed(s.task("clerk"), "burn")
	s.succeed(s.task("clerk"), "burn")
	want(s.seen("clerk", "burn", &writv1.TrackRecord{Succeeded: 2, Approved: 2, Users: 1}), writv1.Confirm, "high risk is never waived")

	asks := s.Issue(client.Object{"id": "kim"}, client.Terms{Agent: "clerk", Grants: client.Grants{client.Ask("send", "box:*")}})
	asked := s.Verify("clerk", asks, client.Call{Tool: "send"})
	writtest.Do(s.Writ, s.App(), api.ApprovalReject, &writv1.ApprovalRejectRequest{ApprovalID: asked.ApprovalID, Approver: writv1.JSON(`{"id":"kim"}`)})
	want(s.seen("clerk", "send", &writv1.TrackRecord{Succeeded: 2, Approved: 1, Users: 1, Rejected: 1}), writv1.Confirm, "a rejection ends the waiver")
}

func running[C any, S interface{ Close() }](t *testing.T, start func(context.Context, C) (S, error), config C) {
	t.Helper()
	service, err := start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(service.Close)
}

func asAdmin[Req, Rep proto.Message](t *testing.T, b *bus.Bus, op api.Op[Req, Rep], request Req) Rep {
	t.Helper()
	reply, err := bus.Call(t.Context(), b, b.As("acme/prod"), op, request)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func TestAPersonIsAskedWhileTheTrackRecordIsStale(t *testing.T) {
	t.Parallel()
	server, err := broker.Start(t.TempDir(), "127.0.0.1:0", zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	joining, database, compiler := server.BusConfig(), sqldb.Source{Dir: t.TempDir()}, &bundles.Compiler{}
	running(t, policy.Start, policy.Config{Bus: joining, Database: database, Compiler: compiler})
	running(t, issuer.Start, issuer.Config{Bus: joining, Database: database, Compiler: compiler, RootTokenHash: writv1.Token(rand.Text()).Hash()})
	running(t, verifier.Start, verifier.Config{Bus: joining, Compiler: compiler})
	b, err := bus.Connect(joining, "test")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)

	// An empty record would waive this rule, so an unknown one must not pass for empty.
	asAdmin(t, b, api.PolicyPush, &writv1.PolicyPushRequest{Files: map[string]string{
		"policy.yaml": recordCatalog + "  - {id: after-a-no, effect: confirm, actions: [send], when: [record.rejected > 0]}",
	}})
	thread := asAdmin(t, b, api.ThreadOpen, &writv1.ThreadOpenRequest{User: writv1.JSON(`{"id":"kim"}`)})
	ticket := asAdmin(t, b, api.TicketIssue, &writv1.TicketIssueRequest{ThreadID: thread.ThreadID, Agent: "clerk", Grants: client.Grants{client.Allow("send"), client.Allow("read")}})
	decides := func(tool writv1.ToolName, want writv1.Decision) func() bool {
		return func() bool {
			return asAdmin(t, b, api.Verify, &writv1.VerifyRequest{CapID: ticket.CapID, CapToken: ticket.CapToken, Agent: "clerk", Tool: tool}).Decision == want
		}
	}
	if !decides("send", writv1.Confirm)() || !decides("read", writv1.Allow)() {
		t.Fatal("with no audit service, send must be put to a person and read allowed")
	}
	t.Run("while the audit service runs", func(t *testing.T) {
		running(t, audit.Start, audit.Config{Bus: joining, Database: database})
		eventually(t, decides("send", writv1.Allow))
	})
	eventually(t, decides("send", writv1.Confirm))
	if waiting, err := journal.Waiting(t.Context(), b, "acme/prod"); waiting == 0 || err != nil {
		t.Errorf("the journal's backlog went unseen: %v", err)
	}
}
