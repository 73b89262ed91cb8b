package issuer

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/writ/writ/internal/platform/batch"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/internal/platform/outbox"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// ledger commits whatever changes are waiting in one transaction, with their events.
type ledger struct {
	db     *sqldb.DB
	bus    *bus.Bus
	outbox *outbox.Outbox
	// records is nil on a database server, which other issuers write to.
	records *records
	// unsure is set while the records may lack a commit that seemed to fail.
	unsure bool
	queue  batch.Queue[struct{}, *change]
	rooms  sync.Map // writv1.Caller to *semaphore.Weighted
}

// change is one request's part of a transaction.
type change struct {
	ctx    context.Context
	weight int
	// apply may run more than once. If it refuses, with a writv1.Failure, it must have changed nothing;
	// any other error rolls the transaction back.
	apply func(*unit) error
	// done gets the function that gives the outcome, which may wait for the view.
	done chan func() error
}

const outboxTable = "issuer_outbox"

// maxBatchWeight bounds a transaction, in requests or claims, so that no scope holds the others up for long.
const maxBatchWeight = 512

// maxCallerWeight is how much of the queue one caller may take. The rest of its changes wait outside, so another
// caller's change is in the next transaction however many they are.
const maxCallerWeight = maxBatchWeight / 2

// maxShare is how long one caller's changes may take in a transaction. The rest of them go to the back of the
// queue, so that costly requests delay their own caller and not everyone.
const maxShare = 200 * time.Millisecond

func (l *ledger) open(ctx context.Context, b *bus.Bus, events *journal.Journal) (err error) {
	l.bus = b
	l.queue = batch.Queue[struct{}, *change]{Overlap: 1, MaxSize: maxBatchWeight, Handle: func(_ struct{}, changes []*change) { l.run(changes) }}
	l.outbox, err = outbox.Open(ctx, l.db, outboxTable, b, events)
	return err
}

// read runs fn on a snapshot. What fn changes in memory is not stored.
func (l *ledger) read(ctx context.Context, fn func(*unit) error) error {
	if l.records != nil {
		l.records.reading.RLock()
		defer l.records.reading.RUnlock()
	}
	return l.db.Read(ctx, func(tx *sqldb.Tx) error { return fn(newUnit(tx, l.records)) })
}

// grant is write for a change that can wait while the journal refuses the scope's events.
func (l *ledger) grant(ctx context.Context, scope writv1.Scope, apply func(*unit) error) error {
	if err := l.outbox.Backlog(scope); err != nil {
		return err
	}
	return l.write(ctx, apply)
}

// write returns nil once the change is on disk and, if it restricts anything, in the view.
func (l *ledger) write(ctx context.Context, apply func(*unit) error) error {
	return l.writeMany(ctx, 1, apply)
}

func (l *ledger) writeMany(ctx context.Context, weight int, apply func(*unit) error) error {
	room, share := l.roomOf(bus.CallerOf(ctx)), int64(min(weight, maxCallerWeight))
	if room.Acquire(ctx, share) != nil {
		return errBusy
	}
	c := &change{ctx: ctx, weight: weight, apply: apply, done: make(chan func() error, 1)}
	l.queue.Add(struct{}{}, c, weight)
	outcome := <-c.done
	room.Release(share)
	return outcome()
}

var errBusy = writv1.Unavailable.Errorf("the ledger was too busy to begin in time; nothing was changed")

func (l *ledger) roomOf(caller writv1.Caller) *semaphore.Weighted {
	room, known := l.rooms.Load(caller)
	if !known {
		caller.Scope = writv1.Scope(strings.Clone(string(caller.Scope))) // It may be a slice of a whole request.
		room, _ = l.rooms.LoadOrStore(caller, semaphore.NewWeighted(maxCallerWeight))
	}
	return room.(*semaphore.Weighted)
}

func (l *ledger) run(changes []*change) {
	ctx, cancel := context.WithTimeout(context.Background(), 4*bus.Timeout)
	defer cancel()
	var u *unit
	var entry *outbox.Entry
	refusals, restricts, later := make([]error, len(changes)), make([]bool, len(changes)), make([]bool, len(changes))
	err := l.transact(ctx, func(begun *unit) (err error) {
		u = begun
		shares := map[writv1.Caller]time.Duration{}
		for i, c := range changes {
			if c.ctx.Err() != nil {
				refusals[i] = errBusy
				continue
			}
			caller, began := bus.CallerOf(c.ctx), time.Now()
			if later[i] = shares[caller] > maxShare; later[i] {
				continue
			}
			u.restricted = false
			refusals[i] = l.bus.Guard(func() error { return c.apply(u) })
			shares[caller] += time.Since(began)
			if _, refused := errors.AsType[*writv1.Failure](refusals[i]); refusals[i] != nil && !refused {
				return refusals[i]
			}
			restricts[i] = u.restricted
		}
		entry, err = u.flush(l.outbox)
		return err
	})
	if err != nil && len(changes) > 1 && !errors.Is(err, sqldb.ErrAmbiguous) {
		for _, c := range changes { // One change must not fail the rest.
			l.run([]*change{c})
		}
		return
	}
	inView := func() error { return nil }
	if err == nil && entry != nil {
		inView = l.outbox.Forward(*entry)
		l.announce(u.news)
	}
	for i, c := range changes {
		if later[i] {
			l.queue.Add(struct{}{}, c, c.weight)
			continue
		}
		c.done <- func() error {
			if err == nil && restricts[i] {
				return cmp.Or(inView(), refusals[i])
			}
			return cmp.Or(err, refusals[i])
		}
	}
}

// transact runs fn in a transaction, and keeps the records in step with what is committed.
func (l *ledger) transact(ctx context.Context, fn func(*unit) error) error {
	if l.records == nil {
		return l.db.WriteInTurn(ctx, "issuer_turn", func(tx *sqldb.Tx) error { return fn(newUnit(tx, nil)) })
	}
	if l.records.full() {
		if err := l.records.fold(ctx); err != nil {
			return err
		}
	}
	var u *unit
	err := l.db.Write(ctx, func(tx *sqldb.Tx) error {
		if u = newUnit(tx, l.records); l.unsure {
			if err := l.records.catchUp(tx); err != nil {
				return err
			}
		}
		return fn(u)
	})
	if err == nil {
		l.records.committed(&u.draft)
	}
	l.unsure = err != nil && l.db.Read(ctx, l.records.catchUp) != nil
	return err
}

// announce is best effort: approval.get and approval.wait always have the truth.
func (l *ledger) announce(news []approvalNews) {
	for _, item := range news {
		if body, err := writv1.EncodeJSON(item.status); err == nil {
			_ = l.bus.Services.Publish(api.ApprovalSubject(item.scope), body)
		}
	}
}
