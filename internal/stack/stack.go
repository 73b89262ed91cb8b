// Package stack runs every service in one process, on an embedded NATS server and one data folder.
package stack

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/broker"
	"github.com/writ/writ/proto/writv1"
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
	Log       zerolog.Logger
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

func (s *Stack) start(_ context.Context, config Config) error {
	unlock, err := Lock(config.Data)
	if err != nil {
		return err
	}
	s.stops = append(s.stops, unlock)
	if s.AdminToken, err = rootToken(config.Data); err != nil {
		return err
	}
	nats, err := broker.Start(config.Data, config.NATS, config.Log)
	if err != nil {
		return err
	}
	s.stops, s.NATSURL = append(s.stops, nats.Close), nats.URL()
	return nil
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
