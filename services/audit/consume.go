package audit

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/bus"
	"github.com/writ/writ/internal/journal"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

const (
	// gatherTime and gatherBytes bound what one transaction takes. Nobody's call waits for the log.
	gatherTime  = 30 * time.Millisecond
	gatherBytes = 1 << 20
	// takeover is about how long the journal waits for an instance that has died.
	takeover   = 4 * time.Second
	retryPause = 250 * time.Millisecond
	// errConsumerExists is JetStream's refusal of a second consumer on a work queue.
	errConsumerExists jetstream.ErrorCode = 10099
)

// consume moves the journal into the log until ctx ends. A work queue admits one consumer, so one instance does
// this at a time. Each turn has a consumer of its own, which begins with the oldest batch that was never
// acknowledged: after a failure the log goes on in the journal's order, not behind a redelivery timer.
func (s *Service) consume(ctx context.Context) {
	for pause := retryPause; ctx.Err() == nil; {
		began := time.Now()
		err := s.bus.Guard(func() error { return s.takeTurn(ctx) })
		refusal, refused := errors.AsType[*jetstream.APIError](err)
		standingBy := refused && refusal.ErrorCode == errConsumerExists
		if pause = min(2*pause, takeover); standingBy || time.Since(began) > takeover {
			pause = retryPause
		}
		if !standingBy && ctx.Err() == nil {
			s.bus.Log.Error().Err(err).Msg("events wait in the journal")
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (s *Service) takeTurn(ctx context.Context) error {
	name := "audit-" + rand.Text()
	// The consumer may exist even if the request to create it fails.
	defer s.release(ctx, name)
	creating, cancel := context.WithTimeout(ctx, bus.Timeout)
	defer cancel()
	consumer, err := s.bus.JetStream.CreateConsumer(creating, journal.Stream, jetstream.ConsumerConfig{
		Name: name, AckPolicy: jetstream.AckExplicitPolicy, AckWait: takeover, MaxAckPending: 16384,
		InactiveThreshold: takeover / 2, MemoryStorage: true, Replicas: s.bus.Replicas,
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(3*api.MaxMessageBytes), jetstream.PullExpiry(takeover), jetstream.PullHeartbeat(takeover/2))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for w := newWriter(s.db); ; {
		taken, batches, err := s.gather(ctx, messages)
		if err != nil {
			return err
		}
		if err := w.store(ctx, batches, writv1.Now()); err != nil {
			return err
		}
		for _, message := range taken {
			if err := message.Ack(); err != nil {
				return err
			}
		}
		for _, batch := range batches {
			s.streams.wake(batch.Scope)
		}
	}
}

// release lets another instance begin at once. If it fails, the consumer expires.
func (s *Service) release(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if s.bus.Services.IsConnected() {
		_ = s.bus.JetStream.DeleteConsumer(ctx, journal.Stream, name)
	}
}

// gather waits for a message, and takes those that follow it closely.
func (s *Service) gather(ctx context.Context, messages jetstream.MessagesContext) (taken []jetstream.Msg, batches []*writv1.EventBatch, err error) {
	wait := ctx
	for size := 0; size < gatherBytes; {
		message, err := messages.Next(jetstream.NextContext(wait))
		if err != nil && wait.Err() != nil && ctx.Err() == nil {
			break
		} else if err != nil {
			return nil, nil, err
		}
		batch, err := decodeBatch(message.Data())
		if err != nil {
			s.bus.Log.Error().Err(err).Str("subject", message.Subject()).Msg("a message that is not a batch of events stays in the journal")
			_ = message.NakWithDelay(time.Hour) // Otherwise it comes back sooner.
			continue
		}
		if len(taken) == 0 {
			var cancel context.CancelFunc
			wait, cancel = context.WithTimeout(ctx, gatherTime)
			defer cancel()
		}
		taken, batches, size = append(taken, message), append(batches, batch), size+len(message.Data())
	}
	return taken, batches, nil
}

func decodeBatch(data []byte) (*writv1.EventBatch, error) {
	batch := &writv1.EventBatch{}
	if err := proto.Unmarshal(data, batch); err != nil {
		return nil, err
	}
	if batch.BatchID == "" {
		return nil, errors.New("it has no batch_id")
	}
	_, err := writv1.ParseScope(string(batch.Scope))
	return batch, err
}
