package console_test

import (
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/platform/broker"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

func TestWithTheAuditServiceDownPeopleStillApproveAndStop(t *testing.T) {
	findChromium(t)
	loadAxe(t)
	server, err := broker.Start(t.TempDir(), "127.0.0.1:0", zerolog.Nop())
	must(t, err)
	t.Cleanup(server.Close)
	config := stack.Config{Database: pgtest.Database(t)}
	cluster := stack.Cluster{URL: server.URL(), Secret: server.BusConfig().Secret, AdminToken: writv1.NewRootToken(), Wait: time.Minute}
	serve := func(name stack.Service) *stack.Stack {
		service, err := stack.Serve(t.Context(), name, config, cluster)
		must(t, err)
		t.Cleanup(service.Close)
		return service
	}
	serve(stack.Policy)
	serve(stack.Issuer)
	serve(stack.Verifier)
	d := desk{writtest.Attach(t, serve(stack.Gateway).HTTPURL, server.URL(), cluster.AdminToken, policy), t, true}

	ticket, b := d.task("Refund order 9821", ""), d.browserOf(sam, true)
	q := d.askWith(ticket, refund("10"))
	b.shows("#waiting", "amount 10")
	b.open(q.path)
	holds(t, b.text("#findings"), "The audit log cannot be read", "The request names order:9821")
	lacks(t, b.text("#findings"), "has not run", "first time")
	b.press("#approve")
	allowed := d.Verify("refunds", ticket, refund("10"))
	for path, parts := range map[string][]string{
		"requests": {"Approved by sam"}, "policy": {"large-refunds"}, "threads": {"Refund order 9821"}, "user?id=sam": {"Refund order 9821", "cannot be shown now"},
		"alerts": {"not answering"}, "events/evt_1": {"not answering"}, "export?format=csv": {"not answering"},
		"decisions/" + string(allowed.DecisionID): {"not answering"},
	} {
		b.open("/console/" + path)
		holds(t, b.text("main"), parts...)
	}
	b.open("/console/overview")
	holds(t, b.text("main"), "Live threads\n1", "cannot be shown now")
	b.survey("overview-without-log")
	b.press("#threads .row")
	holds(t, b.text("main"), "Refund order 9821", "refund.prepare", "cannot be shown now")
	b.survey("thread-without-log")
	b.stop("#tree > ul > li > .ticket", "ticket", "Better safe")
	d.answers(ticket, refund("20"), writv1.ReasonRevoked)
	b.open("/console/agent?id=refunds")
	b.stop("main", "agent", "Better safe")
	holds(t, b.text("main"), "is suspended")

	b.open("/console/decisions")
	b.survey("decisions-without-log")
	serve(stack.Audit)
	b.shows(".events", "refund_order", "revoked")
}

func TestAPageSaysWhenItsServerHasStopped(t *testing.T) {
	config := stack.Config{Data: t.TempDir()}
	d, stop := newDeskWith(t, config)
	b := d.browserOf(sam, false)
	b.open(d.ask(refund("10")).path)
	b.shows("#pulse", "Live")
	stop()
	b.shows("#pulse", "Offline")
	holds(t, b.text("#stale:not([hidden])"), "may be out of date")
	b.survey("offline")
	config.HTTP = d.HTTPURL[len("http://"):]
	newDeskWith(t, config)
	b.shows("#pulse", "Live")
	b.await("#stale[hidden]", 1)
}
