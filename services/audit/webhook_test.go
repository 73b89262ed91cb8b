package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/writ/writ/internal/domain/webhook"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// inbox is a receiver on loopback that verifies what it is sent with the Standard Webhooks library.
type inbox struct {
	url    writv1.Token
	secret writv1.Token
	// status is its answer.
	status atomic.Int32
	// accepted is called with the number of messages so far, before the answer.
	accepted func(int)

	mu  sync.Mutex
	ids []writv1.EventID
}

func newInbox(t testing.TB) *inbox {
	in := &inbox{secret: webhook.NewSecret(), accepted: func(int) {}}
	in.status.Store(http.StatusOK)
	verifier, err := standardwebhooks.NewWebhook(in.secret.Reveal())
	check(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if status := int(in.status.Load()); err != nil || status != http.StatusOK {
			w.WriteHeader(status)
			return
		}
		var message struct {
			Type string
			Data struct {
				Kind string
				ID   string `json:"event_id"`
			}
		}
		err = errors.Join(verifier.Verify(body, r.Header), json.Unmarshal(body, &message))
		if err != nil || message.Data.ID != r.Header.Get("webhook-id") || message.Type != message.Data.Kind {
			t.Errorf("%s: %v", body, err)
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		in.ids = append(in.ids, writv1.EventID(message.Data.ID))
		in.accepted(len(in.ids))
	}))
	t.Cleanup(server.Close)
	in.url = writv1.Token(server.URL + "/s3cret")
	return in
}

func (in *inbox) got() []writv1.EventID {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.ids)
}

// expect waits for the last event, and fails unless exactly these have come, in order.
func (in *inbox) expect(t testing.TB, events []*writv1.Event) {
	t.Helper()
	want := idsOf(events)
	eventually(t, "the last delivery", func() bool { return slices.Contains(in.got(), want[len(want)-1]) })
	if got := in.got(); !slices.Equal(got, want) {
		t.Fatalf("got %d events, and want %d in the log's order", len(got), len(want))
	}
}

func idsOf(events []*writv1.Event) (ids []writv1.EventID) {
	for _, e := range events {
		ids = append(ids, e.EventID)
	}
	return ids
}

func (in *inbox) request(name string) *writv1.WebhookCreateRequest {
	return &writv1.WebhookCreateRequest{Name: name, URL: in.url, Secret: in.secret, Kinds: []writv1.EventKind{writv1.EventDecision}}
}

func (r *rig) createWebhook(request *writv1.WebhookCreateRequest) *writv1.WebhookCreateReply {
	r.t.Helper()
	reply, err := bus.Call(r.t.Context(), r.bus, r.bus.As(acme), api.WebhookCreate, request)
	check(r.t, err)
	return reply
}

func (r *rig) webhooks() []*writv1.Webhook {
	reply, err := bus.Call(r.t.Context(), r.bus, r.bus.As(acme), api.WebhookList, &writv1.Empty{})
	check(r.t, err)
	return reply.Webhooks
}

func TestAWebhookGetsItsScopesLaterEventsOfItsKindsOnceAcrossRestarts(t *testing.T) {
	t.Parallel()
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		in, r, events := newInbox(t), newRig(t, source), allows(700)
		stop := r.start()
		r.send(batchOf(acme, allow(0)))
		r.drained()
		r.createWebhook(in.request(""))
		r.send(batchOf(globex, allow(0)), batchOf(acme, writv1.NewEvent(writv1.EventThreadOpened, auditor, writv1.Now())), batchOf(acme, events[:300]...))
		in.expect(t, events[:300])
		eventually(t, "progress to be saved", func() bool { return r.webhooks()[0].Behind == 0 })
		stop()
		r.send(batchOf(acme, events[300:]...))
		r.start()
		if source.URL != "" {
			r.start() // A standby sends nothing.
		}
		in.expect(t, events)
	})
}

func TestNoDeliveryIsLostWhenTheAuditServiceIsKilled(t *testing.T) {
	t.Parallel()
	in, r, events := newInbox(t), newRig(t, sqldb.Source{URL: pgtest.Database(t)}), allows(200)
	f, bury := r.startMortal(t)
	in.accepted = func(n int) {
		if n == len(events)/2 { // It dies before it has heard the answer.
			in.status.Store(http.StatusServiceUnavailable)
			f.arm(1)
			f.step()
		}
	}
	r.createWebhook(in.request(""))
	r.send(batchOf(acme, events...))
	eventually(t, "death", f.isBlown)
	bury()
	r.start()
	eventually(t, "the standby to try", func() bool { return r.webhooks()[0].Failures > 0 })
	in.status.Store(http.StatusOK)

	want := idsOf(events)
	eventually(t, "the last delivery", func() bool { return slices.Contains(in.got(), want[len(want)-1]) })
	var firsts []writv1.EventID
	for _, id := range in.got() {
		if !slices.Contains(firsts, id) {
			firsts = append(firsts, id)
		}
	}
	if !slices.Equal(firsts, want) {
		t.Errorf("%d of %d events came, or they came out of order", len(firsts), len(want))
	}
}

func TestADeadReceiverHoldsUpOnlyItselfAndCatchesUpAtANewURL(t *testing.T) {
	t.Parallel()
	dead, alive, moved, events := newInbox(t), newInbox(t), newInbox(t), allows(20)
	release := make(chan struct{})
	hung := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	defer hung.Close()
	defer close(release)
	r := newRig(t, sqldb.Source{Dir: t.TempDir()})
	var logged bytes.Buffer
	r.config.Bus.Log = zerolog.New(zerolog.SyncWriter(&logged))
	stop := r.start()
	dead.status.Store(http.StatusTemporaryRedirect)
	id := r.createWebhook(dead.request("siem")).WebhookID
	r.createWebhook(&writv1.WebhookCreateRequest{URL: writv1.Token(hung.URL), Kinds: []writv1.EventKind{"*"}})
	r.createWebhook(alive.request(""))
	r.send(batchOf(acme, events...))
	alive.expect(t, events)

	eventually(t, "a retry", func() bool { return r.webhooks()[0].Failures > 1 })
	shown := r.webhooks()[0]
	if shown.Behind != int64(len(events)) || shown.FailingSince == 0 || !strings.Contains(shown.LastError, "307") {
		t.Errorf("the list has %v", shown)
	}
	test, err := bus.Call(t.Context(), r.bus, r.bus.As(acme), api.WebhookTest, &writv1.WebhookRequest{WebhookID: id})
	if err != nil || test.Delivered || test.Status != http.StatusTemporaryRedirect {
		t.Errorf("the test gave %v, %v", test, err)
	}

	request := moved.request("siem")
	request.Replace = true
	for _, want := range []writv1.Change{writv1.Updated, writv1.Unchanged} {
		if reply := r.createWebhook(request); reply.WebhookID != id || reply.Change != want || reply.Secret != "" {
			t.Errorf("replacing gave %v, want %s", reply, want)
		}
	}
	moved.expect(t, events)

	log, _ := writv1.EncodeJSON(&writv1.AuditQueryReply{Events: all(t, r.query, &writv1.AuditQueryRequest{})})
	stop()
	if bytes.Count(log, []byte("webhook_updated")) != 1 || !strings.Contains(logged.String(), string(id)) {
		t.Errorf("the change or the failure was not logged: %s", logged.String())
	}
	if text := string(log) + logged.String(); strings.Contains(text, "s3cret") || strings.Contains(text, "whsec_") || strings.Contains(text, "127.0.0.1") {
		t.Errorf("a log holds a URL or a secret: %s", text)
	}
}

func TestADeletedWebhookGetsNoLaterEvent(t *testing.T) {
	t.Parallel()
	gone, kept, events := newInbox(t), newInbox(t), allows(2)
	r := newRig(t, sqldb.Source{Dir: t.TempDir()})
	stop := r.start()
	request := &writv1.WebhookRequest{WebhookID: r.createWebhook(gone.request("")).WebhookID}
	r.createWebhook(kept.request(""))
	r.send(batchOf(acme, events[0]))
	gone.expect(t, events[:1])
	if _, err := bus.Call(t.Context(), r.bus, r.bus.As(globex), api.WebhookDelete, request); !errors.Is(err, writv1.NotFound) {
		t.Errorf("deleting from another scope: %v", err)
	}
	_, err := bus.Call(t.Context(), r.bus, r.bus.As(acme), api.WebhookDelete, request)
	check(t, err)
	r.send(batchOf(acme, events[1]))
	kept.expect(t, events)
	stop()
	gone.expect(t, events[:1])
}

func TestOnlyTheAdminOfAllScopesGivesAnInternalAddress(t *testing.T) {
	t.Parallel()
	in, r := newInbox(t), newRig(t, sqldb.Source{Dir: t.TempDir()})
	r.start()
	admin := writv1.Caller{Scope: acme, Role: writv1.RoleAdmin, Name: "ops"}
	_, err := bus.Call(t.Context(), r.bus, admin, api.WebhookCreate, in.request(""))
	if !errors.Is(err, writv1.Forbidden) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("a scope's admin: %v", err)
	}
	if answer := newReceiver(&writv1.WebhookRecord{URL: in.url, Secret: in.secret, Format: writv1.WebhookSlack}).post(t.Context(), webhook.Message{Event: allow(0)}); answer.err == nil || answer.status != 0 {
		t.Errorf("a sender reached loopback: %+v", answer)
	}
}

func TestEventsThatRetentionRemovedAreCountedAsMissed(t *testing.T) {
	t.Parallel()
	in, r := newInbox(t), newRig(t, sqldb.Source{Dir: t.TempDir()})
	s, err := Start(t.Context(), r.config)
	check(t, err)
	defer s.Close()
	in.status.Store(http.StatusInternalServerError)
	r.createWebhook(in.request(""))
	r.send(batchOf(acme, allows(5)...))
	eventually(t, "a failure", func() bool { return r.webhooks()[0].Failures > 0 })
	check(t, s.expire(t.Context(), writv1.Now().Add(writv1.Day), writv1.Hour))
	late := allows(1)
	r.send(batchOf(acme, late...))
	eventually(t, "the gap to be seen", func() bool { return r.webhooks()[0].Missed == 5 })
	in.status.Store(http.StatusOK)
	in.expect(t, late)
}

func TestRetriesBeginSoonAndNeverGrowPastAMinute(t *testing.T) {
	for failures, most := range map[int64]time.Duration{1: time.Second, 3: 4 * time.Second, 7: time.Minute, 1 << 40: time.Minute} {
		if pause := backoff(failures); pause > most || pause < most/2 {
			t.Errorf("after %d failures: %s", failures, pause)
		}
	}
}

// BenchmarkWebhookDelivery times events from the journal to a receiver on loopback that verifies each.
func BenchmarkWebhookDelivery(b *testing.B) {
	in, r := newInbox(b), newRig(b, sqldb.Source{Dir: b.TempDir()})
	r.start()
	done := make(chan struct{})
	in.accepted = func(n int) {
		if n == b.N {
			close(done)
		}
	}
	r.createWebhook(in.request(""))
	events := allows(b.N)
	b.ResetTimer()
	for batch := range slices.Chunk(events, 500) {
		r.send(batchOf(acme, batch...))
	}
	<-done
}
