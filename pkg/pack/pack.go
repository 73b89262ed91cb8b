// Package pack lets requests that are made at the same moment share one message on the bus, and their replies
// another. A message costs more than a small request does. Nothing waits on a timer, a request that is alone
// travels as any client's would, and each request of a pack is admitted, decided and recorded by itself.
package pack

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/trace"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/batch"
	"github.com/writ/writ/proto/writv1"
)

// MaxRequests is the most that one pack holds.
const MaxRequests = 64

// maxBody keeps a pack, and its replies, far below the limit on a message.
const maxBody = 8 << 10

// Fits reports whether a request may share a message. One that is traced needs headers of its own.
func Fits(ctx context.Context, op *api.Spec, body []byte) bool {
	return op.Packs && len(body) <= maxBody && !trace.SpanContextFromContext(ctx).IsValid()
}

// Sender packs the requests of one connection.
type Sender struct {
	send  func(*nats.Msg) ([]byte, error)
	queue batch.Queue[route, *call]
}

type route struct {
	subject  string
	encoding api.Encoding
}

// call holds the request's body until done is closed, and the reply's after that.
type call struct {
	ctx  context.Context
	body []byte
	err  error
	done chan struct{}
}

// NewSender takes the function that sends a message once and gives the reply's body, or a failure, in bounded time.
func NewSender(send func(*nats.Msg) ([]byte, error)) *Sender {
	s := &Sender{send: send}
	s.queue = batch.Queue[route, *call]{Overlap: math.MaxInt, MaxSize: MaxRequests, Handle: s.exchange}
	return s
}

// Request gives the body of the reply to a request that Fits.
func (s *Sender) Request(ctx context.Context, subject string, encoding api.Encoding, body []byte) ([]byte, error) {
	c := &call{ctx: ctx, body: body, done: make(chan struct{})}
	s.queue.Add(route{subject, encoding}, c, 1)
	select {
	case <-c.done:
		return c.body, c.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *Sender) exchange(to route, calls []*call) {
	calls = slices.DeleteFunc(calls, func(c *call) bool { return c.ctx.Err() != nil })
	message := &nats.Msg{Subject: to.subject, Header: to.encoding.Header()}
	switch len(calls) {
	case 0:
	case 1:
		message.Data = calls[0].body
		calls[0].body, calls[0].err = s.send(message)
	default:
		s.exchangePack(message, calls)
	}
	for _, c := range calls {
		close(c.done)
	}
}

func (s *Sender) exchangePack(message *nats.Msg, calls []*call) {
	bodies, replies := make([][]byte, len(calls)), writv1.Pack{}
	for i, c := range calls {
		bodies[i] = c.body
	}
	Fill(message, bodies)
	body, err := s.send(message)
	if replies.Bodies = bodies[:0]; err == nil && (replies.UnmarshalVTUnsafe(body) != nil || len(replies.Bodies) != len(calls)) {
		err = writv1.Unavailable.Errorf("the answer did not come from writ")
	}
	for i, c := range calls {
		if c.body, c.err = nil, err; err == nil && slices.Contains(replies.Failed, uint32(i)) {
			c.err = api.DecodeFailure(replies.Bodies[i])
		} else if err == nil {
			c.body = replies.Bodies[i]
		}
	}
}

const version = "1"

// Fill makes a message a pack of requests.
func Fill(message *nats.Msg, bodies [][]byte) {
	if message.Header == nil {
		message.Header = nats.Header{}
	}
	message.Header.Set(api.HeaderPack, version)
	message.Data, _ = (&writv1.Pack{Bodies: bodies}).MarshalVT() // Bytes always encode.
}

// Open gives the requests in a message that has the pack's header, and the place for their replies.
func Open(op *api.Spec, message *nats.Msg) ([][]byte, *Replies, error) {
	var requests writv1.Pack
	if !op.Packs {
		return nil, nil, writv1.InvalidRequest.Errorf("%s does not take packs", op.Name)
	}
	if len(message.Data) > MaxRequests*(maxBody+8) {
		return nil, nil, writv1.TooLarge.Errorf("a pack holds %d requests of %d KiB", MaxRequests, maxBody>>10)
	}
	if message.Header.Get(api.HeaderPack) != version || requests.UnmarshalVTUnsafe(message.Data) != nil || len(requests.Bodies) == 0 {
		return nil, nil, writv1.InvalidRequest.Errorf("%s must be %s, and the body a binary Pack with a request in it", api.HeaderPack, version)
	}
	n := len(requests.Bodies)
	if n > MaxRequests {
		return nil, nil, writv1.TooLarge.Errorf("the pack has %d requests and the limit is %d", n, MaxRequests)
	}
	return requests.Bodies, &Replies{missing: n, pack: writv1.Pack{Bodies: make([][]byte, n)}}, nil
}

// Replies collects the replies to one pack.
type Replies struct {
	mu      sync.Mutex
	missing int
	pack    writv1.Pack
}

// Put takes one request's reply. With the last of them it gives the body that holds them all.
func (r *Replies) Put(place int, body []byte, failed bool) (all []byte, last bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pack.Bodies[place] = body; failed {
		r.pack.Failed = append(r.pack.Failed, uint32(place))
	}
	if r.missing--; r.missing > 0 {
		return nil, false
	}
	all, _ = r.pack.MarshalVT() // Bytes always encode.
	return all, true
}
