package preflight

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/invalidation"
	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/proto/writv1"
)

// Review lists what Bus would refuse of a running bus, and each server that other machines can reach without TLS,
// even if that was chosen.
func Review(ctx context.Context, b *bus.Bus) (*writv1.AuditBusReply, error) {
	servers, err := survey(ctx, b)
	if err != nil {
		return nil, writv1.Unavailable.Errorf("asking the NATS servers for their settings: %v", err)
	}
	var problems []error
	for _, name := range []string{journal.Stream, "KV_" + invalidation.Bucket} {
		err := checkStream(ctx, b, name, b.Replicas)
		if err != nil && !errors.Is(err, ErrUnsafe) {
			return nil, err
		}
		problems = append(problems, err)
	}
	reply, size := &writv1.AuditBusReply{}, 0
	for _, s := range servers {
		reply.Servers, problems = append(reply.Servers, s.Name), append(problems, s.check(b.Replicas))
		if !s.TLSRequired && !loopback(s.Host) {
			problems = append(problems, fmt.Errorf("the NATS server %s listens on %s without TLS, so tokens cross the network as plain text", s.Name, s.Host))
		}
		if s.JetStream.Meta != nil {
			size = max(size, s.JetStream.Meta.Size)
		}
	}
	if size > len(servers) {
		problems = append(problems, fmt.Errorf("only %d of the cluster's %d NATS servers answered, so the others' settings are not known", len(servers), size))
	}
	if all := errors.Join(problems...); all != nil {
		reply.Unsafe = strings.Split(strings.ReplaceAll(all.Error(), ErrUnsafe.Error()+": ", ""), "\n")
	}
	return reply, nil
}
