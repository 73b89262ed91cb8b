package audit

import (
	"context"
	"database/sql"
	"errors"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

// batchMemory is the least time for which a batch's id is kept, however short the retention.
const batchMemory = 30 * writv1.Day

// expire drops, from the start of every log, the blocks whose events are all older than the retention. It works in
// small transactions, so that new events do not wait for it.
func expire(ctx context.Context, db *sqldb.DB, now writv1.Time, retention writv1.Duration) error {
	var scopes []writv1.Scope
	if err := db.Read(ctx, func(tx *sqldb.Tx) (err error) {
		scopes, err = allScopes(tx)
		return err
	}); err != nil {
		return err
	}
	for _, scope := range scopes {
		if err := repeat(ctx, db, func(tx *sqldb.Tx) (bool, error) {
			l, err := openLog(tx, scope)
			if err != nil {
				return false, err
			}
			return l.dropBefore(now.Add(-retention))
		}); err != nil {
			return err
		}
	}
	forgotten := now.Add(-max(retention, batchMemory))
	return repeat(ctx, db, func(tx *sqldb.Tx) (bool, error) {
		deleted, err := tx.Change(`DELETE FROM audit_batches WHERE id IN (SELECT id FROM audit_batches WHERE id < $1 AND stored < $2 LIMIT 4096)`,
			string(writv1.FirstBatchID(max(forgotten, 0))), int64(forgotten))
		return deleted > 0, err
	})
}

// repeat runs step, each time in a new transaction, while it reports that it did something.
func repeat(ctx context.Context, db *sqldb.DB, step func(*sqldb.Tx) (bool, error)) (err error) {
	for more := true; more && err == nil; {
		err = db.Write(ctx, func(tx *sqldb.Tx) (err error) {
			more, err = step(tx)
			return errors.Join(err, ctx.Err())
		})
	}
	return err
}

// dropBefore drops up to a segment's worth of blocks, and reports whether there were any.
func (l *scopeLog) dropBefore(cutoff writv1.Time) (bool, error) {
	// kept is the first block that stays, and start its first event. They never pass a block that is missing,
	// since signing a later start would hide its loss.
	kept, start, stopped := int64(0), l.oldest, false
	err := l.tx.Each(`SELECT number, start, max_time, LENGTH(prints) FROM audit_blocks WHERE scope = $1 ORDER BY number LIMIT $2`, l.args(int64(segmentBlocks)), func(rows *sql.Rows) error {
		var number, first, printBytes int64
		var newest writv1.Time
		err := rows.Scan(&number, &first, &newest, &printBytes)
		end := first + printBytes/auditlog.PrintBytes
		if stopped = stopped || newest >= cutoff || first != start || end > l.size(); !stopped {
			kept, start = number+1, end
		}
		return err
	})
	if err != nil || start == l.oldest {
		return false, err
	}
	for _, statement := range []string{`DELETE FROM audit_blocks WHERE scope = $1 AND number < $2`, `DELETE FROM audit_keys WHERE scope = $1 AND number < $2`} {
		if err := l.tx.Exec(statement, l.args(kept)...); err != nil {
			return false, err
		}
	}
	if err := l.dropSegments(kept / segmentBlocks); err != nil {
		return false, err
	}
	if err := l.tx.Exec(`DELETE FROM audit_counts WHERE scope = $1 AND start < $2`, l.args(int64(floor(cutoff, writv1.Minute)))...); err != nil {
		return false, err
	}
	l.oldest = start
	return true, l.save()
}

func (l *scopeLog) dropSegments(kept int64) error {
	dropped, err := l.tx.Change(`DELETE FROM audit_segments WHERE scope = $1 AND segment < $2`, l.args(kept)...)
	for bucket := int64(0); err == nil && dropped > 0 && bucket < buckets; bucket++ {
		err = l.tx.Exec(`DELETE FROM audit_postings WHERE scope = $1 AND bucket = $2 AND segment < $3`, l.args(bucket, kept)...)
	}
	return err
}
