package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/platform/policydir"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func (a *app) up() *cobra.Command {
	cmd := &cobra.Command{
		Use: "up", Short: "Run every service in one process",
		Long: `Run every service in one process, with an embedded NATS server and SQLite, until a signal.

Once it is ready it writes server.json in the data folder, where other commands find it.
admin.token there holds the token of the admin of all scopes.
With --tls-cert and --tls-key, HTTP and NATS both use TLS.`,
		Example: "  writ up --policy examples/support-desk/policy\n  writ up --data ./writ-data --http 127.0.0.1:0 --nats 127.0.0.1:0",
	}
	flags := cmd.Flags()
	policy := flags.String("policy", "", "a policy `folder` to activate for the scope default/dev, and to follow for changes")
	nats := flags.String("nats", "127.0.0.1:7422", "the `address` for NATS; port 0 picks a free one")
	settings := a.serviceFlags(cmd, stack.Services()...)
	_ = cmd.MarkFlagDirname("policy") // It fails only for an unknown flag.

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := settings()
		if err != nil {
			return err
		}
		config.Data, config.NATS = a.data, *nats
		return a.runStack(cmd.Context(), config, *policy)
	}
	return cmd
}

// trustSelf is how a server's own client knows it: by its certificate, whoever signed that.
func trustSelf(own []tls.Certificate) *tls.Config {
	if own == nil {
		return nil
	}
	leaf := own[0].Leaf
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	if config.RootCAs.AddCert(leaf); len(leaf.DNSNames) > 0 {
		config.ServerName = leaf.DNSNames[0]
	} else if len(leaf.IPAddresses) > 0 {
		config.ServerName = leaf.IPAddresses[0].String()
	}
	return config
}

func (a *app) runStack(ctx context.Context, config stack.Config, policy string) error {
	server, err := stack.Start(ctx, config)
	if err != nil {
		return err
	}
	defer server.Close()
	admin, err := client.Connect(server.HTTPURL, server.AdminToken, client.WithTLS(trustSelf(config.Certificates)))
	if err != nil {
		return err
	}
	defer admin.Close()
	active := `none given; "writ policy push DIR" activates one`
	if policy != "" {
		version, stop, err := followPolicy(ctx, admin, policy, config.Log)
		if err != nil {
			return err
		}
		defer stop()
		active = fmt.Sprintf("%s, version %d of %s", policy, version, writv1.DefaultScope)
	}
	if err := server.Announce(); err != nil {
		return err
	}
	if err := a.reportValue(stack.Address{HTTP: server.HTTPURL, NATS: server.NATSURL}, fmt.Sprintf(`writ is up. Stop it with Ctrl-C.

  HTTP         %s
  NATS         %s
  policy       %s
  admin token  in %s
  console      "writ console" prints a link that signs you in
`, server.HTTPURL, server.NATSURL, active, filepath.Join(config.Data, stack.TokenFile))); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		config.Log.Info().Msg("stopping")
		return nil
	case err := <-server.Failed:
		return fmt.Errorf("nothing more can be recorded in %s; start writ again once that is mended: %w", config.Data, err)
	}
}

// followPolicy activates a folder, and then each change to it until stop is called.
func followPolicy(ctx context.Context, admin *client.Client, dir string, log zerolog.Logger) (_ writv1.PolicyVersion, stop func(), _ error) {
	files, err := policydir.Read(dir)
	if err != nil {
		return 0, nil, err
	}
	first, err := client.Do(ctx, admin, api.PolicyPush, &writv1.PolicyPushRequest{Files: files})
	if err != nil {
		return 0, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	following.Go(func() {
		policydir.Follow(ctx, dir, files, log, func(files map[string]string) error {
			reply, err := client.Do(ctx, admin, api.PolicyPush, &writv1.PolicyPushRequest{Files: files})
			if err == nil {
				log.Info().Str("folder", dir).Int64("version", int64(reply.Version)).Msg("policy reloaded")
			}
			return err
		})
	})
	return first.Version, func() { cancel(); following.Wait() }, nil
}
