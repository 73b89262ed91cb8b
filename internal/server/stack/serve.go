package stack

import (
	"context"
	"crypto/tls"
	"errors"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/writ/writ/internal/platform/bundles"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/server/preflight"
	"github.com/writ/writ/proto/writv1"
)

// Cluster is what a service needs beyond a Config to join the others.
type Cluster struct {
	// URL lists the NATS servers, with commas between them.
	URL    string
	Secret bus.Secret
	// TLS applies to servers that a tls:// URL names or that ask for it. Left out, the system's authorities are trusted.
	TLS *tls.Config
	// Replicas is how many copies each stream has, if NATS is clustered.
	Replicas int
	// AdminToken is for the issuer.
	AdminToken writv1.Token
	// Wait is how long the bus and the database may take to appear.
	Wait time.Duration
}

const (
	attemptPatience = 5 * time.Second
	attemptPause    = 250 * time.Millisecond
)

// Serve runs one service, and returns once it is answering. Config's Data and NATS do not apply.
func Serve(ctx context.Context, name Service, config Config, cluster Cluster) (*Stack, error) {
	if name.Stores() && config.Database == "" {
		return nil, errors.New("this service needs a database")
	}
	err := config.private()
	if !config.AllowPlaintext {
		err = errors.Join(err, preflight.PlainBus(cluster.URL))
	}
	s := &Stack{AdminToken: cluster.AdminToken}
	if err == nil {
		err = s.watch(ctx, config, "writ-"+string(name))
	}
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(cluster.Wait); ; {
		err := s.join(ctx, name, config, cluster)
		if err == nil {
			s.serving(config.Drain)
			return s, nil
		}
		if incurable(err) || time.Now().After(deadline) || ctx.Err() != nil {
			s.Close()
			return nil, err
		}
		config.Log.Warn().Err(err).Str("service", string(name)).Msg("waiting to start")
		time.Sleep(attemptPause)
	}
}

func incurable(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || errors.Is(err, ErrStoreLost) ||
		errors.Is(err, preflight.ErrUnsafe) || errors.Is(err, nats.ErrAuthorization) || errors.Is(err, syscall.EADDRINUSE)
}

func (s *Stack) join(ctx context.Context, name Service, config Config, cluster Cluster) (err error) {
	joining := bus.Config{URL: cluster.URL, Secret: cluster.Secret, Log: config.Log, Options: []nats.Option{func(options *nats.Options) error {
		options.TLSConfig = cluster.TLS
		return nil
	}}}
	if joining.Replicas, err = inspect(ctx, config, joining, cluster.Replicas); err != nil {
		return err
	}
	// A server can come back with other settings. One that is merely away is the concern of other checks.
	s.monitor.Check("settings", settingsCheckInterval, func(ctx context.Context) error {
		if _, err := inspect(ctx, config, joining, cluster.Replicas); errors.Is(err, preflight.ErrUnsafe) {
			return err
		}
		return nil
	})
	return launchOnKnownStore(ctx, name, config, joining, func() error { return s.launch(ctx, name, config, joining, &bundles.Compiler{}) })
}

// inspect checks the settings of the database and the bus, and gives the number of replicas.
func inspect(ctx context.Context, config Config, joining bus.Config, wanted int) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptPatience)
	defer cancel()
	if config.Database != "" {
		if err := preflight.Database(ctx, config.Database); err != nil {
			return 0, err
		}
	}
	b, err := bus.Connect(joining, "preflight")
	if err != nil {
		return 0, preflight.ExplainLogin(err)
	}
	defer b.Close()
	return preflight.Bus(ctx, b, wanted)
}
