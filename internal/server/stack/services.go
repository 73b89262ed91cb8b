package stack

import (
	"cmp"
	"context"
	"slices"

	"github.com/writ/writ/internal/platform/bundles"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/services/audit"
	"github.com/writ/writ/services/gateway"
	"github.com/writ/writ/services/issuer"
	"github.com/writ/writ/services/policy"
	"github.com/writ/writ/services/verifier"
)

// Service names one of the five.
type Service string

// The services.
const (
	Audit    Service = "audit"
	Policy   Service = "policy"
	Issuer   Service = "issuer"
	Verifier Service = "verifier"
	Gateway  Service = "gateway"
)

// Services lists each service after those that it calls.
func Services() []Service { return []Service{Audit, Policy, Issuer, Verifier, Gateway} }

// Stores reports whether the service has tables.
func (s Service) Stores() bool { return slices.Contains([]Service{Audit, Policy, Issuer}, s) }

// launch is the one place where a Config becomes a service's settings, for `writ up` and `writ serve` alike.
func (s *Stack) launch(ctx context.Context, name Service, config Config, joining bus.Config, compiler *bundles.Compiler) (err error) {
	joining.MaxInFlight, joining.Quotas, joining.MaxBacklog, joining.Monitor = config.MaxInFlight, config.Quotas, config.MaxBacklog, s.monitor
	joining.MaxBacklogBytes, joining.MaxConnections = config.MaxBacklogBytes, config.MaxConnections
	database := sqldb.Source{URL: config.Database, Dir: config.Data}
	switch name {
	case Audit:
		_, err = run(ctx, s, audit.Start, audit.Config{Bus: joining, Database: database, Retention: config.Retention, SigningKey: config.AuditKey})
	case Policy:
		_, err = run(ctx, s, policy.Start, policy.Config{Bus: joining, Database: database, Compiler: compiler, Retention: config.Retention})
	case Issuer:
		_, err = run(ctx, s, issuer.Start, issuer.Config{
			Bus: joining, Database: database, Compiler: compiler, Retention: config.Retention, RootTokenHash: s.AdminToken.Hash(),
		})
	case Verifier:
		_, err = run(ctx, s, verifier.Start, verifier.Config{Bus: joining, Compiler: compiler})
	case Gateway:
		var web *gateway.Service
		if web, err = run(ctx, s, gateway.Start, gateway.Config{
			Bus: joining, Address: cmp.Or(config.HTTP, anyPort), Certificates: config.Certificates, Console: config.Console,
			MCP: gateway.MCPConfig{Upstreams: config.Upstreams, Compiler: compiler},
		}); err == nil {
			s.HTTPURL = web.URL
		}
	}
	return err
}

const anyPort = "127.0.0.1:0"

func run[C any, S interface{ Close() }](ctx context.Context, s *Stack, start func(context.Context, C) (S, error), config C) (S, error) {
	service, err := start(ctx, config)
	if err == nil {
		s.stops = append(s.stops, service.Close)
	}
	return service, err
}
