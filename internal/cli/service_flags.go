package cli

import (
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/proto/writv1"
	"github.com/writ/writ/services/gateway/console"
)

// serviceFlags declares the settings of the services that a command runs, once for `writ up` and `writ serve`.
// Call the result when the flags have been parsed.
func (a *app) serviceFlags(cmd *cobra.Command, services ...stack.Service) func() (stack.Config, error) {
	var config stack.Config
	var auditKey string
	var recreate []string
	web := func() (console.Config, error) { return console.Config{}, nil }
	flags := cmd.Flags()
	flags.SortFlags = false
	if slices.Contains(services, stack.Gateway) {
		flags.StringVar(&config.HTTP, "http", "127.0.0.1:7420", "the `address` for HTTP; port 0 picks a free one")
		flags.Var((*duration)(&config.Drain), "drain", "how long to go on serving after a signal, while load balancers see that it is not ready")
		web = a.consoleFlags(cmd)
	}
	if slices.Contains(services, stack.Audit) {
		flags.StringVar(&auditKey, "audit-key", "", "the `secret`, or @FILE, of at least 32 random characters that signs audit checkpoints (default one kept in the database)")
	}
	if slices.ContainsFunc(services, stack.Service.Stores) {
		databaseFlag(cmd, &config)
		flags.StringSliceVar(&recreate, "recreate", nil, "the lost `stores` to replace with empty ones: audit, policy, issuer or journal")
		flags.Var((*duration)(&config.Retention), "retention", "how long events and what they refer to are kept, such as 400d (default for ever)")
	}
	flags.IntVar(&config.MaxInFlight, "max-in-flight", bus.DefaultMaxInFlight, "the most `requests` of one scope that a service holds")
	quotas := flags.StringToInt("quota", nil, "another --max-in-flight for some scopes, as `tenant/env=N`")
	flags.Int64Var(&config.MaxBacklog, "max-backlog", bus.DefaultMaxBacklog, "the most `batches` of one scope's events that may wait for the log")
	backlogMiB := flags.Int64("max-backlog-mib", bus.DefaultMaxBacklogBytes>>20, "the most `MiB` of all scopes' events that may wait for the log")
	flags.IntVar(&config.MaxConnections, "max-connections", bus.DefaultMaxConnections, "the most NATS `connections` of one credential")
	flags.StringVar(&config.Monitor, "monitor", "", "the `address` for /healthz, /readyz and /metrics (default none)")
	flags.StringVar(&config.Traces, "traces", "", "the `URL` of an OTLP collector, such as https://otel.corp.example:4318/v1/traces")
	flags.Float64Var(&config.TraceRatio, "trace-ratio", 0.01, "the `share` of requests to trace, among those whose callers did not choose")
	plaintextFlag(cmd, &config)
	upstreams := a.upstreamsFlag(cmd, slices.Contains(services, stack.Gateway))
	logger := a.logFlags(cmd)
	fromEnvironment(flags)

	return func() (_ stack.Config, err error) {
		if err := refuseEmpty(flags, "database", "audit-key"); err != nil {
			return config, err
		}
		if config.MaxInFlight < 1 || config.MaxBacklog < 1 {
			return config, usagef("--max-in-flight and --max-backlog must be more than zero")
		}
		config.MaxBacklogBytes = min(*backlogMiB, math.MaxInt64>>20) << 20
		if *backlogMiB < 1 || config.MaxConnections < 1 {
			return config, usagef("--max-backlog-mib and --max-connections must be more than zero")
		}
		for _, store := range recreate {
			if !slices.Contains(stack.Stores(), stack.Store(store)) {
				return config, usagef("--recreate takes audit, policy, issuer or journal, not %q", store)
			}
			config.Recreate = append(config.Recreate, stack.Store(store))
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
		if config.Database, err = a.expandFlag("database", config.Database); err != nil {
			return config, err
		}
		if auditKey, err = a.expandFlag("audit-key", auditKey); err != nil {
			return config, err
		}
		config.AuditKey = writv1.Token(auditKey)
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

// consoleFlags declares the gateway's settings for the console. Call the result when they have been parsed.
func (a *app) consoleFlags(cmd *cobra.Command) func() (console.Config, error) {
	var config console.Config
	flags, oidc := cmd.Flags(), &config.OIDC
	flags.StringVar(&config.URL, "public-url", "", publicURLUsage)
	flags.StringVar(&oidc.Issuer, "oidc-issuer", "", "the `URL` of an OpenID Connect provider through which people sign in to the console")
	flags.StringVar(&oidc.ClientID, "oidc-client-id", "", "the console's client `id` at that provider")
	secret := flags.String("oidc-client-secret", "", "its `secret`, or @FILE; leave it out for a public client")
	flags.StringSliceVar(&oidc.Request, "oidc-request", []string{"profile", "email"}, "the OAuth `scopes` to ask for besides openid")
	flags.StringVar(&oidc.IDClaim, "oidc-id-claim", "sub", "the `claim` that holds a person's id")
	flags.StringSliceVar(&oidc.Attributes, "oidc-attributes", nil, "the `claims` that approvers conditions may read")
	flags.StringVar((*string)(&oidc.Scope), "oidc-scope", "", "the `tenant/env` that sign-ins belong to (default default/dev)")
	flags.StringVar(&oidc.ScopeClaim, "oidc-scope-claim", "", "the `claim` that holds a sign-in's tenant/env, in place of --oidc-scope")
	flags.StringSliceVar(&oidc.Auditors, "oidc-auditors", nil, "each `CLAIM=VALUE` that makes a person an auditor")
	return func() (console.Config, error) {
		text, err := a.expandFlag("oidc-client-secret", *secret)
		oidc.ClientSecret = writv1.Token(text)
		return config, err
	}
}
