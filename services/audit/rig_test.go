package audit

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/platform/broker"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/testing/leaktest"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

func TestMain(m *testing.M) { leaktest.Exit(pgtest.Main(m)) }

const (
	acme   writv1.Scope = "acme/prod"
	globex writv1.Scope = "globex/prod"
)

var auditor = writv1.Caller{Scope: acme, Role: writv1.RoleAuditor, Name: "soc"}

// rig is a real bus with a journal, on which a test starts and stops auditors.
type rig struct {
	t       testing.TB
	config  Config
	bus     *bus.Bus
	journal *journal.Journal
}

func newRig(t testing.TB, source sqldb.Source) *rig {
	nats, err := broker.Start(t.TempDir(), "127.0.0.1:0", zerolog.New(os.Stderr).Level(zerolog.WarnLevel))
	check(t, err)
	t.Cleanup(nats.Close)
	r := &rig{t: t, config: Config{Bus: nats.BusConfig(), Database: source}}
	r.bus, err = bus.Connect(r.config.Bus, "test")
	check(t, err)
	t.Cleanup(r.bus.Close)
	r.journal, err = journal.Open(t.Context(), r.bus)
	check(t, err)
	return r
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs an auditor until the test ends or the function is called.
func (r *rig) start() (stop func()) {
	s, err := Start(r.t.Context(), r.config)
	check(r.t, err)
	stop = sync.OnceFunc(s.Close)
	r.t.Cleanup(stop)
	return stop
}

func database(t testing.TB, source sqldb.Source) *sqldb.DB {
	db, err := openDatabase(t.Context(), source)
	check(t, err)
	t.Cleanup(db.Close)
	return db
}

func (r *rig) send(batches ...*writv1.EventBatch) {
	r.t.Helper()
	for _, batch := range batches {
		check(r.t, r.journal.Send(batch)(r.t.Context()))
	}
}

func batchOf(scope writv1.Scope, events ...*writv1.Event) *writv1.EventBatch {
	return &writv1.EventBatch{BatchID: writv1.NewBatchID(), Scope: scope, Events: writv1.EncodeEvents(events, new([]byte))}
}

func (r *rig) query(ctx context.Context, q *writv1.AuditQueryRequest) (*writv1.AuditQueryReply, error) {
	return bus.Call(ctx, r.bus, auditor, api.AuditQuery, q)
}

// drained waits until the auditor has acknowledged everything in the journal.
func (r *rig) drained() {
	r.t.Helper()
	eventually(r.t, "the journal to be empty", func() bool { return r.backlog() == 0 })
}

func (r *rig) backlog() uint64 {
	stream, err := r.bus.JetStream.Stream(r.t.Context(), journal.Stream)
	check(r.t, err)
	return stream.CachedInfo().State.Msgs
}

// streamEnd is the last sequence of a scope's audit stream, or 0 if there is none.
func (r *rig) streamEnd(scope writv1.Scope) int {
	stream, err := r.bus.JetStream.Stream(r.t.Context(), api.AuditStream(scope))
	if err != nil {
		return 0
	}
	return int(stream.CachedInfo().State.LastSeq)
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func all(t testing.TB, query auditlog.Query, q *writv1.AuditQueryRequest) (events []*writv1.Event) {
	t.Helper()
	for e, err := range query.Events(t.Context(), q) {
		check(t, err)
		events = append(events, e)
	}
	return events
}

// allow is a decision as the verifier records it.
func allow(n int) *writv1.Event {
	e := writv1.NewEvent(writv1.EventDecision, writv1.Caller{Role: writv1.RoleTool, Name: "orders"}, writv1.Now())
	e.ThreadID, e.CapID = writv1.ThreadID(fmt.Sprintf("thr_%024d", n/4)), writv1.CapID(fmt.Sprintf("cap_%024d", n))
	e.DecisionID = writv1.DecisionID("dec_" + writv1.NewEventID()[4:] + writv1.NewEventID()[12:])
	e.UserID, e.AgentID, e.Tool, e.Action = writv1.UserID(fmt.Sprint("u", n/4)), "reception", "get_order", "orders.read"
	e.Decision, e.Reason, e.Rules, e.PolicyVersion = writv1.Allow, writv1.ReasonOK, []writv1.RuleID{"read-orders"}, 1
	e.Resources, e.Params = []writv1.Resource{writv1.Resource(fmt.Sprint("order:", n))}, fmt.Appendf(nil, `{"order_id":"%d"}`, n)
	e.AllowedParams = e.Params
	return e
}

func deny(n int, reason writv1.Reason) *writv1.Event {
	e := allow(n)
	e.Decision, e.Reason, e.AllowedParams = writv1.Deny, reason, nil
	return e
}

func allows(n int) (events []*writv1.Event) {
	for i := range n {
		events = append(events, allow(i))
	}
	return events
}

// sameLog fails unless got is exactly the events of want, in order and numbered from 0.
func sameLog(t testing.TB, got, want []*writv1.Event) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d events, want %d", len(got), len(want))
	}
	for i, e := range got {
		if e.Index != int64(i) || e.EventID != want[i].EventID {
			t.Fatalf("event %d is %s with index %d, want %s", i, e.EventID, e.Index, want[i].EventID)
		}
	}
}

const liveTickets = 100_000

// traffic is n checks from the given one on, spread over the live tickets, with one in ten denied.
func traffic(from, n int) (events []*writv1.Event) {
	for i := from; i < from+n; i++ {
		if ticket := i * 7919 % liveTickets; (i+i/liveTickets)%10 == 9 {
			events = append(events, deny(ticket, writv1.ReasonResourceDenied))
		} else {
			events = append(events, allow(ticket))
		}
	}
	return events
}
