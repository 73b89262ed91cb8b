package verifier

import (
	"context"

	"github.com/writ/writ/internal/domain/suspension"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/invalidation"
	"github.com/writ/writ/proto/writv1"
)

func newSuspensionCache(b *bus.Bus) *invalidation.ScopeCache[suspension.Set] {
	return &invalidation.ScopeCache[suspension.Set]{
		Named: (*writv1.Invalidation).GetSuspensions,
		Load: func(scope writv1.Scope) (suspension.Set, error) {
			list, err := bus.Ask(context.Background(), b, bus.Suspensions, &writv1.ScopeRequest{Scope: scope})
			return suspension.NewSet(list.GetSuspensions()...), err
		},
	}
}
