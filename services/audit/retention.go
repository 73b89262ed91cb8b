package audit

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

// batchMemory is the least time for which a batch's id is kept, however short the retention.
const batchMemory = 30 * writv1.Day

// expire drops, from the start of every log, the blocks whose events are all older than the retention. It works in
// small transactions, so that new events do not wait for it.
func (s *Service) expire(ctx context.Context, now writv1.Time, retention writv1.Duration) (err error) {
	var scopes []writv1.Scope
	if err := s.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
		scopes, err = allScopes(tx)
		return err
	}); err != nil {
		return err
	}
	for _, scope := range scopes {
		err = errors.Join(err, s.expireLog(ctx, scope, now.Add(-retention)))
	}
	return errors.Join(err, forgetBatches(ctx, s.db, now, retention))
}

// expireLog tells the witness of each drop before it makes it.
func (s *Service) expireLog(ctx context.Context, scope writv1.Scope, cutoff writv1.Time) error {
	for {
		var planned drop
		_, err := s.attest(ctx, scope, func(l *scopeLog) (_ int64, err error) {
			planned, err = l.expired(cutoff)
			if err == nil && planned.start > 0 {
				err = l.checkExpired(planned, cutoff)
			}
			return planned.start, err
		})
		if err != nil || planned.start == 0 {
			return err
		}
		if err := s.db.Write(ctx, func(tx *sqldb.Tx) error {
			l, err := openLog(tx, scope)
			if err != nil {
				return err
			}
			// The last block may have taken new events meanwhile.
			if current, err := l.expired(cutoff); err != nil || current != planned {
				return err
			}
			return l.drop(planned, cutoff)
		}); err != nil {
			return err
		}
	}
}

func forgetBatches(ctx context.Context, db *sqldb.DB, now writv1.Time, retention writv1.Duration) error {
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

// drop is the first block that stays, and that block's first event. The zero value drops nothing.
type drop struct{ block, start int64 }

// expired finds up to a segment's worth of blocks to drop. It never passes a block that is missing, since signing a later
// start would hide its loss.
func (l *scopeLog) expired(cutoff writv1.Time) (d drop, err error) {
	stopped := false
	const query = `SELECT number, start, max_time, LENGTH(prints) FROM audit_blocks WHERE scope = $1 ORDER BY number LIMIT $2`
	err = l.tx.Each(query, l.args(int64(segmentBlocks)), func(rows *sql.Rows) error {
		var number, first, printBytes int64
		var newest writv1.Time
		err := rows.Scan(&number, &first, &newest, &printBytes)
		end := first + printBytes/auditlog.PrintBytes
		stopped = stopped || newest >= cutoff || first != max(d.start, l.oldest) || end > l.size()
		if !stopped {
			d = drop{number + 1, end}
		}
		return err
	})
	return d, err
}

// checkExpired proves that the last block to be dropped is the log's own and is old, whatever its columns say.
func (l *scopeLog) checkExpired(d drop, cutoff writv1.Time) error {
	blocks, err := l.fetch([]int64{d.block - 1}, auditlog.NewFilter(&writv1.AuditQueryRequest{}))
	if err != nil {
		return err
	}
	for _, block := range blocks {
		tree, newest, err := treeAfter(block)
		if err != nil {
			return err
		}
		genuine, err := l.extends(tree.Size(), tree.Root())
		if err != nil || genuine && newest < cutoff && tree.Size() == d.start {
			return err
		}
	}
	return fmt.Errorf("%w: the events of %s before %d cannot be shown to be past their retention, so they stay", auditlog.ErrDamaged, l.scope, d.start)
}

func (l *scopeLog) drop(d drop, cutoff writv1.Time) error {
	for _, statement := range []string{`DELETE FROM audit_blocks WHERE scope = $1 AND number < $2`, `DELETE FROM audit_keys WHERE scope = $1 AND number < $2`} {
		if err := l.tx.Exec(statement, l.args(d.block)...); err != nil {
			return err
		}
	}
	if err := l.dropSegments(d.block / segmentBlocks); err != nil {
		return err
	}
	if err := l.tx.Exec(`DELETE FROM audit_counts WHERE scope = $1 AND start < $2`, l.args(int64(floor(cutoff, writv1.Minute)))...); err != nil {
		return err
	}
	l.oldest = d.start
	return l.save()
}

func (l *scopeLog) dropSegments(kept int64) error {
	dropped, err := l.tx.Change(`DELETE FROM audit_segments WHERE scope = $1 AND segment < $2`, l.args(kept)...)
	for bucket := int64(0); err == nil && dropped > 0 && bucket < buckets; bucket++ {
		err = l.tx.Exec(`DELETE FROM audit_postings WHERE scope = $1 AND bucket = $2 AND segment < $3`, l.args(bucket, kept)...)
	}
	return err
}
