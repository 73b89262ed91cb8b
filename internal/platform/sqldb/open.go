// Package sqldb runs one dialect of SQL on SQLite, PostgreSQL and CockroachDB: $1 placeholders, and the
// types TEXT, BIGINT, BOOLEAN and BYTEA.
package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	_ "modernc.org/sqlite" // The "sqlite" driver.
)

// Source says where the services keep their tables: in the server at URL, or else in SQLite files in Dir.
type Source struct {
	URL string
	Dir string
	// Appends says that pages are seldom written twice. SQLite then gains nothing by putting off a checkpoint, and a
	// large one holds up every other fsync on the disk.
	Appends bool
}

// DB is one service's tables.
type DB struct {
	handle                    *sql.DB
	readers, writers, lockers *pool
}

// Open connects and applies the migrations, which are goose SQL files at the root of migrations.
// Every table of a service begins with its name, since services may share a server.
//
// Each statement of a migration must be safe to run again: CockroachDB commits before DDL, so a migration that was
// interrupted may have left some of its tables and not its version.
func Open(ctx context.Context, source Source, service string, migrations fs.FS) (*DB, error) {
	db := &DB{}
	dialect := goose.DialectPostgres
	options := []goose.ProviderOption{goose.WithTableName(service + "_migrations"), goose.WithDisableGlobalRegistry(true)}
	var err error
	if source.URL == "" {
		dialect = goose.DialectSQLite3
		err = db.openSQLite(filepath.Join(source.Dir, service+".db"), source.Appends)
	} else {
		var locker lock.Locker
		if locker, err = lock.NewPostgresTableLocker(lock.WithTableName(service+"_migration_lock"), lock.WithTableLockTimeout(time.Second, 300)); err == nil {
			options = append(options, goose.WithLocker(locker))
			err = db.openServer(ctx, source.URL)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("opening the %s database: %w", service, err)
	}
	if err := migrate(ctx, db.handle, dialect, migrations, options); err != nil {
		db.Close()
		return nil, fmt.Errorf("migrating the %s database: %w", service, err)
	}
	return db, nil
}

func (db *DB) openSQLite(path string, appends bool) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	// SQLite would let everyone read a new file, and gives its side files the mode of this one. An existing file
	// is not opened, since closing it would drop this process's locks on it.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close()
	}
	checkpoint := "wal_autocheckpoint(8000)"
	if appends {
		checkpoint = "wal_autocheckpoint(1000)"
	}
	settings := url.Values{"_pragma": {"busy_timeout(10000)", "journal_mode(WAL)", "synchronous(FULL)", "fullfsync(ON)", checkpoint}}
	db.handle, err = sql.Open("sqlite", "file:"+(&url.URL{Path: filepath.ToSlash(path)}).EscapedPath()+"?"+settings.Encode())
	db.readers = newPool(db.handle, 4, "BEGIN", false)
	db.writers = newPool(db.handle, 1, "BEGIN IMMEDIATE", false)
	db.lockers = db.writers
	return err
}

func (db *DB) openServer(ctx context.Context, address string) error {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return err
	}
	// An instance that hangs, or whose machine is gone, would otherwise hold its locks for hours. It is set by a
	// statement, because PgBouncer refuses it as a start-up parameter.
	const idle = "idle_in_transaction_session_timeout"
	timeout := cmp.Or(config.RuntimeParams[idle], "5s")
	delete(config.RuntimeParams, idle)
	db.handle = stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "SELECT set_config($1, $2, false)", idle, timeout)
		return err
	}))
	if err := db.handle.PingContext(ctx); err != nil {
		return errors.Join(err, db.handle.Close())
	}
	db.lockers = newPool(db.handle, 4, "BEGIN ISOLATION LEVEL READ COMMITTED", true)
	db.readers = newPool(db.handle, 4, "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY", true)
	db.writers = newPool(db.handle, 4, "BEGIN ISOLATION LEVEL SERIALIZABLE", true)
	return nil
}

func migrate(ctx context.Context, handle *sql.DB, dialect goose.Dialect, migrations fs.FS, options []goose.ProviderOption) error {
	provider, err := goose.NewProvider(dialect, handle, migrations, options...)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err == nil && stored > known {
		return fmt.Errorf("a later release wrote it: its format is %d and this release reads up to %d", stored, known)
	}
	return err
}

// Close waits for running transactions and closes every connection. A nil DB has none.
func (db *DB) Close() {
	if db == nil {
		return
	}
	db.readers.close()
	db.writers.close()
	db.lockers.close()
	_ = db.handle.Close()
}
