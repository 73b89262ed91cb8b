package issuer

import (
	"context"
	"database/sql"
	"strings"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

// recordStore runs the ledger's transactions. It is sharedRows on a database server, which other issuers write to,
// and cachedRows on SQLite, where this issuer is the only writer. Either function may run more than once.
type recordStore interface {
	// read gives fn every write that has returned, and no part of one that has not committed.
	read(ctx context.Context, fn func(recordTx) error) error
	// write returns nil only once all that fn did is on disk and visible to later transactions. After sqldb.ErrAmbiguous
	// either all or none of it is, and later transactions agree with the disk.
	write(ctx context.Context, fn func(recordTx) error) error
}

// recordTx is one transaction. The records of threads and tickets must pass through get and put; all other tables
// are reached through sql.
//
// A thread's lock guards all that belongs to the thread: its tickets, calls, keys and approvals. What is read after the
// lock was taken is current, and stays so until the transaction ends. A snapshot and SQLite's one writer need no locks,
// so there the methods that lock succeed at once and visit nothing.
type recordTx interface {
	sql() *sqldb.Tx
	// lockName waits for a lock that guards whatever its users agree on.
	lockName(string) error
	// lockThreads locks and visits the threads that some ids of threads, tickets and approvals lead to. It returns those of
	// the ids whose thread another transaction holds.
	lockThreads(ids []string, mode lockMode, visit visitor) (held []string, err error)
	// lockCounts locks the counts of limits, whether or not they exist. It returns those that another transaction holds.
	lockCounts(ids []string, now writv1.Time) (held []string, err error)
	// get visits those of a table's records that exist. Where threads need locks, it visits no thread.
	get(from *table, ids []string, visit visitor) error
	// put stores new and changed records. It is called once for each table, after every get.
	put(into *table, rows []row) error
	// forget says that the rows of some threads and all their tickets have been deleted.
	forget([]writv1.ThreadID)
}

// lockMode says what to do about a thread that another transaction holds.
type lockMode bool

const (
	skipLocked  lockMode = false
	waitForLock lockMode = true
)

type visitor func(id string, record []byte) error

// scan reads rows of an id and a record.
func (visit visitor) scan(rows *sql.Rows) error {
	var id string
	var record []byte
	if err := rows.Scan(&id, &record); err != nil {
		return err
	}
	return visit(id, record)
}

// noLocks is the locking of a transaction that needs none.
type noLocks struct{}

func (noLocks) lockName(string) error                                     { return nil }
func (noLocks) lockThreads([]string, lockMode, visitor) ([]string, error) { return nil, nil }
func (noLocks) lockCounts([]string, writv1.Time) ([]string, error)        { return nil, nil }

// row is a record with the values of its table's other columns, which only a new row needs to have right.
type row struct {
	id      string
	record  []byte
	isNew   bool
	columns func() []any
}

// table is the statements for the records of threads or of tickets.
type table struct {
	byID   sqldb.Lookup
	upsert sqldb.Upsert
	update string
}

var (
	threadRows = newTable("issuer_threads", "scope TEXT", "user_id TEXT", "actor_id TEXT", "expires_at BIGINT")
	ticketRows = newTable("issuer_tickets", "scope TEXT", "thread_id TEXT", "expires_at BIGINT")
)

func newTable(name string, columns ...string) *table {
	return &table{
		byID:   sqldb.NewLookup("SELECT id, record FROM "+name, []string{"id"}, ""),
		upsert: sqldb.NewUpsert(name, append([]string{"id TEXT", "record BYTEA"}, columns...), "ON CONFLICT (id) DO UPDATE SET record = excluded.record"),
		update: "UPDATE " + name + " SET record = $2 WHERE id = $1",
	}
}

func tableOf(id string) *table {
	if strings.HasPrefix(id, "thr_") {
		return threadRows
	}
	return ticketRows
}

func (t *table) read(tx *sqldb.Tx, ids []string, visit visitor) error {
	return t.byID.Each(tx, [][]string{ids}, nil, visit.scan)
}

func (t *table) write(tx *sqldb.Tx, rows []row) error {
	values := make([][]any, len(rows))
	for i, r := range rows {
		values[i] = append([]any{r.id, r.record}, r.columns()...)
	}
	return t.upsert.Defer(tx, values)
}
