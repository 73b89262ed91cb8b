package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sort"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

// salvagePage is how many of a stream's messages one step looks for in the log.
const salvagePage = 128

// salvage takes one step towards emptying a stream that no longer agrees with its log. The stream may hold the only
// copy of events that the log has lost, so those go to the journal, and join the end of the log with new indexes.
// It reports whether the stream may now be deleted.
func (s *streams) salvage(ctx context.Context, scope writv1.Scope, stream jetstream.Stream) (done bool, err error) {
	// An event that is on its way to the log is not lost.
	if err := journal.Drained(ctx, s.bus, scope); err != nil {
		return false, err
	}
	info := stream.CachedInfo()
	end := int64(info.State.LastSeq)
	var next int64
	lost, err := readLog(ctx, s.db, scope, func(l *scopeLog) (lost []*writv1.Event, err error) {
		from, err := l.divergence(ctx, stream)
		for next = from; err == nil && next < min(from+salvagePage, end); next++ {
			var e *writv1.Event
			e, err = l.lost(ctx, stream, next)
			if e != nil {
				lost = append(lost, e)
			}
		}
		return lost, err
	})
	if err != nil {
		return false, err
	}
	var receipts []bus.Receipt
	for _, e := range lost {
		batch := journal.Pack(scope, []*writv1.Event{e})[0]
		// The id makes it safe for two instances to do this at once.
		batch.BatchID = writv1.BatchID(fmt.Sprintf("bat_%s-%d", strings.TrimPrefix(string(e.EventID), "evt_"), info.Created.UnixMicro()))
		receipts = append(receipts, s.witness.journal.Send(batch))
	}
	for _, stored := range receipts {
		if err := stored(ctx); err != nil {
			return false, err
		}
	}
	s.salvaged[scope] += len(lost)
	if next < end {
		return false, stream.Purge(ctx, jetstream.WithPurgeSequence(uint64(next)+1))
	}
	if n := s.salvaged[scope]; n > 0 {
		how := fmt.Sprintf("it lacked %d of the events that its audit stream held; they have been added again, with new indexes", n)
		if err := s.witness.reportAltered(ctx, scope, how); err != nil {
			return false, err
		}
	}
	delete(s.salvaged, scope)
	return true, nil
}

// streamedLine gives nil where the stream has a hole.
func streamedLine(ctx context.Context, stream jetstream.Stream, index int64) ([]byte, error) {
	message, err := stream.GetMsg(ctx, uint64(index)+1)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return message.Data, nil
}

// divergence gives the index from which the stream has other events than the log, or else the stream's end.
func (l *scopeLog) divergence(ctx context.Context, stream jetstream.Stream) (_ int64, err error) {
	state := stream.CachedInfo().State
	from, to := max(int64(state.FirstSeq)-1, l.oldest), min(int64(state.LastSeq), l.size())
	agreeing := sort.Search(int(max(to-from, 0)), func(i int) bool {
		streamed, streamErr := streamedLine(ctx, stream, from+int64(i))
		_, logged, logErr := l.upTo(from + int64(i))
		if errors.Is(logErr, auditlog.ErrDamaged) {
			logErr = nil
		}
		err = errors.Join(err, streamErr, logErr)
		return streamed != nil && !bytes.Equal(streamed, logged)
	})
	return from + int64(agreeing), err
}

// lost gives the stream's event at an index, unless the log has it somewhere. An alert with evidence is left out, since
// that evidence raises it again.
func (l *scopeLog) lost(ctx context.Context, stream jetstream.Stream, index int64) (*writv1.Event, error) {
	line, err := streamedLine(ctx, stream, index)
	e := &writv1.Event{}
	if err != nil || writv1.DecodeJSON(line, e) != nil || e.EventID == "" || e.Index != index || len(e.Evidence) > 0 {
		return nil, err
	}
	logged, err := l.first(&writv1.AuditQueryRequest{EventID: e.EventID})
	if logged != nil || err != nil && !errors.Is(err, auditlog.ErrDamaged) {
		return nil, err
	}
	return e, nil
}
