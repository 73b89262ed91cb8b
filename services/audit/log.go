package audit

import (
	"cmp"
	"database/sql"
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

// scopeLog is one scope's log as a transaction sees it.
type scopeLog struct {
	tx    *sqldb.Tx
	scope writv1.Scope
	tree  *auditlog.Tree
	// oldest is the index of the first event that retention has kept.
	oldest int64
	// blocks counts the blocks that were ever begun.
	blocks int64
}

func openLog(tx *sqldb.Tx, scope writv1.Scope) (*scopeLog, error) {
	l := &scopeLog{tx: tx, scope: scope}
	var size int64
	var edge []byte
	found, err := tx.Get(`SELECT size, oldest, blocks, edge FROM audit_logs WHERE scope = $1`, l.args(), &size, &l.oldest, &l.blocks, &edge)
	if err != nil {
		return nil, err
	}
	l.tree, err = auditlog.ParseTree(size, edge)
	if err != nil || !found {
		err = l.rebuild(err)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the row of %s in audit_logs: %w", scope, err)
	}
	return l, nil
}

// rebuild works out a missing or unreadable row from the log's blocks. The witness notices if that gives another log.
// With no block to go by, the row's own error stands.
func (l *scopeLog) rebuild(rowErr error) error {
	var number int64
	last := &writv1.AuditBlock{}
	found, err := l.tx.Get(`SELECT number, start, edge, lines, (SELECT MIN(start) FROM audit_blocks WHERE scope = $1)
		FROM audit_blocks WHERE scope = $1 ORDER BY number DESC LIMIT 1`, l.args(), &number, &last.First, &last.Before, &last.Lines, &l.oldest)
	if err != nil || !found {
		return cmp.Or(err, rowErr)
	}
	l.blocks = number + 1
	l.tree, _, err = treeAfter(last)
	return err
}

// treeAfter gives the tree that ends with a block's lines, and the latest time in them.
func treeAfter(block *writv1.AuditBlock) (tree *auditlog.Tree, newest writv1.Time, err error) {
	tree, err = auditlog.ParseTree(block.First, block.Before)
	if err != nil {
		return nil, 0, err
	}
	text, err := auditlog.Text(block, nil)
	for _, line := range auditlog.Lines(block, text) {
		tree.Append(tlog.RecordHash(line))
		newest = max(newest, auditlog.TimeOf(line))
	}
	return tree, newest, err
}

// checkEnd refuses a row that ends before the log's blocks do, since appending would write over them.
func (l *scopeLog) checkEnd() error {
	var number, start int64
	found, err := l.tx.Get(`SELECT number, start FROM audit_blocks WHERE scope = $1 ORDER BY number DESC LIMIT 1`, l.args(), &number, &start)
	if err == nil && found && (number >= l.blocks || start >= l.size()) {
		return fmt.Errorf("%w: the row of %s in audit_logs ends before its blocks do; delete the row, and it is worked out from them",
			auditlog.ErrDamaged, l.scope)
	}
	return err
}

func allScopes(tx *sqldb.Tx) ([]writv1.Scope, error) {
	return sqldb.Column[writv1.Scope](tx, `SELECT scope FROM audit_logs`)
}

// args are a statement's arguments, with the scope as $1.
func (l *scopeLog) args(more ...any) []any { return append([]any{string(l.scope)}, more...) }

func (l *scopeLog) size() int64 { return l.tree.Size() }

func (l *scopeLog) save() error {
	return l.tx.Exec(`INSERT INTO audit_logs (scope, size, oldest, blocks, edge) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (scope) DO UPDATE SET size = excluded.size, oldest = excluded.oldest, blocks = excluded.blocks, edge = excluded.edge`,
		l.args(l.size(), l.oldest, l.blocks, l.tree.Bytes())...)
}

// numberAt gives the number of the block that holds an event. If that block is missing it gives an earlier one,
// so that a reader sees the gap.
func (l *scopeLog) numberAt(index int64) (number int64, err error) {
	_, err = l.tx.Get(`SELECT number FROM audit_blocks WHERE scope = $1 AND start <= $2 ORDER BY start DESC LIMIT 1`, l.args(index), &number)
	return number, err
}

// fetchBlocks is the most blocks that one statement reads. On a database server the round trips cost the most.
const fetchBlocks = 16

// fetch gives, oldest first, those of the numbered blocks that exist and overlap the filter's period.
func (l *scopeLog) fetch(numbers []int64, f *auditlog.Filter) (blocks []*writv1.AuditBlock, err error) {
	args := l.args(int64(f.Since), int64(f.Until))
	for i := range fetchBlocks {
		args = append(args, numbers[min(i, len(numbers)-1)])
	}
	err = l.tx.Each(`SELECT start, edge, prints, lines FROM audit_blocks WHERE scope = $1 AND max_time >= $2 AND min_time < $3
		AND number IN ($4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)`, args, func(rows *sql.Rows) error {
		b := &writv1.AuditBlock{}
		blocks = append(blocks, b)
		return rows.Scan(&b.First, &b.Before, &b.Prints, &b.Lines)
	})
	slices.SortFunc(blocks, func(a, b *writv1.AuditBlock) int { return cmp.Compare(a.First, b.First) })
	return blocks, err
}

// upTo gives the tree as it was before an event, and the event's line.
func (l *scopeLog) upTo(index int64) (tree *auditlog.Tree, line []byte, err error) {
	_, err = l.eachBlock(auditlog.NewFilter(&writv1.AuditQueryRequest{FromIndex: index}), false, func(b *writv1.AuditBlock) (bool, error) {
		var err error
		tree, line, err = auditlog.Seek(b, index)
		return false, err
	})
	if err == nil && tree == nil {
		err = fmt.Errorf("%w: event %d of %s is missing from the database", auditlog.ErrDamaged, index, l.scope)
	}
	return tree, line, err
}
