package audit

import (
	"context"

	"github.com/writ/writ/internal/server/preflight"
	"github.com/writ/writ/proto/writv1"
)

// busSettings looks at the bus as it is now, since a server can be restarted with other settings than it had
// when the services joined it.
func (s *Service) busSettings(ctx context.Context, _ writv1.Caller, _ *writv1.Empty) (*writv1.AuditBusReply, error) {
	return preflight.Review(ctx, s.bus)
}
