package invalidation

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/writ/writ/proto/writv1"
)

// leaseTime is how long a fence vouches for a cache under a Lease, counted from before the fence began.
const leaseTime = 500 * time.Millisecond

// Lease spares each read of a cache its fence, where changes are rare. Whoever changes what the cache holds pays
// instead, by calling OutlastLeases before returning.
type Lease struct {
	follower *Follower
	// fenced is when the last fence that passed began.
	fenced   atomic.Pointer[time.Time]
	renewing atomic.Bool
}

// Lease makes one for the follower's caches.
func (f *Follower) Lease() *Lease { return &Lease{follower: f} }

// Held reports whether the caches may be used. It never blocks, and renews the lease in the background.
func (l *Lease) Held() bool {
	age := leaseTime
	if fenced := l.fenced.Load(); fenced != nil {
		age = time.Since(*fenced)
	}
	if age > leaseTime/2 && l.renewing.CompareAndSwap(false, true) {
		go l.renew()
	}
	return age < leaseTime
}

func (l *Lease) renew() {
	defer l.renewing.Store(false)
	began := time.Now()
	if l.follower.Fence() == nil {
		l.fenced.Store(&began)
	}
}

// OutlastLeases returns nil once no Lease rests on a fence from before the call.
func OutlastLeases(ctx context.Context) error {
	select {
	case <-time.After(leaseTime + leaseTime/50): // Clocks run at slightly different rates.
		return nil
	case <-ctx.Done():
		return writv1.Unavailable.Errorf("the change is stored, but gateways may not know of it yet; repeat the request")
	}
}
