package gateway

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/writ/writ/internal/platform/memory"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// roomPatience is how long a large body waits for memory.
const roomPatience = 10 * time.Second

// room is the memory for large bodies, and for those that the gateway decodes itself.
type room struct{ bodies, decoded *memory.Budget }

func newRoom() room {
	return room{
		bodies:  memory.NewBudget(api.MaxBodiesBytes, api.MaxCallerBodiesBytes),
		decoded: memory.NewBudget(api.MaxDecodedBytes, api.MaxDecodedBytes/2),
	}
}

// body is a request's body, and the memory that is reserved for it until close.
type body struct {
	bytes    []byte
	releases []func()
}

func (b *body) reserve(ctx context.Context, from *memory.Budget, caller writv1.Caller, size int) error {
	ctx, cancel := context.WithTimeout(ctx, roomPatience)
	defer cancel()
	release, err := from.Reserve(ctx, caller, size)
	if err == nil {
		b.releases = append(b.releases, release)
	}
	return err
}

func (b *body) close() {
	for _, release := range b.releases {
		release()
	}
	*b = body{}
}

// read leaves a large body with the sender until there is room for all of it.
func (b *body) read(r *http.Request, in room, caller writv1.Caller, limit int) error {
	if r.ContentLength > int64(limit) {
		return tooLarge(limit)
	}
	size := int(r.ContentLength)
	if size < 0 || size > api.LargeBodyBytes {
		start := min(limit, api.LargeBodyBytes)
		if err := b.fill(r, start); err != nil || len(b.bytes) <= start {
			return err
		}
		if size < 0 {
			size = limit
		}
		if err := b.reserve(r.Context(), in.bodies, caller, size); err != nil {
			return err
		}
	}
	err := b.fill(r, size)
	if len(b.bytes) > limit {
		return tooLarge(limit)
	}
	return err
}

// fill reads to the end, or until the body is longer than size.
func (b *body) fill(r *http.Request, size int) error {
	buffer := bytes.NewBuffer(b.bytes)
	if r.ContentLength >= 0 {
		buffer.Grow(size - len(b.bytes) + bytes.MinRead)
	}
	_, err := buffer.ReadFrom(io.LimitReader(r.Body, int64(size+1-len(b.bytes))))
	b.bytes = buffer.Bytes()
	if err != nil {
		return writv1.InvalidRequest.Errorf("the body could not be read: %v", err)
	}
	return nil
}

// readToDecode is read for a body that the gateway decodes itself.
func (b *body) readToDecode(r *http.Request, in room, caller writv1.Caller) error {
	if err := b.read(r, in, caller, api.MaxMessageBytes); err != nil {
		return err
	}
	if cost := memory.Decoded(b.bytes); cost > api.LargeRequestBytes {
		return b.reserve(r.Context(), in.decoded, caller, cost)
	}
	return nil
}

func tooLarge(limit int) error {
	if limit < 1<<20 {
		return writv1.TooLarge.Errorf("the body is over this operation's limit of %d KiB", limit>>10)
	}
	return writv1.TooLarge.Errorf("the body is over the limit of %d MiB; a call's arguments may have 4 MiB, and a bundle 32 MiB", limit>>20)
}

// failUnread answers at once, and then discards the rest of the body: a client that is still sending would otherwise
// see the connection reset, and not the answer.
func failUnread(w http.ResponseWriter, r *http.Request, err error) {
	response := http.NewResponseController(w)
	_ = response.EnableFullDuplex() // HTTP/2 always is.
	if r.ContentLength > api.MaxBundleRequestBytes {
		w.Header().Set("Connection", "close")
	}
	fail(w, err)
	if response.Flush() == nil {
		_, _ = io.CopyN(io.Discard, r.Body, 2*api.MaxBundleRequestBytes)
	}
}
