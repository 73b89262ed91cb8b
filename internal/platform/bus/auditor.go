package bus

import (
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// AuditStreamPermissions lists the subjects on which a caller must be able to publish to follow a scope's audit
// stream. The server maps "$JS.API" to JetStreamRelay before it tests permissions, so these are the mapped names.
// Only these permissions tie a request to a scope: the audit service trusts the stream that a subject names.
func AuditStreamPermissions(scope writv1.Scope) []string {
	stream := api.AuditStream(scope)
	if scope == api.AnyCaller.Scope {
		stream = "*"
	}
	relay := JetStreamRelay + "."
	return []string{
		relay + "INFO",
		relay + "STREAM.NAMES",
		relay + "STREAM.INFO." + stream,
		relay + "CONSUMER.CREATE." + stream,
		relay + "CONSUMER.CREATE." + stream + ".>",
		relay + "CONSUMER.DURABLE.CREATE." + stream + ".*",
		relay + "CONSUMER.INFO." + stream + ".*",
		relay + "CONSUMER.NAMES." + stream,
		relay + "CONSUMER.LIST." + stream,
		relay + "CONSUMER.DELETE." + stream + ".*",
		relay + "CONSUMER.MSG.NEXT." + stream + ".*",
		// Acknowledgements and flow control each have a short form, and a long one with a domain and an account.
		"$JS.ACK." + stream + ".*.*.*.*.*.*",
		"$JS.ACK.*.*." + stream + ".*.*.*.*.*.*",
		"$JS.FC." + stream + ".*.*",
		"$JS.FC.*.*." + stream + ".*.*",
	}
}
