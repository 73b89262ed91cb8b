package monitor

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

type check struct {
	test  func(context.Context) error
	every time.Duration

	mu     sync.Mutex
	ran    time.Time
	failed bool
}

// Check makes readiness depend on a test, in place of any of that name. Whatever probes there are, it runs at
// most once in the interval.
func (m *Monitor) Check(name string, every time.Duration, test func(context.Context) error) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.checks[name] = &check{test: test, every: every}
}

// Serving says whether the process has finished starting and has not begun to stop.
func (m *Monitor) Serving(is bool) {
	if m != nil {
		m.serving.Store(is)
	}
}

// failures says of each check whether it fails. The causes go to the log, since anyone who reaches the port may ask.
func (m *Monitor) failures() map[string]bool {
	m.mu.Lock()
	checks := maps.Clone(m.checks)
	m.mu.Unlock()
	failed := map[string]bool{"serving": !m.serving.Load()}
	for name, c := range checks {
		c.mu.Lock()
		if time.Since(c.ran) >= c.every {
			ctx, cancel := context.WithTimeout(context.Background(), patience)
			err := c.test(ctx)
			cancel()
			if err != nil && !c.failed {
				m.log.Error().Err(err).Str("check", name).Msg("not ready")
			}
			c.ran, c.failed = time.Now(), err != nil
		}
		failed[name] = c.failed
		c.mu.Unlock()
	}
	return failed
}

func (m *Monitor) readiness(w http.ResponseWriter, _ *http.Request) {
	failed := m.failures()
	maps.DeleteFunc(failed, func(_ string, fails bool) bool { return !fails })
	if len(failed) > 0 {
		http.Error(w, "not ready: "+strings.Join(slices.Sorted(maps.Keys(failed)), ", "), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
