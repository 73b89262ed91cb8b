package preflight

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/invalidation"
	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/pkg/api"
)

// server is the part of a NATS server's VARZ report that bears on a promise.
type server struct {
	Name        string `json:"server_name"`
	MaxPayload  int    `json:"max_payload"`
	Host        string `json:"host"`
	TLSRequired bool   `json:"tls_required"`
	JetStream   struct {
		Config *struct {
			SyncAlways bool `json:"sync_always"`
		} `json:"config"`
		Meta *struct {
			Size int `json:"cluster_size"`
		} `json:"meta"`
	} `json:"jetstream"`
}

// Bus inspects every NATS server that answers, and the streams that exist. It gives the number of copies that a
// stream must have: one on a lone server, and otherwise as many as are wanted.
func Bus(ctx context.Context, b *bus.Bus, wanted int) (replicas int, err error) {
	servers, err := survey(ctx, b)
	if err != nil {
		return 0, fmt.Errorf("asking the NATS servers for their settings: %w", err)
	}
	replicas = 1
	for _, s := range servers {
		err = errors.Join(err, s.check(wanted))
		if s.JetStream.Meta != nil {
			replicas = wanted
		}
	}
	if err != nil {
		return 0, err
	}
	return replicas, errors.Join(checkStream(ctx, b, journal.Stream, replicas), checkStream(ctx, b, "KV_"+invalidation.Bucket, replicas))
}

func (s server) check(replicas int) (err error) {
	if s.MaxPayload < api.MaxMessageBytes {
		err = unsafef("the NATS server %s has max_payload %d, and large calls need %d", s.Name, s.MaxPayload, api.MaxMessageBytes)
	}
	switch js := s.JetStream; {
	case js.Config == nil:
		return errors.Join(err, unsafef("the NATS server %s does not run JetStream, which holds the journal", s.Name))
	case !js.Config.SyncAlways:
		return errors.Join(err, unsafef("the NATS server %s acknowledges a record before it is on disk: set sync_interval: always", s.Name))
	case js.Meta != nil && replicas < 3:
		return errors.Join(err, unsafef("on a NATS cluster, streams need at least 3 replicas to outlast the loss of a server, not %d", replicas))
	case js.Meta != nil && js.Meta.Size < replicas:
		// Not ErrUnsafe: a cluster that is forming grows.
		return errors.Join(err, fmt.Errorf("streams need %d replicas, and the NATS cluster has %d servers", replicas, js.Meta.Size))
	}
	return err
}

// ExplainLogin adds the likely causes to a NATS server's refusal of a service. The server itself gives none.
func ExplainLogin(err error) error {
	if !errors.Is(err, nats.ErrAuthorization) {
		return err
	}
	return fmt.Errorf(`%w: the server must have the accounts and the auth callout that "writ cluster init" wrote from this bus secret. `+
		"A server in operator mode, or with another auth callout, cannot have them: give writ NATS servers of its own", err)
}

const needsSystemUser = "writ's system user must be in the server's system_account, to read its settings and to close revoked callers' connections"

// surveyPatience is how long a server that is down is waited for.
const surveyPatience = time.Second

func survey(ctx context.Context, b *bus.Bus) (servers []server, err error) {
	system, err := b.Dial(bus.SystemAccount)
	if errors.Is(err, nats.ErrAuthorization) {
		return nil, fmt.Errorf("%w: %s", err, needsSystemUser)
	}
	if err != nil {
		return nil, err
	}
	defer system.Close()
	reports, err := system.SubscribeSync(system.NewInbox())
	if err == nil {
		err = system.PublishMsg(&nats.Msg{Subject: "$SYS.REQ.SERVER.PING.VARZ", Reply: reports.Subject})
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, surveyPatience)
	defer cancel()
	for expected := 1; len(servers) < expected; {
		message, err := reports.NextMsgWithContext(ctx)
		if errors.Is(err, context.DeadlineExceeded) && servers != nil {
			break
		}
		if errors.Is(err, nats.ErrNoResponders) {
			return nil, fmt.Errorf("%w: %s", err, needsSystemUser)
		}
		var report struct {
			Data server `json:"data"`
		}
		if err == nil {
			err = json.Unmarshal(message.Data, &report)
		}
		if err != nil {
			return nil, err
		}
		servers = append(servers, report.Data)
		if report.Data.JetStream.Meta != nil {
			expected = max(expected, report.Data.JetStream.Meta.Size)
		}
	}
	return servers, nil
}

func checkStream(ctx context.Context, b *bus.Bus, name string, replicas int) error {
	stream, err := b.JetStream.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading the stream %s: %w", name, err)
	}
	if have := stream.CachedInfo().Config.Replicas; have != replicas {
		return unsafef("the stream %s has %d replicas and this service expects %d: give every service the same --replicas, or change the stream", name, have, replicas)
	}
	return nil
}
