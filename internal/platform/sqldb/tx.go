package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/cockroachdb/cockroach-go/v2/crdb"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// ErrAmbiguous wraps a commit whose outcome is not known.
var ErrAmbiguous = errors.New("the commit may or may not have happened")

// Write runs fn in a serializable transaction that is on disk when Write returns nil. After a serialization
// failure the whole of fn runs again, so it must keep no state from an earlier run.
func (db *DB) Write(ctx context.Context, fn func(*Tx) error) error { return db.writers.retry(ctx, fn) }

// WriteLocking is Write for a transaction that locks every row that it depends on before it reads it. On a server it
// runs as READ COMMITTED, so transactions that touch different rows never conflict. PostgreSQL's SERIALIZABLE detects
// conflicts by index page, and two large transactions that overlap in time nearly always have one.
func (db *DB) WriteLocking(ctx context.Context, fn func(*Tx) error) error {
	return db.lockers.retry(ctx, fn)
}

// Read runs fn on one snapshot that holds every write that has returned. It may run again, as in Write.
func (db *DB) Read(ctx context.Context, fn func(*Tx) error) error { return db.readers.retry(ctx, fn) }

// Tx is a transaction. Statements are prepared once per connection, so their text must come from a fixed set.
type Tx struct {
	ctx        context.Context
	conn       *sql.Conn
	statements map[string]*sql.Stmt

	handle   *sql.DB
	remote   bool
	deferred *pgx.Batch
}

func (tx *Tx) prepare(query string) (*sql.Stmt, error) {
	if err := tx.sendDeferred(); err != nil {
		return nil, err
	}
	if statement := tx.statements[query]; statement != nil {
		return statement, nil
	}
	statement, err := tx.conn.PrepareContext(tx.ctx, query)
	if err == nil {
		tx.statements[query] = statement
	}
	return statement, err
}

// Exec runs a statement.
func (tx *Tx) Exec(query string, args ...any) error {
	_, err := tx.Change(query, args...)
	return err
}

// Change runs a statement and counts the rows that it changed.
func (tx *Tx) Change(query string, args ...any) (int64, error) {
	statement, err := tx.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := statement.ExecContext(tx.ctx, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Each calls row for every row of a query. The transaction runs no other statement meanwhile.
func (tx *Tx) Each(query string, args []any, row func(*sql.Rows) error) error {
	statement, err := tx.prepare(query)
	if err != nil {
		return err
	}
	rows, err := statement.QueryContext(tx.ctx, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Get scans a query's only row, and reports whether there was one.
func (tx *Tx) Get(query string, args []any, into ...any) (found bool, err error) {
	err = tx.Each(query, args, func(rows *sql.Rows) error {
		found = true
		return rows.Scan(into...)
	})
	return found, err
}

// Column collects a query's only column.
func Column[T any](tx *Tx, query string, args ...any) (values []T, err error) {
	err = tx.Each(query, args, func(rows *sql.Rows) error {
		var value T
		err := rows.Scan(&value)
		values = append(values, value)
		return err
	})
	return values, err
}

// pool holds connections with their prepared statements. A nil slot is not connected.
type pool struct {
	handle *sql.DB
	slots  chan *Tx
	begin  string
	remote bool
}

func newPool(handle *sql.DB, size int, begin string, remote bool) *pool {
	p := &pool{handle: handle, slots: make(chan *Tx, size), begin: begin, remote: remote}
	for range size {
		p.slots <- nil
	}
	return p
}

var retries = &crdb.ExpBackoffRetryPolicy{RetryLimit: 60, BaseDelay: time.Millisecond, MaxDelay: 50 * time.Millisecond}

// retry wraps the whole transaction: crdb.ExecuteTx would retry on PostgreSQL's old snapshot and lose COMMIT's error.
func (p *pool) retry(ctx context.Context, fn func(*Tx) error) error {
	return crdb.ExecuteCtx(crdb.WithRetryPolicy(ctx, retries), func(ctx context.Context, _ ...any) error {
		err := p.run(ctx, fn)
		if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Code == "40P01" {
			server.Code = "40001" // A deadlock's victim was rolled back too, but crdb retries only this code.
		}
		return err
	})
}

func (p *pool) run(ctx context.Context, fn func(*Tx) error) error {
	var tx *Tx
	select {
	case tx = <-p.slots:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { p.slots <- tx }()
	if !p.remote {
		ctx = context.Background() // Watching a context costs a goroutine a statement, and a file does not hang.
	}
	// A connection may have died while it was idle. That shows at BEGIN, when trying a new one is safe.
	if tx != nil {
		tx.ctx = ctx
		if tx.Exec(p.begin) != nil {
			tx.discard()
			tx = nil
		}
	}
	if tx == nil {
		conn, err := p.handle.Conn(ctx)
		if err != nil {
			return err
		}
		tx = &Tx{ctx: ctx, conn: conn, statements: map[string]*sql.Stmt{}, handle: p.handle, remote: p.remote}
		if err := tx.Exec(p.begin); err != nil {
			tx.discard()
			tx = nil
			return err
		}
	}
	committed := false
	defer func() {
		tx.deferred = nil
		if !committed && tx.Exec("ROLLBACK") != nil {
			tx.discard()
			tx = nil
		}
	}()
	if err := fn(tx); err != nil {
		return err
	}
	if err := tx.sendDeferred(); err != nil {
		return err
	}
	if err := tx.Exec("COMMIT"); err != nil {
		return fmt.Errorf("%w: %w", ErrAmbiguous, err)
	}
	committed = true
	return nil
}

// discard closes the connection for good.
func (tx *Tx) discard() {
	for _, statement := range tx.statements {
		_ = statement.Close()
	}
	_ = tx.conn.Raw(func(any) error { return driver.ErrBadConn })
}

func (p *pool) close() {
	for range cap(p.slots) {
		if tx := <-p.slots; tx != nil {
			tx.discard()
		}
	}
	for range cap(p.slots) {
		p.slots <- nil
	}
}
