package audit

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// guardRequests bounds the requests of one scope that wait for JetStream's answer.
const guardRequests = 64

// guard lets auditors, whose account has no JetStream, follow their own audit stream. Bus permissions tie the
// stream that a subject names to the caller's scope. The guard checks what they cannot, the reply subject and the
// body, and repeats the request in the services' account without its headers. Deliveries bypass it.
type guard struct {
	bus     *bus.Bus
	streams *streams
	running *sync.WaitGroup

	mu      sync.Mutex
	waiting map[writv1.Scope]int
}

func (s *Service) guard(ctx context.Context) {
	g := &guard{bus: s.bus, streams: s.streams, running: &s.running, waiting: map[writv1.Scope]int{}}
	s.server.Listen(s.bus.Callers, bus.JetStreamRelay+".>", func(m *nats.Msg) { g.request(ctx, m) })
	// Each pair is the short form and the long one, as in bus.AuditStreamPermissions.
	for subject, streamToken := range map[string]int{
		"$JS.ACK.*.*.*.*.*.*.*": 2, "$JS.ACK.*.*.*.*.*.*.*.*.*": 4,
		"$JS.FC.*.*.*": 2, "$JS.FC.*.*.*.*.*": 4,
	} {
		s.server.Listen(s.bus.Callers, subject, func(m *nats.Msg) {
			scope, ok := scopeOfStream(strings.Split(m.Subject, ".")[streamToken])
			if ok && (m.Reply == "" || inboxScope(m.Reply) == scope) {
				g.relay(m.Subject, m.Reply, m.Data)
			}
		})
	}
}

func scopeOfStream(stream string) (writv1.Scope, bool) {
	_, rest, _ := strings.Cut(stream, "=")
	scope, err := writv1.ParseScope(strings.Replace(rest, "=", "/", 1))
	return scope, err == nil && api.AuditStream(scope) == stream
}

// inboxScope is the scope of the auditor or admin in whose inbox a subject lies, or nothing.
func inboxScope(subject string) writv1.Scope {
	tokens := strings.SplitN(subject, ".", 6)
	if len(tokens) < 6 || strings.ContainsAny(subject, "*> \t\r\n") {
		return ""
	}
	scope, err := writv1.ParseScope(tokens[1] + "/" + tokens[2])
	caller := writv1.Caller{Scope: scope, Role: writv1.Role(tokens[3]), Name: tokens[4]}
	if err != nil || !api.AuditQuery.Allows(caller.Role) || !api.InInbox(caller, subject) {
		return ""
	}
	return scope
}

// streamCalls are the parts of JetStream's API that an auditor may use. The stream's name follows each.
var streamCalls = []string{
	"CONSUMER.MSG.NEXT.", "CONSUMER.CREATE.", "CONSUMER.DURABLE.CREATE.", "CONSUMER.INFO.", "CONSUMER.NAMES.",
	"CONSUMER.LIST.", "CONSUMER.DELETE.", "STREAM.INFO.",
}

func (g *guard) request(ctx context.Context, m *nats.Msg) {
	scope := inboxScope(m.Reply)
	if scope == "" {
		return
	}
	call := strings.TrimPrefix(m.Subject, bus.JetStreamRelay+".")
	switch call {
	case "INFO":
		g.answer(m, jetstream.AccountInfo{Tier: jetstream.Tier{Streams: 1}})
		return
	case "STREAM.NAMES":
		g.names(m, scope)
		return
	}
	i := slices.IndexFunc(streamCalls, func(prefix string) bool { return strings.HasPrefix(call+".", prefix+api.AuditStream(scope)+".") })
	if i < 0 {
		return // The reply subject is in another scope than the stream, or no permission leads here.
	}
	subject, body := jetstream.DefaultAPIPrefix+call, m.Data
	if streamCalls[i] == "CONSUMER.MSG.NEXT." {
		g.relay(subject, m.Reply, body)
		return
	}
	if strings.HasSuffix(streamCalls[i], "CREATE.") {
		var err error
		if body, err = vetConsumer(scope, body); err != nil {
			g.refuse(m, 400, err)
			return
		}
	}
	if !g.count(scope, 1) {
		g.refuse(m, 429, errors.New("too many requests about the audit stream are in flight"))
		return
	}
	g.running.Go(func() {
		defer g.count(scope, -1)
		ctx, cancel := context.WithTimeout(ctx, bus.Timeout)
		defer cancel()
		// The server does not export the API's answers to another account, as it does deliveries.
		var reply *nats.Msg
		_, err := g.streams.open(ctx, scope)
		if err == nil {
			reply, err = g.bus.Services.RequestWithContext(ctx, subject, body)
		}
		if err != nil {
			g.bus.Log.Warn().Err(err).Str("scope", string(scope)).Msg("could not reach the audit stream")
			g.refuse(m, 503, errors.New("the audit stream is unavailable"))
			return
		}
		_ = m.Respond(reply.Data) // The caller times out.
	})
}

func (g *guard) count(scope writv1.Scope, change int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.waiting[scope]+change > guardRequests {
		return false
	}
	g.waiting[scope] += change
	if g.waiting[scope] == 0 {
		delete(g.waiting, scope)
	}
	return true
}

// vetConsumer writes the request afresh from what it has checked, since the server's parser folds case and
// accepts repeated keys. Settings that are not in the client library's type, the server's private ones, are dropped.
func vetConsumer(scope writv1.Scope, body []byte) ([]byte, error) {
	var request struct {
		Stream   string                   `json:"stream_name"`
		Config   jetstream.ConsumerConfig `json:"config"`
		Action   string                   `json:"action,omitempty"`
		Pedantic bool                     `json:"pedantic,omitempty"`
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return nil, errors.New("the request is not a consumer's configuration")
	}
	if request.Stream != api.AuditStream(scope) {
		return nil, errors.New("stream_name must be " + api.AuditStream(scope))
	}
	if deliver := request.Config.DeliverSubject; deliver != "" && inboxScope(deliver) != scope {
		return nil, errors.New("deliver_subject must lie in your inbox, below _INBOX." + scope.Subject() + ".auditor.NAME")
	}
	return json.Marshal(request)
}

// names answers STREAM.NAMES, by which clients find the stream that holds a subject.
func (g *guard) names(m *nats.Msg, scope writv1.Scope) {
	var request struct {
		Subject string `json:"subject"`
	}
	_ = json.Unmarshal(m.Data, &request) // Without a subject, every stream is listed.
	names := []string{}
	if request.Subject == "" || overlap(request.Subject, api.AuditSubject(scope, "*")) {
		names = append(names, api.AuditStream(scope))
	}
	g.answer(m, struct {
		Total   int      `json:"total"`
		Limit   int      `json:"limit"`
		Streams []string `json:"streams"`
	}{len(names), 1, names})
}

// overlap reports whether some subject matches both patterns. The second holds no ">".
func overlap(pattern, subjects string) bool {
	asked, held := strings.Split(pattern, "."), strings.Split(subjects, ".")
	for i, token := range asked {
		if i == len(held) || token != ">" && token != "*" && held[i] != "*" && token != held[i] {
			return false
		}
		if token == ">" {
			return true
		}
	}
	return len(asked) == len(held)
}

func (g *guard) relay(subject, reply string, body []byte) {
	_ = g.bus.Services.PublishMsg(&nats.Msg{Subject: subject, Reply: reply, Data: body}) // The caller times out, or gets the message again.
}

func (g *guard) refuse(m *nats.Msg, status int, cause error) {
	g.answer(m, struct {
		Error jetstream.APIError `json:"error"`
	}{jetstream.APIError{Code: status, Description: "writ: " + cause.Error()}})
}

func (g *guard) answer(m *nats.Msg, reply any) {
	body, _ := json.Marshal(reply) // The types above always encode.
	_ = m.Respond(body)            // The caller times out.
}
