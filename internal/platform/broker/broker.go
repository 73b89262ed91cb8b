// Package broker embeds a NATS server that is set up as writ needs.
package broker

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/platform/bus"
)

// Broker is a running server.
type Broker struct {
	server *server.Server
	secret bus.Secret
	log    zerolog.Logger
	failed chan error
}

// Start is Open and then Listen.
func Start(dir, address string, log zerolog.Logger, certificates ...tls.Certificate) (*Broker, error) {
	b, err := Open(dir, address, log, certificates...)
	if err != nil {
		return nil, err
	}
	if err := b.Listen(); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Open serves this process alone, and keeps JetStream's files in dir. The address is for Listen; port 0 picks a
// free one. With a certificate, callers must use TLS.
func Open(dir, address string, log zerolog.Logger, certificates ...tls.Certificate) (*Broker, error) {
	b := &Broker{secret: bus.NewSecret(), log: log, failed: make(chan error, 1)}
	options := &server.Options{}
	if err := options.ProcessConfigString(b.secret.ServerConfig()); err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		options.Port, err = strconv.Atoi(port)
	}
	if err != nil {
		return nil, fmt.Errorf("the NATS address %q is not HOST:PORT", address)
	}
	options.Host = host
	if options.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	if certificates != nil {
		options.TLSConfig, options.TLSTimeout = &tls.Config{Certificates: certificates}, 5
	}
	options.ServerName, options.NoSigs, options.DontListen = "writ", true, true
	options.JetStream, options.StoreDir, options.SyncAlways = true, dir, true
	// Left to itself the server keeps within the disk that was free when it started, however much is freed later.
	options.JetStreamMaxStore = 1 << 60
	// Audit streams are not synced with each write. Left to the kernel they reach the disk in bursts, behind which the journal's fsync waits.
	options.SyncInterval = time.Second
	if b.server, err = server.NewServer(options); err != nil {
		return nil, err
	}
	b.server.SetLoggerV2(logger{log.With().Str("service", "nats").Logger(), b.failed}, false, false, false)
	b.server.Start()
	select {
	case err = <-b.failed:
	default:
		if !b.server.ReadyForConnections(10 * time.Second) {
			err = errors.New("it did not become ready")
		}
	}
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("starting NATS: %w", err)
	}
	return b, nil
}

// Listen lets callers in. One that came before the issuer answers the auth callout would wait seconds to be refused.
func (b *Broker) Listen() error {
	listening := make(chan struct{})
	b.server.AcceptLoop(listening)
	<-listening
	select {
	case err := <-b.failed:
		return fmt.Errorf("starting NATS: %w", err)
	default:
		return nil
	}
}

// URL is where callers connect, once the server listens.
func (b *Broker) URL() string { return b.server.ClientURL() }

// BusConfig lets a service in this process join the bus, through no socket and so without TLS.
func (b *Broker) BusConfig() bus.Config {
	return bus.Config{URL: strings.Replace(b.URL(), "tls://", "nats://", 1), Secret: b.secret, Options: []nats.Option{nats.InProcessServer(b.server)}, Log: b.log}
}

// Failed gives the error after which the server stores nothing more, such as a full disk. Only a restart cures it.
func (b *Broker) Failed() <-chan error { return b.failed }

// Close stops the server.
func (b *Broker) Close() {
	b.server.Shutdown()
	b.server.WaitForShutdown()
}

type logger struct {
	log    zerolog.Logger
	failed chan<- error
}

func (l logger) Noticef(format string, v ...any) { l.log.Debug().Msgf(format, v...) }
func (l logger) Warnf(format string, v ...any)   { l.log.Warn().Msgf(format, v...) }
func (logger) Debugf(string, ...any)             {}
func (logger) Tracef(string, ...any)             {}

// Errorf is the only place where the server says at once that it has given up on a stream, or on all of them.
func (l logger) Errorf(format string, v ...any) {
	if strings.Contains(format, "critical write error") || strings.Contains(format, "will be DISABLED") {
		l.Fatalf(format, v...)
	} else {
		l.log.Error().Msgf(format, v...)
	}
}

func (l logger) Fatalf(format string, v ...any) {
	select {
	case l.failed <- fmt.Errorf(format, v...):
	default:
		l.log.Error().Msgf(format, v...)
	}
}
