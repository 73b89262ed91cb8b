package bus

import (
	"cmp"
	"sync"
	"time"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

const maxBytesInFlight = 256 << 20

// maxAgentRevocations limits the revocations that one agent has in flight, whatever its scope's quota.
const maxAgentRevocations = 4096

// lane is a set of requests that are counted together.
type lane struct {
	scope writv1.Scope
	// waiting sets apart those who wait for a person, who would otherwise leave no room for that person's answer.
	waiting bool
	// revoking names an agent. Its revocations pass a full scope, but it is not trusted with an endless queue.
	revoking string
}

// laneOf gives the zero lane for a request that load never refuses.
func laneOf(caller writv1.Caller, op *api.Spec) lane {
	switch {
	case !op.Restricts || !op.Allows(caller.Role):
		return lane{scope: caller.Scope, waiting: op == api.ApprovalWait.Spec}
	case caller.Role == writv1.RoleAgent:
		return lane{scope: caller.Scope, revoking: caller.Name}
	}
	return lane{}
}

// load counts what each lane has in flight.
type load struct {
	limit  int
	quotas map[writv1.Scope]int
	now    func() time.Time
	mu     sync.Mutex
	lanes  map[lane]*usage
	// latest is the scope of the last request, and shared the last time that one came from another.
	latest writv1.Scope
	shared time.Time
}

type usage struct {
	requests, bytes int
	flood
}

// flood is what is known of a lane since it overflowed. It is zero for one that has not.
type flood struct {
	began, since time.Time
	// refused and answered count from since, and capacity is the most that were answered in a period.
	refused, answered, capacity int
	// excess is by how many times its capacity the last period's requests exceeded it.
	excess float64
}

const (
	floodPeriod = 250 * time.Millisecond
	// floodProbe is how soon the whole limit comes back in any case, since a small one hides the true capacity.
	floodProbe = 15 * time.Second
	// floodHalves is the excess at which the limit is halved.
	floodHalves = 0.2
	// floodLimit is what is left to a scope however hard it floods.
	floodLimit = 8
)

// limitOf shrinks a scope's limit with the cube of its excess while other scopes are active: a full limit keeps every
// processor busy and every queue long, at their cost. A scope that sends no more than it was served has it all back.
func (l *load) limitOf(in lane, u *usage) int {
	limit := cmp.Or(l.quotas[in.scope], l.limit)
	switch {
	case in.revoking != "":
		return maxAgentRevocations
	case in.waiting || u.since.IsZero():
		return limit
	}
	now := l.now()
	switch {
	case now.Sub(u.since) < floodPeriod:
	case u.refused == 0 || now.Sub(u.since) >= 2*floodPeriod || now.Sub(u.began) >= floodProbe:
		u.flood = flood{}
	default:
		u.capacity = max(u.capacity, u.answered, 1)
		u.excess = max(0, float64(u.refused+u.answered)/float64(u.capacity)-1)
		u.since, u.refused, u.answered = now, 0, 0
	}
	if now.Sub(l.shared) > floodProbe {
		return limit
	}
	times := u.excess / floodHalves
	return max(min(limit, floodLimit), int(float64(limit)/(1+times*times*times)))
}

// enter counts a request in, unless its lane is full.
func (l *load) enter(in lane, size int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.latest != in.scope && l.latest != "" {
		l.shared = l.now()
	}
	l.latest = in.scope
	u := l.lanes[in]
	if u == nil {
		u = &usage{}
		l.lanes[in] = u
	}
	err := l.refusal(in, u, 1, size)
	if err == nil {
		u.requests, u.bytes = u.requests+1, u.bytes+size
	}
	return err
}

// full refuses so many requests at once if their lane has no room for any.
func (l *load) full(in lane, requests int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if u := l.lanes[in]; u != nil {
		return l.refusal(in, u, requests, 0)
	}
	return nil
}

func (l *load) refusal(in lane, u *usage, requests, size int) error {
	limit := l.limitOf(in, u)
	if u.requests < limit && u.bytes+size <= maxBytesInFlight {
		return nil
	}
	if u.since.IsZero() {
		u.flood = flood{began: l.now(), since: l.now()}
	}
	u.refused += requests
	return writv1.Overloaded.Errorf("%s has too many requests in flight: the limit is now %d, or %d MiB", cmp.Or(in.revoking, string(in.scope)), limit, maxBytesInFlight>>20)
}

func (l *load) leave(in lane, size int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	u := l.lanes[in]
	u.requests, u.bytes, u.answered = u.requests-1, u.bytes-size, u.answered+1
	if u.requests == 0 && (u.since.IsZero() || in != lane{scope: in.scope}) {
		delete(l.lanes, in)
	}
}
