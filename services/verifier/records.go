package verifier

import (
	"context"
	"sync"
	"time"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/track"
	"github.com/writ/writ/internal/platform/bundles"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

const (
	// recordsLife is the age past which records are unknown: they may lack a rejection.
	recordsLife    = 3 * time.Second
	recordsRefresh = 500 * time.Millisecond
	// recordsPatience is how long a batch waits for records, once, before it goes on without them.
	recordsPatience = 500 * time.Millisecond
)

// recordCache holds the track records of the scopes whose policy reads them. The zero value is ready.
type recordCache struct {
	scopes sync.Map // writv1.Scope to *scopeRecords
}

type scopeRecords struct {
	mu      sync.Mutex
	records policy.Records
	// asOf is the time up to which records has every event.
	asOf, asked time.Time
	// answered is open while a request is under way.
	answered chan struct{}
	// failing keeps batches from waiting for an audit service that is down, slow or behind.
	failing bool
}

// get gives nil unless the policy reads records and they are up to date.
func (c *recordCache) get(b *bus.Bus, scope writv1.Scope, active bundles.Active) policy.Records {
	if !active.ReadsRecord() && (active.Shadow == nil || !active.Shadow.ReadsRecord()) {
		return nil
	}
	entry, _ := c.scopes.LoadOrStore(scope, &scopeRecords{})
	s := entry.(*scopeRecords)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.answered == nil && time.Since(s.asked) > recordsRefresh {
		s.failing = s.failing && time.Since(s.asked) < bus.Timeout+recordsLife
		s.answered, s.asked = make(chan struct{}), time.Now()
		go s.refresh(b, scope, s.asked)
	}
	if answered := s.answered; s.stale() && answered != nil && !s.failing {
		s.mu.Unlock()
		select {
		case <-answered:
		case <-time.After(recordsPatience):
		}
		s.mu.Lock()
	}
	s.failing = s.stale()
	if s.failing {
		return nil
	}
	return s.records
}

func (s *scopeRecords) stale() bool { return time.Since(s.asOf) > recordsLife }

func (s *scopeRecords) refresh(b *bus.Bus, scope writv1.Scope, asked time.Time) {
	ctx, cancel := context.WithTimeout(context.Background(), bus.Timeout)
	defer cancel()
	reply, err := bus.Call(ctx, b, b.As(scope), api.AuditRecords, &writv1.Empty{})
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.records, s.asOf = track.Lookup(reply.Records), asked.Add(-reply.Behind.Std())
	} else if !s.failing {
		b.Log.Warn().Err(err).Str("scope", string(scope)).Msg("track records are not known, so rules that read them ask or deny")
	}
	close(s.answered)
	s.answered = nil
}
