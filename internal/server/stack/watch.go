package stack

import (
	"context"
	"time"

	"github.com/writ/writ/internal/platform/monitor"
	"github.com/writ/writ/internal/server/preflight"
)

// Each of these checks opens a connection.
const (
	databaseCheckInterval = 5 * time.Second
	settingsCheckInterval = 30 * time.Second
)

// watch starts the monitor before any service, so that it says "not ready" while they start and stop.
func (s *Stack) watch(ctx context.Context, config Config, name string) (err error) {
	s.monitor, err = monitor.Start(ctx, monitor.Config{
		Address: config.Monitor, Certificates: config.Certificates, Traces: config.Traces, TraceRatio: config.TraceRatio, Name: name, Log: config.Log,
	})
	if s.monitor == nil {
		return err
	}
	s.stops, s.MonitorURL = append(s.stops, s.monitor.Close), s.monitor.URL
	if config.Database != "" {
		s.monitor.Check("database", databaseCheckInterval, func(ctx context.Context) error { return preflight.Database(ctx, config.Database) })
	}
	return nil
}

// serving makes the process ready. When it closes, it first gives load balancers time to see that it is not.
func (s *Stack) serving(drain time.Duration) {
	s.monitor.Serving(true)
	s.stops = append(s.stops, func() {
		s.monitor.Serving(false)
		time.Sleep(drain)
	})
}
