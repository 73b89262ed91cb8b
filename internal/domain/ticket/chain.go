// Package ticket holds the laws of tickets. It does no I/O, and the time is an argument.
//
//   - Only [Issue] and [Approve] create authority. What [Derive] gives is a subset of its parent.
//   - A ticket is revoked when it, an ancestor or its thread is.
//   - A call draws on every count and every budget of its name up the [Chain], so siblings share their parent's.
package ticket

import (
	"slices"

	"github.com/writ/writ/proto/writv1"
)

// Chain is a ticket with all that bounds it.
type Chain struct {
	Thread *writv1.Thread
	// Records run from the root to the ticket itself.
	Records []*writv1.TicketRecord
}

// Leaf is the record of the ticket itself.
func (c Chain) Leaf() *writv1.TicketRecord { return c.Records[len(c.Records)-1] }

// Ticket is the ticket itself.
func (c Chain) Ticket() *writv1.Ticket { return c.Leaf().Ticket }

// Revoked reports whether the ticket, an ancestor or the thread has been revoked.
func (c Chain) Revoked() bool {
	return c.Thread.GetEnded() || slices.ContainsFunc(c.Records, (*writv1.TicketRecord).GetRevoked)
}

// Account is what a call on this ticket draws on. An approved ticket has only its own uses and budgets, because
// the ticket that is presented with the call is drawn on too, and need not be the one that asked.
func (c Chain) Account() Account {
	if c.Ticket().Origin == writv1.OriginApproval {
		return Account{Records: c.Records[len(c.Records)-1:]}
	}
	return Account(c)
}

// State gives the first state that applies.
func (c Chain) State(now writv1.Time) writv1.TicketState {
	switch {
	case c.Revoked():
		return writv1.TicketRevoked
	case c.Account().Exhausted():
		return writv1.TicketExhausted
	case now >= c.Ticket().ExpiresAt:
		return writv1.TicketExpired
	}
	return writv1.TicketLive
}

// Usable refuses a ticket that is revoked or has expired.
func (c Chain) Usable(now writv1.Time) error {
	switch t := c.Ticket(); {
	case c.Revoked():
		return writv1.Revoked.Errorf("the ticket %s has been revoked", t.CapID)
	case now >= t.ExpiresAt:
		return writv1.Expired.Errorf("the ticket %s expired at %s", t.CapID, t.ExpiresAt)
	}
	return nil
}

// Agents lists the agents through which the ticket passed, first to last.
func (c Chain) Agents() (agents []writv1.AgentName) {
	for _, record := range c.Records {
		agents = append(agents, record.Ticket.DerivedBy, User(record.Ticket))
	}
	return slices.Compact(slices.DeleteFunc(agents, func(a writv1.AgentName) bool { return a == "" || a == writv1.AnyAgent }))
}

// User is the one agent that may use the ticket, or "*".
func User(t *writv1.Ticket) writv1.AgentName {
	if t.Holder != "" {
		return t.Holder
	}
	return t.Agent
}

// Serves reports whether the agent may use the ticket and derive from it.
func Serves(t *writv1.Ticket, agent writv1.AgentName) bool {
	return User(t) == writv1.AnyAgent || User(t) == agent
}
