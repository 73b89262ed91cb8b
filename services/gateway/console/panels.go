package console

import (
	"context"
	"sync"
	"time"
)

// panelPatience keeps a service that hangs from hiding the rest of a page, and its buttons.
const panelPatience = 4 * time.Second

// panel is a part of a page that can fail by itself.
type panel[T any] struct {
	Value T
	// Failure is why there is no value.
	Failure string
}

// panels loads a page's panels side by side.
type panels struct {
	*visit
	sync.WaitGroup
}

// fill sets the panel by the time that Wait returns.
func fill[T any](p *panels, into *panel[T], load func(*visit) (T, error)) {
	p.Go(func() {
		ctx, cancel := context.WithTimeout(p.ctx, panelPatience)
		defer cancel()
		err := p.bus.Guard(func() (err error) {
			into.Value, err = load(p.within(ctx))
			return err
		})
		if err != nil {
			*into = panel[T]{Failure: p.failure(err).Message}
		}
	})
}

func (v *visit) within(ctx context.Context) *visit {
	bounded := *v
	bounded.ctx = ctx
	return &bounded
}
