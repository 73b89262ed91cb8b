package pack

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// echo answers an even number with itself, and fails an odd one.
func echo(body []byte) (reply []byte, failed bool) {
	if body[len(body)-1]%2 == 0 {
		return body, false
	}
	return api.EncodeFailure(&writv1.Failure{Code: writv1.NotFound, Message: string(body)}), true
}

func TestEveryCallerGetsItsOwnReply(t *testing.T) {
	var packs atomic.Int64
	s := NewSender(func(message *nats.Msg) (all []byte, err error) {
		if message.Header.Get(api.HeaderPack) == "" {
			if reply, failed := echo(message.Data); failed {
				return nil, api.DecodeFailure(reply)
			}
			return message.Data, nil
		}
		packs.Add(1)
		bodies, replies, err := Open(api.Verify.Spec, message)
		for i := len(bodies) - 1; i >= 0; i-- {
			reply, failed := echo(bodies[i])
			all, _ = replies.Put(i, reply, failed)
		}
		return all, err
	})
	var callers sync.WaitGroup
	for i := range 5000 {
		callers.Go(func() {
			sent := strconv.Itoa(i)
			reply, err := s.Request(t.Context(), "subject", api.JSON, []byte(sent))
			if i%2 == 0 && (err != nil || string(reply) != sent) || i%2 == 1 && (!errors.Is(err, writv1.NotFound) || writv1.AsFailure(err).Message != sent) {
				t.Errorf("%s got %q, %v", sent, reply, err)
			}
		})
	}
	callers.Wait()
	if packs.Load() == 0 {
		t.Error("no requests shared a message")
	}
}

func TestAWrongAnswerFailsThePackAndACancelledRequestIsNotSent(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	var calls []*call
	for _, ctx := range []context.Context{t.Context(), cancelled, t.Context()} {
		calls = append(calls, &call{ctx: ctx, body: []byte("0"), done: make(chan struct{})})
	}
	first, last := calls[0], calls[2]
	NewSender(func(message *nats.Msg) ([]byte, error) {
		if bodies, _, err := Open(api.Verify.Spec, message); len(bodies) != 2 {
			t.Errorf("the pack has %q, %v", bodies, err)
		}
		return (&writv1.Pack{Bodies: [][]byte{[]byte("0")}}).MarshalVT()
	}).exchange(route{}, calls)
	if !errors.Is(first.err, writv1.Unavailable) || !errors.Is(last.err, writv1.Unavailable) || first.body != nil {
		t.Errorf("one reply to two requests gave %q, %v and %v", first.body, first.err, last.err)
	}
}

func TestARequestLeavesThoughOthersAreAlwaysGathering(t *testing.T) {
	s := NewSender(func(message *nats.Msg) ([]byte, error) { return message.Data, nil })
	s.gathering = 2 + maxPassed
	lone := &call{ctx: t.Context(), body: []byte("0"), done: make(chan struct{})}
	s.add(route{}, lone)
	for range 1 + maxPassed {
		s.gather()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) > 0 {
		t.Error("the request still waits")
	}
}

func FuzzOpen(f *testing.F) {
	f.Add([]byte("\n\x02{}\n\x00"))
	f.Add([]byte("\n\x00\x12\x01\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		bodies, _, err := Open(api.Verify.Spec, &nats.Msg{Data: data, Header: nats.Header{api.HeaderPack: {version}}})
		var whole writv1.Pack
		if err == nil && (len(bodies) == 0 || len(bodies) > MaxRequests || whole.UnmarshalVTUnsafe(data) != nil || !proto.Equal(&whole, &writv1.Pack{Bodies: bodies})) {
			t.Errorf("opened %q as %q", data, bodies)
		}
	})
}
