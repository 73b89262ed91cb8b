package outbox

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

// SweepInterval is how often Sweep should run.
const SweepInterval = 250 * time.Millisecond

// endOfTime is later than any time that an id can hold.
const endOfTime writv1.Time = 1<<56 - 1

// A scan looks for rows that their writer abandoned, because it died or did not learn that it had committed. It goes on
// from where it stopped, since CockroachDB keeps deleted rows for hours and a scan from the start would cross them all.
type scan struct {
	// lag is how long the scan leaves a row to its writer, and interval how often it runs.
	lag, interval writv1.Duration
	// restarts is set for the scan that does begin from the start each time.
	restarts bool
	reached  writv1.Time
}

// newScans has one scan that finds nearly every such row, and later ones for a slow commit or a wrong clock.
func newScans(now writv1.Time) []scan {
	scans := []scan{
		{lag: 2 * writv1.Second},
		{lag: 8 * writv1.Second, interval: writv1.Second},
		{lag: writv1.Minute, interval: 10 * writv1.Second},
		{lag: writv1.Minute, interval: writv1.Hour, restarts: true},
	}
	for i := range scans {
		scans[i].reached = now.Add(-scans[i].lag)
	}
	return scans
}

func (o *Outbox) scanAbandoned(ctx context.Context, now writv1.Time) error {
	for i := range o.scans {
		s := &o.scans[i]
		from, to := s.reached, now.Add(-s.lag)
		if to < from { // The clock was set back.
			s.reached = to
		}
		if to <= from.Add(s.interval) {
			continue
		}
		if s.restarts {
			from = 0
		}
		if err := o.enqueue(ctx, from, to); err != nil {
			return err
		}
		s.reached = to
	}
	return nil
}

// enqueue puts the rows of a period in the queues of the scopes that they owe.
func (o *Outbox) enqueue(ctx context.Context, from, to writv1.Time) error {
	found := map[writv1.Scope][]rowID{}
	err := o.db.Read(ctx, func(tx *sqldb.Tx) error {
		return o.table.each(tx, from, to, func(id rowID, body []byte) {
			owing, err := o.table.decode(id, body)
			if err != nil {
				o.bus.Log.Error().Err(err).Msg("it stays in the table, and its events are not in the log")
				return
			}
			if owing.Change != nil || len(owing.Batches) == 0 {
				found[noScope] = append(found[noScope], id)
			}
			for _, events := range owing.Batches {
				scope := writv1.Scope(strings.Clone(string(events.Scope))) // It would otherwise keep the whole row in memory.
				found[scope] = append(found[scope], id)
			}
		})
	})
	o.mu.Lock()
	defer o.mu.Unlock()
	for scope, rows := range found {
		slices.SortFunc(rows, compareRows)
		for _, id := range rows {
			o.queues[scope] = insertRow(o.queues[scope], id)
		}
	}
	return err
}

// retry works through each queue until it is empty or the bus refuses. Invalidations go first. A full journal is no error.
func (o *Outbox) retry(ctx context.Context) (err error) {
	o.mu.Lock()
	scopes := slices.Sorted(maps.Keys(o.queues))
	o.mu.Unlock()
	for _, scope := range scopes {
		if failure := o.drain(ctx, scope); failure != nil && !errors.Is(failure, writv1.Overloaded) {
			err = failure
		}
	}
	return err
}

func (o *Outbox) drain(ctx context.Context, scope writv1.Scope) error {
	for {
		id, found := o.next(scope)
		if !found {
			return nil
		}
		// The scan that found a damaged row has reported it.
		if err := o.redeliver(ctx, scope, id); err != nil && !errors.Is(err, errDamaged) {
			o.fail(scope, id, err)
			return err
		}
	}
}

// next takes the oldest row from a scope's queue. A scope that has none has no backlog.
func (o *Outbox) next(scope writv1.Scope) (id rowID, found bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	queue := o.queues[scope]
	if len(queue) == 0 {
		delete(o.queues, scope)
		delete(o.refused, scope)
		return "", false
	}
	o.queues[scope] = queue[1:]
	return queue[0], true
}

// redeliver sends one scope's part of a row, and takes what the bus accepted out of the row.
func (o *Outbox) redeliver(ctx context.Context, scope writv1.Scope, id rowID) (err error) {
	var owing *writv1.OutboxEntry
	if err := o.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
		owing, err = o.table.get(tx, id)
		return err
	}); err != nil {
		return err
	}
	left := &writv1.OutboxEntry{Change: owing.Change}
	if scope == noScope {
		if err := o.invalidate(ctx, owing.Change); err != nil {
			return err
		}
		left.Change = nil
	}
	for _, events := range owing.Batches {
		if events.Scope == scope && err == nil {
			err = o.journal.Send(events)(ctx)
		}
		if events.Scope != scope || err != nil {
			left.Batches = append(left.Batches, events)
		}
	}
	if scope != noScope && len(left.Batches) == len(owing.Batches) {
		return err
	}
	if saveErr := o.db.Write(ctx, func(tx *sqldb.Tx) error { return o.table.save(tx, Entry{id, left}) }); saveErr != nil {
		return saveErr
	}
	return err
}
