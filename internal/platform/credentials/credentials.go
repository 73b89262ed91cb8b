// Package credentials caches which of a scope's callers have a live credential.
package credentials

import (
	"context"
	"slices"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/invalidation"
	"github.com/writ/writ/proto/writv1"
)

// Callers has each caller's credential that lasts longest and is not revoked. Those of one name list the same tools.
type Callers map[writv1.Caller]*writv1.Credential

func (c Callers) live(caller writv1.Caller) bool { return writv1.Now() < c[caller].GetExpiresAt() }

// MayVerify fails unless the caller may have calls of the tool decided.
func (c Callers) MayVerify(caller writv1.Caller, tool writv1.ToolName) error {
	tools := c[caller].GetTools()
	if caller.Role == writv1.RoleAdmin || slices.Contains(tools, writv1.AnyTool) || slices.Contains(tools, tool) {
		return nil
	}
	return writv1.Forbidden.Errorf("the credential of %s does not list the tool %.128q", caller.Name, tool)
}

// Cache holds each scope's Callers.
type Cache = invalidation.ScopeCache[Callers]

// NewCache makes a cache, whose Forget must be given to a follower.
func NewCache(b *bus.Bus) *Cache {
	return &Cache{
		Named: (*writv1.Invalidation).GetCredentials,
		Load: func(scope writv1.Scope) (Callers, error) {
			list, err := bus.Ask(context.Background(), b, bus.LiveCredentials, &writv1.ScopeRequest{Scope: scope})
			callers := Callers{}
			for _, credential := range list.GetCredentials() {
				if caller := credential.Caller(); credential.ExpiresAt > callers[caller].GetExpiresAt() {
					callers[caller] = credential
				}
			}
			return callers, err
		},
	}
}

// Gate is a bus.Credentials.
type Gate struct {
	Cache *Cache
	Fence func() error
}

// IsRoot is true of the admin of all scopes, whose token is a setting and no credential.
func IsRoot(caller writv1.Caller) bool {
	return caller.Role == writv1.RoleAdmin && caller.Name == writv1.RootName
}

// Live reports whether the cache has a live credential for the caller.
func (g Gate) Live(caller writv1.Caller) bool {
	callers, _ := g.Cache.Peek(caller.Scope)
	return callers.live(caller) || IsRoot(caller)
}

// Check fences first, since the credential may be newer than the cache.
func (g Gate) Check(caller writv1.Caller) error {
	if err := g.Fence(); err != nil {
		return err
	}
	callers, err := g.Cache.Get(caller.Scope)
	if err == nil && !callers.live(caller) {
		return writv1.Unauthenticated.Errorf("the token has been revoked, or has expired")
	}
	return err
}
