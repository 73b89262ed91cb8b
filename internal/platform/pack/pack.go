// Package pack lets requests that are made at the same moment share one message on the bus, and their replies
// another. A message costs more than a small request does. Nothing waits on a timer, a request that is alone
// travels as any client's would, and each request of a pack is admitted, decided and recorded by itself.
package pack

import (
	"context"
	"sync"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/writ/writ/pkg/api"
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
	bad := message.Header.Get(api.HeaderPack) != version || len(message.Data) == 0
	// The fields are counted as they are read, since a small message can hold a great many.
	for rest := message.Data; len(rest) > 0 && !bad; {
		if len(requests.Bodies) == MaxRequests {
			return nil, nil, writv1.TooLarge.Errorf("the pack has too many requests: the limit is %d", MaxRequests)
		}
		_, _, n := protowire.ConsumeField(rest)
		before := len(requests.Bodies)
		bad = n < 0 || requests.UnmarshalVTUnsafe(rest[:n]) != nil || len(requests.Bodies) == before
		rest = rest[max(n, 0):]
	}
	if bad {
		return nil, nil, writv1.InvalidRequest.Errorf("%s must be %s, and the body a binary Pack with a request in it and nothing else", api.HeaderPack, version)
	}
	n := len(requests.Bodies)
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
	r.pack.Bodies[place] = body
	if failed {
		r.pack.Failed = append(r.pack.Failed, uint32(place))
	}
	r.missing--
	if r.missing > 0 {
		return nil, false
	}
	all, _ = r.pack.MarshalVT() // Bytes always encode.
	return all, true
}
