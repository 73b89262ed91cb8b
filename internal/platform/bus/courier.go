package bus

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	holdTime     = 10 * time.Millisecond
	maxHeldBytes = 256 << 10
)

// Receipt returns nil once a stream has stored a message. After an error it may or may not have.
type Receipt func(context.Context) error

// Courier takes messages to streams in the order in which it got them. Each costs an fsync, so a courier that all
// services share holds those that nobody waits for, and joins them end to end with the next for their subject.
// One that is not shared cannot, since another service's later message would pass them.
type Courier struct {
	bus    *Bus
	shared bool

	mu sync.Mutex
	// parcels has each subject's latest parcel, until it is stored.
	parcels map[string]*parcel
}

type parcel struct {
	body []byte
	sent bool
	err  error
	done chan struct{}
}

// SharedCourier makes the courier for a process that no other service can join.
func SharedCourier(config Config) (*Courier, error) {
	b, err := Connect(config, "courier")
	return &Courier{bus: b, shared: true, parcels: map[string]*parcel{}}, err
}

// Close closes a shared courier's connections. What it still holds is dropped, and its receipts fail.
func (c *Courier) Close() { c.bus.Close() }

// Send puts a message on its way, behind whatever is held for its subject.
func (c *Courier) Send(subject string, body []byte) Receipt {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.parcels[subject]
	if p == nil || p.sent {
		return c.publish(subject, body)
	}
	p.body = append(p.body, body...)
	c.dispatch(subject, p)
	return p.receipt
}

// Holds reports whether Hold may be used.
func (c *Courier) Holds() bool { return c.shared }

// Hold is Send for a message that can wait a moment.
func (c *Courier) Hold(subject string, body []byte) Receipt {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.parcels[subject]
	if p == nil || p.sent {
		p = &parcel{done: make(chan struct{})}
		c.parcels[subject] = p
		time.AfterFunc(holdTime, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.dispatch(subject, p)
		})
	}
	if p.body = append(p.body, body...); len(p.body) >= maxHeldBytes {
		c.dispatch(subject, p)
	}
	return p.receipt
}

// Flush sends what is held for a subject, and waits until it is stored or refused.
func (c *Courier) Flush(ctx context.Context, subject string) {
	c.mu.Lock()
	p := c.parcels[subject]
	if p != nil {
		c.dispatch(subject, p)
	}
	c.mu.Unlock()
	if p != nil {
		_ = p.receipt(ctx) // Its senders hear of a failure.
	}
}

func (c *Courier) dispatch(subject string, p *parcel) {
	if p.sent {
		return
	}
	stored := c.publish(subject, p.body)
	p.sent, p.body = true, nil
	go func() {
		p.err = stored(context.Background())
		close(p.done)
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.parcels[subject] == p {
			delete(c.parcels, subject)
		}
	}()
}

func (p *parcel) receipt(ctx context.Context) error {
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Courier) publish(subject string, body []byte) Receipt {
	ack, err := c.bus.JetStream.PublishAsync(subject, body)
	return func(ctx context.Context) error {
		if err != nil {
			return err
		}
		return awaitAck(ctx, ack)
	}
}

func awaitAck(ctx context.Context, ack jetstream.PubAckFuture) error {
	select {
	case <-ack.Ok():
		return nil
	case err := <-ack.Err():
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
