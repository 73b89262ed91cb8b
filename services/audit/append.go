package audit

import (
	"golang.org/x/mod/sumdb/tlog"

	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

// A block is full at any of these. Small blocks keep a look-up cheap, since it unpacks one for each event that it
// finds. The span bounds how long retention, which drops whole blocks, keeps an event past its time.
const (
	blockEvents = 256
	blockBytes  = 256 << 10
	blockSpan   = writv1.Hour
)

// appender adds events to a log. It fills up the last block first, so that a quiet log is as compact as a busy one.
type appender struct {
	*scopeLog
	*workspace
	// last is the block being filled, or nil. Its lines are in text and its keys in keys.
	last             *writv1.AuditBlock
	minTime, maxTime writv1.Time
	changed          bool
	counts           minuteCounts
}

// workspace is memory that one appender after another uses.
type workspace struct {
	line, text, packed []byte
	keys               keySet
}

func newAppender(l *scopeLog, w *workspace) (*appender, error) {
	a := &appender{scopeLog: l, workspace: w, counts: minuteCounts{}}
	b := &writv1.AuditBlock{}
	var keys []byte
	found, err := l.tx.Get(`SELECT start, min_time, max_time, edge, prints, lines, packed FROM audit_blocks JOIN audit_keys USING (scope, number)
		WHERE scope = $1 AND number = $2`, l.args(l.blocks-1), &b.First, &a.minTime, &a.maxTime, &b.Before, &b.Prints, &b.Lines, &keys)
	if err != nil || !found {
		return a, err
	}
	// A damaged block stays as it is for verification to find, and the log goes on in a new one.
	if text, err := auditlog.Text(b, a.text); err == nil && auditlog.End(b) == l.size() {
		a.last, a.text = b, text
		a.keys.reset(keys)
	}
	return a, nil
}

func (a *appender) add(e *writv1.Event) error {
	e.Index = a.size()
	a.line = auditlog.Line(e, a.line)
	line := a.line
	if a.last == nil || e.Index-a.last.First >= blockEvents || len(a.text) >= blockBytes || e.Time > a.maxTime && e.Time > a.minTime.Add(blockSpan) {
		if err := a.beginBlock(e.Time); err != nil {
			return err
		}
	}
	leaf := tlog.RecordHash(line)
	a.tree.Append(leaf)
	a.last.Prints = append(a.last.Prints, leaf[:auditlog.PrintBytes]...)
	a.text = append(append(a.text, line...), '\n')
	a.minTime, a.maxTime, a.changed = min(a.minTime, e.Time), max(a.maxTime, e.Time), true
	auditlog.EachKey(e, a.keys.add)
	a.counts.add(e)
	return nil
}

func (a *appender) beginBlock(time writv1.Time) error {
	if err := a.saveBlock(); err != nil {
		return err
	}
	if a.blocks > 0 && a.blocks%segmentBlocks == 0 {
		if err := a.seal(a.blocks/segmentBlocks - 1); err != nil {
			return err
		}
	}
	a.blocks++
	a.last = &writv1.AuditBlock{First: a.size(), Before: a.tree.Bytes()}
	a.text, a.minTime, a.maxTime = a.text[:0], time, time
	a.keys.reset(nil)
	a.keys.add(auditlog.WordsKey)
	return nil
}

func (a *appender) saveBlock() error {
	if !a.changed {
		return nil
	}
	a.changed = false
	// An empty edge may have been read as nil, which would be written as NULL.
	edge := append([]byte{}, a.last.Before...)
	a.packed = auditlog.Compress(a.text, a.packed)
	if err := a.tx.Exec(`INSERT INTO audit_blocks (scope, number, start, min_time, max_time, edge, prints, lines) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (scope, number) DO UPDATE SET min_time = excluded.min_time, max_time = excluded.max_time, prints = excluded.prints, lines = excluded.lines`,
		a.args(a.blocks-1, a.last.First, int64(a.minTime), int64(a.maxTime), edge, a.last.Prints, a.packed)...); err != nil {
		return err
	}
	return a.tx.Exec(`INSERT INTO audit_keys (scope, number, packed) VALUES ($1, $2, $3) ON CONFLICT (scope, number) DO UPDATE SET packed = excluded.packed`,
		a.args(a.blocks-1, a.keys.packed)...)
}

func (a *appender) finish() error {
	if err := a.saveBlock(); err != nil {
		return err
	}
	if err := a.counts.save(a.scopeLog); err != nil {
		return err
	}
	return a.save()
}
