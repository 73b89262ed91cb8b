package audit

import (
	"strings"
	"testing"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func TestABatchIsStoredOnceHoweverOftenItArrives(t *testing.T) {
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		r := newRig(t, source)
		stop := r.start()
		events := allows(700)
		first, second, third := batchOf(acme, events[:1]...), batchOf(acme, events[1:600]...), batchOf(acme, events[600:]...)
		r.send(first, first, second, batchOf(globex, allow(0)))
		r.drained()
		stop()
		r.send(second, third, first)
		r.start()
		r.drained()
		sameLog(t, all(t, r.query, &writv1.AuditQueryRequest{}), events)
		other, err := bus.Call(t.Context(), r.bus, r.bus.As(globex), api.AuditQuery, &writv1.AuditQueryRequest{})
		if check(t, err); len(other.Events) != 1 || other.Events[0].Index != 0 {
			t.Errorf("the other scope has %v", other.Events)
		}
	})
}

func TestAnotherInstanceTakesOverInOrder(t *testing.T) {
	r := newRig(t, sqldb.Source{URL: pgtest.Database(t)})
	stops := []func(){r.start(), r.start()}
	events := allows(120)
	for i, e := range events {
		r.send(batchOf(acme, e))
		if i%20 == 19 {
			stops[0]()
			stops = append(stops[1:], r.start())
		}
	}
	r.drained()
	sameLog(t, all(t, r.query, &writv1.AuditQueryRequest{}), events)
}

func TestABadEventOrMessageDoesNotStopTheLog(t *testing.T) {
	r := newRig(t, sqldb.Source{Dir: t.TempDir()})
	r.start()
	_, err := r.bus.JetStream.Publish(t.Context(), "journal.v1.acme.prod", []byte("not protobuf"))
	check(t, err)
	events := allows(4)
	events[0].Params = []byte(`{"cut":`)
	events[1].Request = strings.Repeat("\x01", 1<<20)
	events[2].Waited = -5
	r.send(batchOf(acme, events...))
	var got []*writv1.Event
	eventually(t, "the events", func() bool {
		got = all(t, r.query, &writv1.AuditQueryRequest{})
		return len(got) > 0
	})
	sameLog(t, got, events)
	for i, cause := range []string{"not valid JSON", " bytes"} {
		if !strings.Contains(got[i].Detail, cause) || got[i].DecisionID != events[i].DecisionID {
			t.Errorf("event %d was stored as %.300s", i, got[i])
		}
	}
}
