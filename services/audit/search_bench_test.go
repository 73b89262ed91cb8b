//go:build unix

package audit

import (
	"cmp"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

// BenchmarkLog times what users wait for on a log of WRIT_BENCH_EVENTS events, spread over 100,000 tickets in
// threads of four. It calls the operations directly, with no transport.
func BenchmarkLog(b *testing.B) {
	size, err := strconv.Atoi(cmp.Or(os.Getenv("WRIT_BENCH_EVENTS"), "200000"))
	check(b, err)
	b.Run("sqlite", func(b *testing.B) { benchmarkLog(b, sqldb.Source{Dir: b.TempDir()}, size) })
	b.Run("postgres", func(b *testing.B) { benchmarkLog(b, sqldb.Source{URL: pgtest.Database(b)}, size) })
}

func benchmarkLog(b *testing.B, source sqldb.Source, size int) {
	s, random := newStoredLog(b, source), rand.New(rand.NewPCG(5, 6))
	var samples []*writv1.Event
	began := time.Now()
	for n, step := 0, 2000; n < size; n += step {
		events := traffic(n, min(step, size-n))
		for i, e := range events {
			e.Time = epoch.Add(writv1.Duration(n+i) * 10 * writv1.Millisecond)
		}
		s.put(events...)
		samples = append(samples, events[random.IntN(len(events))])
		if (n+step)%1_000_000 == 0 {
			b.Logf("up to event %d, making and storing one took %v", n+step, time.Since(began)/1_000_000)
			began = time.Now()
		}
	}
	sample := func() *writv1.Event { return samples[random.IntN(len(samples))] }
	for _, c := range []struct {
		name  string
		query func(*writv1.Event) *writv1.AuditQueryRequest
	}{
		{"decision", func(e *writv1.Event) *writv1.AuditQueryRequest {
			return &writv1.AuditQueryRequest{DecisionID: e.DecisionID}
		}},
		{"ticket", func(e *writv1.Event) *writv1.AuditQueryRequest { return &writv1.AuditQueryRequest{CapID: e.CapID} }},
		{"thread", func(e *writv1.Event) *writv1.AuditQueryRequest {
			return &writv1.AuditQueryRequest{ThreadID: e.ThreadID}
		}},
		{"since", func(e *writv1.Event) *writv1.AuditQueryRequest { return &writv1.AuditQueryRequest{Since: e.Time} }},
		{"latest denials", func(*writv1.Event) *writv1.AuditQueryRequest {
			return &writv1.AuditQueryRequest{Decision: writv1.Deny, NewestFirst: true}
		}},
		{"unsettled", func(*writv1.Event) *writv1.AuditQueryRequest { return &writv1.AuditQueryRequest{Unsettled: true} }},
	} {
		b.Run(c.name, func(b *testing.B) {
			defer reportCPU(b)()
			found := 0
			for b.Loop() {
				page, err := s.search(b.Context(), c.query(sample()))
				check(b, err)
				if len(page.Events) == 0 {
					b.Fatal("nothing was found")
				}
				found += len(page.Events)
			}
			b.ReportMetric(float64(found)/float64(b.N), "events/op")
		})
	}
	b.Run("prove", func(b *testing.B) {
		defer reportCPU(b)()
		for b.Loop() {
			s.mustProve(sample())
		}
	})
	b.Run("verify", func(b *testing.B) {
		defer reportCPU(b)()
		for b.Loop() {
			_, err := s.verify()
			check(b, err)
		}
	})
	b.Run("scan", func(b *testing.B) {
		defer reportCPU(b)()
		since := epoch.Add(writv1.Duration(max(size-100_000, 0)) * 10 * writv1.Millisecond)
		found := 0
		for b.Loop() {
			for _, err := range auditlog.Read(s.blocks).Events(b.Context(), &writv1.AuditQueryRequest{Since: since}) {
				check(b, err)
				found++
			}
		}
		b.ReportMetric(float64(found)/float64(b.N), "events/op")
	})
	if file, err := os.Stat(filepath.Join(source.Dir, "audit.db")); err == nil {
		b.Logf("the database has %d bytes for each event", file.Size()/int64(size))
	}
}
