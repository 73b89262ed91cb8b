package memory

import (
	"os"
	"runtime/debug"
	"sync"
	"time"
)

// Go lets the heap grow to twice what is live before it collects. That suits ordinary requests, and would double the
// bounds on large ones. So while very large requests are coming, the collector runs sooner. Setting GOGC turns this off.
const (
	veryLargeBytes = 32 << 20
	eagerPercent   = 20
	eagerFor       = 10 * time.Second
)

// collector is the process's, as the heap is.
var collector struct {
	mu sync.Mutex
	// relax is set while the collector is eager.
	relax *time.Timer
}

func collectEagerly() {
	if os.Getenv("GOGC") != "" {
		return
	}
	collector.mu.Lock()
	defer collector.mu.Unlock()
	if collector.relax != nil {
		if collector.relax.Stop() {
			collector.relax.Reset(eagerFor)
		}
		return
	}
	usual := debug.SetGCPercent(eagerPercent)
	collector.relax = time.AfterFunc(eagerFor, func() {
		collector.mu.Lock()
		defer collector.mu.Unlock()
		debug.SetGCPercent(usual)
		collector.relax = nil
	})
}
