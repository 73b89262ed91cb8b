package reference

import (
	"fmt"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/pkg/api"
)

// capacityLimits bound what callers hold at one time.
func capacityLimits() []limit {
	return []limit{
		{"A request for `approval.wait`", fmt.Sprintf("%d KiB", api.MaxWaitRequestBytes>>10)},
		{"Items in all a request's lists and maps, outside its objects", fmt.Sprint(api.MaxRequestItems)},
		{"Suspensions in force in a scope", fmt.Sprint(api.MaxSuspensions)},
		{"A scope's requests in flight in one instance", fmt.Sprintf(
			"`--max-in-flight`, of which one agent may have half; and %d MiB, of which any one caller may. Calls of `approval.wait` are counted apart",
			api.MaxScopeBytesInFlight>>20)},
		{"Requests that take authority away", fmt.Sprintf(
			"Outside the scope's limits. One caller may have %d in flight for each operation, in %d MiB",
			api.MaxRestrictionsInFlight, api.MaxScopeBytesInFlight>>21)},
		{fmt.Sprintf("HTTP bodies over %d KiB", api.LargeBodyBytes>>10), fmt.Sprintf(
			"A gateway reads %d MiB at a time, and %d MiB of one caller's. A larger one is read by itself. The rest wait up to 10 s",
			api.MaxBodiesBytes>>20, api.MaxCallerBodiesBytes>>20)},
		{fmt.Sprintf("Requests that would take over %d KiB once parsed", api.LargeRequestBytes>>10), fmt.Sprintf(
			"An instance serves %d MiB at a time, and half that for one caller. One that is larger still is served. The rest wait up to 3 s",
			api.MaxDecodedBytes>>20)},
		{"Events that are not yet in the log", "`--max-backlog` batches for a scope, and `--max-backlog-mib` in all. Revoking is outside both"},
		{"A credential's NATS connections", fmt.Sprintf("`--max-connections`; %d by default", bus.DefaultMaxConnections)},
		{"A connection's subscriptions", fmt.Sprintf("%d for an agent, and %d for other roles", api.MaxAgentSubscriptions, api.MaxSubscriptions)},
	}
}
