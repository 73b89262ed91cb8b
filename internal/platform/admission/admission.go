// Package admission ends a request that waits once its credential is no longer good.
package admission

import (
	"context"
	"errors"
	"time"

	"github.com/writ/writ/proto/writv1"
)

// recheck is how often a request is admitted again. With the gateway's cache of tokens, it ends the requests of
// a revoked credential within a second.
const recheck = 250 * time.Millisecond

// While gives a context that also ends, with that as its cause, once admit fails as unauthenticated. Any other
// failure says nothing about the credential, so the request goes on. The caller must see to it that ctx ends.
func While(ctx context.Context, admit func(context.Context) error) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(recheck):
			}
			if err := admit(ctx); errors.Is(err, writv1.Unauthenticated) {
				cancel(err)
			}
		}
	}()
	return ctx
}
