package bus

import "sync"

// Roll lists every follower of the view. Only a process that no other service can join knows them all.
type Roll struct {
	mu        sync.Mutex
	followers []Expect
}

// Expect readies a follower for a write that bears a nonce. wait returns nil once the follower has applied it.
type Expect func(nonce string) (wait func() error, release func())

// Join adds a follower, whose caches must still be empty.
func (r *Roll) Join(follower Expect) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.followers = append(r.followers, follower)
}

// Followers gives those that have joined. A nil Roll has none.
func (r *Roll) Followers() []Expect {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.followers
}
