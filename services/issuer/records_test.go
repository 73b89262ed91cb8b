package issuer

import (
	"errors"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/platform/compress"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

// counters is a ledger on SQLite whose threads count, and what each count should be.
type counters struct {
	ledger
	counts map[writv1.ThreadID]int64
	ids    []writv1.ThreadID
}

func (c *counters) add(u *unit) (writv1.ThreadID, error) {
	id := writv1.NewThreadID()
	return id, u.insert(&writv1.Thread{ThreadID: id}, `INSERT INTO issuer_threads (record, id, scope, user_id, actor_id, expires_at) VALUES ($1, $2, '', '', '', 0)`, string(id))
}

func count(u *unit, ids ...writv1.ThreadID) error {
	for _, id := range ids {
		thread, err := u.thread(anyScope, id)
		if err != nil {
			return err
		}
		thread.TicketCount++
		u.changedThreads[id] = true
	}
	_, err := u.flush(nil)
	return err
}

func TestRecordsAreAsCommittedThroughFoldsFailuresAndCrashes(t *testing.T) {
	ctx, refused := t.Context(), errors.New("refused")
	db, err := openDatabase(ctx, sqldb.Source{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	rapid.Check(t, func(t *rapid.T) {
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		c := &counters{ledger: ledger{db: db}, counts: map[writv1.ThreadID]int64{}}
		restart := func(*rapid.T) {
			c.records, err = openRecords(ctx, db)
			must(err)
		}
		restart(t)
		must(c.transact(ctx, func(u *unit) error {
			for range compress.From {
				id, err := c.add(u)
				must(err)
				c.ids = append(c.ids, id)
			}
			return nil
		}))
		pick := func(t *rapid.T) writv1.ThreadID { return c.ids[rapid.IntRange(0, len(c.ids)-1).Draw(t, "thread")] }
		t.Repeat(map[string]func(*rapid.T){
			"crash": restart,
			"fold":  func(*rapid.T) { must(c.records.fold(ctx)) },
			"commit": func(t *rapid.T) {
				id := pick(t)
				must(c.transact(ctx, func(u *unit) error { return count(u, id) }))
				c.counts[id]++
			},
			"commit many": func(*rapid.T) {
				must(c.transact(ctx, func(u *unit) error { return count(u, c.ids...) }))
				for _, id := range c.ids {
					c.counts[id]++
				}
			},
			"fold if due": func(*rapid.T) { must(c.records.foldIfDue(ctx)) },
			"roll back": func(t *rapid.T) {
				if id := pick(t); !errors.Is(c.transact(ctx, func(u *unit) error { return errors.Join(count(u, id), refused) }), refused) {
					t.Fatal("the transaction did not fail")
				}
			},
			"commit that seems to fail": func(t *rapid.T) {
				id := pick(t)
				if c.transact(ctx, func(u *unit) error { return errors.Join(count(u, id), u.tx.Exec("COMMIT")) }) == nil {
					t.Fatal("the transaction did not fail")
				}
				c.counts[id]++
			},
			"read": func(t *rapid.T) {
				id := pick(t)
				must(c.read(ctx, func(u *unit) error {
					thread, err := u.thread(anyScope, id)
					if thread.GetTicketCount() != c.counts[id] {
						t.Fatalf("the count is %d, not %d", thread.GetTicketCount(), c.counts[id])
					}
					if _, err := u.ticket(writv1.CapID(id)); !errors.Is(err, writv1.NotFound) {
						t.Fatalf("a thread's id as a ticket's gave %v", err)
					}
					return err
				}))
			},
		})
		must(errors.Join(c.records.fold(ctx), c.records.fold(ctx), db.Read(ctx, func(tx *sqldb.Tx) error {
			left, err := sqldb.Column[int64](tx, `SELECT number FROM issuer_changes`)
			if len(left) > 0 || len(c.records.rows) > 0 {
				t.Fatalf("two folds left %d changes and %d records", len(left), len(c.records.rows))
			}
			return err
		})))
	})
}
