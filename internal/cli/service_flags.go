package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/bus"
	"github.com/writ/writ/internal/stack"
	"github.com/writ/writ/proto/writv1"
	"github.com/writ/writ/services/gateway/console"
)

// serviceFlags declares the settings of the services that a command runs, once for `writ up` and `writ serve`.
// Call the result when the flags have been parsed.
func (a *app) serviceFlags(cmd *cobra.Command, services ...stack.Service) func() (stack.Config, error) {
	var config stack.Config
	auditKey := func() (writv1.Token, error) { return "", nil }
	web := func() (console.Config, error) { return console.Config{}, nil }
	flags := cmd.Flags()
	flags.SortFlags = false
	if slices.Contains(services, stack.Gateway) {
		flags.StringVar(&config.HTTP, "http", "127.0.0.1:7420", "the `address` for HTTP; port 0 picks a free one")
		web = a.consoleFlags(cmd)
	}
	if slices.Contains(services, stack.Audit) {
		auditKey = a.auditKeyFlag(cmd)
	}
	if slices.ContainsFunc(services, stack.Service.Stores) {
		flags.StringVar(&config.Database, "database", "", "the `URL` of a PostgreSQL or CockroachDB database, or @FILE")
		flags.Var((*duration)(&config.Retention), "retention", "how long events and what they refer to are kept, such as 400d (default for ever)")
	}
	flags.IntVar(&config.MaxInFlight, "max-in-flight", bus.DefaultMaxInFlight, "the most `requests` of one scope that a service holds")
	flags.Int64Var(&config.MaxBacklog, "max-backlog", bus.DefaultMaxBacklog, "the most `batches` of one scope's events that may wait for the log")
	flags.BoolVar(&config.AllowPlaintext, "allow-plaintext", false, "listen and connect beyond loopback without TLS")
	upstreams := a.upstreamsFlag(cmd, slices.Contains(services, stack.Gateway))
	logger := a.logFlags(cmd)
	fromEnvironment(flags)

	return func() (_ stack.Config, err error) {
		if config.MaxInFlight < 1 || config.MaxBacklog < 1 {
			return config, usagef("--max-in-flight and --max-backlog must be more than zero")
		}
		if config.Upstreams, err = upstreams(); err != nil {
			return config, err
		}
		if config.Database, err = a.secret("database", config.Database); err != nil {
			return config, err
		}
		if config.AuditKey, err = auditKey(); err != nil {
			return config, err
		}
		if config.Console, err = web(); err != nil {
			return config, err
		}
		given, err := a.tlsConfig()
		if err != nil {
			return config, err
		}
		if given != nil {
			config.Certificates = given.Certificates
		}
		config.Log, err = logger()
		return config, err
	}
}

// secret is expand for a flag whose errors should name it.
func (a *app) secret(flag, value string) (string, error) {
	text, err := a.expand(value)
	if err != nil {
		return "", fmt.Errorf("--%s: %w", flag, err)
	}
	return text, nil
}
