package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/proto/writv1"
)

// Refusal is a failure with what its request_refused event is about.
type Refusal struct {
	Cause    error
	ThreadID writv1.ThreadID
	CapID    writv1.CapID
	UserID   writv1.UserID
	Task     writv1.TaskName
}

func (r Refusal) Error() string { return r.Cause.Error() }
func (r Refusal) Unwrap() error { return r.Cause }

func refusalEvent(caller writv1.Caller, op writv1.OpName, err error) *writv1.Event {
	about, _ := errors.AsType[Refusal](err)
	failure := writv1.AsFailure(err)
	event := writv1.NewEvent(writv1.EventRequestRefused, caller, writv1.Now())
	event.ThreadID, event.CapID, event.UserID = about.ThreadID, about.CapID, about.UserID
	event.Task = writv1.TaskName(mask.Text(string(about.Task)))
	event.Operation, event.Code, event.Detail = op, failure.Code, mask.Text(failure.Message)
	if caller.Role == writv1.RoleAgent {
		event.AgentID = writv1.AgentName(caller.Name)
	}
	return event
}

// recordRefusal returns once the event is on disk, or has been counted because the journal would not take it.
func (s *Server) recordRefusal(scope writv1.Scope, event *writv1.Event) {
	recorded := make(chan struct{})
	s.refusals.Add(scope, unrecorded{event, recorded}, 1)
	<-recorded
}

// RecordAttempt logs a refusal of a credential itself, such as one that is revoked or expired. Nothing can take a credential
// away a second time, so its holder must not be able to fill the journal: repeated attempts are counted.
func (s *Server) RecordAttempt(caller writv1.Caller, credential writv1.CredentialID, op writv1.OpName, cause error) {
	event := refusalEvent(caller, op, cause)
	event.CredentialID = credential
	if s.tally.first(caller.Scope, event) {
		s.recordRefusal(caller.Scope, event)
	}
}

// unrecorded is a refusal that waits for the disk.
type unrecorded struct {
	event    *writv1.Event
	recorded chan struct{}
}

const maxRefusalsInBatch = 1024

// recordRefusals writes a scope's waiting refusals together. One message each would let any caller fill the
// journal's queue, which all scopes share.
func (s *Server) recordRefusals(scope writv1.Scope, refusals []unrecorded) {
	events := make([]*writv1.Event, len(refusals))
	for i, refusal := range refusals {
		events[i] = refusal.event
		defer close(refusal.recorded)
	}
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	if s.bus.Guard(func() error { return s.record(ctx, scope, events...) }) != nil {
		s.tally.add(scope, events...)
	}
}

// tallyInterval is how often counts go to the journal, and so how often one kind of attempt has an event of its own.
const tallyInterval = time.Second

// recordTally logs the refusals that were only counted. What the journal does not take is counted on.
func (s *Server) recordTally(ctx context.Context) (failure error) {
	for scope, events := range s.tally.take() {
		err := s.record(ctx, scope, events...)
		if err != nil {
			s.tally.add(scope, events...)
		}
		if !errors.Is(err, writv1.Overloaded) {
			failure = errors.Join(failure, err)
		}
	}
	return failure
}

// tally counts refusals by kind. There are only as many kinds as credentials, operations and codes make.
type tally struct {
	mu     sync.Mutex
	counts map[refusalKind]*refusalCount
}

type refusalKind struct {
	scope      writv1.Scope
	caller     writv1.CallerName
	credential writv1.CredentialID
	op         writv1.OpName
	code       writv1.Code
}

type refusalCount struct {
	count int64
	since writv1.Time
}

func (t *tally) countOf(scope writv1.Scope, e *writv1.Event) (count *refusalCount, known bool) {
	kind := refusalKind{scope, e.Caller, e.CredentialID, e.Operation, e.Code}
	count, known = t.counts[kind]
	if !known {
		count = &refusalCount{since: e.Time}
		kind.scope = writv1.Scope(strings.Clone(string(scope))) // It may be a slice of a whole request.
		t.counts[kind] = count
	}
	return count, known
}

// first reports whether the event is the first of its kind since the last take. If not, it counts it.
func (t *tally) first(scope writv1.Scope, event *writv1.Event) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	count, known := t.countOf(scope, event)
	if known {
		count.count++
	}
	return !known
}

// add counts single refusals, and events that take gave.
func (t *tally) add(scope writv1.Scope, events ...*writv1.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, event := range events {
		count, _ := t.countOf(scope, event)
		count.count, count.since = count.count+max(event.Count, 1), min(count.since, event.Time)
	}
}

// take gives an event for each kind that was counted, with the time of its first refusal.
func (t *tally) take() map[writv1.Scope][]*writv1.Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	events := map[writv1.Scope][]*writv1.Event{}
	for kind, count := range t.counts {
		if count.count == 0 {
			continue
		}
		cause := &writv1.Failure{Code: kind.code, Message: fmt.Sprintf("%d refused from this time to %s, and only counted", count.count, writv1.Now())}
		event := refusalEvent(kind.caller.In(kind.scope), kind.op, cause)
		event.Time, event.CredentialID, event.Count = count.since, kind.credential, count.count
		events[kind.scope] = append(events[kind.scope], event)
	}
	clear(t.counts)
	return events
}
