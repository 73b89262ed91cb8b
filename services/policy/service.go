// Package policy is the service that checks, stores, activates and distributes policy bundles.
package policy

import (
	"context"
	"embed"
	"io/fs"
	"sync"
	"time"

	"github.com/writ/writ/internal/platform/bundles"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/credentials"
	"github.com/writ/writ/internal/platform/invalidation"
	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/internal/platform/outbox"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Config is what the service needs.
type Config struct {
	Bus      bus.Config
	Database sqldb.Source
	Compiler *bundles.Compiler
	// Retention is how long a version is kept after it was last in force. Zero keeps everything.
	Retention time.Duration
}

// Service is a running instance.
type Service struct {
	bus      *bus.Bus
	db       *sqldb.DB
	server   *bus.Server
	outbox   *outbox.Outbox
	compiler *bundles.Compiler
	// latest keeps each scope's last pushed bundle compiled, for the other services of the process to find.
	latest sync.Map
}

// Start returns once the service is answering.
func Start(ctx context.Context, config Config) (*Service, error) {
	s := &Service{compiler: config.Compiler}
	if err := s.start(ctx, config); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Service) start(ctx context.Context, config Config) (err error) {
	files, _ := fs.Sub(migrations, "migrations")
	if s.db, err = sqldb.Open(ctx, config.Database, "policy", files); err != nil {
		return err
	}
	if s.bus, err = bus.Connect(config.Bus, "policy"); err != nil {
		return err
	}
	events, err := journal.Open(ctx, s.bus)
	if err != nil {
		return err
	}
	if s.outbox, err = outbox.Open(ctx, s.db, "policy_outbox", s.bus, events); err != nil {
		return err
	}
	callers := credentials.NewCache(s.bus)
	follower, err := invalidation.Follow(ctx, s.bus, callers.Forget)
	if err != nil {
		return err
	}
	s.server = bus.NewServer(s.bus, events.Record)
	s.server.Credentials = credentials.Gate{Cache: callers, Fence: follower.SharedFence}
	bus.Handle(s.server, api.PolicyPush, s.push)
	bus.Handle(s.server, api.PolicyUpload, s.upload)
	bus.Handle(s.server, api.PolicyActivate, s.activate)
	bus.Handle(s.server, api.PolicyRollback, s.rollback)
	bus.Handle(s.server, api.PolicyShadow, s.shadow)
	bus.Handle(s.server, api.PolicyList, s.list)
	bus.Handle(s.server, api.PolicyGet, s.get)
	bus.Handle(s.server, api.PolicyExplain, s.explain)
	bus.Answer(s.server, bus.PolicyScopes, s.scopes)
	bus.Answer(s.server, bus.Bundle, s.bundle)
	s.server.Every(outbox.SweepInterval, "outbox", s.outbox.Sweep)
	s.server.Every(time.Minute, "parts", s.dropOldParts)
	if config.Retention > 0 {
		s.server.Every(min(time.Hour, max(time.Second, config.Retention)), "retention", func(ctx context.Context) error {
			return s.prune(ctx, writv1.Now().Add(-writv1.For(config.Retention)))
		})
	}
	return s.server.Ready()
}

// Close answers the requests under way and stops.
func (s *Service) Close() {
	s.server.Close()
	s.bus.Close()
	s.db.Close()
}
