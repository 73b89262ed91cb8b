package audit_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

const patience = 30 * time.Second

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// follower is a stock NATS client with a credential.
type follower struct {
	*nats.Conn
	t  *testing.T
	js jetstream.JetStream
	// refused gets the server's complaints about permissions.
	refused chan error
}

func follow(t *testing.T, w *writtest.Writ, token writv1.Token) *follower {
	caller, err := token.Claimed()
	check(t, err)
	caller.Scope = w.Scope
	f := &follower{t: t, refused: make(chan error, 100)}
	f.Conn, err = nats.Connect(w.NATSURL, nats.Token(token.Reveal()), nats.CustomInboxPrefix(api.InboxPrefix(caller)),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { f.refused <- err }))
	check(t, err)
	t.Cleanup(f.Close)
	f.js, err = jetstream.New(f.Conn)
	check(t, err)
	return f
}

func openThreads(w *writtest.Writ, n int, request string) (ids []writv1.ThreadID) {
	for range n {
		ids = append(ids, w.Open(client.Task{User: client.Object{"id": "u1"}, Request: request}).ID)
	}
	return ids
}

func expectThread(t *testing.T, body []byte, want writv1.ThreadID) {
	t.Helper()
	e := &writv1.Event{}
	check(t, writv1.DecodeJSON(body, e))
	if e.ThreadID != want {
		t.Fatalf("got %.200s, want the opening of %s", body, want)
	}
}

func TestADurableConsumerResumes(t *testing.T) {
	w := writtest.Start(t, nil)
	opened := api.AuditSubject(w.Scope, writv1.EventThreadOpened)
	for name, token := range map[string]writv1.Token{"auditor": w.Token(writv1.RoleAuditor, "soc"), "root": w.AdminToken()} {
		f := follow(t, w, token)
		stream, err := f.js.StreamNameBySubject(t.Context(), opened)
		check(t, err)
		_, err = f.js.CreateOrUpdateConsumer(t.Context(), stream, jetstream.ConsumerConfig{Durable: name, FilterSubject: opened})
		check(t, err)
		f.Close()
	}
	threads := openThreads(w, 4, "")
	for name, token := range map[string]writv1.Token{"auditor": w.Token(writv1.RoleAuditor, "soc"), "root": w.AdminToken()} {
		for _, thread := range threads {
			f := follow(t, w, token)
			stream, err := f.js.Stream(t.Context(), api.AuditStream(w.Scope))
			check(t, err)
			consumer, err := stream.Consumer(t.Context(), name)
			check(t, err)
			message, err := consumer.Next()
			check(t, err)
			expectThread(t, message.Data(), thread)
			check(t, message.Ack())
			for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
				if info, err := consumer.Info(t.Context()); err == nil && info.NumAckPending == 0 {
					break
				} else if err != nil || time.Now().After(deadline) {
					t.Fatalf("the acknowledgement did not arrive: %v", err)
				}
			}
			f.Close()
		}
	}
}

func TestEveryKindOfStockSubscriptionFollowsTheStream(t *testing.T) {
	w := writtest.Start(t, nil)
	f, opened := follow(t, w, w.Token(writv1.RoleAuditor, "soc")), api.AuditSubject(w.Scope, writv1.EventThreadOpened)
	legacy, err := f.JetStream()
	check(t, err)
	_, err = legacy.AccountInfo()
	check(t, err)
	push := func(sub *nats.Subscription, err error) func() (*nats.Msg, error) {
		check(t, err)
		return func() (*nats.Msg, error) { return sub.NextMsg(patience) }
	}
	pull, err := legacy.PullSubscribe(opened, "pull")
	check(t, err)
	ordered, err := f.js.OrderedConsumer(t.Context(), api.AuditStream(w.Scope), jetstream.OrderedConsumerConfig{FilterSubjects: []string{opened}})
	check(t, err)
	messages, err := ordered.Messages()
	check(t, err)
	defer messages.Stop()
	readers := map[string]func() (*nats.Msg, error){
		"core":                    push(f.SubscribeSync(opened)),
		"legacy, by subject":      push(legacy.SubscribeSync(opened)),
		"legacy, durable by name": push(legacy.SubscribeSync(opened, nats.Durable("push"), nats.BindStream(api.AuditStream(w.Scope)))),
		"legacy, flow controlled": push(legacy.SubscribeSync(opened, nats.OrderedConsumer())),
		"legacy, pull": func() (*nats.Msg, error) {
			batch, err := pull.Fetch(1, nats.MaxWait(patience))
			return append(batch, nil)[0], err
		},
		"ordered": func() (*nats.Msg, error) {
			message, err := messages.Next(jetstream.NextMaxWait(patience))
			if err != nil {
				return nil, err
			}
			return &nats.Msg{Data: message.Data()}, nil
		},
	}
	check(t, f.Flush())
	// These are large enough that the server waits for an answer to flow control.
	threads := openThreads(w, 400, strings.Repeat("x ", 8000))
	for name, next := range readers {
		for _, thread := range threads {
			message, err := next()
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			expectThread(t, message.Data, thread)
		}
	}
	check(t, f.js.DeleteConsumer(t.Context(), api.AuditStream(w.Scope), "pull"))
	var names []string
	for name := range legacy.ConsumerNames(api.AuditStream(w.Scope)) {
		names = append(names, name)
	}
	if len(names) != 4 || !slices.Contains(names, "push") {
		t.Errorf("the consumers are %q", names)
	}
}

func (f *follower) mustBeRefused(subject string) {
	f.t.Helper()
	check(f.t, f.PublishRequest(subject, f.NewInbox(), []byte("{}")))
	select {
	case err := <-f.refused:
		if !errors.Is(err, nats.ErrPermissionViolation) {
			f.t.Errorf("%s: %v", subject, err)
		}
	case <-time.After(patience):
		f.t.Fatalf("%s was admitted", subject)
	}
}

func TestAnAuditorReachesNothingButItsOwnStream(t *testing.T) {
	w := writtest.Start(t, nil)
	other := w.NewScope(t, nil)
	f, own := follow(t, w, w.Token(writv1.RoleAuditor, "soc")), api.AuditStream(w.Scope)
	for _, stream := range []string{api.AuditStream(other.Scope), journal.Stream, "KV_view"} {
		for _, form := range []string{
			"$JS.API.STREAM.INFO.%s", "$JS.API.CONSUMER.CREATE.%s.c", "$JS.API.CONSUMER.DELETE.%s.c", "$JS.API.CONSUMER.MSG.NEXT.%s.c",
			"writ.jetstream.CONSUMER.NAMES.%s", "$JS.ACK.%s.c.1.1.1.1.0", "$JS.ACK._.hash.%s.c.1.1.1.1.0", "$JS.FC.%s.c.x",
		} {
			f.mustBeRefused(fmt.Sprintf(form, stream))
		}
	}
	for _, call := range []string{"STREAM.DELETE", "STREAM.PURGE", "STREAM.UPDATE", "STREAM.CREATE", "STREAM.MSG.DELETE", "STREAM.SNAPSHOT"} {
		f.mustBeRefused("$JS.API." + call + "." + own)
	}
	f.mustBeRefused(api.AuditSubject(w.Scope, writv1.EventDecision))
	follow(t, w, w.Token(writv1.RoleAgent, "desk")).mustBeRefused("$JS.API.STREAM.INFO." + own)
	if name, err := f.js.StreamNameBySubject(t.Context(), api.AuditSubject(other.Scope, ">")); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("another scope's subject is in %q, %v", name, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := follow(t, w, w.AdminToken()).js.Stream(ctx, journal.Stream); err == nil {
		t.Error("the admin of all scopes reached the journal")
	}
}

func TestAnAuditorCannotSteerADelivery(t *testing.T) {
	w := writtest.Start(t, nil)
	other := w.NewScope(t, nil)
	f, victim := follow(t, w, w.Token(writv1.RoleAuditor, "soc")), follow(t, other, other.Token(writv1.RoleAuditor, "soc"))
	own, foreign := api.AuditStream(w.Scope), victim.NewInbox()
	heard, err := victim.SubscribeSync(foreign)
	check(t, err)
	check(t, victim.Flush())

	create := func(stream, config string) string {
		reply, err := f.Request("$JS.API.CONSUMER.CREATE."+own, fmt.Appendf(nil, `{"stream_name":%q,"config":{"ack_policy":"none",%s}}`, stream, config), patience)
		check(t, err)
		return string(reply.Data)
	}
	for _, target := range []string{foreign, "journal.v1." + w.Scope.Subject(), api.AuditSubject(other.Scope, "decision"), "service.v1.issuer.commit", "_INBOX." + w.Scope.Subject() + ".agent.desk.x"} {
		for _, config := range []string{`"deliver_subject":%q`, `"Deliver_Subject":%q`, `"deliver_subject":"` + f.NewInbox() + `","deliver_subject":%q`} {
			if reply := create(own, fmt.Sprintf(config, target)); !strings.Contains(reply, "deliver_subject must lie in your inbox") {
				t.Errorf("%s to %s: %s", config, target, reply)
			}
		}
	}
	if reply := create(journal.Stream, `"name":"c"`); !strings.Contains(reply, "stream_name must be") {
		t.Errorf("another stream in the body: %s", reply)
	}
	if reply := create(own, `"direct":true,"sourcing":true`); strings.Contains(reply, `"direct"`) || !strings.Contains(reply, `"created"`) {
		t.Errorf("a consumer that the limit would not count: %s", reply)
	}

	openThreads(w, 1, "")
	consumer, err := f.js.CreateConsumer(t.Context(), own, jetstream.ConsumerConfig{Durable: "c"})
	check(t, err)
	first, err := consumer.Next()
	check(t, err)
	check(t, f.PublishRequest("$JS.API.CONSUMER.MSG.NEXT."+own+".c", foreign, []byte("1")))
	check(t, f.PublishRequest("$JS.API.STREAM.INFO."+own, foreign, nil))
	check(t, f.PublishRequest(first.Reply(), foreign, []byte("+NXT")))
	check(t, first.DoubleAck(t.Context()))
	second, err := consumer.Next()
	check(t, err)
	check(t, victim.Flush())
	place, err := second.Metadata()
	if pending, _, _ := heard.Pending(); err != nil || pending > 0 || place.Sequence.Stream != 2 {
		t.Errorf("the other scope heard %d messages, and the consumer is at %+v, %v", pending, place, err)
	}
}

func TestAStreamsConsumersAreBounded(t *testing.T) {
	w := writtest.Start(t, nil)
	f := follow(t, w, w.Token(writv1.RoleAuditor, "soc"))
	for made := 0; ; made++ {
		_, err := f.js.CreateConsumer(t.Context(), api.AuditStream(w.Scope), jetstream.ConsumerConfig{Durable: fmt.Sprint("c", made), MemoryStorage: true})
		if err != nil && made == 64 {
			return
		} else if err != nil || made == 64 {
			t.Fatalf("after %d consumers: %v", made, err)
		}
	}
}
