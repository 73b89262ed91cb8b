package issuer

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/proto/writv1"
)

// lookUpTickets serves scans of the log, whose events name tickets but never hold their grants.
func (s *Service) lookUpTickets(ctx context.Context, caller writv1.Caller, request *writv1.TicketLookupRequest) (*writv1.TicketLookupReply, error) {
	reply := &writv1.TicketLookupReply{}
	return reply, s.ledger.read(ctx, func(u *unit) error {
		reply.Reset()
		size := 0
		for _, id := range request.CapIDs {
			if size > maxPageBytes {
				break
			}
			t, err := u.shown(caller.Scope, id)
			if err == nil {
				reply.Tickets, size = append(reply.Tickets, t), size+proto.Size(t)
			} else if !errors.Is(err, writv1.NotFound) {
				return err
			}
			reply.Done++
		}
		return nil
	})
}
