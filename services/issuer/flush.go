package issuer

import (
	"maps"
	"slices"

	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/internal/platform/outbox"
	"github.com/writ/writ/proto/writv1"
)

// flush stores the unit's changes, and what the transaction owes the bus. The entry is nil if that is nothing.
func (u *unit) flush(box *outbox.Outbox) (*outbox.Entry, error) {
	entry, err := u.saveOwing(box)
	if err != nil {
		return nil, err
	}
	for id, isNew := range u.Changes.Tickets {
		if isNew {
			u.Tickets[id].HoldsAttempts = true
		}
	}
	calls := u.placeCalls()
	for _, save := range []func() error{u.saveThreads, u.saveTickets, u.saveApprovals, u.saveCounts, func() error { return u.saveCalls(calls) }} {
		if err := save(); err != nil {
			return nil, err
		}
	}
	return entry, nil
}

func (u *unit) saveOwing(box *outbox.Outbox) (*outbox.Entry, error) {
	if len(u.Changes.Events) == 0 && u.invalidations() == 0 && u.Changes.News == nil {
		return nil, nil
	}
	owing := &writv1.OutboxEntry{}
	if u.invalidations() > 0 {
		slices.Sort(u.Changes.Invalidated)
		u.change.Threads = slices.Compact(slices.Clone(u.Changes.Invalidated))
		owing.Change = &u.change
	}
	for scope, events := range u.Changes.Events {
		owing.Batches = append(owing.Batches, journal.Pack(scope, events)...)
	}
	entry, err := box.Add(u.tx, owing)
	return &entry, err
}

func (u *unit) saveThreads() error {
	rows := make([]row, 0, len(u.Changes.Threads))
	for _, id := range slices.Sorted(maps.Keys(u.Changes.Threads)) {
		t := u.Threads[id]
		rows = append(rows, row{string(id), encode(t), u.Changes.Threads[id], func() []any {
			return []any{string(t.Scope), string(t.UserID), string(t.ActorID), int64(t.ExpiresAt)}
		}})
	}
	return u.records.put(threadRows, rows)
}

func (u *unit) saveTickets() error {
	rows := make([]row, 0, len(u.Changes.Tickets))
	for _, id := range slices.Sorted(maps.Keys(u.Changes.Tickets)) {
		record := u.Tickets[id]
		rows = append(rows, row{string(id), encode(record), u.Changes.Tickets[id], func() []any {
			t := record.Ticket
			return []any{string(u.Threads[t.ThreadID].Scope), string(t.ThreadID), int64(t.ExpiresAt)}
		}})
	}
	return u.records.put(ticketRows, rows)
}
