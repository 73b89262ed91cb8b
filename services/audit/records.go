package audit

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writ/writ/internal/domain/track"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

// tallyIdle is how long a scope's tally is kept after it was last asked for.
const tallyIdle = writv1.Day

// recordKeeper counts a scope's track records from its log, beginning when they are first asked for. So a scope that
// does not use them pays nothing, and a policy that starts to read them finds the past already counted.
type recordKeeper struct {
	*Service
	// lifetime outlasts a request, since the first count of a long log does.
	lifetime context.Context
	tallies  sync.Map // writv1.Scope to *tally
}

type tally struct {
	*track.Tally
	// turn is full while the tally is in use.
	turn  chan struct{}
	next  int64
	asked atomic.Int64
}

func (s *Service) routeRecords(lifetime context.Context) {
	k := &recordKeeper{Service: s, lifetime: lifetime}
	bus.Handle(s.server, api.AuditRecords, k.records)
	s.server.Every(time.Hour, "shed tallies", func(context.Context) error {
		for scope, t := range k.tallies.Range {
			if writv1.Time(t.(*tally).asked.Load()).Add(tallyIdle) < writv1.Now() {
				k.tallies.Delete(scope)
			}
		}
		return nil
	})
}

func (k *recordKeeper) records(ctx context.Context, caller writv1.Caller, _ *writv1.Empty) (*writv1.AuditRecordsReply, error) {
	// What has left the journal by now is in the log, so this comes before the log is read.
	behind, err := journal.Waiting(ctx, k.bus, caller.Scope)
	if err != nil {
		return nil, err
	}
	entry, _ := k.tallies.LoadOrStore(caller.Scope, &tally{Tally: track.New(), turn: make(chan struct{}, 1)})
	t, reply, done := entry.(*tally), &writv1.AuditRecordsReply{Behind: behind}, make(chan error, 1)
	t.asked.Store(int64(writv1.Now()))
	ctx, cancel := context.WithTimeout(ctx, bus.Timeout-time.Second)
	defer cancel()
	select {
	case t.turn <- struct{}{}:
		k.running.Go(func() {
			defer func() { <-t.turn }()
			done <- k.bus.Guard(func() error {
				err := k.catchUp(caller, t)
				reply.Records = t.All(writv1.Now())
				return err
			})
		})
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return reply, err
	case <-ctx.Done():
		return nil, writv1.Unavailable.Errorf("the track records are still being counted from the log: ask again in a moment")
	}
}

func (k *recordKeeper) catchUp(caller writv1.Caller, t *tally) error {
	read := auditlog.Read(func(ctx context.Context, r *writv1.AuditReadRequest) (*writv1.AuditReadReply, error) {
		return k.read(ctx, caller, r)
	})
	for e, err := range read.Events(k.lifetime, &writv1.AuditQueryRequest{FromIndex: t.next, Since: writv1.Now().Add(-track.Window)}) {
		if err != nil {
			return err
		}
		t.Add(e)
		t.next = e.Index + 1
	}
	return nil
}
