package verifier

import (
	"maps"

	"github.com/writ/writ/internal/platform/arena"
	"github.com/writ/writ/proto/writv1"
)

const (
	// maxCacheBytes bounds the encoded tickets and threads that a verifier keeps. As much again may wait to be compacted.
	maxCacheBytes = 512 << 20
	// cacheShards splits the cache by ticket, so that compacting never copies more than a small part under the lock.
	cacheShards   = 32
	maxShardBytes = maxCacheBytes / cacheShards
)

// shard is a cache of encoded tickets with their threads. It returns exactly the bytes that it was given, never a ticket
// whose thread was dropped since, and may evict anything. The bytes stay valid after that.
//
// It is a map in effect. It holds no pointers, though, so the garbage collector's work does not grow with it.
type shard struct {
	tickets map[writv1.RawID]cachedTicket
	// threads gives indexes into slots, and free lists the unused ones.
	threads map[writv1.RawID]int32
	slots   []cachedThread
	free    []int32
	// generations counts the threads ever added.
	generations uint64

	// records are never overwritten, since checks under way hold slices of them.
	records   arena.Arena
	liveBytes int
}

// cachedThread is a thread. Dropping it drops its tickets, without a list of them, because its generation goes.
type cachedThread struct {
	record     arena.Span
	generation uint64
	// bytes counts its tickets too, and expires is when the last of them does.
	bytes   int32
	expires writv1.Time
}

// cachedTicket is dead unless its thread's slot still has that generation.
type cachedTicket struct {
	record     arena.Span
	slot       int32
	generation uint64
}

func newShard() *shard {
	return &shard{tickets: map[writv1.RawID]cachedTicket{}, threads: map[writv1.RawID]int32{}}
}

func (s *shard) dead(t cachedTicket) bool { return s.slots[t.slot].generation != t.generation }

func (s *shard) get(id writv1.RawID) (encodedTicket, bool) {
	t, known := s.tickets[id]
	if !known || s.dead(t) {
		return encodedTicket{}, false
	}
	return encodedTicket{s.records.At(s.slots[t.slot].record), s.records.At(t.record)}, true
}

// add takes a ticket that is not there.
func (s *shard) add(item *writv1.LookupReply_Found, thread []byte) {
	for id := range s.threads { // Go's map order makes this eviction random.
		if s.liveBytes < maxShardBytes {
			break
		}
		s.drop(id)
	}
	if s.records.Size() > 2*s.liveBytes+2*arena.ChunkBytes {
		s.compact()
	}
	id, added := item.ThreadID.Raw(), len(item.Record)
	slot, known := s.threads[id]
	if !known {
		slot = s.freeSlot()
		s.generations++
		s.threads[id], s.slots[slot] = slot, cachedThread{record: s.records.Add(thread), generation: s.generations}
		added += len(thread)
	}
	cached := &s.slots[slot]
	cached.expires, cached.bytes = max(cached.expires, item.ExpiresAt), cached.bytes+int32(added)
	s.liveBytes += added
	s.tickets[item.CapID.Raw()] = cachedTicket{s.records.Add(item.Record), slot, cached.generation}
}

func (s *shard) freeSlot() int32 {
	if len(s.free) == 0 {
		s.slots = append(s.slots, cachedThread{})
		return int32(len(s.slots) - 1)
	}
	slot := s.free[len(s.free)-1]
	s.free = s.free[:len(s.free)-1]
	return slot
}

func (s *shard) drop(thread writv1.RawID) {
	if slot, known := s.threads[thread]; known {
		s.liveBytes -= int(s.slots[slot].bytes)
		s.slots[slot], s.free = cachedThread{}, append(s.free, slot)
		delete(s.threads, thread)
	}
}

// evictExpired drops what has expired, and gives back the memory of what is dead.
func (s *shard) evictExpired(now writv1.Time) {
	for id, slot := range s.threads {
		if s.slots[slot].expires < now {
			s.drop(id)
		}
	}
	if s.records.Size() > 2*s.liveBytes+arena.ChunkBytes {
		s.compact()
	} else {
		s.deleteDead()
	}
}

func (s *shard) deleteDead() {
	maps.DeleteFunc(s.tickets, func(_ writv1.RawID, t cachedTicket) bool { return s.dead(t) })
}

// compact copies what is live to a new arena.
func (s *shard) compact() {
	s.deleteDead()
	old := s.records
	s.records = arena.Arena{}
	for _, slot := range s.threads {
		s.slots[slot].record = s.records.Add(old.At(s.slots[slot].record))
	}
	for id, t := range s.tickets {
		t.record = s.records.Add(old.At(t.record))
		s.tickets[id] = t
	}
}
