package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/domain/webhook"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

const (
	// The pause after a failure doubles from firstRetry to lastRetry.
	firstRetry = time.Second
	lastRetry  = time.Minute
	// saveInterval is how often a busy sender saves its progress. What it delivered since is sent again after a crash.
	saveInterval = 250 * time.Millisecond
	// idleSaveInterval is saveInterval while it only passes over events.
	idleSaveInterval = 2 * time.Second
	// stopGrace is how long an attempt may go on once its sender is told to stop, so that a restart rarely repeats an event.
	stopGrace = time.Second
	// senderPageBytes bounds the compressed blocks that a sender holds.
	senderPageBytes = 64 << 10
)

// errSuperseded ends a sender whose webhook has been changed or deleted, or taken over by another instance.
var errSuperseded = errors.New("the webhook's row has changed")

// sender delivers a log to one revision of one webhook: in order, one event at a time, each until it is accepted.
// The log is its queue, so a receiver that is down costs neither memory nor disk.
type sender struct {
	dispatcher *dispatcher
	key        webhookKey
	stop       context.CancelFunc
	woken      chan struct{}

	// Only run uses the rest.
	webhook  *storedWebhook
	receiver receiver
	saved    progress
	savedAt  time.Time
	text     []byte
}

func (s *sender) run(ctx context.Context) error {
	attempts, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, abort) })
	defer s.finish(ctx)

	for ctx.Err() == nil {
		page, err := s.read(ctx)
		if err != nil {
			return err
		}
		pause, err := s.deliver(ctx, attempts, page)
		if err != nil {
			return err
		}
		if pause > 0 || s.webhook.deliveredAt != s.saved.deliveredAt || time.Since(s.savedAt) > idleSaveInterval {
			if err := s.save(ctx); err != nil {
				return err
			}
		}
		switch {
		case pause > 0:
			select {
			case <-ctx.Done():
			case <-time.After(pause):
			}
		case page.NextIndex == 0:
			select {
			case <-ctx.Done():
			case <-s.woken:
			}
		}
	}
	return nil
}

// finish saves what can still be saved.
func (s *sender) finish(ctx context.Context) {
	if s.webhook == nil {
		return
	}
	s.receiver.client.Close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	_ = s.save(ctx) // Otherwise some events are sent again.
}

// read gives the next blocks of the log. It reads the webhook in the same snapshot, so no event that is logged after
// a change is sent under the old settings.
func (s *sender) read(ctx context.Context) (*writv1.AuditReadReply, error) {
	ctx, cancel := context.WithTimeout(ctx, bus.Timeout)
	defer cancel()
	return readLog(ctx, s.dispatcher.db, s.key.scope, func(l *scopeLog) (*writv1.AuditReadReply, error) {
		stored, err := getWebhook(l.tx, l.scope, s.key.id)
		if errors.Is(err, writv1.NotFound) || (err == nil && stored.webhookKey != s.key) {
			return nil, errSuperseded
		}
		if err != nil {
			return nil, err
		}
		if s.webhook == nil {
			s.webhook, s.saved, s.receiver = stored, stored.progress, newReceiver(stored.settings)
		}
		if stored.next != s.saved.next { // Another instance has delivered, or the database has gone back.
			s.webhook.progress, s.saved = stored.progress, stored.progress
		}
		return l.read(&writv1.AuditReadRequest{FromIndex: s.webhook.next}, senderPageBytes)
	})
}

// deliver sends a page's events until one fails, and then gives the time to wait. An attempt ends with attempts, not with ctx.
func (s *sender) deliver(ctx, attempts context.Context, page *writv1.AuditReadReply) (pause time.Duration, err error) {
	w := s.webhook
	for _, block := range page.Blocks {
		if s.text, err = auditlog.Text(block, s.text); err != nil {
			return s.failed(answer{err: err}), nil
		}
		if block.First > w.next { // Retention has removed what lay between.
			w.missed, w.next = w.missed+block.First-w.next, block.First
		}
		for index, line := range auditlog.Lines(block, s.text) {
			if ctx.Err() != nil || index >= page.LogSize {
				return 0, nil
			}
			if index < w.next {
				continue
			}
			if !w.settings.Wants(auditlog.KindOf(line)) {
				w.next = index + 1
				continue
			}
			switch answer := s.send(attempts, index, line); {
			case answer.err == nil:
				s.succeeded(index)
			case ctx.Err() != nil || errors.Is(answer.err, errNoGateway): // Neither is the receiver's fault.
				return saveInterval, nil
			default:
				return s.failed(answer), nil
			}
			if time.Since(s.savedAt) > saveInterval {
				if err := s.save(ctx); err != nil {
					return 0, err
				}
			}
		}
	}
	return 0, nil
}

func (s *sender) send(ctx context.Context, index int64, line []byte) answer {
	message := webhook.Message{Scope: s.key.scope, Event: &writv1.Event{}, Line: line}
	if err := writv1.DecodeJSON(line, message.Event); err != nil {
		return answer{err: fmt.Errorf("%w at event %d", auditlog.ErrDamaged, index)}
	}
	if approval := message.Event.ApprovalID; approval != "" {
		gateway, err := s.dispatcher.gatewayAddress(ctx)
		if err != nil {
			return answer{err: err}
		}
		if gateway != "" {
			message.Link = api.ApprovalURL(gateway, approval)
		}
	}
	return s.receiver.post(ctx, message)
}

func (s *sender) succeeded(index int64) {
	s.webhook.next, s.webhook.deliveredAt = index+1, writv1.Now()
	s.webhook.clearFailures()
}

// failed notes a failure, and gives the time to wait.
func (s *sender) failed(a answer) time.Duration {
	w := s.webhook
	if w.lastError != a.err.Error() {
		s.warn(a.err).Int64("index", w.next).Msg("a webhook is failing, and will be tried until it succeeds")
	}
	w.failures, w.failingSince, w.lastError = w.failures+1, cmp.Or(w.failingSince, writv1.Now()), a.err.Error()
	return max(backoff(w.failures), a.retryAfter)
}

// backoff is a little random, so that webhooks that failed together do not all return together.
func backoff(failures int64) time.Duration {
	pause := min(firstRetry<<min(failures-1, 16), lastRetry)
	return pause - rand.N(pause/5)
}

func (s *sender) save(ctx context.Context) error {
	if s.webhook.progress == s.saved {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, bus.Timeout)
	defer cancel()
	err := s.dispatcher.db.WriteLocking(ctx, func(tx *sqldb.Tx) error {
		current, err := s.webhook.saveProgress(tx)
		if err == nil && !current {
			return errSuperseded
		}
		return err
	})
	if err == nil {
		s.saved, s.savedAt = s.webhook.progress, time.Now()
	}
	return err
}

func (s *sender) warn(err error) *zerolog.Event {
	return s.dispatcher.bus.Log.Warn().Err(err).Str("scope", string(s.key.scope)).Str("webhook", string(s.key.id))
}
