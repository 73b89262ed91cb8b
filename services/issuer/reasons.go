package issuer

import (
	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/proto/writv1"
)

const maxReasonBytes = 1024

// stated is why a caller revoked a ticket or ended a thread and, in the console, which person did.
type stated struct {
	person writv1.UserID
	reason string
}

func newStated(person writv1.UserID, reason string) (stated, error) {
	if len(reason) > maxReasonBytes {
		return stated{}, writv1.TooLarge.Errorf("reason has %d bytes and the limit is %d", len(reason), maxReasonBytes)
	}
	return stated{person, mask.Text(reason)}, nil
}

// addTo takes nil where there was nothing left to revoke or end.
func (s stated) addTo(event *writv1.Event) {
	if event != nil {
		event.ApproverID, event.Comment = s.person, s.reason
	}
}
