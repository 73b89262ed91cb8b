package issuer

import (
	"context"
	"io/fs"

	"github.com/writ/writ/internal/domain/ledger"
	"github.com/writ/writ/internal/platform/outbox"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

// Recovered counts what Recover took away.
type Recovered struct {
	Threads     int `json:"threads_ended"`
	Credentials int `json:"credentials_revoked"`
}

const restored = "the database was restored from a backup"

func openDatabase(ctx context.Context, source sqldb.Source) (*sqldb.DB, error) {
	files, _ := fs.Sub(migrations, "migrations") // The name is valid.
	return sqldb.Open(ctx, source, "issuer", files)
}

// Recover makes a restored ledger safe to serve. The backup knows nothing of what was spent, revoked or
// withdrawn after it, so every thread ends, every console session and token-signing key is replaced, and every
// credential and identity provider goes unless the operator vouches for them. No issuer may be running. It is safe to repeat.
func Recover(ctx context.Context, source sqldb.Source, keepCredentials bool) (taken Recovered, err error) {
	db, err := openDatabase(ctx, source)
	if err != nil {
		return taken, err
	}
	defer db.Close()
	if _, err := openCachedRows(ctx, db); err != nil {
		return taken, err
	}
	box := outbox.Offline(outboxTable)
	if taken.Threads, err = eachLive(ctx, db, box, "issuer_threads", endRestored); err != nil {
		return taken, err
	}
	if !keepCredentials {
		if taken.Credentials, err = eachLive(ctx, db, box, "issuer_credentials", revokeRestored); err != nil {
			return taken, err
		}
	}
	return taken, db.Write(ctx, func(tx *sqldb.Tx) error {
		if !keepCredentials { // A provider may have been deleted since the backup.
			if err := tx.Exec("DELETE FROM issuer_providers"); err != nil {
				return err
			}
		}
		// The two secrets that stay give no authority, and digests in the log must remain comparable.
		for _, rows := range []string{"issuer_links", "issuer_signing_keys", "issuer_secrets WHERE name NOT IN ('decision', 'digest')", "issuer_progress"} {
			if err := tx.Exec("DELETE FROM " + rows); err != nil {
				return err
			}
		}
		// Verifiers may hold tickets that this ledger has never heard of.
		_, err := box.Add(tx, &writv1.OutboxEntry{Change: &writv1.Invalidation{}})
		return err
	})
}

// eachLive applies take to a table's rows that have not long expired, and counts those that it changed.
func eachLive(ctx context.Context, db *sqldb.DB, box *outbox.Outbox, table string, take func(u *unit, id string) (bool, error)) (total int, err error) {
	for after := ""; ; {
		var ids []string
		var changed int
		err := db.Write(ctx, func(tx *sqldb.Tx) (err error) {
			u := newUnit(plainRows{tx: tx})
			ids, err = sqldb.Column[string](tx, "SELECT id FROM "+table+" WHERE id > $1 AND expires_at > $2 ORDER BY id LIMIT $3",
				after, int64(u.Now.Add(-writv1.Hour)), int64(maxBatchWeight))
			changed = 0
			if err != nil {
				return err
			}
			for _, id := range ids {
				if did, err := take(u, id); err != nil {
					return err
				} else if did {
					changed++
				}
			}
			_, err = u.flush(box)
			return err
		})
		if err != nil || len(ids) == 0 {
			return total, err
		}
		total, after = total+changed, ids[len(ids)-1]
	}
}

func operator(scope writv1.Scope) writv1.Caller {
	return writv1.Caller{Scope: scope, Role: writv1.RoleAdmin, Name: writv1.RootName}
}

func endRestored(u *unit, id string) (bool, error) {
	thread, err := u.thread(ledger.AnyScope, writv1.ThreadID(id))
	if err != nil || thread.Ended {
		return false, err
	}
	return true, u.end(operator(thread.Scope), thread.ThreadID, restored)
}

func revokeRestored(u *unit, id string) (bool, error) {
	credential, err := u.credential(writv1.CredentialID(id))
	if err != nil || credential.Revoked {
		return false, err
	}
	return true, u.withdraw(operator(credential.Scope), credential, restored)
}
