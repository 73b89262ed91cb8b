package auditlog

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/proto/writv1"
)

// ExportVersion is the version of the format of an export.
const ExportVersion = 1

// An export is JSON Lines: a header, and then for each block a marker followed by its events.
type (
	header struct {
		Version    int    `json:"writ_audit_export"`
		Checkpoint string `json:"checkpoint"`
	}
	marker struct {
		Block  int64  `json:"block"`
		Before []byte `json:"before"`
		Prints []byte `json:"prints"`
	}
)

// Progress hears how many events of a long job are done.
type Progress func(done, total int64)

// Export writes the events that a checkpoint covers, from the block that holds the index from, and counts them.
// It copies what is stored and does not judge it, so an export of a damaged log is evidence of the damage.
func (read Read) Export(ctx context.Context, w io.Writer, signed *writv1.AuditCheckpointReply, from int64, progress Progress) (events int64, err error) {
	key, err := ParsePublicKey(signed.PublicKey)
	if err != nil {
		return 0, err
	}
	checkpoint, err := key.Open(signed.Checkpoint)
	if err != nil {
		return 0, err
	}
	// The last block is always there, since its marker ties an earlier checkpoint to this one.
	from = max(min(from, checkpoint.Size-1), checkpoint.First)
	out := bufio.NewWriterSize(w, 256<<10)
	if err := writeLine(out, header{ExportVersion, signed.Checkpoint}); err != nil {
		return 0, err
	}
	var text []byte
	var logSize atomic.Int64
	sized := Read(func(ctx context.Context, r *writv1.AuditReadRequest) (*writv1.AuditReadReply, error) {
		reply, err := read(ctx, r)
		if err == nil {
			logSize.Store(reply.LogSize)
		}
		return reply, err
	})
	for block, err := range sized.Blocks(ctx, &writv1.AuditReadRequest{FromIndex: from}) {
		// What lies beyond the log's own size did not come after the checkpoint: it was planted, and is evidence.
		planted := err == nil && End(block) > logSize.Load()
		if err == nil && block.First >= checkpoint.Size && !planted {
			break
		}
		if err == nil {
			text, err = Text(block, text)
		}
		if err != nil {
			return events, err
		}
		end := End(block)
		if !planted {
			end = min(end, checkpoint.Size)
		}
		if err := writeLine(out, marker{block.First, block.Before, block.Prints[:(end-block.First)*PrintBytes]}); err != nil {
			return events, err
		}
		for index, line := range Lines(block, text) {
			// Skip what the log took after the checkpoint, but not lines that the block should not have.
			if index < end || index >= End(block) {
				_, _ = out.Write(line) // The next marker or the flush reports the error.
				_ = out.WriteByte('\n')
				events++
			}
		}
		progress(end-from, checkpoint.Size-from)
	}
	return events, out.Flush()
}

func writeLine[T header | marker](out io.Writer, value T) error {
	line, err := json.Marshal(value)
	if err == nil {
		_, err = fmt.Fprintf(out, "%s\n", line)
	}
	return err
}
