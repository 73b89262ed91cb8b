package journal

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/writ/writ/internal/bus"
	"github.com/writ/writ/proto/writv1"
)

// Waiting is how long a scope's oldest batch has been in the journal, or zero if it has none there.
func Waiting(ctx context.Context, b *bus.Bus, scope writv1.Scope) (writv1.Duration, error) {
	stream, err := b.JetStream.Stream(ctx, Stream)
	if err != nil {
		return 0, err
	}
	oldest, err := stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(subjectPrefix+scope.Subject()))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return max(writv1.For(time.Since(oldest.Time)), 0), nil
}
