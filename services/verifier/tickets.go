package verifier

import (
	"context"
	"maps"
	"sync"

	"github.com/writ/writ/internal/bus"
	"github.com/writ/writ/proto/writv1"
)

// maxCacheBytes bounds the encoded tickets and threads that a verifier keeps.
const maxCacheBytes = 512 << 20

// ticketCache keeps tickets until they expire or the view names their thread. A thread and its tickets stay
// encoded, in one allocation, so that a full cache is small and gives the collector little to do.
type ticketCache struct {
	bus *bus.Bus

	mu      sync.Mutex
	tickets map[writv1.RawID]place
	threads map[writv1.RawID]shelf
	bytes   int
	shelves uint64
	lookups map[*lookup]struct{}
}

// shelf is a thread followed by those of its tickets that have been used. It is only appended to.
type shelf struct {
	encoded   []byte
	threadEnd int32
	number    uint64
	// expires is when the last of the tickets does.
	expires writv1.Time
}

// place is where a ticket lies. It is void unless its thread still has the shelf of that number.
type place struct {
	thread     writv1.RawID
	start, end int32
	number     uint64
}

// lookup is a request to the issuer that is under way. What was forgotten meanwhile may be older in its reply,
// so it serves the batch that asked, whose checks began before the change returned, and is not kept.
type lookup struct {
	forgotten map[writv1.ThreadID]bool
	all       bool
}

func newTicketCache(b *bus.Bus) *ticketCache {
	return &ticketCache{bus: b, tickets: map[writv1.RawID]place{}, threads: map[writv1.RawID]shelf{}, lookups: map[*lookup]struct{}{}}
}

// encodedTicket is empty for a ticket that does not exist.
type encodedTicket struct{ thread, record []byte }

// decodedTicket is the memory that decode fills.
type decodedTicket struct {
	thread writv1.Thread
	record writv1.TicketRecord
	ticket writv1.Ticket
}

// decode gives nothing for a ticket that was not found, or that belongs to another scope.
func (t encodedTicket) decode(scope writv1.Scope, into *decodedTicket) (*writv1.Thread, *writv1.TicketRecord, error) {
	thread, record := &into.thread, &into.record
	record.Ticket = &into.ticket
	if err := writv1.DecodeBinary(t.thread, thread); err != nil || thread.Scope != scope {
		return nil, nil, err
	}
	return thread, record, writv1.DecodeBinary(t.record, record)
}

func (c *ticketCache) get(id writv1.CapID) (encodedTicket, bool) {
	at, placed := c.tickets[id.Raw()]
	on := c.threads[at.thread]
	if !placed || on.number != at.number {
		return encodedTicket{}, false
	}
	return encodedTicket{on.encoded[:on.threadEnd], on.encoded[at.start:at.end]}, true
}

// fill finds each check's ticket. If the issuer cannot be asked, only the checks that needed it fail.
func (c *ticketCache) fill(ctx context.Context, checks []*check) {
	var missing []*check
	c.mu.Lock()
	for _, k := range checks {
		var cached bool
		if k.ticket, cached = c.get(k.request.CapID); !cached {
			missing = append(missing, k)
		}
	}
	c.mu.Unlock()
	if missing == nil {
		return
	}
	request := &writv1.LookupRequest{}
	for _, k := range missing {
		request.CapIDs = append(request.CapIDs, k.request.CapID)
	}
	found, err := c.fetch(ctx, request)
	for _, k := range missing {
		k.ticket, k.err = found[k.request.CapID], err
	}
}

func (c *ticketCache) fetch(ctx context.Context, request *writv1.LookupRequest) (map[writv1.CapID]encodedTicket, error) {
	pending := &lookup{forgotten: map[writv1.ThreadID]bool{}}
	c.mu.Lock()
	c.lookups[pending] = struct{}{}
	c.mu.Unlock()
	reply, err := bus.Ask(ctx, c.bus, bus.Lookup, request)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.lookups, pending)

	found, threads := map[writv1.CapID]encodedTicket{}, map[writv1.ThreadID][]byte{}
	for _, item := range reply.GetFound() {
		if item.Thread != nil {
			threads[item.ThreadID] = item.Thread
		}
		found[item.CapID] = encodedTicket{threads[item.ThreadID], item.Record}
		if _, kept := c.get(item.CapID); !kept && !pending.all && !pending.forgotten[item.ThreadID] {
			c.keep(item, threads[item.ThreadID])
		}
	}
	return found, err
}

func (c *ticketCache) keep(item *writv1.LookupReply_Found, thread []byte) {
	for id := range c.threads { // Go's map order makes this eviction random.
		if c.bytes < maxCacheBytes {
			break
		}
		c.drop(id)
	}
	id := item.ThreadID.Raw()
	on, known := c.threads[id]
	if !known {
		c.shelves++
		c.bytes += len(thread)
		on = shelf{encoded: append(make([]byte, 0, len(thread)+len(item.Record)), thread...), threadEnd: int32(len(thread)), number: c.shelves}
	}
	start := len(on.encoded)
	on.encoded, on.expires = append(on.encoded, item.Record...), max(on.expires, item.ExpiresAt)
	c.threads[id], c.tickets[item.CapID.Raw()] = on, place{id, int32(start), int32(len(on.encoded)), on.number}
	c.bytes += len(item.Record)
}

func (c *ticketCache) drop(id writv1.RawID) {
	c.bytes -= len(c.threads[id].encoded)
	delete(c.threads, id)
}

func (c *ticketCache) forget(change *writv1.ViewChange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if change == nil {
		c.tickets, c.threads, c.bytes = map[writv1.RawID]place{}, map[writv1.RawID]shelf{}, 0
	}
	for _, id := range change.GetThreads() {
		c.drop(id.Raw())
	}
	for pending := range c.lookups {
		pending.all = pending.all || change == nil
		for _, id := range change.GetThreads() {
			pending.forgotten[id] = true
		}
	}
}

// shed drops what has expired, and the places that are void.
func (c *ticketCache) shed(now writv1.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, on := range c.threads {
		if on.expires < now {
			c.drop(id)
		}
	}
	maps.DeleteFunc(c.tickets, func(_ writv1.RawID, at place) bool { return c.threads[at.thread].number != at.number })
}
