// Package stack runs every service in one process, on an embedded NATS server and one data folder.
package stack

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/broker"
	"github.com/writ/writ/internal/bundles"
	"github.com/writ/writ/internal/sqldb"
	"github.com/writ/writ/proto/writv1"
	"github.com/writ/writ/services/audit"
	"github.com/writ/writ/services/gateway"
	"github.com/writ/writ/services/issuer"
	"github.com/writ/writ/services/policy"
	"github.com/writ/writ/services/verifier"
)

// Config is what `writ up` takes. Only Data is required.
type Config struct {
	Data string
	// HTTP and NATS are addresses to listen on. Left out, each is a free port on loopback.
	HTTP, NATS string
	// Database is the URL of a PostgreSQL or CockroachDB server to use in place of SQLite.
	Database    string
	MaxInFlight int
	MaxBacklog  int64
	// Retention is how long events, and what they refer to, are kept. Zero keeps everything.
	Retention time.Duration
	// AuditKey is the secret behind the key that signs checkpoints. Left out, one is kept in the database.
	AuditKey writv1.Token
	Log      zerolog.Logger
}

// Stack is a running writ.
type Stack struct {
	HTTPURL, NATSURL string
	// AdminToken is the token of the admin of all scopes.
	AdminToken writv1.Token

	data  string
	stops []func()
}

// Start returns once the services are ready to decide.
func Start(ctx context.Context, config Config) (*Stack, error) {
	s := &Stack{data: config.Data}
	if err := s.start(ctx, config); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Stack) start(ctx context.Context, config Config) error {
	unlock, err := Lock(config.Data)
	if err != nil {
		return err
	}
	s.stops = append(s.stops, unlock)
	if s.AdminToken, err = rootToken(config.Data); err != nil {
		return err
	}
	nats, err := broker.Start(config.Data, cmp.Or(config.NATS, anyPort), config.Log)
	if err != nil {
		return err
	}
	s.stops, s.NATSURL = append(s.stops, nats.Close), nats.URL()

	joining := nats.BusConfig()
	joining.MaxInFlight, joining.MaxBacklog = config.MaxInFlight, config.MaxBacklog
	database, compiler := sqldb.Source{URL: config.Database, Dir: config.Data}, &bundles.Compiler{}
	// Each service starts after those that it calls, and so stops before them.
	if _, err := run(ctx, s, audit.Start, audit.Config{Bus: joining, Database: database, Retention: config.Retention, SigningKey: config.AuditKey}); err != nil {
		return err
	}
	if _, err := run(ctx, s, policy.Start, policy.Config{Bus: joining, Database: database, Compiler: compiler, Retention: config.Retention}); err != nil {
		return err
	}
	if _, err := run(ctx, s, issuer.Start, issuer.Config{
		Bus: joining, Database: database, Compiler: compiler, Retention: config.Retention, RootTokenHash: s.AdminToken.Hash(),
	}); err != nil {
		return err
	}
	if _, err := run(ctx, s, verifier.Start, verifier.Config{Bus: joining, Compiler: compiler}); err != nil {
		return err
	}
	web, err := run(ctx, s, gateway.Start, gateway.Config{Bus: joining, Address: cmp.Or(config.HTTP, anyPort)})
	if err == nil {
		s.HTTPURL = web.URL
	}
	return err
}

const anyPort = "127.0.0.1:0"

func run[C any, S interface{ Close() }](ctx context.Context, s *Stack, start func(context.Context, C) (S, error), config C) (S, error) {
	service, err := start(ctx, config)
	if err == nil {
		s.stops = append(s.stops, service.Close)
	}
	return service, err
}

// Announce tells other commands where the server is, by writing the address file.
func (s *Stack) Announce() error {
	text, err := json.Marshal(Address{HTTP: s.HTTPURL, NATS: s.NATSURL})
	if err != nil {
		return err
	}
	return writeWhole(filepath.Join(s.data, AddressFile), append(text, '\n'))
}

// Close answers the requests under way and stops everything.
func (s *Stack) Close() {
	for _, stop := range slices.Backward(s.stops) {
		stop()
	}
	s.stops = nil
}
