package audit

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/writ/writ/internal/platform/sqldb"
)

// contestedBucket refuses its first update as a replicated bucket does while another auditor's is under way.
// A single server gives another code.
type contestedBucket struct {
	jetstream.KeyValue
	refused atomic.Bool
}

func (b *contestedBucket) Update(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	if b.refused.Swap(true) {
		return b.KeyValue.Update(ctx, key, value, revision)
	}
	refusal := &jetstream.APIError{Code: 400, ErrorCode: jetstream.JSErrCodeStreamWrongLastSequenceConstant}
	return 0, fmt.Errorf("%w: %w", refusal, jetstream.ErrKeyRevisionMismatch)
}

func TestACheckpointIsTriedAgainWhenAnotherAuditorWinsAReplicatedWitness(t *testing.T) {
	r := newRig(t, sqldb.Source{Dir: t.TempDir()})
	stop := r.start()
	r.send(batchOf(acme, allow(0)))
	r.drained()
	stop()

	w, err := openWitness(t.Context(), r.bus, r.journal, 0)
	check(t, err)
	bucket := &contestedBucket{KeyValue: w.bucket}
	w.bucket = bucket
	s := &Service{db: database(t, r.config.Database), witness: w}
	checkpoint, err := s.attest(t.Context(), acme, func(*scopeLog) (int64, error) { return 1, nil }) // So that the witness must change.
	check(t, err)
	if checkpoint.Size != 1 || !bucket.refused.Load() {
		t.Fatalf("the checkpoint has %d events, and the bucket refused an update: %t", checkpoint.Size, bucket.refused.Load())
	}
}
