package journal

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/proto/writv1"
)

// JetStream bounds only a whole stream in bytes, which would let one scope stop all the others. So each writer gives
// each scope an allowance. It is renewed while the journal is within its limit, and past the limit only once the
// scope's earlier batches have left.
const (
	maxAllowanceBytes = 8 << 20
	// recheckInterval is how soon a scope that was refused is looked at again.
	recheckInterval = 250 * time.Millisecond
)

type allowance struct {
	mu    sync.Mutex
	spent int64
	// began is the journal's last sequence when the allowance was renewed.
	began   uint64
	refused time.Time
}

// spend draws on the scope's allowance. It blocks only to renew it.
func (j *Journal) spend(scope writv1.Scope, size int) error {
	entry, known := j.allowances.Load(scope)
	if !known {
		entry, _ = j.allowances.LoadOrStore(writv1.Scope(strings.Clone(string(scope))), &allowance{})
	}
	a := entry.(*allowance)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.spent >= min(maxAllowanceBytes, j.bus.MaxBacklogBytes/4) {
		if err := j.renew(scope, a); err != nil {
			return err
		}
	}
	a.spent += int64(size)
	return nil
}

func (j *Journal) renew(scope writv1.Scope, a *allowance) error {
	full := writv1.Overloaded.Errorf("the journal holds over %d MiB of events that are not yet in the audit log, which is the limit, and %s has used its part",
		j.bus.MaxBacklogBytes>>20, scope)
	if time.Since(a.refused) < recheckInterval {
		return full
	}
	ctx, cancel := context.WithTimeout(context.Background(), bus.Timeout/5)
	defer cancel()
	stream, err := j.bus.JetStream.Stream(ctx, Stream)
	if err != nil {
		a.spent /= 2 // The write itself tells whether the journal is in reach, and the next look comes sooner.
		return nil
	}
	state := stream.CachedInfo().State
	if state.Bytes > uint64(j.bus.MaxBacklogBytes) {
		first, _, err := oldest(ctx, j.bus, scope)
		if err != nil || (first != nil && (a.began == 0 || first.Sequence <= a.began)) {
			a.refused = time.Now()
			return full
		}
	}
	a.spent, a.began = 0, state.LastSeq
	return nil
}
