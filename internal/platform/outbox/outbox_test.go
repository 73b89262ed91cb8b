package outbox

import (
	"errors"
	"os"
	"testing"
	"testing/fstest"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/platform/broker"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/proto/writv1"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

const (
	full, healthy writv1.Scope = "full/prod", "healthy/prod"
	maxBacklog                 = 8
)

type rig struct {
	*Outbox
	t      *testing.T
	stream jetstream.Stream
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t *testing.T, source sqldb.Source) rig {
	nats := must(broker.Start(t.TempDir(), "127.0.0.1:0", zerolog.Nop()))
	t.Cleanup(nats.Close)
	config := nats.BusConfig()
	config.MaxBacklog = maxBacklog
	b := must(bus.Connect(config, "test"))
	t.Cleanup(b.Close)
	schema := fstest.MapFS{"1_table.sql": {Data: []byte("-- +goose Up\nCREATE TABLE test_outbox (id TEXT PRIMARY KEY, entry BYTEA NOT NULL);")}}
	db := must(sqldb.Open(t.Context(), source, "test", schema))
	t.Cleanup(db.Close)
	o := must(Open(t.Context(), db, "test_outbox", b, must(journal.Open(t.Context(), b))))
	return rig{o, t, must(b.JetStream.Stream(t.Context(), journal.Stream))}
}

func (r rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func owed(scopes ...writv1.Scope) *writv1.OutboxEntry {
	owing := &writv1.OutboxEntry{}
	for _, scope := range scopes {
		owing.Batches = append(owing.Batches, journal.Pack(scope, []*writv1.Event{{EventID: writv1.NewEventID()}})...)
	}
	return owing
}

func (r rig) commit(entry Entry) Entry {
	r.check(r.db.Write(r.t.Context(), func(tx *sqldb.Tx) error { return r.table.add(tx, entry) }))
	return entry
}

// expect compares the number of rows, and of a scope's messages in the journal.
func (r rig) expect(rows int, scope writv1.Scope, messages uint64) {
	r.t.Helper()
	var gotRows int
	r.check(r.db.Read(r.t.Context(), func(tx *sqldb.Tx) error {
		_, err := tx.Get(`SELECT COUNT(*) FROM test_outbox`, nil, &gotRows)
		return err
	}))
	subject := "journal.v1." + scope.Subject()
	if got := must(r.stream.Info(r.t.Context(), jetstream.WithSubjectFilter(subject))).State.Subjects[subject]; got != messages || gotRows != rows {
		r.t.Fatalf("there are %d rows, and %s has %d messages; want %d and %d", gotRows, scope, got, rows, messages)
	}
}

func TestAFullJournalDoesNotRepeatAnotherScopesEvents(t *testing.T) {
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		r := newRig(t, source)
		for range maxBacklog {
			r.check(r.journal.Send(owed(full).Batches[0])(t.Context()))
		}
		r.check(r.Deliver(r.commit(Entry{newRowID(), owed(full, healthy)}))())
		for reported := false; !reported; time.Sleep(time.Millisecond) {
			r.mu.Lock()
			reported = len(r.progress) > 0
			r.mu.Unlock()
		}
		r.commit(Entry{newRowID(), owed(full, healthy)}) // Its writer died.
		for i := range writv1.Duration(20) {
			r.check(r.sweep(t.Context(), writv1.Now().Add(i*5*writv1.Second)))
		}
		r.Outbox = must(Open(t.Context(), r.db, "test_outbox", r.bus, r.journal))
		r.expect(2, healthy, 2)
		if !errors.Is(r.Backlog(full), writv1.Overloaded) || r.Backlog(healthy) != nil {
			t.Fatalf("the backlogs are %v and %v", r.Backlog(full), r.Backlog(healthy))
		}

		r.check(r.stream.Purge(t.Context()))
		r.check(r.Sweep(t.Context()))
		r.expect(0, full, 2)
		r.expect(0, healthy, 0)
		r.check(r.Backlog(full))
	})
}

func TestASweepGoesOnFromWhereItStoppedAndStillFindsLateRows(t *testing.T) {
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		r, now := newRig(t, source), writv1.Now()
		for i, age := range []writv1.Duration{5 * writv1.Second, 30 * writv1.Second, writv1.Day} {
			r.commit(Entry{rowID(shards[i] + string(writv1.FirstBatchID(now.Add(-age)))), owed(healthy)})
		}
		r.check(r.sweep(t.Context(), now))
		r.expect(3, healthy, 0)
		for i, later := range []writv1.Duration{10 * writv1.Second, writv1.Minute, 2 * writv1.Hour} {
			r.check(r.sweep(t.Context(), now.Add(later)))
			r.expect(2-i, healthy, uint64(i+1))
		}
	})
}

func TestADamagedRowHoldsUpNoOther(t *testing.T) {
	r := newRig(t, sqldb.Source{Dir: t.TempDir()})
	r.check(r.db.Write(t.Context(), func(tx *sqldb.Tx) error { return tx.Exec(r.table.insert, string(newRowID()), []byte{0xff}) }))
	r.commit(Entry{newRowID(), owed(healthy)})
	must(Open(t.Context(), r.db, "test_outbox", r.bus, r.journal))
	r.expect(1, healthy, 1)
}
