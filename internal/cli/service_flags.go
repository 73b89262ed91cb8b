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
		flags.Var((*duration)(&config.Drain), "drain", "how long to go on serving after a signal, while load balancers see that it is not ready")
		web = a.consoleFlags(cmd)
	}
	if slices.Contains(services, stack.Audit) {
		auditKey = a.auditKeyFlag(cmd)
	}
	if slices.ContainsFunc(services, stack.Service.Stores) {
		databaseFlag(cmd, &config)
		flags.Var((*duration)(&config.Retention), "retention", "how long events and what they refer to are kept, such as 400d (default for ever)")
	}
	flags.IntVar(&config.MaxInFlight, "max-in-flight", bus.DefaultMaxInFlight, "the most `requests` of one scope that a service holds")
	quotas := flags.StringToInt("quota", nil, "another --max-in-flight for some scopes, as `tenant/env=N`")
	flags.Int64Var(&config.MaxBacklog, "max-backlog", bus.DefaultMaxBacklog, "the most `batches` of one scope's events that may wait for the log")
	flags.StringVar(&config.Monitor, "monitor", "", "the `address` for /healthz, /readyz and /metrics (default none)")
	flags.StringVar(&config.Traces, "traces", "", "the `URL` of an OTLP collector, such as https://otel.corp.example:4318/v1/traces")
	flags.Float64Var(&config.TraceRatio, "trace-ratio", 0.01, "the `share` of requests to trace, among those whose callers did not choose")
	plaintextFlag(cmd, &config)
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
		if !(config.TraceRatio >= 0 && config.TraceRatio <= 1) {
			return config, usagef("--trace-ratio must be from 0 to 1")
		}
		if config.Quotas, err = parseQuotas(*quotas); err != nil {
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

func databaseFlag(cmd *cobra.Command, config *stack.Config) {
	cmd.Flags().StringVar(&config.Database, "database", "", "the `URL` of a PostgreSQL or CockroachDB database, or @FILE")
}

func plaintextFlag(cmd *cobra.Command, config *stack.Config) {
	cmd.Flags().BoolVar(&config.AllowPlaintext, "allow-plaintext", false, "listen and connect beyond loopback without TLS")
}

func parseQuotas(given map[string]int) (map[writv1.Scope]int, error) {
	quotas := map[writv1.Scope]int{}
	for name, limit := range given {
		scope, err := writv1.ParseScope(name)
		if err != nil || limit < 1 {
			return nil, usagef("--quota takes tenant/env=N with N more than zero, not %s=%d", name, limit)
		}
		quotas[scope] = limit
	}
	return quotas, nil
}

// secret is expand for a flag whose errors should name it.
func (a *app) secret(flag, value string) (string, error) {
	text, err := a.expand(value)
	if err != nil {
		return "", fmt.Errorf("--%s: %w", flag, err)
	}
	return text, nil
}
