// Package audit is the service that owns the event log. It takes every event from the journal exactly once,
// numbers it, adds it to its scope's Merkle tree, raises alerts, answers searches, and feeds the audit streams and webhooks.
package audit

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/journal"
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
	// Retention is how long events are kept. Zero keeps everything.
	Retention time.Duration
	// SigningKey is the secret from which the key that signs checkpoints is derived. Left out, one is made up and
	// kept in the database, where whoever can rewrite the log can also read it.
	SigningKey writv1.Token
}

// Service is one running instance. Any number may share a database server.
type Service struct {
	bus     *bus.Bus
	db      *sqldb.DB
	server  *bus.Server
	notary  *notary
	witness *witness
	streams *streams
	// webhooks serves the webhook operations, and dispatcher delivers to them.
	webhooks   *bus.Server
	dispatcher *dispatcher

	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start returns once the service answers.
func Start(ctx context.Context, config Config) (*Service, error) {
	s := &Service{stop: func() {}}
	if err := s.start(ctx, config); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func openDatabase(ctx context.Context, source sqldb.Source) (*sqldb.DB, error) {
	files, _ := fs.Sub(migrations, "migrations") // The name is valid.
	source.Appends = true
	return sqldb.Open(ctx, source, "audit", files)
}

func (s *Service) start(ctx context.Context, config Config) (err error) {
	if s.db, err = openDatabase(ctx, config.Database); err != nil {
		return err
	}
	if s.notary, err = newNotary(ctx, s.db, config.SigningKey); err != nil {
		return err
	}
	if s.bus, err = bus.Connect(config.Bus, "audit"); err != nil {
		return err
	}
	events, err := journal.Open(ctx, s.bus)
	if err != nil {
		return err
	}
	if s.witness, err = openWitness(ctx, s.bus, events, config.Retention); err != nil {
		return err
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	s.streams = newStreams(s.bus, s.db, s.witness, config.Retention)
	s.dispatcher = newDispatcher(s.bus, s.db)
	s.webhooks = s.webhookServer(events.Record)
	s.server = bus.NewServer(s.bus, events.Record)
	bus.Handle(s.server, api.AuditQuery, s.query)
	bus.Handle(s.server, api.AuditStats, s.stats)
	bus.Handle(s.server, api.ApprovalHistory, s.history)
	bus.Handle(s.server, api.AuditRead, s.read)
	bus.Handle(s.server, api.AuditCheckpoint, s.checkpoint)
	bus.Handle(s.server, api.AuditProve, s.prove)
	bus.Handle(s.server, api.AuditPurposes, s.purposes)
	bus.Handle(s.server, api.AuditBus, s.busSettings)
	s.routeRecords(running)
	s.guard(running)
	s.server.Every(checkpointInterval, "publish checkpoints", s.publishCheckpoints)
	if config.Retention > 0 {
		s.server.Every(min(time.Minute, max(config.Retention/4, 100*time.Millisecond)), "retention", func(ctx context.Context) error {
			return s.expire(ctx, writv1.Now(), writv1.For(config.Retention))
		})
	}
	s.running.Go(func() { s.consume(running) })
	s.running.Go(func() { s.streams.run(running) })
	return errors.Join(s.server.Ready(), s.webhooks.Ready())
}

// Close answers the requests under way and stops. What is still in the journal waits there.
func (s *Service) Close() {
	if s.server != nil {
		s.server.Close()
	}
	s.webhooks.Close()
	s.stop()
	s.running.Wait()
	if s.bus != nil {
		s.bus.Close()
	}
	if s.db != nil {
		s.db.Close()
	}
}
