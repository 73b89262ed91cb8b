package issuer

import (
	"bytes"
	"context"
	"database/sql"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/writ/writ/internal/sqldb"
	"github.com/writ/writ/proto/writv1"
)

const (
	foldInterval = 10 * time.Second
	// foldRows is how many rows one transaction of a fold updates, while the ledger's own wait.
	foldRows = 256
	// maxRecordBytes is how much may be held, or logged, before the ledger waits for a fold.
	maxRecordBytes = 128 << 20
)

// recordID is a thread's or a ticket's id.
type recordID [28]byte

func idOf[T ~string](id T) (key recordID) {
	if len(id) == len(key) {
		copy(key[:], id)
	}
	return key
}

func (id recordID) compare(other recordID) int { return bytes.Compare(id[:], other[:]) }

// records holds the threads and tickets that are in use, for an issuer that is its database's only writer.
//
// Spending a use would rewrite a page of the database for each call. Instead a transaction appends its new records
// to issuer_changes as one row, and a fold later copies the latest of each to its own row. Until then they are read
// from here. Nothing here is newer than the last commit, so a crash loses nothing.
type records struct {
	db *sqldb.DB
	// reading is held shared by every snapshot, which may be older than a fold.
	reading sync.RWMutex
	folding sync.Mutex

	mu   sync.Mutex
	rows map[recordID]held
	// last is the number of the latest row of issuer_changes that rows reflects.
	last         int64
	size, logged int
}

type held struct {
	record []byte
	// change is the row of issuer_changes that has this record, or 0 if its own row does.
	change int64
	used   bool
}

// openRecords folds what an earlier run left.
func openRecords(ctx context.Context, db *sqldb.DB) (*records, error) {
	left := &records{db: db, rows: map[recordID]held{}}
	if err := db.Read(ctx, left.catchUp); err != nil {
		return nil, err
	}
	return &records{db: db, rows: map[recordID]held{}}, left.fold(ctx)
}

// get gives nil if the record's own row is up to date. The record must not be changed.
func (r *records) get(id recordID) []byte {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	row, known := r.rows[id]
	if known && !row.used {
		row.used = true
		r.rows[id] = row
	}
	return row.record
}

// catchUp takes in the changes that it lacks: those of an earlier run, or of a commit that seemed to fail.
// No other transaction may be writing.
func (r *records) catchUp(tx *sqldb.Tx) error {
	return tx.Each(`SELECT number, record FROM issuer_changes WHERE number > $1 ORDER BY number`, []any{r.latest()}, func(rows *sql.Rows) error {
		var number int64
		var encoded []byte
		var changes writv1.RecordChanges
		if err := rows.Scan(&number, &encoded); err != nil {
			return err
		}
		if err := writv1.DecodeBinary(encoded, &changes); err != nil {
			return err
		}
		r.committed(&draft{number: number, changes: &changes})
		return nil
	})
}

func (r *records) latest() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last
}

// draft is what one transaction does to the records.
type draft struct {
	// stored is the records that it read from their own rows, or wrote there.
	stored  writv1.RecordChanges
	changes *writv1.RecordChanges
	number  int64
	deleted []writv1.ThreadID
}

func (d *draft) hold(id string, record []byte) {
	d.stored.IDs, d.stored.Records = append(d.stored.IDs, id), append(d.stored.Records, record)
}

// log stores a transaction's changes.
func (r *records) log(tx *sqldb.Tx, d *draft) error {
	encoded, err := writv1.EncodeBinary(d.changes)
	if err != nil {
		return err
	}
	d.number = r.latest() + 1
	return tx.Exec(`INSERT INTO issuer_changes (number, record) VALUES ($1, $2)`, d.number, encoded)
}

// committed takes in a transaction. It must come before any of its requests is answered.
func (r *records) committed(d *draft) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, id := range d.stored.IDs {
		r.put(idOf(id), d.stored.Records[i], 0)
	}
	for i, id := range d.changes.GetIDs() {
		r.put(idOf(id), d.changes.Records[i], d.number)
		r.logged += len(d.changes.Records[i])
	}
	for _, id := range d.deleted {
		delete(r.rows, idOf(id)) // Its tickets cannot be found without it.
	}
	r.last = max(r.last, d.number)
}

func (r *records) put(id recordID, record []byte, change int64) {
	r.size += len(record) - len(r.rows[id].record)
	r.rows[id] = held{record, change, true}
}

func (r *records) full() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return max(r.size, r.logged) > maxRecordBytes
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
			latest.IDs, latest.Records = append(latest.IDs, string(id[:])), append(latest.Records, row.record)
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
	before, crowded := len(r.rows), r.size > maxRecordBytes/2
	r.size, r.logged = 0, r.logged-logged
	for id, row := range r.rows {
		if row.change <= folded {
			row.change = 0
		}
		if row.change == 0 && (crowded || !row.used) {
			delete(r.rows, id)
			continue
		}
		row.used = false
		r.rows[id], r.size = row, r.size+len(row.record)
	}
	if len(r.rows) < before/2 { // A map never gives memory back.
		r.rows = maps.Collect(maps.All(r.rows))
	}
}
