package issuer

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writ/writ/internal/platform/batch"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

func TestACostlyCallerYieldsToOthers(t *testing.T) {
	db, err := openDatabase(t.Context(), sqldb.Source{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	l := &store{db: db, records: must(openCachedRows(t.Context(), db)), bus: &bus.Bus{}}
	l.queue = batch.Queue[lane, *change]{Overlap: 1, MaxSize: maxBatchWeight, Handle: l.run}

	var order []string
	by := func(name string, cost time.Duration) *change {
		return &change{ctx: bus.WithCaller(t.Context(), writv1.Caller{Name: name}), done: make(chan func() error, 1), apply: func(*unit) error {
			order = append(order, name)
			time.Sleep(cost)
			return nil
		}}
	}
	changes := []*change{by("costly", maxShare+time.Millisecond), by("costly", 0), by("other", 0)}
	l.run("", changes)
	for _, c := range changes {
		if err := (<-c.done)(); err != nil {
			t.Fatal(err)
		}
	}
	if got := strings.Join(order, " "); got != "costly other costly" {
		t.Fatalf("the changes ran as %s", got)
	}
}

func TestAFloodOfChangesLeavesRoomForAnotherCallersNext(t *testing.T) {
	l, taken := &store{}, make(chan []*change)
	l.queue = batch.Queue[lane, *change]{Overlap: 1, MaxSize: maxBatchWeight, Handle: func(_ lane, changes []*change) {
		taken <- slices.Clone(changes)
	}}
	write := func(name string) {
		go func() {
			_ = l.writeThreads(bus.WithCaller(t.Context(), writv1.Caller{Scope: "a/b", Name: name}), needs{}, nil)
		}()
	}
	for range 4 * maxBatchWeight {
		write("loud")
	}
	var held []*change
	for len(held) < maxCallerWeight {
		held = append(held, <-taken...)
	}
	write("quiet")
	next := <-taken
	if len(held) != maxCallerWeight || len(next) != 1 || bus.CallerOf(next[0].ctx).Name != "quiet" {
		t.Errorf("%d changes were let in, and then %d", len(held), len(next))
	}
	for _, c := range append(held, next...) {
		t.Cleanup(func() { c.done <- func() error { return nil } })
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// hung is a database that never answers.
type hung struct {
	recordStore
	tries int
}

func (h *hung) write(ctx context.Context, _ func(recordTx) error) error {
	h.tries++
	<-ctx.Done()
	return ctx.Err()
}

func TestAHungDatabaseIsNotTriedAgainForEachChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		database := &hung{}
		var changes []*change
		for range 10 {
			changes = append(changes, &change{ctx: t.Context(), done: make(chan func() error, 1)})
		}
		(&store{records: database}).run("", changes)
		for _, c := range changes {
			if (<-c.done)() == nil {
				t.Error("a change succeeded")
			}
		}
		if database.tries != 1 {
			t.Errorf("the database was tried %d times", database.tries)
		}
	})
}
