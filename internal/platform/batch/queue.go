// Package batch groups whatever work is waiting, with no timer: one item alone is handled at once, and items
// that arrive meanwhile form the next batch.
package batch

import (
	"runtime"
	"sync"
	"time"
)

// Queue batches the items of each key apart, so that one key's work does not wait for another's.
// Set the exported fields before the first Add.
type Queue[K comparable, T any] struct {
	// Overlap is how many batches of one key may be handled at a time.
	Overlap int
	// Stalled is how long the latest batch must have run before another starts beside it. Each batch has a
	// fixed cost, so overlapping quick ones only makes them smaller.
	Stalled time.Duration
	// MaxSize bounds the sum of the sizes in a batch. An item that is larger forms a batch alone.
	MaxSize int
	// Handle must not panic.
	Handle func(K, []T)

	mu    sync.Mutex
	lanes map[K]*lane[T]
}

type lane[T any] struct {
	items   []T
	sizes   []int
	running int
	began   time.Time
	// starting is set while a new worker has yet to take its first batch, which items added meanwhile will join.
	starting bool
}

// Add queues an item. It never blocks.
func (q *Queue[K, T]) Add(key K, item T, size int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lanes[key]
	if l == nil {
		if q.lanes == nil {
			q.lanes = map[K]*lane[T]{}
		}
		l = &lane[T]{}
		q.lanes[key] = l
	}
	l.items, l.sizes = append(l.items, item), append(l.sizes, size)
	if l.running < q.Overlap && !l.starting && (l.running == 0 || time.Since(l.began) >= q.Stalled) {
		l.running++
		l.starting = true
		Go(func() { q.work(key, l) })
	}
}

// work yields before it takes a batch, so that goroutines which are ready to add to it can.
func (q *Queue[K, T]) work(key K, l *lane[T]) {
	runtime.Gosched()
	q.mu.Lock()
	defer q.mu.Unlock()
	l.starting = false
	for len(l.items) > 0 {
		n, size := 1, l.sizes[0]
		for ; n < len(l.items) && size+l.sizes[n] <= q.MaxSize; n++ {
			size += l.sizes[n]
		}
		items := l.items[:n:n]
		l.items, l.sizes, l.began = l.items[n:], l.sizes[n:], time.Now()
		q.mu.Unlock()
		q.Handle(key, items)
		clear(items)
		runtime.Gosched()
		q.mu.Lock()
	}
	l.running--
	if l.running == 0 {
		delete(q.lanes, key)
	}
}
