package verifier

import (
	"maps"

	"github.com/writ/writ/internal/platform/arena"
	"github.com/writ/writ/proto/writv1"
)

// maxCacheBytes bounds the encoded tickets and threads that a verifier keeps. As much again may wait to be compacted.
const maxCacheBytes = 512 << 20

// shelves holds encoded tickets by their threads. Its maps and lists hold no pointers.
type shelves struct {
	tickets map[writv1.RawID]place
	// threads gives places in all, and free lists the others.
	threads map[writv1.RawID]int32
	all     []shelf
	free    []int32
	made    uint64

	// records are never replaced, since checks under way hold slices of them.
	records arena.Arena
	live    int
}

// shelf is a thread, and stands for those of its tickets that have been used.
type shelf struct {
	thread arena.Span
	bytes  int32
	number uint64
	// expires is when the last of the tickets does.
	expires writv1.Time
}

// place is where a ticket lies. It is void unless its shelf still has that number.
type place struct {
	record arena.Span
	shelf  int32
	number uint64
}

func newShelves() *shelves {
	return &shelves{tickets: map[writv1.RawID]place{}, threads: map[writv1.RawID]int32{}}
}

func (s *shelves) get(id writv1.CapID) (encodedTicket, bool) {
	at, placed := s.tickets[id.Raw()]
	if !placed || s.all[at.shelf].number != at.number {
		return encodedTicket{}, false
	}
	return encodedTicket{s.records.At(s.all[at.shelf].thread), s.records.At(at.record)}, true
}

// keep adds a ticket that is not there.
func (s *shelves) keep(item *writv1.LookupReply_Found, thread []byte) {
	for id := range s.threads { // Go's map order makes this eviction random.
		if s.live < maxCacheBytes {
			break
		}
		s.drop(id)
	}
	if s.records.Size() > 2*s.live+32*arena.ChunkBytes {
		s.compact()
	}
	id, added := item.ThreadID.Raw(), len(item.Record)
	i, known := s.threads[id]
	if !known {
		if last := len(s.free) - 1; last >= 0 {
			i, s.free = s.free[last], s.free[:last]
		} else {
			i, s.all = int32(len(s.all)), append(s.all, shelf{})
		}
		s.made++
		s.threads[id], s.all[i], added = i, shelf{thread: s.records.Add(thread), number: s.made}, added+len(thread)
	}
	on := &s.all[i]
	on.expires, on.bytes, s.live = max(on.expires, item.ExpiresAt), on.bytes+int32(added), s.live+added
	s.tickets[item.CapID.Raw()] = place{s.records.Add(item.Record), i, on.number}
}

func (s *shelves) drop(thread writv1.RawID) {
	if i, known := s.threads[thread]; known {
		s.live -= int(s.all[i].bytes)
		s.all[i], s.free = shelf{}, append(s.free, i)
		delete(s.threads, thread)
	}
}

// shed drops what has expired, and the places that are void.
func (s *shelves) shed(now writv1.Time) {
	for id, i := range s.threads {
		if s.all[i].expires < now {
			s.drop(id)
		}
	}
	if s.records.Size() > 2*s.live+arena.ChunkBytes {
		s.compact()
	} else {
		s.dropVoid()
	}
}

func (s *shelves) dropVoid() {
	maps.DeleteFunc(s.tickets, func(_ writv1.RawID, at place) bool { return s.all[at.shelf].number != at.number })
}

// compact copies what is live to a new arena.
func (s *shelves) compact() {
	s.dropVoid()
	old := s.records
	s.records = arena.Arena{}
	for _, i := range s.threads {
		s.all[i].thread = s.records.Add(old.At(s.all[i].thread))
	}
	for id, at := range s.tickets {
		at.record = s.records.Add(old.At(at.record))
		s.tickets[id] = at
	}
}
