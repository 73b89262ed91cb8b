package audit

import (
	"slices"
	"testing"
	"time"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// streamed reads acme's audit stream, and checks each message's subject and sequence.
func (r *rig) streamed() (events []*writv1.Event) {
	r.t.Helper()
	stream, err := r.bus.JetStream.Stream(r.t.Context(), api.AuditStream(acme))
	check(r.t, err)
	for state, seq := stream.CachedInfo().State, stream.CachedInfo().State.FirstSeq; seq <= state.LastSeq; seq++ {
		message, err := stream.GetMsg(r.t.Context(), seq)
		check(r.t, err)
		e := &writv1.Event{}
		check(r.t, writv1.DecodeJSON(message.Data, e))
		if message.Subject != api.AuditSubject(acme, e.Kind) || e.Index != int64(seq)-1 {
			r.t.Fatalf("message %d on %s is %v", seq, message.Subject, e)
		}
		events = append(events, e)
	}
	return events
}

func (r *rig) streamReaches(n int) {
	r.t.Helper()
	eventually(r.t, "the audit stream", func() bool { return r.streamEnd(acme) == n })
}

func TestALostStreamIsRefilledFromTheLog(t *testing.T) {
	r, events := newRig(t, sqldb.Source{Dir: t.TempDir()}), allows(300)
	stop := r.start()
	r.send(batchOf(acme, events[:299]...))
	r.streamReaches(299)
	check(t, r.bus.JetStream.DeleteStream(t.Context(), api.AuditStream(acme)))
	r.send(batchOf(acme, events[299]))
	r.streamReaches(300)
	sameLog(t, r.streamed(), events)

	stop()
	stream, err := r.bus.JetStream.Stream(t.Context(), api.AuditStream(acme))
	check(t, err)
	check(t, stream.DeleteMsg(t.Context(), 100))
	r.start()
	eventually(t, "the hole to be filled", func() bool {
		info, err := stream.Info(t.Context())
		return err == nil && info.State.Msgs == 300
	})
	sameLog(t, r.streamed(), events)
}

func TestWhatARestoredLogLacksComesBackFromItsStream(t *testing.T) {
	for _, added := range []int{0, 200} {
		r, events := newRig(t, sqldb.Source{Dir: t.TempDir()}), allows(salvagePage+20)
		stop := r.start()
		r.send(batchOf(acme, events...))
		r.streamReaches(len(events))
		r.drained()
		stop()
		r.config.Database.Dir = t.TempDir()
		restored := slices.Concat(events[:3], allows(added), events[3:4])
		newStoredLog(t, r.config.Database).put(restored...)
		r.start()
		var log []*writv1.Event
		eventually(t, "the stream to follow the log", func() bool {
			log = all(t, r.query, &writv1.AuditQueryRequest{})
			last := log[len(log)-1]
			return len(log) > len(events)+added && last.Alert == writv1.AlertLogAltered && r.streamEnd(acme) == len(log)
		})
		sameLog(t, r.streamed()[:len(log)], log)
		decisions := slices.DeleteFunc(log, func(e *writv1.Event) bool { return e.Kind == writv1.EventAlert })
		if !slices.EqualFunc(decisions, append(restored, events[4:]...), func(a, b *writv1.Event) bool { return a.EventID == b.EventID }) {
			t.Errorf("with %d events after the restore, the log has %d decisions", added, len(decisions))
		}
	}
}

func TestAStreamIsTrimmedToItsBoundsAndReservesNoDisk(t *testing.T) {
	for name, bound := range map[string]func(*streams){"events": func(s *streams) { s.maxEvents = 100 }, "bytes": func(s *streams) { s.maxBytes = 60_000 }} {
		r := newRig(t, sqldb.Source{Dir: t.TempDir()})
		log := newStoredLog(t, r.config.Database)
		log.put(allows(300)...)
		s := newStreams(r.bus, log.db, log.witness, 0)
		bound(s)
		for range 20 {
			check(t, s.feed(t.Context(), acme))
		}
		if got := r.streamed(); len(got) < 70 || len(got) > 110 || got[len(got)-1].Index != 299 {
			t.Errorf("bounded in %s, it holds %d events", name, len(got))
		}
		if account, err := r.bus.JetStream.AccountInfo(t.Context()); err != nil || account.ReservedStore != 0 {
			t.Errorf("got %+v, %v", account, err)
		}
	}
}

func TestARefillBeginsWhereRetentionLeftOff(t *testing.T) {
	r, events := newRig(t, sqldb.Source{Dir: t.TempDir()}), hourly(allows(5))
	s := newStoredLog(t, r.config.Database)
	s.put(events...)
	check(t, s.expire(t.Context(), events[3].Time.Add(writv1.Day), writv1.Day))
	r.config.Retention = time.Since(time.Unix(0, 0))
	r.start()
	r.streamReaches(5)
	if got := r.streamed(); len(got) != 2 {
		t.Errorf("the stream holds %v", got)
	}
}
