package auditlog

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"

	"github.com/klauspost/compress/s2"
	"golang.org/x/mod/sumdb/tlog"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/proto/writv1"
)

// MaxLineBytes keeps every event within one message on the bus.
const MaxLineBytes = 3 << 20

// PrintBytes is how much of each leaf's hash is kept beside it, to tell which event was damaged.
const PrintBytes = 4

const maxBlockBytes = 2 * MaxLineBytes

// ErrDamaged is wrapped by the error for stored events that cannot be read.
var ErrDamaged = errors.New("the log is damaged")

// Line gives an event's leaf, in buffer if it fits. It cannot fail, since one bad event must not stop the log: an event that is too
// long or is not JSON loses its bulky fields, in place, and its detail says so.
func Line(e *writv1.Event, buffer []byte) []byte {
	if e.Waited < 0 {
		e.Waited = 1 // Two clocks disagreed, and a negative duration could not be read back.
	}
	line, err := e.AppendJSON(buffer[:0])
	if err == nil && len(line) <= MaxLineBytes {
		return line
	}
	cause := "it was not valid JSON"
	if err == nil {
		cause = fmt.Sprintf("it had %d bytes", len(line))
	}
	whole, _ := proto.MarshalOptions{Deterministic: true}.Marshal(e) // It came from this form.
	e.Params, e.AllowedParams, e.User, e.Actor, e.Context, e.Approver, e.Spent = nil, nil, nil, nil, nil, nil, nil
	e.Request, e.Intent, e.Resources = "", nil, e.Resources[:min(len(e.Resources), 64)]
	e.Detail = fmt.Sprintf("arguments, attributes and free text were left out of this event because %s; SHA-256 of the whole: %x", cause, sha256.Sum256(whole))
	line, err = writv1.EncodeJSON(e)
	if err == nil && len(line) <= MaxLineBytes {
		return line
	}
	index, id, kind, detail := e.Index, e.EventID, e.Kind, e.Detail
	e.Reset()
	e.Index, e.Time, e.Detail = index, writv1.Now(), detail
	e.EventID, e.Kind = id[:min(len(id), 64)], kind[:min(len(kind), 64)]
	line, _ = writv1.EncodeJSON(e) // Short strings and the present time always encode.
	return line
}

// KindOf reads a line's kind without decoding the rest.
func KindOf(line []byte) writv1.EventKind {
	_, rest, _ := bytes.Cut(line, []byte(`"kind":"`))
	kind, _, _ := bytes.Cut(rest, []byte(`"`))
	return writv1.EventKind(kind)
}

// TimeOf reads a line's time without decoding the rest. It is zero if the line has none.
func TimeOf(line []byte) (t writv1.Time) {
	_, rest, _ := bytes.Cut(line, []byte(`"time":"`))
	text, _, _ := bytes.Cut(rest, []byte(`"`))
	_ = t.UnmarshalText(text)
	return t
}

// Compress packs lines, each with its newline, for a block, into buffer if they fit.
func Compress(text, buffer []byte) []byte { return s2.Encode(buffer[:cap(buffer)], text) }

// Text unpacks a block's lines, into buffer if they fit.
func Text(block *writv1.AuditBlock, buffer []byte) ([]byte, error) {
	size, err := s2.DecodedLen(block.Lines)
	if err == nil && size > maxBlockBytes {
		err = s2.ErrTooLarge
	}
	if err == nil {
		buffer, err = s2.Decode(buffer[:cap(buffer)], block.Lines)
	}
	if err != nil {
		return nil, fmt.Errorf("%w in the block that begins with event %d: %w", ErrDamaged, block.First, err)
	}
	return buffer, nil
}

// Lines gives each line of a block's text, without its newline, and its index.
func Lines(block *writv1.AuditBlock, text []byte) iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		index := block.First
		for line := range bytes.Lines(text) {
			if !yield(index, bytes.TrimSuffix(line, []byte("\n"))) {
				return
			}
			index++
		}
	}
}

// End is the index after a block's last event.
func End(block *writv1.AuditBlock) int64 { return block.First + int64(len(block.Prints)/PrintBytes) }

// Seek gives the tree as it was before one of a block's events, and that event's line.
func Seek(block *writv1.AuditBlock, index int64) (*Tree, []byte, error) {
	tree, err := ParseTree(block.First, block.Before)
	if err != nil {
		return nil, nil, err
	}
	text, err := Text(block, nil)
	if err != nil {
		return nil, nil, err
	}
	for i, line := range Lines(block, text) {
		if i == index {
			return tree, line, nil
		}
		tree.Append(tlog.RecordHash(line))
	}
	return nil, nil, fmt.Errorf("%w: event %d is missing", ErrDamaged, index)
}
