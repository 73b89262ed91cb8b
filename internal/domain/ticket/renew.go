package ticket

import (
	"cmp"

	"github.com/writ/writ/proto/writv1"
)

// Renew makes the chain's ticket last for ttl from now, or for the life that it was issued with if ttl is zero. It
// never outlasts its parent or its thread, and never ends sooner than before. Nothing else about it changes.
func Renew(c Chain, ttl writv1.Duration, now writv1.Time) error {
	record, t := c.Leaf(), c.Ticket()
	if t.Origin == writv1.OriginApproval {
		return writv1.Forbidden.Errorf("the ticket %s is a person's approval, which lasts only as long as they agreed to", t.CapID)
	}
	if c.Revoked() {
		return c.Usable(now)
	}
	if err := cmp.Or(Open(c.Thread, now), lifeFits(ttl)); err != nil {
		return err
	}
	limit := c.Thread.ExpiresAt
	if len(c.Records) > 1 {
		parent := c.Records[len(c.Records)-2].Ticket
		if now >= parent.ExpiresAt {
			return writv1.Expired.Errorf("the ticket's parent %s expired at %s: renew that first", parent.CapID, parent.ExpiresAt)
		}
		limit = parent.ExpiresAt
	}
	record.FirstLife = cmp.Or(record.FirstLife, writv1.Duration(t.ExpiresAt-t.IssuedAt))
	t.ExpiresAt = max(t.ExpiresAt, min(limit, now.Add(cmp.Or(ttl, record.FirstLife))))
	return nil
}
