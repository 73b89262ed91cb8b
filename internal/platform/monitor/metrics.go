package monitor

import (
	"context"
	"maps"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	registry            *prometheus.Registry
	requests, decisions *prometheus.CounterVec
	latency             *prometheus.HistogramVec
	batches, fences     prometheus.Histogram
}

func newMetrics(m *Monitor) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), scraped{m})
	with, seconds := promauto.With(registry), []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5}
	return &metrics{
		registry:  registry,
		requests:  with.NewCounterVec(prometheus.CounterOpts{Name: "writ_requests_total", Help: "Requests answered, with ok or a failure's code."}, []string{"service", "op", "code"}),
		decisions: with.NewCounterVec(prometheus.CounterOpts{Name: "writ_decisions_total", Help: "Decisions answered."}, []string{"decision", "reason"}),
		latency:   with.NewHistogramVec(prometheus.HistogramOpts{Name: "writ_request_seconds", Help: "Time from a request's arrival to its answer.", Buckets: seconds}, []string{"service", "op"}),
		batches:   with.NewHistogram(prometheus.HistogramOpts{Name: "writ_batch_checks", Help: "Checks in a verifier's batch.", Buckets: prometheus.ExponentialBuckets(1, 2, 12)}),
		fences:    with.NewHistogram(prometheus.HistogramOpts{Name: "writ_fence_seconds", Help: "Time spent waiting for a fence, after which caches have every revocation.", Buckets: seconds}),
	}
}

// Now is the start of something that is to be timed.
func (m *Monitor) Now() (now time.Time) {
	if m != nil {
		now = time.Now()
	}
	return now
}

// Fenced notes the end of a fence.
func (m *Monitor) Fenced(began time.Time) {
	if m != nil {
		m.metrics.fences.Observe(time.Since(began).Seconds())
	}
}

type gauge struct {
	desc *prometheus.Desc
	read func(context.Context) (float64, error)
}

// Gauge adds a metric that is read on each scrape, in place of any of that name. One that fails is left out.
func (m *Monitor) Gauge(name, help string, read func(context.Context) (float64, error)) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gauges[name] = gauge{prometheus.NewDesc(name, help, nil, nil), read}
}

// scraped collects the gauges and the checks, which are not all known when it is registered.
type scraped struct{ *Monitor }

var checkFailing = prometheus.NewDesc("writ_check_failing", "1 while a readiness check fails.", []string{"check"}, nil)

func (scraped) Describe(chan<- *prometheus.Desc) {}

func (s scraped) Collect(into chan<- prometheus.Metric) {
	for name, failed := range s.failures() {
		into <- prometheus.MustNewConstMetric(checkFailing, prometheus.GaugeValue, map[bool]float64{true: 1}[failed], name)
	}
	s.mu.Lock()
	gauges := maps.Clone(s.gauges)
	s.mu.Unlock()
	for _, g := range gauges {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		value, err := g.read(ctx)
		cancel()
		if err == nil {
			into <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, value)
		}
	}
}
