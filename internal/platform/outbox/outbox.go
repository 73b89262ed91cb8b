// Package outbox lets a change and its events commit together. A transaction stores what it owes the bus in a
// table with the columns (id TEXT PRIMARY KEY, entry BYTEA); the row is deleted once the bus has it all.
package outbox

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"github.com/writ/writ/internal/platform/batch"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/invalidation"
	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

// SweepInterval is how often Sweep should run.
const SweepInterval = 250 * time.Millisecond

// grace is how long a row is left to whoever wrote it.
const grace = 2 * time.Second

// Outbox is one service's table.
type Outbox struct {
	db      *sqldb.DB
	bus     *bus.Bus
	journal *journal.Journal

	insert, remove, page string

	mu        sync.Mutex
	delivered []writv1.BatchID
	refused   map[writv1.Scope]error
}

// Open delivers what an earlier run left behind.
func Open(ctx context.Context, db *sqldb.DB, table string, b *bus.Bus, j *journal.Journal) (*Outbox, error) {
	o := Offline(table)
	o.db, o.bus, o.journal = db, b, j
	return o, o.redeliver(ctx, time.Now().Add(time.Hour))
}

// Offline is for a service that is not running. It can only Add, and the next Open delivers.
func Offline(table string) *Outbox {
	return &Outbox{
		refused: map[writv1.Scope]error{},
		insert:  "INSERT INTO " + table + " (id, entry) VALUES ($1, $2)",
		remove:  "DELETE FROM " + table + " WHERE id = $1",
		page:    "SELECT id, entry FROM " + table + " WHERE id > $1 AND id < $2 ORDER BY id LIMIT 64",
	}
}

// Entry is a row that has been added.
type Entry struct {
	id    writv1.BatchID
	owing *writv1.OutboxEntry
}

// Add stores what the transaction owes. Call Deliver or Forward after it commits.
func (o *Outbox) Add(tx *sqldb.Tx, owing *writv1.OutboxEntry) (Entry, error) {
	body, err := writv1.EncodeBinary(owing)
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{writv1.NewBatchID(), owing}
	return entry, tx.Exec(o.insert, string(entry.id), body)
}

// Deliver sends the entry's events to the journal, ahead of whatever follows, and does not block. The function
// waits until the entry's change is in the view. Whatever fails here, Sweep delivers later.
func (o *Outbox) Deliver(entry Entry) (inView func() error) { return o.deliver(entry, o.journal.Send) }

// Forward is Deliver for events that may wait a moment to share a message. Only one service may use it: after a
// crash the outboxes are delivered one by one, which would lose the order between what each had waiting.
func (o *Outbox) Forward(entry Entry) (inView func() error) {
	return o.deliver(entry, o.journal.Forward)
}

func (o *Outbox) deliver(entry Entry, post func(*writv1.EventBatch) bus.Receipt) (inView func() error) {
	inView, all := o.send(entry, post)
	batch.Go(func() { _ = all() })
	return inView
}

func (o *Outbox) send(entry Entry, post func(*writv1.EventBatch) bus.Receipt) (inView, all func() error) {
	var acks []bus.Receipt
	for _, events := range entry.owing.Batches {
		acks = append(acks, post(events))
	}
	inView = sync.OnceValue(func() error {
		if entry.owing.Change == nil {
			return nil
		}
		ctx, cancel := context.WithTimeout(context.Background(), bus.Timeout)
		defer cancel()
		return invalidation.Publish(ctx, o.bus, entry.owing.Change)
	})
	return inView, func() error {
		failure := inView()
		for i, ack := range acks {
			if err := ack(context.Background()); err != nil {
				failure = errors.Join(failure, err)
				o.mu.Lock()
				o.refused[entry.owing.Batches[i].Scope] = err
				o.mu.Unlock()
			}
		}
		if failure == nil {
			o.mu.Lock()
			o.delivered = append(o.delivered, entry.id)
			o.mu.Unlock()
		}
		return failure
	}
}

// Backlog is the journal's reason for refusing the scope's events, or nil. While there is one, only
// operations that restrict should add to the table.
func (o *Outbox) Backlog(scope writv1.Scope) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.refused[scope]
}

// Sweep deletes the rows that were delivered, and delivers those that a failure or a crash left.
func (o *Outbox) Sweep(ctx context.Context) error {
	if err := o.deleteDelivered(ctx); err != nil {
		return err
	}
	return o.redeliver(ctx, time.Now().Add(-grace))
}

func (o *Outbox) deleteDelivered(ctx context.Context) error {
	o.mu.Lock()
	ids := o.delivered
	o.delivered = nil
	o.mu.Unlock()
	if len(ids) == 0 {
		return nil
	}
	return o.db.Write(ctx, func(tx *sqldb.Tx) error {
		for _, id := range ids {
			if err := tx.Exec(o.remove, string(id)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (o *Outbox) redeliver(ctx context.Context, before time.Time) error {
	stuck := map[writv1.Scope]bool{}
	for after := writv1.BatchID(""); ; {
		entries, err := o.read(ctx, after, writv1.FirstBatchID(writv1.At(before)))
		if err != nil {
			return err
		}
		if len(entries) == 0 {
			break
		}
		for _, entry := range entries {
			after = entry.id
			if len(entry.owing.Batches) == 1 && stuck[entry.owing.Batches[0].Scope] && entry.owing.Change == nil {
				continue
			}
			_, all := o.send(entry, o.journal.Send)
			if err := all(); errors.Is(err, writv1.Overloaded) {
				for _, events := range entry.owing.Batches {
					stuck[events.Scope] = o.Backlog(events.Scope) != nil
				}
			} else if err != nil {
				return err
			}
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for scope := range o.refused {
		if !stuck[scope] {
			delete(o.refused, scope)
		}
	}
	return nil
}

func (o *Outbox) read(ctx context.Context, after, before writv1.BatchID) (entries []Entry, err error) {
	err = o.db.Read(ctx, func(tx *sqldb.Tx) error {
		entries = nil
		return tx.Each(o.page, []any{string(after), string(before)}, func(rows *sql.Rows) error {
			entry, body := Entry{owing: &writv1.OutboxEntry{}}, []byte(nil)
			if err := rows.Scan(&entry.id, &body); err != nil {
				return err
			}
			entries = append(entries, entry)
			return writv1.DecodeBinary(body, entry.owing)
		})
	})
	return entries, err
}
