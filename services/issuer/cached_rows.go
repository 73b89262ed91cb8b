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

// cachedRows is the recordStore of an issuer that is its database's only writer. It caches the threads and tickets that
// are in use.
//
// Updating a ticket's row would rewrite a page of the database for each call. Instead a transaction appends all its
// changed records, as one row, to a write-ahead log: the table issuer_changes. A checkpoint later copies the latest of
// each to its own row. The cache is never newer than the last commit, so a crash loses nothing.
type cachedRows struct {
	db *sqldb.DB
	// reading is held shared by every snapshot, which may be older than a checkpoint.
	reading       sync.RWMutex
	checkpointing sync.Mutex

	// writing is held from before a transaction begins until the cache has its changes.
	writing sync.Mutex
	// unsure is set while the cache may lack a commit that seemed to fail.
	unsure bool

	mu      sync.Mutex
	entries map[recordID]cacheEntry
	data    arena.Arena
	// last is the number of the latest row of the log that the cache reflects, and logBytes the log's size.
	last     int64
	logBytes int

	// Only checkpointIfDue uses these: when it last ran one, and the value of last when it last looked.
	checkpointed time.Time
	seen         int64
}

type cacheEntry struct {
	record arena.Span
	// logged is the row of the log that has this record, or 0 if the record's own row does.
	logged int64
	used   bool
}

// openCachedRows checkpoints what an earlier run left in the log.
func openCachedRows(ctx context.Context, db *sqldb.DB) (*cachedRows, error) {
	left := &cachedRows{db: db, entries: map[recordID]cacheEntry{}}
	if err := db.Read(ctx, left.catchUp); err != nil {
		return nil, err
	}
	return &cachedRows{db: db, entries: map[recordID]cacheEntry{}, checkpointed: time.Now()}, left.checkpoint(ctx)
}

func (c *cachedRows) read(ctx context.Context, fn func(recordTx) error) error {
	c.reading.RLock()
	defer c.reading.RUnlock()
	return c.db.Read(ctx, func(tx *sqldb.Tx) error { return fn(&cachedTx{cache: c, tx: tx}) })
}

func (c *cachedRows) write(ctx context.Context, fn func(recordTx) error) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.size() > maxCacheBytes {
		if err := c.checkpoint(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
	var t *cachedTx
	err := c.db.Write(ctx, func(tx *sqldb.Tx) error {
		t = &cachedTx{cache: c, tx: tx}
		if c.unsure {
			if err := c.catchUp(tx); err != nil {
				return err
			}
		}
		if err := fn(t); err != nil {
			return err
		}
		return t.appendToLog()
	})
	if err == nil {
		c.committed(t)
	}
	c.unsure = err != nil && c.db.Read(ctx, c.catchUp) != nil
	return err
}

// lookUp gives nil if the record's own row is up to date.
func (c *cachedRows) lookUp(id recordID) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, cached := c.entries[id]
	if !cached {
		return nil
	}
	if !entry.used {
		entry.used = true
		c.entries[id] = entry
	}
	return bytes.Clone(c.data.At(entry.record))
}

// catchUp takes in the rows of the log that the cache lacks: those of an earlier run, or of a commit that seemed to
// fail. No other transaction may be writing.
func (c *cachedRows) catchUp(tx *sqldb.Tx) error {
	return tx.Each(`SELECT number, record FROM issuer_changes WHERE number > $1 ORDER BY number`, []any{c.latest()}, func(rows *sql.Rows) error {
		var encoded []byte
		t := &cachedTx{}
		if err := rows.Scan(&t.number, &encoded); err != nil {
			return err
		}
		if err := writv1.DecodeBinary(encoded, &t.changed); err != nil {
			return err
		}
		if _, err := compress.Expand(t.changed.Compressed, &t.changed); err != nil {
			return err
		}
		t.logBytes = len(encoded)
		c.committed(t)
		return nil
	})
}

func (c *cachedRows) latest() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last
}

// committed takes in a transaction. It must come before any of its requests is answered.
func (c *cachedRows) committed(t *cachedTx) {
	c.mu.Lock()
	defer c.mu.Unlock()
	keep := func(records *writv1.RecordChanges, logged int64) {
		for i, text := range records.IDs {
			id := idOf(text)
			c.entries[id] = cacheEntry{c.data.Replace(c.entries[id].record, records.Records[i]), logged, true}
		}
	}
	keep(&t.inRows, 0)
	keep(&t.changed, t.number)
	for _, id := range t.deleted {
		delete(c.entries, idOf(id)) // Its tickets cannot be found without it.
	}
	c.last, c.logBytes = max(c.last, t.number), c.logBytes+t.logBytes
}

// cachedTx is a transaction, with what it will do to the cache if it commits.
type cachedTx struct {
	noLocks
	cache *cachedRows
	tx    *sqldb.Tx
	// inRows is the records that it read from their own rows or inserted, and changed those that go to the log.
	inRows, changed writv1.RecordChanges
	// number and logBytes are its row of the log, and that row's size.
	number   int64
	logBytes int
	deleted  []writv1.ThreadID
}

func addRecord(to *writv1.RecordChanges, id string, record []byte) {
	to.IDs, to.Records = append(to.IDs, id), append(to.Records, record)
}

func (t *cachedTx) sql() *sqldb.Tx               { return t.tx }
func (t *cachedTx) forget(ids []writv1.ThreadID) { t.deleted = append(t.deleted, ids...) }

func (t *cachedTx) get(from *table, ids []string, visit visitor) error {
	var missing []string
	for _, id := range ids {
		if record := t.cache.lookUp(idOf(id)); record == nil {
			missing = append(missing, id)
		} else if err := visit(id, record); err != nil {
			return err
		}
	}
	return from.read(t.tx, missing, func(id string, record []byte) error {
		addRecord(&t.inRows, id, record)
		return visit(id, record)
	})
}

func (t *cachedTx) put(into *table, rows []row) error {
	var inserted []row
	for _, r := range rows {
		if r.isNew {
			inserted = append(inserted, r)
			addRecord(&t.inRows, r.id, r.record)
		} else {
			addRecord(&t.changed, r.id, r.record)
		}
	}
	return into.write(t.tx, inserted)
}

func (t *cachedTx) appendToLog() error {
	changed := &t.changed
	if len(changed.IDs) == 0 {
		return nil
	}
	if len(changed.IDs) >= compress.From {
		changed = &writv1.RecordChanges{Compressed: compress.Compress(changed)}
	}
	encoded, err := writv1.EncodeBinary(changed)
	if err != nil {
		return err
	}
	t.number, t.logBytes = t.cache.latest()+1, len(encoded)
	return t.tx.Exec(`INSERT INTO issuer_changes (number, record) VALUES ($1, $2)`, t.number, encoded)
}
