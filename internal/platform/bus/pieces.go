package bus

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/writ/writ/pkg/api"
)

// Between services, a body that no message can hold travels in pieces. The message carries the first, and its
// header names a subject that gives the next on each request, until an empty one.
const (
	headerMore = "Writ-More"
	pieceBytes = api.MaxMessageBytes - 4096
)

func (b *Bus) split(message *nats.Msg) error {
	if len(message.Data) <= pieceBytes {
		return nil
	}
	rest := message.Data[pieceBytes:]
	sub, err := b.Services.Subscribe(b.Services.NewInbox(), func(next *nats.Msg) {
		piece := rest[:min(len(rest), pieceBytes)]
		rest = rest[len(piece):]
		if len(rest) == 0 {
			rest = nil
		}
		_ = next.Respond(piece) // The receiver times out.
	})
	if err != nil {
		return err
	}
	time.AfterFunc(6*Timeout, func() { _ = sub.Unsubscribe() })
	if message.Header == nil {
		message.Header = nats.Header{}
	}
	message.Header.Set(headerMore, sub.Subject)
	message.Data = message.Data[:pieceBytes]
	return nil
}

func (b *Bus) join(ctx context.Context, message *nats.Msg) error {
	for more := message.Header.Get(headerMore); more != ""; {
		piece, err := b.Services.RequestWithContext(ctx, more, nil)
		if err != nil || len(piece.Data) == 0 {
			return err
		}
		message.Data = append(message.Data, piece.Data...)
	}
	return nil
}
