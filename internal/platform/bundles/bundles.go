// Package bundles gives services each scope's active policy, compiled.
package bundles

import (
	"context"
	"runtime"
	"sync"
	"weak"

	"golang.org/x/sync/singleflight"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/invalidation"
	"github.com/writ/writ/proto/writv1"
)

// Compiler compiles the same files once for all the services and scopes of a process, while any of them uses
// the result. The zero value is ready.
type Compiler struct {
	flights  singleflight.Group
	compiled sync.Map // writv1.Digest to weak.Pointer[policy.Bundle]
}

// Compile is policy.LoadStored.
func (c *Compiler) Compile(files map[string]string) (*policy.Bundle, error) {
	digest := policy.Digest(files)
	result, err, _ := c.flights.Do(string(digest), func() (any, error) {
		if known, ok := c.compiled.Load(digest); ok {
			if bundle := known.(weak.Pointer[policy.Bundle]).Value(); bundle != nil {
				return bundle, nil
			}
		}
		bundle, err := policy.LoadStored(files)
		if err == nil {
			go bundle.Prepare() // Calls to its other tools need not wait for the SQL parser.
			pointer := weak.Make(bundle)
			c.compiled.Store(digest, pointer)
			runtime.AddCleanup(bundle, func(d writv1.Digest) { c.compiled.CompareAndDelete(d, pointer) }, digest)
		}
		return bundle, err
	})
	return result.(*policy.Bundle), err
}

// Version is one compiled version of a scope's policy.
type Version struct {
	Number writv1.PolicyVersion
	*policy.Bundle
	Digest writv1.Digest
}

// Active is the version that decides, and the one that shadows it, if there is one.
type Active struct {
	Version
	Shadow *Version
}

// NewCache fetches from the policy service. Give its Forget to an invalidation.Follower.
func NewCache(b *bus.Bus, compiler *Compiler) *invalidation.ScopeCache[Active] {
	fetch := func(scope writv1.Scope, number writv1.PolicyVersion) (Version, writv1.PolicyVersion, error) {
		ctx, cancel := context.WithTimeout(context.Background(), 2*bus.Timeout)
		defer cancel()
		stored, err := bus.Ask(ctx, b, bus.Bundle, &writv1.BundleRequest{Scope: scope, Version: number})
		if err != nil {
			return Version{}, 0, err
		}
		bundle, err := compiler.Compile(stored.Files)
		return Version{stored.Version, bundle, policy.Digest(stored.Files)}, stored.Shadow, err
	}
	return &invalidation.ScopeCache[Active]{
		Named: (*writv1.Invalidation).GetPolicies,
		Load: func(scope writv1.Scope) (Active, error) {
			active, shadowNumber, err := fetch(scope, 0)
			if err != nil || shadowNumber == 0 {
				return Active{Version: active}, err
			}
			shadow, _, err := fetch(scope, shadowNumber)
			return Active{active, &shadow}, err
		},
	}
}
