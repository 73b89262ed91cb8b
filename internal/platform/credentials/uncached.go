package credentials

import (
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/proto/writv1"
)

// Uncached is a bus.Credentials that asks the issuer each time. It is for operations that are too rare to keep a cache for.
type Uncached struct{ Bus *bus.Bus }

// Live knows only of the admin of all scopes.
func (Uncached) Live(caller writv1.Caller) bool { return IsRoot(caller) }

// Check asks the issuer.
func (u Uncached) Check(caller writv1.Caller) error {
	noFence := func() error { return nil } // An empty cache has nothing stale in it.
	return Gate{Cache: NewCache(u.Bus), Fence: noFence}.Check(caller)
}
