package stack_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/platform/broker"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/server/provision"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func certificates(t *testing.T) (own []tls.Certificate, trust *tls.Config) {
	dir := t.TempDir()
	must(provision.Write(dir, provision.Plan{NATS: []string{"localhost:1", "localhost:2", "localhost:3"}}))
	trust = &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(must(os.ReadFile(filepath.Join(dir, "ca.pem"))))
	return []tls.Certificate{must(tls.LoadX509KeyPair(filepath.Join(dir, "writ.pem"), filepath.Join(dir, "writ.key")))}, trust
}

func TestACertificatePutsTLSOnEveryListener(t *testing.T) {
	own, trust := certificates(t)
	d := up(t, stack.Config{Certificates: own, Monitor: "127.0.0.1:0"}, client.WithTLS(trust))
	if _, err := client.Connect(strings.Replace(d.NATSURL, "tls:", "nats:", 1), d.AdminToken); err == nil || !strings.HasPrefix(d.MonitorURL, "https:") {
		t.Errorf("a listener has no TLS: %v, %s", err, d.MonitorURL)
	}
	d.admin = must(client.Connect(d.NATSURL, d.AdminToken, client.WithTLS(trust)))
	defer d.admin.Close()
	d.expect(d.order(nil), writv1.ReasonOK)
}

func TestSeparateServices(t *testing.T) {
	own, trust := certificates(t)
	server := must(broker.Start(t.TempDir(), "127.0.0.1:0", zerolog.Nop(), own...))
	t.Cleanup(server.Close)
	config := stack.Config{Database: pgtest.Database(t), Quotas: map[writv1.Scope]int{"small/test": 1}}
	// The server knows only the first secret, as in the first step of replacing it.
	cluster := stack.Cluster{
		URL: server.URL(), Secret: server.BusConfig().Secret + " " + bus.NewSecret(), TLS: trust, Replicas: 3, AdminToken: writv1.NewRootToken(), Wait: time.Minute,
	}
	serve := func(name stack.Service) *stack.Stack {
		s := must(stack.Serve(t.Context(), name, config, cluster))
		t.Cleanup(s.Close)
		return s
	}
	connect := func(scope writv1.Scope) *client.Client {
		c := must(client.Connect(server.URL(), cluster.AdminToken, client.WithTLS(trust), client.WithScope(scope)))
		t.Cleanup(c.Close)
		return c
	}
	list := func(c *client.Client) error {
		_, err := client.Do(t.Context(), c, api.CredentialList, &writv1.Empty{})
		return err
	}
	issuer := serve(stack.Issuer)

	t.Run("a quota binds its scope alone", func(t *testing.T) {
		for scope, bound := range map[writv1.Scope]bool{"small/test": true, "large/test": false} {
			c, errs, refused := connect(scope), make(chan error), false
			for range 200 {
				go func() { errs <- list(c) }()
			}
			for range 200 {
				refused = errors.Is(<-errs, writv1.Overloaded) || refused
			}
			if refused != bound {
				t.Errorf("%s was refused: %v", scope, refused)
			}
		}
	})
	t.Run("another cluster's secret is refused", func(t *testing.T) {
		stranger := cluster
		stranger.Secret = bus.NewSecret()
		if _, err := stack.Serve(t.Context(), stack.Verifier, config, stranger); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("a replaced admin token loses its connections", func(t *testing.T) {
		old := connect("")
		issuer.Close()
		cluster.AdminToken = writv1.NewRootToken()
		serve(stack.Issuer)
		fresh := connect("")
		eventually(t, "the old token is refused", func() bool { return errors.Is(list(old), writv1.Unauthenticated) })
		if err := list(fresh); err != nil || fresh.NATS().Stats().Reconnects > 0 {
			t.Errorf("the new token gets %v, after %d reconnections", err, fresh.NATS().Stats().Reconnects)
		}
	})
}

func TestACheckpointFromBeforeAChangeOfKeyStillVouches(t *testing.T) {
	config := stack.Config{Data: t.TempDir()}
	var signed []*writv1.AuditCheckpointReply
	var export bytes.Buffer
	for i := range 2 {
		config.AuditKey = writv1.Token(bus.NewSecret())
		d := up(t, config)
		d.order(nil)
		d.logged(&writv1.AuditQueryRequest{Kind: writv1.EventTicketIssued}, i+1)
		signed = append(signed, do(d, api.AuditCheckpoint, &writv1.Empty{}))
		export.Reset()
		must(auditlog.Read(func(ctx context.Context, r *writv1.AuditReadRequest) (*writv1.AuditReadReply, error) {
			return client.Do(ctx, d.admin, api.AuditRead, r)
		}).Export(t.Context(), &export, signed[i], 0, func(int64, int64) {}))
		d.Close()
	}
	if _, err := must(auditlog.ParsePublicKey(signed[1].PublicKey)).Open(signed[0].Checkpoint); err == nil {
		t.Fatal("the key did not change")
	}
	both := must(auditlog.ParsePublicKey(signed[1].PublicKey + "\r\n" + signed[0].PublicKey))
	old := must(both.Open(signed[0].Checkpoint))
	if verified, err := (auditlog.Verification{Key: both, Outside: []auditlog.Checkpoint{old}}).Verify(&export); err != nil || verified.Vouched != old.Size {
		t.Errorf("got %+v, %v", verified, err)
	}
}
