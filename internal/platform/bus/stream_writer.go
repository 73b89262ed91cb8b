package bus

import (
	"context"
	"sync"
	"time"
)

// Receipt returns nil once a stream has stored a message. After an error it may or may not have.
type Receipt func(context.Context) error

// StreamWriter appends messages to JetStream streams. Messages for one subject are stored in the order in which the
// writer got them, whichever method took them. Several may be stored joined end to end, as one, so their format must allow
// that; they are then stored or refused together. No method but Flush blocks.
type StreamWriter interface {
	// Send puts a message on its way at once.
	Send(subject string, body []byte) Receipt
	// SendSoon is Send for a message that nobody's answer waits for. It may be held for up to 10 ms, and is lost if the
	// process ends meanwhile, so it must be on disk elsewhere.
	SendSoon(subject string, body []byte) Receipt
	// Flush sends what is held for a subject, and waits until it is stored or refused.
	Flush(ctx context.Context, subject string)
}

// directWriter holds nothing back. It is a service's own, since another service's later message would pass a held one.
type directWriter struct{ bus *Bus }

func (w directWriter) Send(subject string, body []byte) Receipt {
	ack, err := w.bus.JetStream.PublishAsync(subject, body)
	return func(ctx context.Context) error {
		if err != nil {
			return err
		}
		select {
		case <-ack.Ok():
			return nil
		case err := <-ack.Err():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w directWriter) SendSoon(subject string, body []byte) Receipt { return w.Send(subject, body) }
func (w directWriter) Flush(context.Context, string)                {}

const (
	holdTime     = 10 * time.Millisecond
	maxHeldBytes = 256 << 10
)

// BufferedWriter is the StreamWriter of a process that has every service. Each stored message costs an fsync, so it holds
// those that can wait, and joins them with the next for their subject.
type BufferedWriter struct {
	direct directWriter

	mu sync.Mutex
	// buffers has each subject's latest, until it is stored.
	buffers map[string]*buffer
}

type buffer struct {
	body []byte
	sent bool
	err  error
	done chan struct{}
}

// NewBufferedWriter joins the bus by itself.
func NewBufferedWriter(config Config) (*BufferedWriter, error) {
	b, err := Connect(config, "journal")
	return &BufferedWriter{direct: directWriter{b}, buffers: map[string]*buffer{}}, err
}

// Close closes the writer's connections. What it still holds is dropped, and its receipts fail.
func (w *BufferedWriter) Close() { w.direct.bus.Close() }

// Send takes along whatever is held for the subject, in front of the message.
func (w *BufferedWriter) Send(subject string, body []byte) Receipt {
	w.mu.Lock()
	defer w.mu.Unlock()
	held := w.buffers[subject]
	if held == nil || held.sent {
		return w.direct.Send(subject, body)
	}
	held.body = append(held.body, body...)
	w.send(subject, held)
	return held.receipt
}

// SendSoon holds a message until another is sent for its subject, the buffer is full or its time is up.
func (w *BufferedWriter) SendSoon(subject string, body []byte) Receipt {
	w.mu.Lock()
	defer w.mu.Unlock()
	held := w.buffers[subject]
	if held == nil || held.sent {
		held = &buffer{done: make(chan struct{})}
		w.buffers[subject] = held
		time.AfterFunc(holdTime, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.send(subject, held)
		})
	}
	held.body = append(held.body, body...)
	if len(held.body) >= maxHeldBytes {
		w.send(subject, held)
	}
	return held.receipt
}

// Flush sends what is held for a subject, and waits until it is stored or refused.
func (w *BufferedWriter) Flush(ctx context.Context, subject string) {
	w.mu.Lock()
	held := w.buffers[subject]
	if held != nil {
		w.send(subject, held)
	}
	w.mu.Unlock()
	if held != nil {
		_ = held.receipt(ctx) // Its senders hear of a failure.
	}
}

func (w *BufferedWriter) send(subject string, held *buffer) {
	if held.sent {
		return
	}
	stored := w.direct.Send(subject, held.body)
	held.sent, held.body = true, nil
	go func() {
		held.err = stored(context.Background())
		close(held.done)
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.buffers[subject] == held {
			delete(w.buffers, subject)
		}
	}()
}

func (b *buffer) receipt(ctx context.Context) error {
	select {
	case <-b.done:
		return b.err
	case <-ctx.Done():
		return ctx.Err()
	}
}
