package verifier

import (
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/platform/broker"
	"github.com/writ/writ/internal/platform/bundles"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/invalidation"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
	"github.com/writ/writ/services/issuer"
	"github.com/writ/writ/services/policy"
)

const rules = `
actions: {read: {}}
agents: {a: {may_call: [read]}}
tools: {get: {action: read, params: {type: object}}}
rules: [{id: r, effect: allow, actions: [read], when: ['user.ok']}]
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is two verifiers whose invalidations come through a link that the test can hold up.
type rig struct {
	t         *testing.T
	bus       *bus.Bus
	admin     writv1.Caller
	verifiers []*Service
	link      sync.RWMutex
}

func newRig(t *testing.T) *rig { return newRigOn(t, true) }

func newRigOn(t *testing.T, fenced bool) *rig {
	ctx, r := t.Context(), &rig{t: t}
	nats := must(broker.Start(t.TempDir(), "127.0.0.1:0", zerolog.Nop()))
	t.Cleanup(nats.Close)
	joining, database, compiler := nats.BusConfig(), sqldb.Source{Dir: t.TempDir()}, &bundles.Compiler{}
	t.Cleanup(must(policy.Start(ctx, policy.Config{Bus: joining, Database: database, Compiler: compiler})).Close)
	t.Cleanup(must(issuer.Start(ctx, issuer.Config{Bus: joining, Database: database, Compiler: compiler})).Close)
	r.bus = must(bus.Connect(joining, "test"))
	t.Cleanup(r.bus.Close)
	r.admin = r.bus.As(writv1.DefaultScope)

	slow := bus.Config{URL: r.relay(strings.TrimPrefix(nats.URL(), "nats://")), Secret: joining.Secret}
	for range 2 {
		s := &Service{bus: must(bus.Connect(joining, "verifier"))}
		far := must(bus.Connect(slow, "invalidations"))
		t.Cleanup(far.Close)
		s.fence = must(invalidation.Follow(ctx, far, s.caches(compiler)...)).Fence
		if !fenced {
			if err := s.fence(); err != nil {
				t.Fatal(err)
			}
			s.fence = func() error { return nil }
		}
		if err := s.serve(ctx); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(s.Close)
		r.verifiers = append(r.verifiers, s)
	}
	must(bus.Call(ctx, r.bus, r.admin, api.PolicyPush, &writv1.PolicyPushRequest{Files: map[string]string{"p.yaml": rules}}))
	return r
}

func (r *rig) relay(to string) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	r.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far := must(net.Dial("tcp", to))
			go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
			go func() { _, _ = io.Copy(heldWriter{near, &r.link}, far); _ = near.Close() }()
		}
	}()
	return listener.Addr().String()
}

type heldWriter struct {
	io.Writer
	link *sync.RWMutex
}

func (w heldWriter) Write(p []byte) (int, error) {
	w.link.RLock()
	defer w.link.RUnlock()
	return w.Writer.Write(p)
}

func (r *rig) verify(ticket *writv1.IssuedTicket) (writv1.Reason, error) {
	reply, err := bus.Call(r.t.Context(), r.bus, r.admin, api.Verify, &writv1.VerifyRequest{CapID: ticket.CapID, CapToken: ticket.CapToken, Agent: "a", Tool: "get"})
	return reply.GetReason(), err
}

// cached issues a ticket and uses it until both verifiers hold it.
func (r *rig) cached() (writv1.ThreadID, *writv1.IssuedTicket) {
	ctx := r.t.Context()
	thread := must(bus.Call(ctx, r.bus, r.admin, api.ThreadOpen, &writv1.ThreadOpenRequest{User: writv1.JSON(`{"id":"u","ok":true}`)})).ThreadID
	ticket := must(bus.Call(ctx, r.bus, r.admin, api.TicketIssue, &writv1.TicketIssueRequest{ThreadID: thread, Agent: "a", Grants: []*writv1.Grant{{Actions: []writv1.Action{"read"}}}}))
	for _, s := range r.verifiers {
		for held := false; !held; {
			if reason := must(r.verify(ticket)); reason != writv1.ReasonOK {
				r.t.Fatalf("a fresh ticket is %s", reason)
			}
			s.tickets.mu.Lock()
			_, held = s.tickets.get(ticket.CapID)
			s.tickets.mu.Unlock()
		}
	}
	return thread, ticket
}

// The same steps run without the fence, to show that they can see the fault.
func TestARestrictionIsSeenByTheVeryNextCheckOnlyBehindTheFence(t *testing.T) {
	for _, fenced := range []bool{true, false} {
		for _, restriction := range []writv1.OpName{"ticket.revoke", "thread.end", "user.logout", "thread.update", "policy.push"} {
			r := newRigOn(t, fenced)
			thread, ticket := r.cached()
			body := map[writv1.OpName]string{
				"ticket.revoke": `{"cap_id":"` + string(ticket.CapID) + `"}`,
				"thread.end":    `{"thread_id":"` + string(thread) + `"}`,
				"user.logout":   `{"user_id":"u"}`,
				"thread.update": `{"thread_id":"` + string(thread) + `","user":{"id":"u","ok":false}}`,
				"policy.push":   `{"files":{"p.yaml":"actions: {read: {}}"}}`,
			}[restriction]
			r.link.Lock()
			must(r.bus.Forward(t.Context(), r.admin, &api.Spec{Name: restriction}, api.JSON, []byte(body)))
			if fenced {
				time.AfterFunc(50*time.Millisecond, r.link.Unlock)
			}
			for range 8 {
				if allowed := must(r.verify(ticket)) == writv1.ReasonOK; allowed == fenced {
					t.Errorf("after %s, with fenced %t, allowed is %t", restriction, fenced, allowed)
				}
			}
			if !fenced {
				r.link.Unlock()
			}
		}
	}
}

func TestAVerifierThatCannotFenceRefuses(t *testing.T) {
	r := newRig(t)
	_, ticket := r.cached()
	r.link.Lock()
	reason, err := r.verify(ticket)
	r.link.Unlock()
	if !errors.Is(err, writv1.Unavailable) {
		t.Fatalf("with its invalidations held up it answered %q, %v", reason, err)
	}
}

func TestALostBucketEmptiesTheCaches(t *testing.T) {
	r := newRig(t)
	thread, ticket := r.cached()
	if err := r.bus.JetStream.DeleteKeyValue(t.Context(), invalidation.Bucket); err != nil {
		t.Fatal(err)
	}
	must(bus.Call(t.Context(), r.bus, r.admin, api.ThreadEnd, &writv1.ThreadRequest{ThreadID: thread}))
	for range 8 {
		if reason := must(r.verify(ticket)); reason != writv1.ReasonRevoked {
			t.Fatalf("the answer is %s", reason)
		}
	}
}

func TestAVerifierWithAWrongClockRefuses(t *testing.T) {
	r := newRig(t)
	_, ticket := r.cached()
	for _, s := range r.verifiers {
		s.issuer.Store(&issuerState{skew: maxSkew + 1})
	}
	if reason, err := r.verify(ticket); !errors.Is(err, writv1.Unavailable) || !strings.Contains(err.Error(), "clock") {
		t.Fatalf("it answered %q, %v", reason, err)
	}
}

func TestNoDecisionIsAnsweredWithoutItsRecord(t *testing.T) {
	r := newRig(t)
	_, ticket := r.cached()
	journal := must(r.bus.JetStream.Stream(t.Context(), "journal")).CachedInfo().Config
	journal.MaxMsgsPerSubject = 1
	must(r.bus.JetStream.UpdateStream(t.Context(), journal))
	if reason, err := r.verify(ticket); !errors.Is(err, writv1.Overloaded) {
		t.Fatalf("with the journal full it answered %q, %v", reason, err)
	}
	if _, err := bus.Call(t.Context(), r.bus, r.admin, api.TicketRevoke, &writv1.TicketRevokeRequest{CapID: ticket.CapID}); err != nil {
		t.Fatalf("with the journal full, revoking gave %v", err)
	}
}
