package audit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

// writer stores batches. One goroutine at a time may use it, but any number of writers may share a database.
type writer struct {
	db        *sqldb.DB
	workspace workspace
	pace      pace
	watches   map[writv1.Scope]*watch
}

// watch is a scope's detector, and the root of the log that it has seen. After a rollback, or another writer's
// commit, the stored root differs and the detector is made afresh.
type watch struct {
	auditlog.Detector
	root tlog.Hash
	used writv1.Time
}

func newWriter(db *sqldb.DB) *writer { return &writer{db: db, watches: map[writv1.Scope]*watch{}} }

// store adds the batches that are not yet in their logs, with the alerts that they raise, in one transaction.
func (w *writer) store(ctx context.Context, batches []*writv1.EventBatch, now writv1.Time) error {
	maps.DeleteFunc(w.watches, func(_ writv1.Scope, idle *watch) bool { return idle.used < now.Add(-2*auditlog.AlertWindow) })
	return w.db.Write(ctx, func(tx *sqldb.Tx) error {
		fresh := map[writv1.Scope][][]byte{}
		for _, batch := range batches {
			added, err := tx.Change(`INSERT INTO audit_batches (id, stored) VALUES ($1, $2) ON CONFLICT (id) DO NOTHING`, string(batch.BatchID), int64(now))
			if err != nil {
				return err
			}
			if added > 0 && len(batch.Events) > 0 {
				fresh[batch.Scope] = append(fresh[batch.Scope], batch.Events...)
			}
		}
		for _, scope := range slices.Sorted(maps.Keys(fresh)) {
			if err := w.append(tx, scope, fresh[scope], now); err != nil {
				return &scopeError{scope, err}
			}
		}
		return nil
	})
}

// scopeError is a failure to add to one scope's log, which need not stop the others.
type scopeError struct {
	scope writv1.Scope
	cause error
}

func (e *scopeError) Error() string { return e.cause.Error() }
func (e *scopeError) Unwrap() error { return e.cause }

func (w *writer) append(tx *sqldb.Tx, scope writv1.Scope, events [][]byte, now writv1.Time) error {
	l, err := openLog(tx, scope)
	if err == nil {
		err = l.checkEnd()
	}
	if err != nil {
		return err
	}
	reader := &eventReader{}
	e, watching := &reader.event, w.watches[scope]
	delete(w.watches, scope)
	if watching == nil || watching.root != l.tree.Root() {
		if err := reader.read(events[0]); err != nil {
			return err
		}
		if watching, err = recall(l, e.Time); err != nil {
			return err
		}
	}
	a, err := newAppender(l, &w.workspace)
	if err != nil {
		return err
	}
	for _, encoded := range events {
		w.pace.step()
		if err := reader.read(encoded); err != nil {
			return err
		}
		keepLaterFields(e)
		if err := a.add(e); err != nil {
			return err
		}
		watching.Remember(e)
		for _, alert := range watching.Alerts(e) {
			if err := a.add(alert); err != nil {
				return err
			}
			watching.Remember(alert)
		}
	}
	watching.root, watching.used, w.watches[scope] = l.tree.Root(), now, watching
	return a.finish()
}

// eventReader decodes one event after another into the same memory.
type eventReader struct {
	event writv1.Event
	spent writv1.Budgets
}

func (r *eventReader) read(encoded []byte) error {
	clear(r.spent)
	r.event = writv1.Event{Spent: r.spent}
	err := writv1.DecodeBinary(encoded, &r.event)
	r.spent = r.event.Spent
	if len(r.spent) == 0 {
		r.event.Spent = nil
	}
	return err
}

// recallBytes bounds recall's memory. It cuts the recall short only if denials average over 4 KiB.
const recallBytes = auditlog.AlertMemory * 4 << 10

// recall makes a detector that remembers what still matters to an event at the given time.
func recall(l *scopeLog, next writv1.Time) (*watch, error) {
	var notable []*writv1.Event
	for _, q := range auditlog.Notable() {
		q.Since = next.Add(-2 * auditlog.AlertWindow)
		events, _, err := l.find(search{filter: auditlog.NewFilter(q), backward: true, maxEvents: auditlog.AlertMemory, maxBytes: recallBytes})
		// Damage to old events is for verification to report. It must not keep new ones out of the log.
		if err != nil && !errors.Is(err, auditlog.ErrDamaged) {
			return nil, err
		}
		notable = append(notable, events...)
	}
	slices.SortFunc(notable, func(a, b *writv1.Event) int { return cmp.Compare(a.Index, b.Index) })
	w := &watch{}
	for _, e := range notable {
		w.Remember(e)
	}
	return w, nil
}
