package issuer

import (
	"context"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/proto/writv1"
)

// delegate needs no secret, so a run can resume in another process with none in its checkpoint.
func (s *Service) delegate(ctx context.Context, caller writv1.Caller, request *writv1.TicketDelegateRequest) (*writv1.IssuedTicket, error) {
	return s.mint(ctx, caller, onTicket(request.CapID), func(u *unit, bundle *policy.Bundle) (*writv1.TicketRecord, error) {
		parent, err := u.chain(caller.Scope, request.CapID)
		if err != nil {
			return nil, err
		}
		record, err := ticket.Delegate(bundle, parent, termsOf(request, request.Uses), u.Now)
		if err != nil {
			return nil, refusal(parent, err)
		}
		return record, s.refuseSuspended(u, parent, holderOf(parent, record.Ticket.DerivedBy))
	})
}
