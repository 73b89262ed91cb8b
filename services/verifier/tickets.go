package verifier

import (
	"context"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/bus"
	"github.com/writ/writ/proto/writv1"
)

// maxCacheBytes bounds the encoded tickets and threads that a verifier keeps.
const maxCacheBytes = 512 << 20

// ticketCache keeps tickets until they expire or the view names their thread. They stay encoded: that takes a
// third of the memory, and gives the collector nothing to scan.
type ticketCache struct {
	bus *bus.Bus

	mu      sync.Mutex
	tickets map[writv1.CapID]cachedTicket
	threads map[writv1.ThreadID]*cachedThread
	bytes   int
	lookups map[*lookup]struct{}
}

type cachedThread struct {
	encoded []byte
	tickets []writv1.CapID
	// expires is when the last of its cached tickets does.
	expires writv1.Time
}

type cachedTicket struct {
	encoded []byte
	thread  *cachedThread
}

// lookup is a request to the issuer that is under way. What was forgotten meanwhile may be older in its reply,
// so it serves the batch that asked, whose checks began before the change returned, and is not kept.
type lookup struct {
	forgotten map[writv1.ThreadID]bool
	all       bool
}

func newTicketCache(b *bus.Bus) *ticketCache {
	return &ticketCache{bus: b, tickets: map[writv1.CapID]cachedTicket{}, threads: map[writv1.ThreadID]*cachedThread{}, lookups: map[*lookup]struct{}{}}
}

// decode gives nothing for a ticket that was not found, or that belongs to another scope.
func (t cachedTicket) decode(scope writv1.Scope) (*writv1.Thread, *writv1.TicketRecord, error) {
	if t.thread == nil {
		return nil, nil, nil
	}
	thread, record := &writv1.Thread{}, &writv1.TicketRecord{}
	if err := proto.Unmarshal(t.thread.encoded, thread); err != nil || thread.Scope != scope {
		return nil, nil, err
	}
	return thread, record, proto.Unmarshal(t.encoded, record)
}

// fill finds each check's ticket. If the issuer cannot be asked, only the checks that needed it fail.
func (c *ticketCache) fill(ctx context.Context, checks []*check) {
	var missing []*check
	c.mu.Lock()
	for _, k := range checks {
		if k.ticket = c.tickets[k.request.CapID]; k.ticket.thread == nil {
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

func (c *ticketCache) fetch(ctx context.Context, request *writv1.LookupRequest) (map[writv1.CapID]cachedTicket, error) {
	pending := &lookup{forgotten: map[writv1.ThreadID]bool{}}
	c.mu.Lock()
	c.lookups[pending] = struct{}{}
	c.mu.Unlock()
	reply, err := bus.Ask(ctx, c.bus, bus.Lookup, request)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.lookups, pending)

	found, threads := map[writv1.CapID]cachedTicket{}, map[writv1.ThreadID]*cachedThread{}
	for _, item := range reply.GetFound() {
		if item.Thread != nil {
			threads[item.ThreadID] = &cachedThread{encoded: item.Thread}
		}
		ticket := cachedTicket{item.Record, threads[item.ThreadID]}
		found[item.CapID] = ticket
		if !pending.all && !pending.forgotten[item.ThreadID] {
			c.keep(item, ticket)
		}
	}
	return found, err
}

func (c *ticketCache) keep(item *writv1.LookupReply_Found, ticket cachedTicket) {
	if _, kept := c.tickets[item.CapID]; kept {
		return
	}
	for id := range c.threads { // Go's map order makes this eviction random.
		if c.bytes < maxCacheBytes {
			break
		}
		c.drop(id)
	}
	if known := c.threads[item.ThreadID]; known != nil {
		ticket.thread = known
	} else {
		ticket.thread = &cachedThread{encoded: ticket.thread.encoded}
		c.threads[item.ThreadID] = ticket.thread
		c.bytes += len(ticket.thread.encoded)
	}
	ticket.thread.tickets = append(ticket.thread.tickets, item.CapID)
	ticket.thread.expires = max(ticket.thread.expires, item.ExpiresAt)
	c.tickets[item.CapID] = ticket
	c.bytes += len(ticket.encoded)
}

func (c *ticketCache) drop(id writv1.ThreadID) {
	thread := c.threads[id]
	if thread == nil {
		return
	}
	for _, ticket := range thread.tickets {
		c.bytes -= len(c.tickets[ticket].encoded)
		delete(c.tickets, ticket)
	}
	c.bytes -= len(thread.encoded)
	delete(c.threads, id)
}

func (c *ticketCache) forget(change *writv1.ViewChange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if change == nil {
		c.tickets, c.threads, c.bytes = map[writv1.CapID]cachedTicket{}, map[writv1.ThreadID]*cachedThread{}, 0
	}
	for _, id := range change.GetThreads() {
		c.drop(id)
	}
	for pending := range c.lookups {
		pending.all = pending.all || change == nil
		for _, id := range change.GetThreads() {
			pending.forgotten[id] = true
		}
	}
}

func (c *ticketCache) shed(now writv1.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, thread := range c.threads {
		if thread.expires < now {
			c.drop(id)
		}
	}
}
