package mcpdesk

import (
	"context"
	"errors"
	"time"

	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// keep goes by the wall clock, which runs on while a laptop sleeps.
func (d *Desk) keep(held client.Ticket) {
	end := held.ExpiresAt.Round(0)
	d.ticket, d.renewAt = held, end.Add(-min(time.Until(end)/2, time.Minute))
}

// hold renews a ticket near its end.
func (d *Desk) hold(ctx context.Context, _ client.Ticket) (client.Ticket, error) {
	d.holding.Lock()
	defer d.holding.Unlock()
	if d.renewAt.IsZero() || time.Now().Before(d.renewAt) {
		return d.ticket, nil
	}
	renewed, err := d.standing.Load().Writ.Renew(context.WithoutCancel(ctx), d.ticket, 0)
	switch {
	case errors.Is(err, writv1.Revoked): // Each call is then denied, and logged.
		d.renewAt = time.Time{}
	case errors.Is(err, writv1.Expired):
		return d.ticket, writv1.Expired.Errorf("the task has lasted %s, which is the limit: restart this MCP server to begin another", ticket.MaxThreadTTL)
	case err != nil:
		return d.ticket, err
	default:
		d.keep(renewed)
	}
	return d.ticket, nil
}

// followTask gives the thread a ticket of the policy's task as it now is. One that counts is kept, as a new one would
// count afresh. The old ticket is left to expire: revoking it would withdraw the approvals that it asked for.
func (d *Desk) followTask(ctx context.Context) error {
	if d.task.Terms.Task == "" {
		return nil
	}
	d.holding.Lock()
	defer d.holding.Unlock()
	writ := d.standing.Load().Writ
	last, err := client.Do(ctx, writ, api.TicketGet, &writv1.TicketRequest{CapID: d.ticket.ID})
	if err != nil || last.State == writv1.TicketRevoked {
		return err
	}
	if last.UsesLeft != nil || len(last.Budgets) > 0 {
		d.config.Log.Warn().Msg("the task has uses or budgets, so a change to its grants applies from the client's next start")
		return nil
	}
	next, err := writ.Thread(d.thread).Issue(ctx, d.task.Terms)
	if err != nil {
		return err
	}
	// Whoever has revoked the ticket meanwhile meant the task.
	check, err := client.Do(ctx, writ, api.TicketCheck, &writv1.TicketRequest{CapID: d.ticket.ID})
	if err == nil && check.GetState() != writv1.TicketRevoked {
		d.keep(next)
	}
	return err
}

func (d *Desk) look(ctx context.Context, held client.Ticket) (*writv1.Ticket, error) {
	shown, err := client.Do(ctx, d.standing.Load().Writ, api.TicketGet, &writv1.TicketRequest{CapID: held.ID})
	if err != nil || shown.State != writv1.TicketLive {
		return nil, err
	}
	return shown, nil
}
