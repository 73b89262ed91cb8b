// Package journal is the stream that carries every service's events to the audit service. Each message is a
// writv1.JournalMessage. It may arrive more than once, and is removed when the audit service acknowledges it.
package journal

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/proto/writv1"
)

// Stream is the journal's name in JetStream.
const Stream = "journal"

const subjectPrefix = "journal.v1."

// Journal appends events.
type Journal struct {
	bus   *bus.Bus
	limit int64
	// failedAt is when JetStream last answered a write with an error of its own, or zero if it has stored one since.
	failedAt atomic.Int64
	// allowances maps a scope to its *allowance.
	allowances sync.Map
}

// Open creates the stream if need be.
func Open(ctx context.Context, b *bus.Bus) (*Journal, error) {
	// JetStream meets a lower limit by deleting the oldest batches, so it is lowered only while few are waiting.
	limit := b.MaxBacklog
	if stream, err := b.JetStream.Stream(ctx, Stream); err == nil {
		if info := stream.CachedInfo(); info.State.Msgs > uint64(limit)/2 {
			limit = max(limit, info.Config.MaxMsgsPerSubject)
			if info.Config.MaxMsgsPerSubject <= 0 {
				limit = math.MaxInt64 // An operator has lifted it.
			}
		}
	} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, fmt.Errorf("reading the journal: %w", err)
	}
	_, err := b.JetStream.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: Stream, Subjects: []string{subjectPrefix + ">"}, Replicas: b.Replicas,
		Storage: jetstream.FileStorage, Retention: jetstream.WorkQueuePolicy,
		MaxMsgsPerSubject: limit, Discard: jetstream.DiscardNew, DiscardNewPerSubject: true,
	})
	if err != nil {
		return nil, fmt.Errorf("creating the journal: %w", err)
	}
	j := &Journal{bus: b, limit: limit}
	b.Monitor.Check(b.Service()+" journal", 0, j.storing)
	// Every service that writes reports these, so that they are there when the audit service is not.
	j.gauge("writ_journal_batches", "Batches of events that are not yet in the audit log.", func(state jetstream.StreamState) float64 { return float64(state.Msgs) })
	j.gauge("writ_audit_lag_seconds", "The age of the oldest of those batches.", func(state jetstream.StreamState) float64 {
		if state.Msgs == 0 {
			return 0
		}
		return time.Since(state.FirstTime).Seconds()
	})
	return j, nil
}

// failureMemory is how long a failed write keeps a service that writes nothing more from being ready.
const failureMemory = 30 * writv1.Second

func (j *Journal) storing(context.Context) error {
	if writv1.Now() < writv1.Time(j.failedAt.Load()).Add(failureMemory) {
		return errors.New("NATS refuses to store the journal's messages")
	}
	return nil
}

func (j *Journal) gauge(name, help string, read func(jetstream.StreamState) float64) {
	j.bus.Monitor.Gauge(name, help, func(ctx context.Context) (float64, error) {
		stream, err := j.bus.JetStream.Stream(ctx, Stream)
		if err != nil {
			return 0, err
		}
		return read(stream.CachedInfo().State), nil
	})
}

// Record returns nil once the events are on disk. After an error they may or may not be.
func (j *Journal) Record(ctx context.Context, scope writv1.Scope, events ...*writv1.Event) error {
	for _, batch := range Pack(scope, events) {
		if err := j.Send(batch)(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Send puts a batch on its way, after every batch sent before it.
func (j *Journal) Send(batch *writv1.EventBatch) bus.Receipt {
	return j.post(j.bus.Writer.Send, batch)
}

// Forward is Send for a batch that is on disk elsewhere, and so can wait to share a message.
func (j *Journal) Forward(batch *writv1.EventBatch) bus.Receipt {
	return j.post(j.bus.Writer.SendSoon, batch)
}

func subject(scope writv1.Scope) string { return subjectPrefix + scope.Subject() }

func (j *Journal) post(by func(string, []byte) bus.Receipt, batch *writv1.EventBatch) bus.Receipt {
	scope := batch.Scope
	body, _ := (&writv1.JournalMessage{Batches: []*writv1.EventBatch{batch}}).MarshalVT() // Text and bytes always encode.
	if err := j.spend(scope, len(body)); err != nil {
		return func(context.Context) error { return err }
	}
	stored := by(subject(scope), body)
	return func(ctx context.Context) error {
		err := stored(ctx)
		if err == nil {
			j.failedAt.Store(0)
			return nil
		}
		refused, answered := errors.AsType[*jetstream.APIError](err)
		if answered && strings.Contains(refused.Description, "maximum messages per subject") {
			return writv1.Overloaded.Errorf("%s has %d batches of events that are not yet in the audit log, which is the limit", scope, j.limit)
		}
		if answered {
			j.failedAt.Store(int64(writv1.Now()))
		}
		return writv1.Unavailable.Errorf("the journal did not take the record: %v", err)
	}
}
