package audit

import (
	"testing"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

func TestALowerBacklogLimitDropsNoEvent(t *testing.T) {
	r, events := newRig(t, sqldb.Source{Dir: t.TempDir()}), allows(20)
	for _, e := range events {
		r.send(batchOf(acme, e))
	}
	r.config.Bus.MaxBacklog = 5
	b, err := bus.Connect(r.config.Bus, "verifier")
	check(t, err)
	defer b.Close()
	_, err = journal.Open(t.Context(), b)
	check(t, err)
	r.start()
	r.drained()
	sameLog(t, all(t, r.query, &writv1.AuditQueryRequest{}), events)
}
