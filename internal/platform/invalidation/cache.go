package invalidation

import (
	"sync"
	"sync/atomic"

	"github.com/writ/writ/proto/writv1"
)

// ScopeCache holds one value per scope until a change names the scope. Set the exported fields first.
type ScopeCache[V any] struct {
	// Load reads the value from its owner. A failure is not kept.
	Load func(writv1.Scope) (V, error)
	// Named picks the scopes that a change makes stale.
	Named func(*writv1.Invalidation) []writv1.Scope

	// loads maps a scope to a *load[V]. Forgetting one that is under way keeps later callers from joining it.
	loads sync.Map
}

type load[V any] struct {
	result func() (V, error)
	// loaded is set once result has succeeded.
	loaded atomic.Bool
}

// Get gives the scope's value, which is as fresh as the last fence.
func (c *ScopeCache[V]) Get(scope writv1.Scope) (V, error) {
	entry, ok := c.loads.Load(scope)
	if !ok {
		entry, _ = c.loads.LoadOrStore(scope, &load[V]{result: sync.OnceValues(func() (V, error) { return c.Load(scope) })})
	}
	l := entry.(*load[V])
	value, err := l.result()
	if err != nil {
		c.loads.CompareAndDelete(scope, entry)
	} else if !l.loaded.Load() {
		l.loaded.Store(true)
	}
	return value, err
}

// Peek is Get for a caller that cannot wait for a load.
func (c *ScopeCache[V]) Peek(scope writv1.Scope) (value V, cached bool) {
	entry, ok := c.loads.Load(scope)
	if !ok || !entry.(*load[V]).loaded.Load() {
		return value, false
	}
	value, _ = entry.(*load[V]).result()
	return value, true
}

// Forget is what a Follower calls.
func (c *ScopeCache[V]) Forget(change *writv1.Invalidation) {
	if change == nil {
		c.loads.Clear()
	}
	for _, scope := range c.Named(change) {
		c.loads.Delete(scope)
	}
}
