package ticket

import (
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

// Delegate is [Derive] for an application, on behalf of the agent that holds the parent, whose may_delegate applies.
func Delegate(b *policy.Bundle, parent Chain, terms Terms, now writv1.Time) (*writv1.TicketRecord, error) {
	from := parent.Ticket()
	// Such a ticket has no secret. A child with one would serve any arguments, and not just those that the person saw.
	if from.Origin == writv1.OriginApproval {
		return nil, writv1.Forbidden.Errorf("the ticket %s is a person's approval, from which nothing is derived", from.CapID)
	}
	by := User(from)
	if by == writv1.AnyAgent {
		by = ""
	}
	return Derive(b, parent, by, terms, now)
}
