package pack

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/writ/writ/internal/platform/batch"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// Sender packs the requests of one connection. A request waits only for goroutines that are ready to run, such as
// those that were just answered: never for a timer, or for the reply to another.
type Sender struct {
	send func(*nats.Msg) ([]byte, error)

	mu      sync.Mutex
	waiting map[route][]*call
	// gathering counts the goroutines that are about to look at waiting. The last of them sends it.
	gathering int
	// passed counts those that left it to another, which must not go on for ever.
	passed int
}

const maxPassed = 4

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
	// asleep is done when the caller runs again.
	asleep sync.WaitGroup
}

// NewSender takes the function that sends a message once and gives the reply's body, or a failure, in bounded time.
func NewSender(send func(*nats.Msg) ([]byte, error)) *Sender {
	return &Sender{send: send, waiting: map[route][]*call{}}
}

// Request gives the body of the reply to a request that Fits.
func (s *Sender) Request(ctx context.Context, subject string, encoding api.Encoding, body []byte) ([]byte, error) {
	c := &call{ctx: ctx, body: body, done: make(chan struct{})}
	c.asleep.Add(1)
	defer c.asleep.Done()
	s.add(route{subject, encoding}, c)
	select {
	case <-c.done:
		return c.body, c.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *Sender) add(to route, c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting[to] = append(s.waiting[to], c)
	if len(s.waiting[to]) == MaxRequests {
		s.dispatch(to)
	} else if s.gathering == 0 {
		s.gathering++
		batch.Go(s.gather)
	}
}

func (s *Sender) gather() {
	runtime.Gosched()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gathering--
	if s.gathering > 0 && s.passed < maxPassed {
		s.passed++
		return
	}
	s.passed = 0
	for to := range s.waiting {
		s.dispatch(to)
	}
}

func (s *Sender) dispatch(to route) {
	calls := s.waiting[to]
	delete(s.waiting, to)
	batch.Go(func() {
		calls = s.exchange(to, calls)
		s.mu.Lock()
		s.gathering++
		s.mu.Unlock()
		for _, c := range calls {
			close(c.done)
		}
		for _, c := range calls {
			c.asleep.Wait()
		}
		s.gather()
	})
}

// exchange sends the calls that are still wanted, and gives them with their replies.
func (s *Sender) exchange(to route, calls []*call) []*call {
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
	return calls
}

func (s *Sender) exchangePack(message *nats.Msg, calls []*call) {
	bodies, replies := make([][]byte, len(calls)), writv1.Pack{}
	for i, c := range calls {
		bodies[i] = c.body
	}
	Fill(message, bodies)
	body, err := s.send(message)
	replies.Bodies = bodies[:0]
	if err == nil && (replies.UnmarshalVTUnsafe(body) != nil || len(replies.Bodies) != len(calls)) {
		err = writv1.Unavailable.Errorf("the answer did not come from writ")
	}
	for i, c := range calls {
		c.body, c.err = nil, err
		if err == nil && slices.Contains(replies.Failed, uint32(i)) {
			c.err = api.DecodeFailure(replies.Bodies[i])
		} else if err == nil {
			c.body = replies.Bodies[i]
		}
	}
}
