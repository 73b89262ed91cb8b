package issuer

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/writ/writ/internal/platform/arena"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

const (
	// A fold costs the same for a record that changed once as for one that changed often, so a busy ledger puts it
	// off for up to foldInterval. One that has been idle for a foldTick does not.
	foldTick     = time.Second
	foldInterval = 30 * time.Second
	// foldRows is how many rows one transaction of a fold updates, while the ledger's own wait.
	foldRows = 256
	// At foldBytes, held or logged, a fold begins. At maxRecordBytes the ledger waits for it.
	foldBytes      = 96 << 20
	maxRecordBytes = 128 << 20
)

func (r *records) foldIfDue(ctx context.Context) error {
	r.mu.Lock()
	due := time.Since(r.folded) >= foldInterval || max(r.data.Size(), r.logged) > foldBytes || (r.logged > 0 && r.last == r.seen)
	r.seen = r.last
	r.mu.Unlock()
	if !due {
		return nil
	}
	defer func() { r.folded = time.Now() }()
	return r.fold(ctx)
}

func (r *records) full() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return max(r.data.Size(), r.logged) > maxRecordBytes
}

// fold brings every row up to date, and lets go of the records that were not used since the last fold.
func (r *records) fold(ctx context.Context) error {
	r.folding.Lock()
	defer r.folding.Unlock()
	r.mu.Lock()
	upTo, logged := r.last, r.logged
	var behind []recordID
	for id, row := range r.rows {
		if row.change > 0 {
			behind = append(behind, id)
		}
	}
	r.mu.Unlock()
	slices.SortFunc(behind, recordID.compare)
	for some := range slices.Chunk(behind, foldRows) {
		if err := r.db.Write(ctx, func(tx *sqldb.Tx) error { return r.update(tx, some) }); err != nil {
			return err
		}
	}
	if logged > 0 {
		if err := r.db.Write(ctx, func(tx *sqldb.Tx) error { return tx.Exec(`DELETE FROM issuer_changes WHERE number <= $1`, upTo) }); err != nil {
			return err
		}
	}
	r.shed(upTo, logged)
	return nil
}

func (r *records) update(tx *sqldb.Tx, some []recordID) error {
	var latest writv1.RecordChanges
	r.mu.Lock()
	for _, id := range some {
		if row, known := r.rows[id]; known {
			latest.IDs, latest.Records = append(latest.IDs, string(id[:])), append(latest.Records, bytes.Clone(r.data.At(row.record)))
		}
	}
	r.mu.Unlock()
	return writeRows(tx, latest.IDs, latest.Records)
}

func (r *records) shed(folded int64, logged int) {
	r.reading.Lock()
	defer r.reading.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	before, live, crowded := len(r.rows), 0, r.data.Size() > foldBytes
	r.logged -= logged
	for id, row := range r.rows {
		if row.change <= folded {
			row.change = 0
		}
		if row.change == 0 && (crowded || !row.used) {
			delete(r.rows, id)
			continue
		}
		row.used = false
		r.rows[id], live = row, live+row.record.Len()
	}
	if crowded || len(r.rows) < before/2 || live < r.data.Size()/2 {
		r.compact()
	}
}

// compact gives memory back, which neither a map nor an arena does by itself.
func (r *records) compact() {
	rows, data := make(map[recordID]held, len(r.rows)), arena.Arena{}
	for id, row := range r.rows {
		row.record = data.Add(r.data.At(row.record))
		rows[id] = row
	}
	r.rows, r.data = rows, data
}
