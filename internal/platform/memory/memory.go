// Package memory bounds what large requests take at one time. A request reserves its cost before that is paid.
package memory

import (
	"bytes"
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/writ/writ/proto/writv1"
)

// What a request takes for each byte of its body, which is copied on its way, and for each object and each other
// value of its JSON once that is parsed.
const (
	perByte   = 4
	perObject = 352
	perValue  = 48
)

// Decoded estimates the memory that a body takes while it is served. Punctuation in a string counts too, so it errs high.
func Decoded(body []byte) int {
	count := func(c byte) int { return bytes.Count(body, []byte{c}) }
	return perByte*len(body) + perObject*count('{') + perValue*(count('[')+count(','))
}

// Budget is memory that callers wait for in turn. One caller takes only its share, so however many requests it sends,
// few of them stand in front of another caller's.
type Budget struct {
	totalBytes, shareBytes int
	total                  *semaphore.Weighted

	mu     sync.Mutex
	shares map[writv1.Caller]*share
}

type share struct {
	room *semaphore.Weighted
	// users counts the requests that hold room or wait for it.
	users int
}

// NewBudget takes the bytes for all callers, and for one.
func NewBudget(total, each int) *Budget {
	return &Budget{totalBytes: total, shareBytes: each, total: semaphore.NewWeighted(int64(total)), shares: map[writv1.Caller]*share{}}
}

// Reserve waits for room, and fails as overloaded if ctx ends first. One that is larger than the budget runs beside
// no other of its kind, and leaves a quarter for modest ones.
func (b *Budget) Reserve(ctx context.Context, caller writv1.Caller, size int) (release func(), err error) {
	if size >= veryLargeBytes {
		collectEagerly()
	}
	own, ofShare, ofTotal := b.join(caller), int64(min(size, b.shareBytes)), int64(min(size, b.totalBytes/4*3))
	if own.room.Acquire(ctx, ofShare) == nil {
		if b.total.Acquire(ctx, ofTotal) == nil {
			return func() {
				b.total.Release(ofTotal)
				own.room.Release(ofShare)
				b.leave(caller, own)
			}, nil
		}
		own.room.Release(ofShare)
	}
	b.leave(caller, own)
	return nil, writv1.Overloaded.Errorf("there was no room for a request this large: such requests may take %d MiB at a time, and one caller's %d MiB",
		b.totalBytes>>20, b.shareBytes>>20)
}

func (b *Budget) join(caller writv1.Caller) *share {
	b.mu.Lock()
	defer b.mu.Unlock()
	own := b.shares[caller]
	if own == nil {
		own = &share{room: semaphore.NewWeighted(int64(b.shareBytes))}
		b.shares[caller] = own
	}
	own.users++
	return own
}

func (b *Budget) leave(caller writv1.Caller, own *share) {
	b.mu.Lock()
	defer b.mu.Unlock()
	own.users--
	if own.users == 0 {
		delete(b.shares, caller)
	}
}
