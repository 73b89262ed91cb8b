// Package verifier is the service that answers verify. It owns nothing durable: it fences, decides from cached
// tickets and the compiled policy, has the decision recorded, and answers.
package verifier

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/writ/writ/internal/domain/suspension"
	"github.com/writ/writ/internal/platform/bundles"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/credentials"
	"github.com/writ/writ/internal/platform/invalidation"
	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// Config is what the service needs.
type Config struct {
	Bus      bus.Config
	Compiler *bundles.Compiler
}

// Service is a running instance.
type Service struct {
	bus     *bus.Bus
	server  *bus.Server
	journal *journal.Journal

	deciding              *stage[writv1.Caller]
	recording, committing *stage[writv1.Scope]

	gate        bus.Credentials
	fence       func() error
	tickets     *ticketCache
	policies    *invalidation.ScopeCache[bundles.Active]
	hosts       *credentials.Cache
	suspensions *invalidation.ScopeCache[suspension.Set]
	signers     *signerCache
	marks       knownMarks
	records     recordCache
	issuer      atomic.Pointer[issuerState]
}

// Start returns once the service is answering.
func Start(ctx context.Context, config Config) (*Service, error) {
	s := &Service{}
	if err := s.start(ctx, config); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Service) start(ctx context.Context, config Config) (err error) {
	if s.bus, err = bus.Connect(config.Bus, "verifier"); err != nil {
		return err
	}
	follower, err := invalidation.Follow(ctx, s.bus, s.caches(config.Compiler)...)
	if err != nil {
		return err
	}
	s.fence, s.gate = follower.Fence, credentials.Gate{Cache: s.hosts, Fence: follower.SharedFence}
	return s.serve(ctx)
}

// caches makes everything that invalidations keep fresh.
func (s *Service) caches(compiler *bundles.Compiler) []invalidation.Forget {
	s.tickets, s.policies, s.hosts, s.signers = newTicketCache(s.bus), bundles.NewCache(s.bus, compiler), credentials.NewCache(s.bus), newSignerCache(s.bus)
	s.suspensions = newSuspensionCache(s.bus)
	return []invalidation.Forget{s.tickets.forget, s.policies.Forget, s.hosts.Forget, s.signers.Forget, s.suspensions.Forget}
}

func (s *Service) serve(ctx context.Context) (err error) {
	if s.journal, err = journal.Open(ctx, s.bus); err != nil {
		return err
	}
	s.marks.marks.Size = maxKnownMarks
	s.deciding, s.recording, s.committing = newStage(s, s.decide), newStage(s, s.record), newStage(s, s.commit)
	s.server = bus.NewServer(s.bus, s.journal.Record)
	s.server.Credentials = s.gate
	s.server.Accept(api.Verify.Spec, func(r *bus.Request) {
		k := newCheck(r)
		s.deciding.Add(r.Caller, k, k.size())
	})
	s.server.Every(10*time.Second, "clock", s.askIssuer)
	s.server.Every(30*time.Second, "evict", func(context.Context) error {
		s.tickets.evictExpired(writv1.Now())
		return nil
	})
	return s.server.Ready()
}

// Close answers the requests under way and stops.
func (s *Service) Close() {
	s.server.Close()
	s.bus.Close()
}
