package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

// What bounds a scope's audit stream.
const (
	streamAge       = 7 * 24 * time.Hour
	streamEvents    = 1_000_000
	streamBytes     = 1 << 30
	streamConsumers = 64
)

const (
	// sweepInterval is how often every stream is compared with its log.
	sweepInterval = 10 * time.Second
	// feedBytes bounds the compressed blocks that are published before an acknowledgement is awaited.
	feedBytes = 512 << 10
)

// streams copies each log to its audit stream. Event i is message i+1, and every message names the sequence that
// it must follow. So the stream's last sequence is the cursor, a lost or repeated message cannot leave a gap or a
// double, and several instances can feed one stream.
type streams struct {
	bus     *bus.Bus
	db      *sqldb.DB
	witness *witness
	maxAge  time.Duration
	// maxEvents and maxBytes are kept to by trim.
	maxEvents, maxBytes uint64

	mu    sync.Mutex
	due   map[writv1.Scope]bool
	woken chan struct{}

	// checked holds the scopes whose streams were seen to agree with their logs. Only run uses it.
	checked map[writv1.Scope]bool
	// salvaged counts the events that run has so far put back in each log.
	salvaged map[writv1.Scope]int
	// text is where run unpacks a block.
	text []byte
}

func newStreams(b *bus.Bus, db *sqldb.DB, w *witness, retention time.Duration) *streams {
	s := &streams{
		bus: b, db: db, witness: w, salvaged: map[writv1.Scope]int{}, maxAge: streamAge, maxEvents: streamEvents, maxBytes: streamBytes,
		due: map[writv1.Scope]bool{}, woken: make(chan struct{}, 1), checked: map[writv1.Scope]bool{},
	}
	if retention > 0 {
		s.maxAge = min(streamAge, max(retention, time.Second))
	}
	return s
}

// wake says that a scope's log may be ahead of its stream.
func (s *streams) wake(scope writv1.Scope) {
	s.mu.Lock()
	s.due[scope] = true
	s.mu.Unlock()
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

func (s *streams) run(ctx context.Context) {
	sweep := time.NewTimer(0)
	defer sweep.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-sweep.C:
			sweep.Reset(sweepInterval)
			s.try(ctx, "", s.wakeAll)
		case <-s.woken:
			s.mu.Lock()
			due := s.due
			s.due = map[writv1.Scope]bool{}
			s.mu.Unlock()
			for scope := range due {
				if !s.try(ctx, scope, func(ctx context.Context) error { return s.feed(ctx, scope) }) {
					delete(s.checked, scope)
					time.AfterFunc(time.Second, func() { s.wake(scope) })
				}
			}
		}
	}
}

func (s *streams) try(ctx context.Context, scope writv1.Scope, step func(context.Context) error) bool {
	bounded, cancel := context.WithTimeout(ctx, bus.Timeout)
	defer cancel()
	err := s.bus.Guard(func() error { return step(bounded) })
	// Another instance's messages may be on their way through the replicas, where they cannot be seen yet.
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	if raced := refused && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence; err != nil && !raced && ctx.Err() == nil {
		s.bus.Log.Warn().Err(err).Str("scope", string(scope)).Msg("the audit stream is behind the log")
	}
	return err == nil
}

func (s *streams) wakeAll(ctx context.Context) error {
	return s.db.Read(ctx, func(tx *sqldb.Tx) error {
		scopes, err := allScopes(tx)
		for _, scope := range scopes {
			s.wake(scope)
		}
		return err
	})
}

func (s *streams) config(scope writv1.Scope) jetstream.StreamConfig {
	config := jetstream.StreamConfig{
		Name: api.AuditStream(scope), Subjects: []string{api.AuditSubject(scope, "*")}, Replicas: s.bus.Replicas, Storage: jetstream.FileStorage,
		MaxAge: s.maxAge, MaxConsumers: streamConsumers,
	}
	if config.Replicas == 1 {
		config.PersistMode = jetstream.AsyncPersistMode
	}
	return config
}

// open gives a scope's stream, and creates it if it does not exist.
func (s *streams) open(ctx context.Context, scope writv1.Scope) (jetstream.Stream, error) {
	stream, err := s.bus.JetStream.Stream(ctx, api.AuditStream(scope))
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return stream, err
	}
	config := s.config(scope)
	config.FirstSeq, err = readLog(ctx, s.db, scope, func(l *scopeLog) (uint64, error) { return uint64(max(l.oldest, l.size()-streamEvents)) + 1, nil })
	if err != nil {
		return nil, err
	}
	defer s.wake(scope)
	stream, err = s.bus.JetStream.CreateStream(ctx, config)
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return s.bus.JetStream.Stream(ctx, config.Name)
	}
	return stream, err
}

// feed publishes one page of what the stream lacks, so that scopes take turns.
func (s *streams) feed(ctx context.Context, scope writv1.Scope) error {
	stream, err := s.open(ctx, scope)
	if err != nil {
		return err
	}
	if !s.checked[scope] {
		if kept, err := s.check(ctx, scope, stream); err != nil || !kept {
			return err
		}
		s.checked[scope] = true
	}
	if err := s.trim(ctx, stream); err != nil {
		return err
	}
	from := int64(stream.CachedInfo().State.LastSeq)
	page, err := readLog(ctx, s.db, scope, func(l *scopeLog) (*writv1.AuditReadReply, error) {
		return l.read(&writv1.AuditReadRequest{FromIndex: from}, feedBytes)
	})
	if err == nil && page.LogSize < from { // The log has gone back since it was checked.
		delete(s.checked, scope)
		s.wake(scope)
	}
	if err != nil || len(page.Blocks) == 0 {
		return err
	}
	if page.NextIndex > 0 {
		defer s.wake(scope)
	}
	err = s.publish(ctx, scope, from, page.Blocks, pace{leisurely: page.NextIndex == 0})
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence {
		// Another instance got there first, or a message was lost. Either way the next round starts from the truth.
		if info, infoErr := stream.Info(ctx); infoErr == nil && int64(info.State.LastSeq) > from {
			s.wake(scope)
			return nil
		}
	}
	return err
}

// trim drops the oldest messages of a stream that is past its bounds, in bulk. JetStream's own limits would drop one
// for each that is added, and a limit in bytes reserves that much disk, which would cap the number of scopes.
func (s *streams) trim(ctx context.Context, stream jetstream.Stream) error {
	state := stream.CachedInfo().State
	if state.Msgs <= s.maxEvents && state.Bytes <= s.maxBytes {
		return nil
	}
	return stream.Purge(ctx, jetstream.WithPurgeSequence(state.FirstSeq+state.Msgs/10+1))
}

// publish awaits only the last message's acknowledgement, which the stream gives only if it has all the others.
func (s *streams) publish(ctx context.Context, scope writv1.Scope, from int64, blocks []*writv1.AuditBlock, pace pace) (err error) {
	follows := []string{""}
	message := &nats.Msg{Header: nats.Header{jetstream.ExpectedLastSeqHeader: follows}}
	var kind writv1.EventKind
	end := auditlog.End(blocks[len(blocks)-1])
	for _, block := range blocks {
		if s.text, err = auditlog.Text(block, s.text); err != nil {
			return err
		}
		for index, line := range auditlog.Lines(block, s.text) {
			if index < from {
				continue
			}
			if next := auditlog.KindOf(line); next != kind || message.Subject == "" {
				kind, message.Subject = next, api.AuditSubject(scope, next)
				if !writv1.ValidName(string(kind)) {
					message.Subject = api.AuditSubject(scope, "unknown")
				}
			}
			pace.step()
			message.Data, follows[0] = line, strconv.FormatInt(index, 10)
			if index == end-1 {
				_, err = s.bus.JetStream.PublishMsg(ctx, message)
				return err
			}
			if err := s.bus.Services.PublishMsg(message); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("%w: event %d is missing", auditlog.ErrDamaged, end-1)
}

// check brings a stream's limits up to date, or salvages and deletes it if it is no longer a run of the log: it has a hole,
// it ends before what retention has kept, or the log was restored from a backup. It reports whether it was kept.
func (s *streams) check(ctx context.Context, scope writv1.Scope, stream jetstream.Stream) (bool, error) {
	info := stream.CachedInfo()
	end := int64(info.State.LastSeq)
	var last *jetstream.RawStreamMsg
	if info.State.Msgs > 0 {
		var err error
		last, err = stream.GetMsg(ctx, info.State.LastSeq)
		if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			return false, err
		}
	}
	agrees, err := readLog(ctx, s.db, scope, func(l *scopeLog) (bool, error) {
		if end < l.oldest || end > l.size() || info.State.NumDeleted > 0 || info.State.Msgs > 0 && last == nil {
			return false, nil
		}
		if last == nil || end == l.oldest {
			return true, nil
		}
		_, line, err := l.upTo(end - 1)
		return bytes.Equal(line, last.Data), err
	})
	if err != nil {
		return false, err
	}
	if !agrees {
		done, err := s.salvage(ctx, scope, stream)
		if err != nil {
			return false, err
		}
		defer s.wake(scope)
		if !done {
			return false, nil
		}
		s.bus.Log.Warn().Str("scope", string(scope)).Msg("the audit stream differs from the log, and is refilled from it")
		return false, s.bus.JetStream.DeleteStream(ctx, info.Config.Name)
	}
	if info.Config.MaxAge != s.maxAge {
		config := s.config(scope)
		config.FirstSeq = info.Config.FirstSeq
		_, err = s.bus.JetStream.UpdateStream(ctx, config)
	}
	return true, err
}
