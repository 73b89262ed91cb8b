package stack_test

import (
	"io"
	"net/http"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/platform/policydir"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/internal/testing/leaktest"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func TestMain(m *testing.M) { leaktest.Exit(pgtest.Main(m)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// desk is the admin of a writ with the support desk's policy.
type desk struct {
	*stack.Stack
	t     *testing.T
	admin *client.Client
}

func up(t *testing.T, config stack.Config, options ...client.Option) desk {
	t.Helper()
	if config.Data == "" {
		config.Data = t.TempDir()
	}
	s := must(stack.Start(t.Context(), config))
	t.Cleanup(s.Close)
	d := desk{s, t, must(client.Connect(s.HTTPURL, s.AdminToken, options...))}
	t.Cleanup(d.admin.Close)
	do(d, api.PolicyPush, &writv1.PolicyPushRequest{Files: must(policydir.Read("../../../examples/support-desk/policy"))})
	return d
}

func do[Req, Rep proto.Message](d desk, op api.Op[Req, Rep], request Req) Rep {
	d.t.Helper()
	reply, err := client.Do(d.t.Context(), d.admin, op, request)
	if err != nil {
		d.t.Fatalf("%s: %v", op.Name, err)
	}
	return reply
}

// order gives a call on a new ticket.
func (d desk) order(uses *int64) *writv1.VerifyRequest {
	d.t.Helper()
	thread := do(d, api.ThreadOpen, &writv1.ThreadOpenRequest{User: writv1.JSON(`{"id":"kim"}`)})
	ticket := do(d, api.TicketIssue, &writv1.TicketIssueRequest{
		ThreadID: thread.ThreadID, Agent: "reception", Grants: client.Grants{client.Allow("orders.read", "order:*")}, Uses: uses,
	})
	return &writv1.VerifyRequest{CapID: ticket.CapID, CapToken: ticket.CapToken, Agent: "reception", Tool: "get_order", Params: writv1.JSON(`{"order_id":"private-9821"}`)}
}

func (d desk) expect(call *writv1.VerifyRequest, reason writv1.Reason) {
	d.t.Helper()
	if got := do(d, api.Verify, call).Reason; got != reason {
		d.t.Fatalf("the call got %s, not %s", got, reason)
	}
}

func (d desk) logged(query *writv1.AuditQueryRequest, n int) (events []*writv1.Event) {
	d.t.Helper()
	eventually(d.t, "the events are logged", func() bool {
		events = do(d, api.AuditQuery, query).Events
		return len(events) >= n
	})
	return events
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened that", what)
		}
	}
}

func get(url string) (int, string) {
	response := must(http.Get(url)) //nolint:bodyclose // It is closed below.
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}
