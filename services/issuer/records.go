package issuer

import (
	"bytes"
	"context"
	"database/sql"
	"sync"
	"time"

	"github.com/writ/writ/internal/platform/arena"
	"github.com/writ/writ/internal/platform/compress"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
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
	data arena.Arena
	// last is the number of the latest row of issuer_changes that rows reflects.
	last int64
	// logged is the size of issuer_changes.
	logged int

	// Only foldIfDue uses these: when it last folded, and the last that it saw.
	folded time.Time
	seen   int64
}

type held struct {
	record arena.Span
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
	return &records{db: db, rows: map[recordID]held{}, folded: time.Now()}, left.fold(ctx)
}

// get gives nil if the record's own row is up to date.
func (r *records) get(id recordID) []byte {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	row, known := r.rows[id]
	if !known {
		return nil
	}
	if !row.used {
		row.used = true
		r.rows[id] = row
	}
	return bytes.Clone(r.data.At(row.record))
}

// catchUp takes in the changes that it lacks: those of an earlier run, or of a commit that seemed to fail.
// No other transaction may be writing.
func (r *records) catchUp(tx *sqldb.Tx) error {
	return tx.Each(`SELECT number, record FROM issuer_changes WHERE number > $1 ORDER BY number`, []any{r.latest()}, func(rows *sql.Rows) error {
		var number int64
		var encoded []byte
		changes := &writv1.RecordChanges{}
		if err := rows.Scan(&number, &encoded); err != nil {
			return err
		}
		if err := writv1.DecodeBinary(encoded, changes); err != nil {
			return err
		}
		if _, err := compress.Expand(changes.Compressed, changes); err != nil {
			return err
		}
		r.committed(&draft{number: number, changes: changes, logged: len(encoded)})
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
	// number and logged are the row of issuer_changes that has the changes, and its size.
	number  int64
	logged  int
	deleted []writv1.ThreadID
}

func (d *draft) hold(id string, record []byte) {
	d.stored.IDs, d.stored.Records = append(d.stored.IDs, id), append(d.stored.Records, record)
}

// log stores a transaction's changes.
func (r *records) log(tx *sqldb.Tx, d *draft) error {
	row := d.changes
	if len(row.IDs) >= compress.From {
		row = &writv1.RecordChanges{Compressed: compress.Compress(row)}
	}
	encoded, err := writv1.EncodeBinary(row)
	if err != nil {
		return err
	}
	d.number, d.logged = r.latest()+1, len(encoded)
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
	}
	for _, id := range d.deleted {
		delete(r.rows, idOf(id)) // Its tickets cannot be found without it.
	}
	r.last, r.logged = max(r.last, d.number), r.logged+d.logged
}

func (r *records) put(id recordID, record []byte, change int64) {
	r.rows[id] = held{r.data.Replace(r.rows[id].record, record), change, true}
}
