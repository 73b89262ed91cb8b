package verifier

import (
	"context"
	"sync"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/proto/writv1"
)

// ticketCache keeps tickets until they expire or an invalidation names their thread.
type ticketCache struct {
	bus *bus.Bus

	mu      sync.Mutex
	shards  [cacheShards]*shard
	lookups map[*lookup]struct{}
}

// lookup is a request to the issuer that is under way. What was forgotten meanwhile may be older in its reply,
// so it serves the batch that asked, whose checks began before the change returned, and is not kept.
type lookup struct {
	forgotten map[writv1.ThreadID]bool
	all       bool
}

func newTicketCache(b *bus.Bus) *ticketCache {
	c := &ticketCache{bus: b, lookups: map[*lookup]struct{}{}}
	c.forget(nil)
	return c
}

// shardOf goes by the id's last byte, which is random.
func (c *ticketCache) shardOf(id writv1.RawID) *shard { return c.shards[id[len(id)-1]%cacheShards] }

func (c *ticketCache) get(id writv1.CapID) (encodedTicket, bool) {
	raw := id.Raw()
	return c.shardOf(raw).get(raw)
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

// fill finds each check's ticket. If the issuer cannot be asked, only the checks that needed it fail.
func (c *ticketCache) fill(ctx context.Context, checks []*check) {
	var missing []*check
	c.mu.Lock()
	for _, k := range checks {
		var cached bool
		k.ticket, cached = c.get(k.request.CapID)
		if !cached {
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
			c.shardOf(item.CapID.Raw()).add(item, threads[item.ThreadID])
		}
	}
	return found, err
}

func (c *ticketCache) forget(change *writv1.Invalidation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if change == nil {
		for i := range c.shards {
			c.shards[i] = newShard()
		}
	}
	for _, id := range change.GetThreads() {
		raw := id.Raw()
		for _, s := range c.shards {
			s.drop(raw)
		}
	}
	for pending := range c.lookups {
		pending.all = pending.all || change == nil
		for _, id := range change.GetThreads() {
			pending.forgotten[id] = true
		}
	}
}

func (c *ticketCache) evictExpired(now writv1.Time) {
	for i := range c.shards {
		c.mu.Lock()
		c.shards[i].evictExpired(now)
		c.mu.Unlock()
	}
}
