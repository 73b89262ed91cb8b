package sqldb_test

import (
	"errors"
	"os"
	"testing"
	"testing/fstest"

	"golang.org/x/sync/errgroup"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/testing/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

var counterSchema = fstest.MapFS{
	"1_counter.sql": {Data: []byte("-- +goose Up\nCREATE TABLE t_counter (n BIGINT NOT NULL);\n")},
	"2_row.sql":     {Data: []byte("-- +goose Up\nINSERT INTO t_counter VALUES (0);\n")},
}

func openCounter(t *testing.T, address string) *sqldb.DB {
	t.Helper()
	db, err := sqldb.Open(t.Context(), sqldb.Source{URL: address}, "t", counterSchema)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	return db
}

func increment(tx *sqldb.Tx) error {
	var n int64
	if _, err := tx.Get(`SELECT n FROM t_counter`, nil, &n); err != nil {
		return err
	}
	return tx.Exec(`UPDATE t_counter SET n = $1`, n+1)
}

func lockAndIncrement(tx *sqldb.Tx) error {
	if err := tx.Exec(`SELECT n FROM t_counter FOR UPDATE`); err != nil {
		return err
	}
	return increment(tx)
}

func expectCount(t *testing.T, db *sqldb.DB, want int64) {
	t.Helper()
	var rows []int64
	if err := db.Read(t.Context(), func(tx *sqldb.Tx) (err error) {
		rows, err = sqldb.Column[int64](tx, `SELECT n FROM t_counter`)
		return err
	}); err != nil || len(rows) != 1 || rows[0] != want {
		t.Fatalf("the counter is %v (%v), not %d", rows, err, want)
	}
}

func TestInstancesThatStartTogetherMigrateOnce(t *testing.T) {
	address := pgtest.Database(t)
	var group errgroup.Group
	for range 6 {
		group.Go(func() error {
			db, err := sqldb.Open(t.Context(), sqldb.Source{URL: address}, "t", counterSchema)
			db.Close()
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	expectCount(t, openCounter(t, address), 0)
}

func TestWritersOfOneRowLoseNoUpdate(t *testing.T) {
	address := pgtest.Database(t)
	db := openCounter(t, address)
	var group errgroup.Group
	for i := range 40 {
		group.Go(func() error {
			if i%2 == 0 {
				return db.Write(t.Context(), increment)
			}
			return db.WriteLocking(t.Context(), lockAndIncrement)
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	expectCount(t, db, 40)
}

func TestWritersThatLockNeverRunTwice(t *testing.T) {
	db, runs := openCounter(t, pgtest.Database(t)), make([]int, 40)
	var group errgroup.Group
	for i := range runs {
		group.Go(func() error {
			return db.WriteLocking(t.Context(), func(tx *sqldb.Tx) error {
				runs[i]++
				if runs[i] > 1 {
					return errors.New("a transaction lost a conflict")
				}
				return lockAndIncrement(tx)
			})
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestAFailedCommitIsRetriedOnlyIfItIsKnownToHaveFailed(t *testing.T) {
	for fault, want := range map[pgtest.Fault]struct {
		runs, count int64
		err         error
	}{
		pgtest.SerializationFailure: {2, 1, nil},
		pgtest.LostCommit:           {1, 0, sqldb.ErrAmbiguous},
		pgtest.LostAnswer:           {1, 1, sqldb.ErrAmbiguous},
	} {
		t.Run(string(fault), func(t *testing.T) {
			proxy := pgtest.NewProxy(t, pgtest.Database(t))
			db, runs := openCounter(t, proxy.URL), int64(0)
			proxy.Fail("t_counter", fault)
			err := db.Write(t.Context(), func(tx *sqldb.Tx) error {
				runs++
				return increment(tx)
			})
			if !errors.Is(err, want.err) || runs != want.runs {
				t.Fatalf("got %v after %d runs, want %v after %d", err, runs, want.err, want.runs)
			}
			expectCount(t, db, want.count)
			if err := db.Write(t.Context(), increment); err != nil {
				t.Fatalf("the next write failed too: %v", err)
			}
		})
	}
}

func TestAnInstanceThatHangsLosesItsLocks(t *testing.T) {
	address := pgtest.Database(t)
	hung, other := openCounter(t, address), openCounter(t, address)
	err := hung.WriteLocking(t.Context(), func(tx *sqldb.Tx) error {
		if err := increment(tx); err != nil {
			t.Fatal(err)
		}
		if err := other.WriteLocking(t.Context(), lockAndIncrement); err != nil {
			t.Fatal(err)
		}
		return nil
	})
	if err == nil {
		t.Fatal("the instance that hung could still commit")
	}
	expectCount(t, other, 1)
}
