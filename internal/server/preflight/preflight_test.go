package preflight_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/server/preflight"
	"github.com/writ/writ/internal/testing/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// These functions only read text: nothing here listens or connects.
func TestPlainTextStaysOnLoopback(t *testing.T) {
	listener := func(address string) error { return preflight.PlainListener("HTTP", address) }
	for _, c := range []struct {
		check             func(string) error
		accepted, refused []string
	}{
		{listener, []string{"127.0.0.1:0", "[::1]:1", "localhost:80"}, []string{":80", "0.0.0.0:80", "[::]:80", "localhost.example:80"}},
		{preflight.PlainBus, []string{"nats://127.0.0.1:1", "tls://a.example, tls://b.example"}, []string{"nats://a.example", "tls://a.example,nats://b.example"}},
		{preflight.PlainCollector, []string{"http://localhost:1/v1/traces", "https://a.example"}, []string{"http://a.example"}},
		{
			preflight.PlainDatabase,
			[]string{"postgres://127.0.0.1/w?sslmode=disable", "host=/run/postgresql", "postgres://a.example/w?sslmode=verify-full", "host=a.example sslmode=verify-ca"},
			[]string{"postgres://a.example/w?sslmode=prefer", "postgres://a.example/w?sslmode=require", "postgres://localhost,a.example/w?sslmode=disable"},
		},
	} {
		for _, address := range c.accepted {
			if err := c.check(address); err != nil {
				t.Errorf("%s: %v", address, err)
			}
		}
		for _, address := range c.refused {
			if err := c.check(address); !errors.Is(err, preflight.ErrUnsafe) {
				t.Errorf("%s: got %v", address, err)
			}
		}
	}
}

func expectRefusal(t *testing.T, err error, naming string) {
	t.Helper()
	if !errors.Is(err, preflight.ErrUnsafe) || !strings.Contains(err.Error(), naming) {
		t.Errorf("got %v, want a refusal that names %s", err, naming)
	}
}

func TestADatabaseThatCanLoseCommitsIsRefused(t *testing.T) {
	address := pgtest.Database(t)
	if err := preflight.Database(t.Context(), address); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PGOPTIONS", "-c synchronous_commit=off")
	expectRefusal(t, preflight.Database(t.Context(), address), "synchronous_commit")
}

func inspect(t *testing.T, extra string, change func(*server.Options)) (int, error) {
	t.Helper()
	return preflight.Bus(t.Context(), joined(t, extra, change), 3)
}

// joined is a bus on a server that does not listen.
func joined(t *testing.T, extra string, change func(*server.Options)) *bus.Bus {
	t.Helper()
	secret, options := bus.NewSecret(), &server.Options{}
	if err := options.ProcessConfigString(secret.ServerConfig() + fmt.Sprintf("jetstream {store_dir: %q\n%s}", t.TempDir(), extra)); err != nil {
		t.Fatal(err)
	}
	options.DontListen, options.NoSigs = true, true
	change(options)
	s, err := server.NewServer(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Shutdown)
	s.Start()
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	b, err := bus.Connect(bus.Config{Secret: secret, Options: []nats.Option{nats.InProcessServer(s)}}, "test")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

func TestABusThatCanLoseRecordsIsRefused(t *testing.T) {
	const always = "sync_interval: always"
	if replicas, err := inspect(t, always, func(*server.Options) {}); replicas != 1 || err != nil {
		t.Errorf("a lone server gave %d replicas and %v", replicas, err)
	}
	_, err := inspect(t, "", func(*server.Options) {})
	expectRefusal(t, err, "sync_interval")
	_, err = inspect(t, always, func(o *server.Options) { o.MaxPayload = 1 << 20 })
	expectRefusal(t, err, "max_payload")
	_, err = inspect(t, always, func(o *server.Options) { o.JetStream = false })
	expectRefusal(t, err, "JetStream")
}

func TestAReviewListsEveryUnsafeSetting(t *testing.T) {
	safe, err := preflight.Review(t.Context(), joined(t, "sync_interval: always", func(o *server.Options) { o.Host = "127.0.0.1" }))
	if err != nil || len(safe.Servers) != 1 || len(safe.Unsafe) > 0 {
		t.Errorf("a safe server gave %v and %v", safe, err)
	}
	unsafe, err := preflight.Review(t.Context(), joined(t, "", func(o *server.Options) { o.Host, o.MaxPayload = "0.0.0.0", 1<<20 }))
	if err != nil || len(unsafe.Unsafe) != 3 {
		t.Fatalf("got %v and %v", unsafe, err)
	}
	for i, naming := range []string{"max_payload", "sync_interval", "without TLS"} {
		if !strings.Contains(unsafe.Unsafe[i], naming) {
			t.Errorf("%q does not name %s", unsafe.Unsafe[i], naming)
		}
	}
}
