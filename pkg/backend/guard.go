package backend

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/proto/writv1"
)

// Spend reports whether this is the first use of a token's id, and remembers the id at least until the given
// time. Of any number of concurrent calls with one id, at most one may report true.
type Spend func(ctx context.Context, id string, until time.Time) (first bool, err error)

// Guard checks call tokens for one back end. It is safe for concurrent use.
type Guard struct {
	keys     *Keys
	audience string
	spend    Spend
	// amnesia is when the guard's own memory of used tokens begins.
	amnesia int64
}

// NewGuard takes the audience that the policy gives the back end's tools.
//
// With a nil spend the guard remembers used tokens itself, and refuses those from before it was made. That suits
// one process. Replicas must share a Spend, or each will take the same token once.
func NewGuard(keys *Keys, audience string, spend Spend) *Guard {
	if spend == nil {
		return &Guard{keys, audience, new(memory).spend, time.Now().Unix()}
	}
	return &Guard{keys: keys, audience: audience, spend: spend}
}

// Check admits one call, once. loggedIn is the user whom the back end's own login check found, and must never be
// taken from the token. An error matches a [writv1.Code], and leaves the token unused.
func (g *Guard) Check(ctx context.Context, token writv1.Token, loggedIn writv1.UserID, tool writv1.ToolName, params writv1.JSON) (*Call, error) {
	call := &Call{}
	if err := g.keys.open(ctx, token, TypeCall, call); err != nil {
		return nil, err
	}
	parsed, err := jsonvalue.ParseObject(params)
	switch {
	case err != nil:
		return nil, err
	case call.Audience != g.audience:
		return nil, writv1.Forbidden.Errorf("the token is for another back end")
	case call.User != loggedIn:
		return nil, writv1.Forbidden.Errorf("the token is for another user than the one who is logged in")
	case call.Tool != tool:
		return nil, writv1.Forbidden.Errorf("the token is for another tool")
	case call.ParamsDigest != Digest(parsed):
		return nil, writv1.Forbidden.Errorf("the arguments are not the ones that writ allowed")
	case call.IssuedAt < g.amnesia:
		return nil, writv1.Expired.Errorf("the token is from before the back end started, and may have been used")
	}
	first, err := g.spend(ctx, call.ID, call.Expiry().Add(maxSkew))
	switch {
	case err != nil:
		return nil, errors.Join(writv1.Unavailable.Errorf("the token's use could not be recorded"), err)
	case !first:
		return nil, writv1.AlreadyDecided.Errorf("the token has been used")
	case !time.Now().Before(call.Expiry()): // Its first use may have been forgotten meanwhile.
		return nil, writv1.Expired.Errorf("the token expired while it was being checked")
	}
	call.Params = params
	return call, nil
}

type memory struct {
	mu    sync.Mutex
	used  map[string]bool
	queue []use
}

type use struct {
	id    string
	until time.Time
}

func (m *memory) spend(_ context.Context, id string, until time.Time) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for now := time.Now(); len(m.queue) > 0 && now.After(m.queue[0].until); m.queue = m.queue[1:] {
		delete(m.used, m.queue[0].id)
	}
	if m.used[id] {
		return false, nil
	}
	if m.used == nil {
		m.used = map[string]bool{}
	}
	m.used[id], m.queue = true, append(m.queue, use{id, until})
	return true, nil
}
