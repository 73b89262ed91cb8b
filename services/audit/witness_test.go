package audit

import (
	"errors"
	"strings"
	"testing"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

func TestOnlyRetentionMovesTheSignedStart(t *testing.T) {
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		s, events := newStoredLog(t, source), hourly(allows(6))
		s.put(events...)
		_, kept := s.signed()
		check(t, s.expire(t.Context(), events[1].Time.Add(writv1.Day), writv1.Day))
		s.exec(`DELETE FROM audit_blocks WHERE number < 3`)
		s.exec(`UPDATE audit_logs SET oldest = 3`)
		expectCut := func(want string) {
			t.Helper()
			if _, err := s.verify(kept); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("verifying gave %v, want %q", err, want)
			}
		}
		expectCut("the start is cut: it lacks events 1 to 2")
		// Without retention, a witness that has never seen the log does not believe it either.
		check(t, s.witness.bus.JetStream.DeleteKeyValue(t.Context(), witnessBucket))
		var err error
		s.witness, err = openWitness(t.Context(), s.witness.bus, s.witness.journal, 0)
		check(t, err)
		expectCut("the start is cut: it lacks events 0 to 2")
	})
}

func TestRetentionIsNotFooledAboutABlocksAge(t *testing.T) {
	for _, forgery := range []string{"max_time = 1", "max_time = 1, lines = $1"} {
		s := newStoredLog(t, sqldb.Source{Dir: t.TempDir()})
		s.put(allows(300)...)
		var old []byte
		for _, e := range allows(blockEvents) {
			e.Time = epoch
			old = append(append(old, auditlog.Line(e, nil)...), '\n')
		}
		s.exec(`UPDATE audit_blocks SET `+forgery+` WHERE number = 0 AND $1 IS NOT NULL`, auditlog.Compress(old, nil))
		err := s.expire(t.Context(), writv1.Now(), writv1.Day)
		if _, signed := s.signed(); !errors.Is(err, auditlog.ErrDamaged) || signed.First != 0 {
			t.Errorf("with %s, retention gave %v and the log starts at %d", forgery, err, signed.First)
		}
	}
}

func TestALogThatWasCutOrRewrittenSaysSo(t *testing.T) {
	for name, replacement := range map[string]func([]*writv1.Event) []*writv1.Event{
		"emptied":   func([]*writv1.Event) []*writv1.Event { return nil },
		"cut short": func(events []*writv1.Event) []*writv1.Event { return events[:10] },
		"rewritten": func(events []*writv1.Event) []*writv1.Event { return append(events[1:], allows(300)...) },
	} {
		t.Run(name, func(t *testing.T) {
			r, events := newRig(t, sqldb.Source{Dir: t.TempDir()}), allows(20)
			stop := r.start()
			r.send(batchOf(acme, events...))
			r.drained()
			_, err := bus.Call(t.Context(), r.bus, auditor, api.AuditCheckpoint, &writv1.Empty{})
			check(t, err)
			stop()
			_ = r.bus.JetStream.DeleteStream(t.Context(), api.AuditStream(acme)) // It may not have been made yet.
			r.config.Database.Dir = t.TempDir()
			s := newStoredLog(t, r.config.Database)
			s.put(replacement(events)...)
			r.start()
			eventually(t, "an alert", func() bool { return all(t, r.query, &writv1.AuditQueryRequest{Alert: writv1.AlertLogAltered}) != nil })
			log, err := s.verify()
			check(t, err)
			if len(log.Altered) != 1 || !strings.Contains(log.Altered[0].Detail, "it had 20 events") {
				t.Errorf("verification reports %v", log.Altered)
			}
		})
	}
}

func TestALogThatOnlyGrowsRaisesNoAlert(t *testing.T) {
	s := newStoredLog(t, sqldb.Source{Dir: t.TempDir()})
	for _, n := range []int{1, 1, 3, 250, 1, 256, 700, 7, 1} {
		_, before := s.signed()
		s.put(allows(n)...)
		grew, err := readLog(t.Context(), s.db, acme, func(l *scopeLog) (bool, error) { return l.extends(before.Size, before.Root) })
		if err != nil || !grew {
			t.Errorf("%d events after %d: %v", n, before.Size, err)
		}
	}
}
