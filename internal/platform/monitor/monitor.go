// Package monitor gives operators health, readiness, metrics and traces. Every method of a nil Monitor does
// nothing, so a process that nobody watches pays one comparison for each.
//
// No metric has a scope, a user or a tool as a label, and no span has a call's arguments.
package monitor

import (
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// Config says who is watching.
type Config struct {
	// Address is where /healthz, /readyz and /metrics are served, if anywhere.
	Address      string
	Certificates []tls.Certificate
	// Traces is the URL of an OTLP/HTTP collector, if there is one.
	Traces string
	// TraceRatio is the share of requests to trace among those whose callers did not choose.
	TraceRatio float64
	// Name is the process's service.name in traces.
	Name string
	Log  zerolog.Logger
}

// Monitor is one process's.
type Monitor struct {
	// URL is where it listens.
	URL string

	log     zerolog.Logger
	server  *http.Server
	metrics *metrics
	traces  *sdktrace.TracerProvider
	tracer  trace.Tracer
	serving atomic.Bool

	mu     sync.Mutex
	checks map[string]*check
	gauges map[string]gauge
}

// Start gives nil if nobody is watching.
func Start(ctx context.Context, config Config) (*Monitor, error) {
	if config.Address == "" && config.Traces == "" {
		return nil, nil
	}
	m := &Monitor{log: config.Log, checks: map[string]*check{}, gauges: map[string]gauge{}}
	m.metrics = newMetrics(m)
	err := m.export(ctx, config)
	if err == nil && config.Address != "" {
		err = m.listen(config)
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func (m *Monitor) listen(config Config) error {
	listener, err := net.Listen("tcp", config.Address)
	if err != nil {
		return fmt.Errorf("listening for monitoring: %w", err)
	}
	m.URL = "http://" + listener.Addr().String()
	if config.Certificates != nil {
		m.URL, listener = "https://"+listener.Addr().String(), tls.NewListener(listener, &tls.Config{Certificates: config.Certificates})
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", m.readiness)
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.metrics.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	m.server = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, ErrorLog: log.New(m.log, "", 0)}
	go func() { _ = m.server.Serve(listener) }() // It ends with Close.
	return nil
}

// Close sends the spans that are waiting, and stops.
func (m *Monitor) Close() {
	if m == nil {
		return
	}
	if m.server != nil {
		_ = m.server.Close()
	}
	if m.traces != nil {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_ = m.traces.Shutdown(ctx) // The collector is down.
	}
}

// patience bounds a check, a gauge and the last export.
const patience = 2 * time.Second
