package audit

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

func (s *storedLog) key() auditlog.PublicKey {
	key, err := auditlog.ParsePublicKey(s.notary.publicKey)
	check(s.t, err)
	return key
}

func (s *storedLog) signed() (*writv1.AuditCheckpointReply, auditlog.Checkpoint) {
	signed, err := s.checkpoint(s.t.Context(), auditor, nil)
	check(s.t, err)
	opened, err := s.key().Open(signed.Checkpoint)
	check(s.t, err)
	return signed, opened
}

func (s *storedLog) verify(outside ...auditlog.Checkpoint) (*auditlog.Verified, error) {
	signed, _ := s.signed()
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() {
		_, err := auditlog.Read(s.blocks).Export(s.t.Context(), writer, signed, 0, func(int64, int64) {})
		writer.CloseWithError(err)
	}()
	return auditlog.Verification{Key: s.key(), Outside: outside}.Verify(reader)
}

func (s *storedLog) exec(statement string, args ...any) {
	s.t.Helper()
	check(s.t, s.db.Write(s.t.Context(), func(tx *sqldb.Tx) error { return tx.Exec(statement, args...) }))
}

func (s *storedLog) mustProve(e *writv1.Event) *writv1.AuditProof {
	s.t.Helper()
	proof, err := s.prove(s.t.Context(), auditor, &writv1.AuditProveRequest{EventID: e.EventID})
	check(s.t, err)
	proved, _, err := s.key().CheckProof(proof)
	check(s.t, err)
	if proved.EventID != e.EventID {
		s.t.Fatalf("proved %v, want %v", proved, e)
	}
	return proof
}

func TestAnEventIsProvedByItself(t *testing.T) {
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		s, events := newStoredLog(t, source), allows(777)
		s.put(events[0])
		s.mustProve(events[0])
		s.put(events[1:]...)
		for _, i := range []int{0, 1, 255, 256, 300, 511, 512, 767, 768, 776} {
			proof := s.mustProve(events[i])
			proof.Event = strings.Replace(proof.Event, `"allow"`, `"deny"`, 1)
			if _, _, err := s.key().CheckProof(proof); err == nil {
				t.Errorf("an edit of event %d was proved", i)
			}
		}
		if _, err := s.prove(t.Context(), writv1.Caller{Scope: globex}, &writv1.AuditProveRequest{EventID: events[0].EventID}); !errors.Is(err, writv1.NotFound) {
			t.Errorf("another scope got %v", err)
		}
	})
}

func TestTamperingWithTheDatabaseIsFound(t *testing.T) {
	edit := func(number int64) func(*storedLog) {
		return func(s *storedLog) {
			page, err := s.blocks(s.t.Context(), &writv1.AuditReadRequest{FromIndex: number * blockEvents})
			check(s.t, err)
			text, err := auditlog.Text(page.Blocks[0], nil)
			check(s.t, err)
			s.exec(`UPDATE audit_blocks SET lines = $1 WHERE number = $2`, auditlog.Compress(bytes.Replace(text, []byte(`"allow"`), []byte(`"deny"`), 1), nil), number)
		}
	}
	run := func(statements ...string) func(*storedLog) {
		return func(s *storedLog) {
			for _, statement := range statements {
				s.exec(statement)
			}
		}
	}
	for says, tamper := range map[string]func(*storedLog){
		"event 256 was changed":                      edit(1),
		"event 512 was changed":                      edit(2),
		"events 256 to 511 should be here":           run(`DELETE FROM audit_blocks WHERE number = 1`),
		"the start is cut: it lacks events 0 to 255": run(`DELETE FROM audit_blocks WHERE number = 0`),
		"events 512 to 599 should be here":           run(`DELETE FROM audit_blocks WHERE number = 2`),
		"block that begins with event 512":           run(`UPDATE audit_blocks SET lines = prints WHERE number = 2`),
		"changed after the outside checkpoint": run(`UPDATE audit_logs SET size = 512, blocks = 2, edge = (SELECT edge FROM audit_blocks WHERE number = 2)`,
			`DELETE FROM audit_blocks WHERE number = 2`),
	} {
		s := newStoredLog(t, sqldb.Source{Dir: t.TempDir()})
		s.put(allows(600)...)
		_, kept := s.signed()
		_, err := s.verify(kept)
		check(t, err)
		tamper(s)
		// Neither new events nor retention may cover the damage up, and it must not stop the log.
		s.put(allows(100)...)
		check(t, s.expire(t.Context(), writv1.Now(), writv1.Day))
		if _, err := s.verify(kept); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestRetentionDropsOldEventsAndLeavesTheRestProvable(t *testing.T) {
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		s, events := newStoredLog(t, source), hourly(allows(3*segmentBlocks+7))
		s.put(events[:700]...)
		_, kept := s.signed()
		s.put(events[700:]...)
		for _, oldest := range []int{0, 3, 600, 700} {
			check(t, s.expire(t.Context(), events[oldest].Time.Add(writv1.Day), writv1.Day))
			left := all(t, s.search, &writv1.AuditQueryRequest{Tool: "get_order"})
			log, err := s.verify(kept)
			check(t, err)
			if len(left) != len(events)-oldest || log.First != int64(oldest) || log.Vouched != 700 {
				t.Fatalf("keeping from %d left %d events, and %+v", oldest, len(left), log)
			}
			s.mustProve(events[oldest])
			s.mustProve(events[len(events)-1])
		}
		_, kept = s.signed()
		check(t, s.expire(t.Context(), writv1.Now().Add(batchMemory+writv1.Day), writv1.Day))
		for _, table := range []string{"blocks", "keys", "counts", "batches", "postings", "segments"} {
			var rows int
			check(t, s.db.Read(t.Context(), func(tx *sqldb.Tx) error {
				_, err := tx.Get(`SELECT COUNT(*) FROM audit_`+table, nil, &rows)
				return err
			}))
			if rows > 0 {
				t.Errorf("audit_%s still has %d rows", table, rows)
			}
		}
		_, err := s.verify(kept)
		check(t, err)
		next := allow(0)
		s.put(next)
		s.mustProve(next)
		if log, err := s.verify(kept); err != nil || log.First != int64(len(events)) {
			t.Errorf("after everything expired: %+v, %v", log, err)
		}
	})
}

func TestCheckpointsArePublishedUnderAKeyThatLasts(t *testing.T) {
	r := newRig(t, sqldb.Source{Dir: t.TempDir()})
	heard, err := r.bus.Callers.SubscribeSync(api.CheckpointSubject(acme))
	check(t, err)
	publicKey := func() string {
		defer r.start()()
		reply, err := bus.Call(t.Context(), r.bus, auditor, api.AuditCheckpoint, &writv1.Empty{})
		check(t, err)
		return reply.PublicKey
	}
	stored := publicKey()
	key, err := auditlog.ParsePublicKey(stored)
	check(t, err)
	r.config.Retention = time.Hour
	stop := r.start()
	r.send(batchOf(acme, allows(3)...))
	message, err := heard.NextMsg(time.Minute)
	check(t, err)
	if checkpoint, err := key.Open(string(message.Data)); err != nil || checkpoint.Size != 3 || checkpoint.Scope != acme {
		t.Errorf("heard %+v, %v", checkpoint, err)
	}
	stop()
	r.config.SigningKey = writv1.Token(strings.Repeat("k", 32))
	if configured := publicKey(); configured == stored || configured != publicKey() {
		t.Errorf("a configured secret gave the key %s", configured)
	}
}

func TestRetentionDoesNotSignAwayAMissingBlock(t *testing.T) {
	// Only events 0 and 1 are past their time. Each event has a block of its own.
	for _, missing := range []string{"number = 2", "number >= 2"} {
		s, events := newStoredLog(t, sqldb.Source{Dir: t.TempDir()}), hourly(allows(5))
		s.put(events...)
		_, kept := s.signed()
		s.exec(`DELETE FROM audit_blocks WHERE ` + missing)
		if err := s.expire(t.Context(), events[2].Time.Add(writv1.Day), writv1.Day); !errors.Is(err, auditlog.ErrDamaged) {
			t.Errorf("without the blocks of %s, retention gave %v", missing, err)
		}
		_, err := s.verify(kept)
		if fault, ok := errors.AsType[*auditlog.Tampering](err); !ok || fault.From != 2 {
			t.Errorf("without the blocks of %s, verifying gave %v", missing, err)
		}
	}
}

func TestALineBeyondTheSignedSizeIsNoEvent(t *testing.T) {
	s, events := newStoredLog(t, sqldb.Source{Dir: t.TempDir()}), allows(4)
	s.put(events[:3]...)
	page, err := s.blocks(t.Context(), &writv1.AuditReadRequest{})
	check(t, err)
	text, err := auditlog.Text(page.Blocks[0], nil)
	check(t, err)
	events[3].Index = 3
	s.exec(`UPDATE audit_blocks SET lines = $1, prints = $2`,
		auditlog.Compress(append(append(text, auditlog.Line(events[3], nil)...), '\n'), nil), append(page.Blocks[0].Prints, make([]byte, auditlog.PrintBytes)...))
	sameLog(t, all(t, s.search, &writv1.AuditQueryRequest{}), events[:3])
	if newest := all(t, s.search, &writv1.AuditQueryRequest{NewestFirst: true}); len(newest) != 3 {
		t.Errorf("newest first, the log has %d events", len(newest))
	}
	if _, err := s.verify(); err == nil || !strings.Contains(err.Error(), "events were added") {
		t.Errorf("verifying gave %v", err)
	}
}
