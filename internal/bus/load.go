package bus

import (
	"cmp"
	"sync"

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
	mu     sync.Mutex
	lanes  map[lane]usage
}

type usage struct{ requests, bytes int }

func (l *load) enter(in lane, size int) error {
	limit := cmp.Or(l.quotas[in.scope], l.limit)
	if in.revoking != "" {
		limit = maxAgentRevocations
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	u := l.lanes[in]
	if u.requests >= limit || u.bytes+size > maxBytesInFlight {
		return writv1.Overloaded.Errorf("%s has too many requests in flight: the limit is %d, or %d MiB", cmp.Or(in.revoking, string(in.scope)), limit, maxBytesInFlight>>20)
	}
	l.lanes[in] = usage{u.requests + 1, u.bytes + size}
	return nil
}

func (l *load) leave(in lane, size int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if u := l.lanes[in]; u.requests == 1 {
		delete(l.lanes, in)
	} else {
		l.lanes[in] = usage{u.requests - 1, u.bytes - size}
	}
}
