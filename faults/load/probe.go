package load

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// Probe has every client issue, check and revoke a ticket, counted on every other one, and fails if any step does.
func (c *Callers) Probe(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for i, app := range c.Apps {
		group.Go(func() error {
			ticket, err := Issue(ctx, app, []*int64{nil, client.Uses(1)}[i%2])
			if err != nil {
				return err
			}
			reply, err := client.Do(ctx, c.Hosts[i], api.Verify, Payment(ticket, 1))
			if err != nil {
				return err
			}
			if reply.Decision != writv1.Allow {
				return fmt.Errorf("a new ticket's call got %s", reply.Reason)
			}
			_, err = client.Do(ctx, app, api.TicketRevoke, &writv1.TicketRevokeRequest{CapID: ticket.CapID})
			return err
		})
	}
	return group.Wait()
}

// AwaitService probes until it succeeds, and gives the time that passed before that probe began.
func (c *Callers) AwaitService(ctx context.Context, patience time.Duration) (time.Duration, error) {
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		waited := time.Since(start)
		// A lost request must not stretch the measure, and a slow machine must be able to pass in the end.
		bounded, cancel := context.WithTimeout(ctx, 2*time.Second+waited)
		err := c.Probe(bounded)
		cancel()
		if err == nil || waited > patience || ctx.Err() != nil {
			return waited, err
		}
	}
}
