package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// Ticket is what an agent holds. Printing, logging or encoding one leaves out its secret; to pass it to
// another process, send its ID and Token().Reveal() and put them together with [NewTicket].
type Ticket struct {
	ID        writv1.CapID `json:"cap_id"`
	ExpiresAt time.Time    `json:"expires_at,omitzero"`

	// In an unexported field fmt ignores methods and prints a string as it is, but a pointer to one as an address.
	token *writv1.Token
}

// NewTicket puts together a ticket that was issued elsewhere.
func NewTicket(id writv1.CapID, token writv1.Token) Ticket { return Ticket{ID: id, token: &token} }

// Token is the ticket's secret.
func (t Ticket) Token() writv1.Token {
	if t.token == nil {
		return ""
	}
	return *t.token
}

func (t Ticket) String() string { return string(t.ID) }

// ticketReply is a reply that hands over a ticket.
type ticketReply interface {
	GetCapID() writv1.CapID
	GetCapToken() writv1.Token
	GetExpiresAt() writv1.Time
}

func held(issued ticketReply, err error) (Ticket, error) {
	if err != nil {
		return Ticket{}, err
	}
	ticket := NewTicket(issued.GetCapID(), issued.GetCapToken())
	ticket.ExpiresAt = issued.GetExpiresAt().Std()
	return ticket, nil
}

// Terms say what a ticket may do. When deriving, whatever is left zero is inherited from the parent;
// a list that is empty but not nil is an error.
type Terms struct {
	// Task is a task of the policy, in place of all the terms below, and Params an object of its parameters.
	// Only an application can name one.
	Task   writv1.TaskName
	Params any
	// Agent may use the ticket. writv1.AnyAgent is any agent that has its secret.
	Agent writv1.AgentName
	// Holder is the only agent that may use a writv1.AnyAgent ticket or derive from it.
	Holder   writv1.AgentName
	Grants   Grants
	Purposes []writv1.Purpose
	// TTL is 5 minutes by default.
	TTL time.Duration
	// Uses counts the calls of the ticket and all its descendants; see [Uses]. Nil is uncounted.
	Uses    *int64
	Budgets writv1.Budgets
}

// Uses is a count for [Terms]. Zero is an error there, and never means uncounted.
func Uses(n int) *int64 { return new(int64(n)) }

// Grants is what a ticket covers.
type Grants = []*writv1.Grant

// Allow grants an action on resources such as "order:9821".
func Allow(action writv1.Action, resources ...writv1.Pattern) *writv1.Grant {
	return &writv1.Grant{Actions: []writv1.Action{action}, Resources: resources}
}

// Ask grants an action on resources where each call needs a person's approval.
func Ask(action writv1.Action, resources ...writv1.Pattern) *writv1.Grant {
	return &writv1.Grant{Actions: []writv1.Action{action}, Ask: resources}
}

// Handoff revokes a ticket and issues a fresh one in the same thread. It is for an application.
func (c *Client) Handoff(ctx context.Context, from Ticket, t Terms) (Ticket, error) {
	params, err := toObject("params", t.Params)
	if err != nil {
		return Ticket{}, err
	}
	return held(Do(ctx, c, api.TicketHandoff, &writv1.TicketHandoffRequest{
		CapID: from.ID, Task: t.Task, Params: params, Agent: t.Agent, Holder: t.Holder, Grants: t.Grants,
		Purposes: t.Purposes, TTL: writv1.For(t.TTL), Uses: t.Uses, Budgets: t.Budgets,
	}))
}

// Derive makes a narrower ticket. It is for an agent.
func (c *Client) Derive(ctx context.Context, parent Ticket, t Terms) (Ticket, error) {
	if t.Task != "" || t.Params != nil {
		return Ticket{}, writv1.InvalidRequest.Errorf("a derived ticket cannot name a task: only an application issues one")
	}
	return held(Do(ctx, c, api.TicketDerive, &writv1.TicketDeriveRequest{
		CapID: parent.ID, CapToken: parent.Token(), Agent: t.Agent, Holder: t.Holder, Grants: t.Grants,
		Purposes: t.Purposes, TTL: writv1.For(t.TTL), Uses: t.Uses, Budgets: t.Budgets,
	}))
}

// Renew extends a ticket, even an expired one, within its parent's and its thread's life, and gives it with its new
// expiry. A ttl of zero is the life that it was issued with. It is for an application.
func (c *Client) Renew(ctx context.Context, ticket Ticket, ttl time.Duration) (Ticket, error) {
	reply, err := Do(ctx, c, api.TicketRenew, &writv1.TicketRenewRequest{CapID: ticket.ID, TTL: writv1.For(ttl)})
	if err == nil {
		ticket.ExpiresAt = reply.ExpiresAt.Std()
	}
	return ticket, err
}

// Revoke revokes a ticket and its descendants. It goes ahead even if ctx has ended, so it can be deferred.
func (c *Client) Revoke(ctx context.Context, ticket Ticket) error {
	_, err := insist(context.WithoutCancel(ctx), c, api.TicketRevoke, &writv1.TicketRevokeRequest{CapID: ticket.ID, CapToken: ticket.Token()})
	return err
}

// Delegate runs a worker under a derived ticket, and revokes that ticket when the worker returns or panics.
// If ctx ends first, the ticket is revoked then, whether or not the worker notices.
// The error holds the worker's, and any failure to revoke.
func (c *Client) Delegate(ctx context.Context, parent Ticket, terms Terms, worker func(context.Context, Ticket) error) (err error) {
	ticket, err := c.Derive(ctx, parent, terms)
	if err != nil {
		return err
	}
	ctx, finish := context.WithCancel(ctx)
	revoked := make(chan error)
	context.AfterFunc(ctx, func() { revoked <- c.Revoke(ctx, ticket) })
	defer func() {
		finish()
		if failure := <-revoked; failure != nil {
			err = errors.Join(err, fmt.Errorf("the worker's ticket %s may still be live: %w", ticket.ID, failure))
		}
	}()
	return worker(ctx, ticket)
}
