package api

// Limits on what callers hold at one time in one instance of a service.
const (
	// MaxScopeBytesInFlight limits the memory of a scope's requests. One caller may have half.
	MaxScopeBytesInFlight = 160 << 20
	// MaxRestrictionsInFlight limits one caller's requests for one operation that takes authority away.
	MaxRestrictionsInFlight = 4096

	// LargeRequestBytes is the estimated memory from which a request waits for its turn to be decoded.
	LargeRequestBytes = 128 << 10
	// MaxDecodedBytes limits the memory of those requests. One caller may have half.
	MaxDecodedBytes = 128 << 20

	// LargeBodyBytes is the size from which an HTTP body waits for its turn to be read.
	LargeBodyBytes = 16 << 10
	// MaxBodiesBytes limits those bodies, and MaxCallerBodiesBytes one caller's.
	MaxBodiesBytes       = 96 << 20
	MaxCallerBodiesBytes = 24 << 20
)

// Limits on the subscriptions of one NATS connection.
const (
	MaxAgentSubscriptions = 1024
	MaxSubscriptions      = 4096
)
