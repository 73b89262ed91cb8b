package issuer

import (
	"slices"
	"strings"
	"testing"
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
	l := &ledger{db: db, bus: &bus.Bus{}}
	l.queue = batch.Queue[struct{}, *change]{Overlap: 1, MaxSize: maxBatchWeight, Handle: func(_ struct{}, changes []*change) { l.run(changes) }}

	var order []string
	by := func(name string, cost time.Duration) *change {
		return &change{ctx: bus.WithCaller(t.Context(), writv1.Caller{Name: name}), done: make(chan func() error, 1), apply: func(*unit) error {
			order = append(order, name)
			time.Sleep(cost)
			return nil
		}}
	}
	changes := []*change{by("costly", maxShare+time.Millisecond), by("costly", 0), by("other", 0)}
	l.run(changes)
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
	l, taken := &ledger{}, make(chan []*change)
	l.queue = batch.Queue[struct{}, *change]{Overlap: 1, MaxSize: maxBatchWeight, Handle: func(_ struct{}, changes []*change) {
		taken <- slices.Clone(changes)
	}}
	write := func(name string) {
		go func() { _ = l.write(bus.WithCaller(t.Context(), writv1.Caller{Scope: "a/b", Name: name}), nil) }()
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
