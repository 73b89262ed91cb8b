package learn_test

import (
	"flag"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/writ/writ/internal/cli/learn"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

var logEvents = flag.Int("events", 100_000, "the size of the benchmark's log")

// fill logs whole tasks: a thread, a ticket, some settled calls and the end. Threads and tickets are the issuer's own.
func (r *rig) fill(events int) {
	const callers, calls = 64, 20
	var group sync.WaitGroup
	for range callers {
		group.Go(func() {
			for range events / callers / (3 + 2*calls) {
				thread, ticket := r.ticket()
				var task []*writv1.Event
				for range calls {
					call := allowed(thread, ticket.CapID, "read")
					task = append(task, call, &writv1.Event{
						EventID: writv1.NewEventID(), Kind: writv1.EventSettled, Time: call.Time, Caller: call.Caller, ThreadID: thread,
						CapID: call.CapID, UserID: call.UserID, DecisionID: call.DecisionID, Outcome: writv1.OutcomeSucceeded,
					})
				}
				r.must(r.journal.Record(r.Context(), rigScope, task...))
				do(r, api.ThreadEnd, &writv1.ThreadRequest{ThreadID: thread})
			}
		})
	}
	group.Wait()
}

// BenchmarkScans reads over HTTP, as the commands do. Its heap includes the services'.
func BenchmarkScans(b *testing.B) {
	const yaml = office + "  - {id: level, effect: deny, actions: [read], when: [user.level > 3]}\n"
	r := newRig(b, yaml)
	r.fill(*logEvents)
	past := r.past()
	size := do(r, api.AuditQuery, &writv1.AuditQueryRequest{Limit: 1}).LogSize
	replay := func(yaml string) func(learn.Past) error {
		draft := edited(b, yaml)
		return func(p learn.Past) error { _, err := p.Replay(b.Context(), draft, nil); return err }
	}
	for _, job := range []struct {
		name string
		run  func(learn.Past) error
	}{
		{"replay", replay(yaml)},
		{"replay changing all", replay(yaml + "  - {id: new, effect: confirm, actions: [read]}")},
		{"replay with records", replay(yaml + "  - {id: new, effect: confirm, actions: [read], when: [record.succeeded < 20]}")},
		{"suggest", func(p learn.Past) error {
			_, err := p.Suggest(b.Context(), map[string]string{"policy.yaml": yaml})
			return err
		}},
		{"doctor", func(p learn.Past) error {
			_, err := p.Doctor(b.Context(), learn.Standards{MaxLife: writv1.Hour})
			return err
		}},
	} {
		b.Run(job.name, func(b *testing.B) {
			var peak uint64
			var sampled time.Time
			past.Progress = func(int64, int64) {
				if time.Since(sampled) > 100*time.Millisecond {
					var memory runtime.MemStats
					runtime.ReadMemStats(&memory)
					peak, sampled = max(peak, memory.HeapAlloc), time.Now()
				}
			}
			for b.Loop() {
				if err := job.run(past); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(size)*float64(b.N)/b.Elapsed().Seconds(), "events/s")
			b.ReportMetric(float64(peak>>20), "peak-heap-MiB")
		})
	}
}
