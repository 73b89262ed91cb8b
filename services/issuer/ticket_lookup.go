package issuer

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/proto/writv1"
)

// lookUpTickets serves scans of the log, whose events name tickets but never hold their grants.
func (s *Service) lookUpTickets(ctx context.Context, caller writv1.Caller, request *writv1.TicketLookupRequest) (*writv1.TicketLookupReply, error) {
	visible, err := s.visibleTo(caller)
	if err != nil {
		return nil, err
	}
	reply := &writv1.TicketLookupReply{}
	return reply, s.ledger.read(ctx, func(u *unit) error {
		reply.Reset()
		size := 0
		for i, id := range request.CapIDs {
			if size > maxPageBytes {
				break
			}
			if i%readTogether == 0 {
				if err := u.need(needs{tickets: request.CapIDs[i:min(i+readTogether, len(request.CapIDs))]}); err != nil {
					return err
				}
			}
			t, err := u.shown(caller.Scope, id)
			if err != nil && !errors.Is(err, writv1.NotFound) {
				return err
			}
			if err == nil && visible(u.Threads[t.ThreadID]) {
				reply.Tickets, size = append(reply.Tickets, t), size+proto.Size(t)
			}
			reply.Done++
		}
		return u.markSuspended(caller.Scope, reply.Tickets...)
	})
}
