package auditlog

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/writ/writ/proto/writv1"
)

// Tampering is the error for a log that is not what was signed.
type Tampering struct {
	// From and To are the first and last event among which the fault lies.
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Line is where in the export it shows, from 1, or 0 if no one line shows it.
	Line    int64  `json:"line,omitzero"`
	Problem string `json:"problem"`
}

func (t *Tampering) Error() string {
	if t.Line == 0 {
		return t.Problem
	}
	return fmt.Sprintf("line %d: %s", t.Line, t.Problem)
}

// Verification says what to hold an export against.
type Verification struct {
	Key PublicKey
	// Outside are checkpoints that were kept where the log's keeper cannot change them.
	Outside []Checkpoint
	// From allows the export to lack the events before this index.
	From     int64
	Progress Progress
}

// Verified describes an export that passed.
type Verified struct {
	Checkpoint Checkpoint `json:"checkpoint"`
	// First is the index of its first event, and FirstTime that event's time.
	First     int64       `json:"first"`
	FirstTime writv1.Time `json:"first_time,omitzero"`
	// Vouched is the size of the largest outside checkpoint. Nothing shows that what follows was not cut short.
	Vouched int64 `json:"vouched"`
	// Altered holds the log's own last reports, up to 16, that it had lost events or been changed.
	Altered []*writv1.Event `json:"altered,omitzero"`
}

// Verify reads an export in constant memory. A verdict rests on signed roots alone: markers only help to say where
// a fault is. An export that fails gives a *Tampering.
func (v Verification) Verify(export io.Reader) (*Verified, error) {
	c := &checker{Verification: v}
	c.Outside = slices.SortedFunc(slices.Values(v.Outside), func(a, b Checkpoint) int { return cmp.Compare(a.Size, b.Size) })
	lines := bufio.NewScanner(export)
	lines.Buffer(make([]byte, 256<<10), maxBlockBytes)
	var fault error
	for step := c.header; fault == nil && lines.Scan(); {
		line := lines.Bytes()
		c.line++
		if c.line == 1 {
			line = bytes.TrimPrefix(line, []byte(byteOrderMark))
		}
		if len(bytes.TrimSpace(line)) > 0 {
			fault, step = step(line), c.body
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		c.line++
		fault = c.here("the line is longer than any event")
	case err != nil:
		return nil, err
	case fault == nil:
		fault = c.finish()
	}
	if fault != nil {
		return nil, fault
	}
	return &c.result, nil
}

type checker struct {
	Verification
	result Verified
	line   int64
	// tree is nil until the first marker.
	tree *Tree
	// prints are those of the events that the last marker announced and that have not yet come.
	prints []byte
	block  int64
}

func (c *checker) next() int64 {
	if c.tree == nil {
		return max(c.result.Checkpoint.First, c.From)
	}
	return c.tree.Size()
}

func (c *checker) between(from, to int64, format string, args ...any) error {
	return &Tampering{From: from, To: max(from, to), Line: c.line, Problem: fmt.Sprintf(format, args...)}
}

func (c *checker) here(format string, args ...any) error {
	return c.between(c.next(), c.next(), format, args...)
}

func span(from, to int64) string {
	if from >= to {
		return fmt.Sprintf("event %d", from)
	}
	return fmt.Sprintf("events %d to %d", from, to)
}

func (c *checker) header(line []byte) (err error) {
	var h header
	if json.Unmarshal(line, &h) == nil && h.Version > ExportVersion {
		return fmt.Errorf("the export has format %d and this release reads %d", h.Version, ExportVersion)
	}
	if json.Unmarshal(line, &h, json.RejectUnknownMembers(true)) != nil || h.Version != ExportVersion {
		return c.here("this is not an export's header: the start was cut or changed, or the file is not an export")
	}
	signed, err := c.Key.Open(h.Checkpoint)
	if err != nil {
		return c.here("%v", err)
	}
	c.result.Checkpoint = signed
	for _, outside := range c.Outside {
		if outside.Scope != signed.Scope {
			return fmt.Errorf("the log is of %s and the outside checkpoint is of %s", signed.Scope, outside.Scope)
		}
		if outside.Size > signed.Size {
			c.line = 0
			return c.between(signed.Size, outside.Size-1, "the end is cut: the outside checkpoint of %s has %s, which the log as of %s lacks",
				outside.Time, span(signed.Size, outside.Size-1), signed.Time)
		}
	}
	return nil
}

func (c *checker) body(line []byte) error {
	if bytes.HasPrefix(line, []byte(`{"block":`)) {
		return c.marker(line)
	}
	if len(c.prints) == 0 {
		if index, ok := indexOf(line); c.tree == nil && ok && index > c.next() {
			return c.between(c.next(), index-1, "the start is cut: it lacks %s", span(c.next(), index-1))
		}
		return c.here("the line was added or moved here, or the marker before it was removed or changed")
	}
	leaf := tlog.RecordHash(line)
	if !bytes.HasPrefix(c.prints, leaf[:PrintBytes]) {
		return c.misplaced(line)
	}
	if c.next() == c.result.First {
		var first writv1.Event
		_ = writv1.DecodeJSON(line, &first) // The time is only for the report.
		c.result.FirstTime = first.Time
	}
	if KindOf(line) == writv1.EventAlert {
		c.noteAltered(line)
	}
	c.tree.Append(leaf)
	c.prints = c.prints[PrintBytes:]
	return c.passOutside()
}

func (c *checker) noteAltered(line []byte) {
	const kept = 16
	if alert := new(writv1.Event); writv1.DecodeJSON(line, alert) == nil && alert.Alert == writv1.AlertLogAltered {
		c.result.Altered = append(c.result.Altered[max(0, len(c.result.Altered)-kept+1):], alert)
	}
}

func indexOf(line []byte) (int64, bool) {
	rest, ok := bytes.CutPrefix(line, []byte(`{"index":`))
	digits, _, _ := bytes.Cut(rest, []byte(","))
	index, err := strconv.ParseInt(string(digits), 10, 64)
	return index, ok && err == nil
}

func (c *checker) misplaced(line []byte) error {
	switch index, ok := indexOf(line); {
	case ok && index > c.next():
		return c.between(c.next(), index-1, "%s should be here, and event %d is: removed or moved", span(c.next(), index-1), index)
	case ok && index < c.next():
		return c.here("event %d should be here, and event %d is: repeated or moved", c.next(), index)
	}
	return c.here("event %d was changed", c.next())
}

func (c *checker) marker(line []byte) error {
	var m marker
	err := json.Unmarshal(line, &m, json.RejectUnknownMembers(true))
	claimed, treeErr := ParseTree(m.Block, m.Before)
	size := c.result.Checkpoint.Size
	switch {
	case err != nil || treeErr != nil || len(m.Prints) == 0 || len(m.Prints)%PrintBytes != 0:
		return c.here("the marker before event %d was changed", c.next())
	case m.Block > c.next() && c.tree == nil:
		return c.between(c.next(), m.Block-1, "the start is cut: it lacks %s", span(c.next(), m.Block-1))
	case m.Block > c.next():
		return c.between(c.next(), m.Block-1, "%s should be here: removed or moved", span(c.next(), m.Block-1))
	case c.tree == nil:
		c.tree, c.result.First = claimed, m.Block
	case m.Block < c.next() || len(c.prints) > 0:
		return c.here("the block that begins with event %d was repeated or moved", m.Block)
	case claimed.Root() != c.tree.Root():
		return c.between(c.block, m.Block-1, "something in %s, or a marker around them, was changed", span(c.block, m.Block-1))
	}
	if m.Block+int64(len(m.Prints)/PrintBytes) > size {
		return c.between(size, size, "events were added after the %d that the checkpoint covers", size)
	}
	c.block, c.prints = m.Block, m.Prints
	if c.Progress != nil {
		c.Progress(m.Block-c.result.First, size-c.result.First)
	}
	return c.passOutside()
}

// passOutside compares the tree with each outside checkpoint as it reaches that one's size.
func (c *checker) passOutside() error {
	for ; len(c.Outside) > 0 && c.Outside[0].Size <= c.tree.Size(); c.Outside = c.Outside[1:] {
		if err := c.compare(c.Outside[0], c.tree.Size(), c.tree.Root()); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) compare(outside Checkpoint, size int64, root tlog.Hash) error {
	switch {
	case outside.Size == 0:
		return nil
	case outside.Size < size:
		return fmt.Errorf("the outside checkpoint of %s ends with event %d and the events at hand begin with %d, so it cannot vouch for them: use a later checkpoint or an earlier export",
			outside.Time, outside.Size-1, size)
	case outside.Root != root:
		c.line = 0
		return c.between(c.result.Vouched, size-1, "something in %s was changed after the outside checkpoint of %s", span(c.result.Vouched, size-1), outside.Time)
	}
	c.result.Vouched = size
	return nil
}

func (c *checker) finish() error {
	signed := c.result.Checkpoint
	c.line = 0
	switch {
	case signed.Scope == "":
		return c.here("the export is empty")
	case c.tree == nil && signed.First == signed.Size:
		c.result.First = signed.Size
		for _, outside := range c.Outside {
			if err := c.compare(outside, signed.Size, signed.Root); err != nil {
				return err
			}
		}
		return nil
	case c.tree == nil || c.next() < signed.Size:
		from := min(c.next(), signed.Size-1)
		return c.between(from, signed.Size-1, "the end is cut: it lacks %s", span(from, signed.Size-1))
	case c.tree.Root() != signed.Root:
		from := max(c.result.Vouched, c.result.First)
		return c.between(from, signed.Size-1, "the events do not lead to the signed root: something in %s was changed, and the markers with it", span(from, signed.Size-1))
	}
	return nil
}
