package examples_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	supportdesk "github.com/writ/writ/examples/support-desk"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

func TestAStockClientFollowsTheAuditStream(t *testing.T) {
	w := writtest.Start(t, supportdesk.Policy())
	ctx, url, token := t.Context(), w.NATSURL, w.Token(writv1.RoleAuditor, "soc").Reveal()
	tenant, env, _ := strings.Cut(string(w.Scope), "/")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	w.Verify("reception", w.Issue(client.Object{"id": "sam"}, client.Terms{Agent: "reception", Grants: client.Grants{client.Allow("orders.read", "order:1")}}), lookUp("2"))
	w.Events(1, &writv1.AuditQueryRequest{Kind: writv1.EventDecision})

	conn, err := nats.Connect(url, nats.Token(token), nats.CustomInboxPrefix("_INBOX."+tenant+"."+env+".auditor.soc"))
	check(err)
	js, err := jetstream.New(conn)
	check(err)
	consumer, err := js.CreateOrUpdateConsumer(ctx, "audit="+tenant+"="+env, jetstream.ConsumerConfig{
		Durable: "siem", FilterSubject: "writ.audit." + tenant + "." + env + ".decision",
	})

	defer conn.Close()
	check(err)
	message, err := consumer.Next(jetstream.FetchMaxWait(time.Minute))
	check(err)
	if !strings.Contains(string(message.Data()), `"reason":"resource_denied"`) {
		t.Errorf("the stream gave %s", message.Data())
	}
}
