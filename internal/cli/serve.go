package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/proto/writv1"
)

var serviceSummaries = map[stack.Service]string{
	stack.Audit:    "Run the service that keeps the log",
	stack.Policy:   "Run the service that stores policy",
	stack.Issuer:   "Run the service that holds credentials, threads, tickets and approvals",
	stack.Verifier: "Run the service that decides calls",
	stack.Gateway:  "Run the service that speaks HTTP",
}

func (a *app) serve() *cobra.Command {
	cmd := topic("serve")
	for _, name := range stack.Services() {
		cmd.AddCommand(a.serveOne(name))
	}
	return cmd
}

func (a *app) serveOne(name stack.Service) *cobra.Command {
	cmd := &cobra.Command{
		Use: string(name), Short: serviceSummaries[name],
		Long: serviceSummaries[name] + `, until a signal. Any number may run at once.

It refuses to start if NATS or the database is set up in a way that would break a promise.
"writ cluster init" makes the secrets, the certificates and the NATS configuration.`,
	}
	var secret, admin string
	cluster := stack.Cluster{Wait: time.Minute}
	flags, required := cmd.Flags(), []string{"bus", "bus-secret"}
	flags.StringVar(&cluster.URL, "bus", "", "the `URLs` of the NATS servers, with commas between them")
	flags.StringVar(&secret, "bus-secret", "", "the `secret` that services share, or @FILE")
	flags.IntVar(&cluster.Replicas, "replicas", 3, "the `copies` of each stream on a NATS cluster: 3 to 5")
	flags.Var((*duration)(&cluster.Wait), "wait", "how long to wait at the start for NATS and the database")
	if name == stack.Issuer {
		flags.StringVar(&admin, "admin-token", "", "the `token` of the admin of all scopes, or @FILE")
		required = append(required, "admin-token")
	}
	settings := a.serviceFlags(cmd, name)
	if name.Stores() {
		required = append(required, "database")
	}
	for _, flag := range required {
		_ = cmd.MarkFlagRequired(flag) // It fails only for an unknown flag.
	}

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := settings()
		if err != nil {
			return err
		}
		if cluster.TLS, err = a.tlsConfig(); err != nil {
			return err
		}
		if cluster.Secret, err = a.busSecret(secret); err != nil {
			return err
		}
		if name == stack.Issuer {
			if cluster.AdminToken, err = a.adminToken(admin); err != nil {
				return err
			}
		}
		server, err := stack.Serve(cmd.Context(), name, config, cluster)
		if err != nil {
			return err
		}
		defer server.Close()
		if err := a.reportValue(struct {
			Service stack.Service `json:"service"`
			HTTP    string        `json:"http,omitempty"`
			Monitor string        `json:"monitor,omitempty"`
		}{name, server.HTTPURL, server.MonitorURL}, fmt.Sprintln("The", name, "service is up.", server.HTTPURL, server.MonitorURL)); err != nil {
			return err
		}
		<-cmd.Context().Done()
		config.Log.Info().Msg("stopping")
		return nil
	}
	return cmd
}

func (a *app) busSecret(given string) (bus.Secret, error) {
	text, err := a.expandFlag("bus-secret", given)
	if err != nil {
		return "", err
	}
	secret, err := bus.ParseSecret(text)
	if err != nil {
		return "", usagef("--bus-secret: %w; to name a file, write @FILE", err)
	}
	return secret, nil
}

func (a *app) adminToken(given string) (writv1.Token, error) {
	text, err := a.expandFlag("admin-token", given)
	if err != nil {
		return "", err
	}
	if caller, _ := writv1.Token(text).Claimed(); caller != (writv1.Caller{Role: writv1.RoleAdmin, Name: writv1.RootName}) || len(text) < len(writv1.NewRootToken()) {
		return "", usagef(`--admin-token must be a token that "writ cluster init" or "writ up" made; to name a file, write @FILE`)
	}
	return writv1.Token(text), nil
}
