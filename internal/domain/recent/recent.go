// Package recent is a map that forgets what has gone longest without use, so that a scan of any length fits in memory.
package recent

// Map keeps at least the Size entries that were used last, and at most twice as many. It is for one goroutine.
type Map[K comparable, V any] struct {
	Size       int
	young, old map[K]V
}

// Get counts as a use.
func (m *Map[K, V]) Get(key K) (V, bool) {
	value, found := m.young[key]
	if !found {
		value, found = m.old[key]
		if found {
			m.Put(key, value)
		}
	}
	return value, found
}

// Put adds or replaces an entry.
func (m *Map[K, V]) Put(key K, value V) {
	if m.young == nil || len(m.young) >= m.Size {
		m.old, m.young = m.young, map[K]V{}
	}
	m.young[key] = value
}

// Delete forgets an entry.
func (m *Map[K, V]) Delete(key K) {
	delete(m.young, key)
	delete(m.old, key)
}
