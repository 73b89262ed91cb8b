package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// burst sends n requests without waiting. Each call of next gives the code of one more answer, or "" for a success.
func (s stock) burst(n int, op writv1.OpName, body string) (next func() writv1.Code) {
	s.d.t.Helper()
	answers, err := s.SubscribeSync(s.NewInbox())
	equal(s.d, "the error", err, nil)
	for range n {
		equal(s.d, "the error", s.PublishMsg(&nats.Msg{Subject: api.OpSubject(s.caller, op), Reply: answers.Subject, Data: []byte(body)}), nil)
	}
	return func() writv1.Code {
		s.d.t.Helper()
		answer, err := answers.NextMsg(time.Minute)
		equal(s.d, "the error", err, nil)
		return writv1.Code(answer.Header.Get(api.HeaderError))
	}
}

func TestThoseWhoWaitLeaveRoomForTheApproval(t *testing.T) {
	t.Parallel()
	const quota = 8
	config := stack.Config{Data: t.TempDir()}
	config.MaxInFlight = quota
	_, d := start(t, config)
	id := d.ask(d.issue("desk", askBooks), "get_book", bookOne)
	app, agent := d.App(), d.dial(d.Token(writv1.RoleAgent, "desk"))
	next := agent.burst(quota+1, api.ApprovalWait.Name, fmt.Sprintf(`{"approval_id":%q,"timeout":"5m"}`, id))
	equal(d, "the answer to one wait too many", next(), writv1.Overloaded)
	do(d, app, api.ApprovalApprove, byAnn, id)
	for range quota {
		equal(d, "a waiter's failure", next(), "")
	}
}

func TestEachRefusalOfABurstIsRecorded(t *testing.T) {
	run(t, func(d desk) {
		const n = 500
		next := d.dial(d.Token(writv1.RoleAgent, "desk")).burst(n, api.Verify.Name, "{}")
		for range n {
			equal(d, "the answer", next(), writv1.Forbidden)
		}
		equal(d, "the records", len(d.Events(n, &writv1.AuditQueryRequest{Kind: writv1.EventRequestRefused, Limit: 1000})), n)
	})
}

func TestATicketsResourcesAreBoundedInBytes(t *testing.T) {
	run(t, func(d desk) {
		long := fmt.Sprintf(`"book:%s"`, strings.Repeat("x", 4000))
		grants := `"grants":[{"actions":["books.read"],"resources":[` + strings.Repeat(long+",", ticket.MaxResources-1) + long + `]}]`
		refused(d, writv1.TooLarge, d.Agent("desk"), api.TicketDerive, "%s,%s", d.issue("desk", anyBook).ref(), grants)
		refused(d, writv1.TooLarge, d.ToolHost(), api.Verify, "%s", d.issue("desk", askBooks).call("get_book", fmt.Sprintf(`{"book":%q}`, strings.Repeat("x", 1<<20))))
	})
}
