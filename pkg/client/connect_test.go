package client_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

func TestTheClientLinksNoServerDatabaseOrCEL(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	must(t, err)
	if !strings.Contains(string(out), "nats-io/nats.go") {
		t.Fatalf("this is not the list of dependencies: %s", out)
	}
	if heavy := regexp.MustCompile(`.*(nats-server|sqlite|jackc|cel-go|wazero|cobra|writ/(internal/(server|cli|platform/(bus|sqldb))|services)).*`).FindAll(out, -1); heavy != nil {
		t.Errorf("the client links %s", heavy)
	}
}

func TestBothTransportsGiveTheSameAnswers(t *testing.T) {
	onBus := start(t)
	for name, w := range map[string]*writtest.Writ{"nats": onBus, "http": onBus.OverHTTP()} {
		ctx, thread := t.Context(), w.Open(client.Task{User: kim})
		ticket := w.IssueIn(thread, clerkTerms(client.Uses(2)))
		if got := writtest.Do(w, w.Admin(), api.TicketGet, &writv1.TicketRequest{CapID: ticket.ID}); got.GetUsesLeft() != 2 || !got.ExpiresAt.Std().Equal(ticket.ExpiresAt) {
			t.Errorf("%s: %v", name, got)
		}
		// On the bus each of these would arrive as a field left out, and inherit everything.
		for _, terms := range []client.Terms{{Grants: client.Grants{}}, {Purposes: []writv1.Purpose{}}, {Budgets: writv1.Budgets{}}, {Uses: client.Uses(0)}, {TTL: -time.Second}} {
			_, err := w.Agent("clerk").Derive(ctx, ticket, terms)
			wantError(t, err, writv1.InvalidRequest)
		}
		_, err := w.Agent("clerk").Derive(ctx, ticket, client.Terms{Grants: client.Grants{client.Allow("read", "box:*")}})
		wantError(t, err, writv1.WouldWiden)
		_, err = w.Agent("clerk").OpenThread(ctx, client.Task{User: kim})
		wantError(t, err, writv1.Forbidden)
		_, err = w.App().OpenThread(ctx, client.Task{User: kim, Context: client.Object{"text": strings.Repeat("x", api.MaxMessageBytes)}})
		wantError(t, err, writv1.TooLarge)
		if len(writtest.Do(w, w.Admin(), api.CredentialList, nil).Credentials) == 0 {
			t.Errorf("%s: the admin did not act in the test's scope", name)
		}

		ended, cancel := context.WithCancel(ctx)
		cancel()
		_, err = thread.Issue(ended, clerkTerms(nil))
		wantError(t, err, writv1.Unavailable)
		wantError(t, err, context.Canceled)
		must(t, thread.End(ended))
		if got := state(w, ticket); got != writv1.TicketRevoked {
			t.Errorf("%s: after the thread's end the ticket is %s", name, got)
		}
	}
}

func TestAWrongSettingIsNamed(t *testing.T) {
	w := start(t)
	token := w.Token(writv1.RoleApp, "shop")
	for _, c := range []struct {
		url    string
		token  writv1.Token
		option client.Option
		want   writv1.Code
	}{
		{w.NATSURL, token + "x", client.WithScope(""), writv1.Unauthenticated},
		{w.NATSURL, "wct_ATICKETSSECRET", client.WithScope(""), writv1.Unauthenticated},
		{w.NATSURL, token, client.WithScope("another/scope"), writv1.Forbidden},
		{w.NATSURL, w.AdminToken(), client.WithScope("a.b/*"), writv1.InvalidRequest},
		{strings.TrimPrefix(w.HTTPURL, "http://"), token, client.WithScope(""), writv1.InvalidRequest},
		{w.HTTPURL + "?a=b", token, client.WithScope(""), writv1.InvalidRequest},
	} {
		_, err := client.Connect(c.url, c.token, c.option)
		wantError(t, err, c.want)
	}
	_, err := w.Connect("\ufeff"+token+"\r\n").OpenThread(t.Context(), client.Task{User: kim})
	must(t, err)
}

func proxyTo(t *testing.T, address string) *httputil.ReverseProxy {
	target, err := url.Parse(address)
	must(t, err)
	return httputil.NewSingleHostReverseProxy(target)
}

func TestTLSTrustsOnlyTheGivenRootsAndIsNeverDropped(t *testing.T) {
	w := start(t)
	front := httptest.NewTLSServer(proxyTo(t, w.HTTPURL))
	defer front.Close()
	roots := x509.NewCertPool()
	roots.AddCert(front.Certificate())
	open := func(address string, roots *x509.CertPool) error {
		c, err := client.Connect(address, w.Token(writv1.RoleApp, "shop"), client.WithTLS(&tls.Config{RootCAs: roots}))
		if err != nil {
			return err
		}
		defer c.Close()
		_, err = c.OpenThread(t.Context(), client.Task{User: kim})
		return err
	}
	must(t, open(front.URL, roots))
	wantError(t, open(front.URL, x509.NewCertPool()), writv1.Unavailable)
	wantError(t, open(strings.Replace(front.URL, "https", "http", 1), roots), writv1.InvalidRequest)
	wantError(t, open(strings.Replace(w.NATSURL, "nats:", "tls:", 1), roots), writv1.Unavailable)

	secure, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, TLSConfig: front.TLS, TLSTimeout: 30})
	must(t, err)
	secure.Start()
	defer secure.Shutdown()
	if !secure.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	c, err := client.Connect(secure.ClientURL(), w.AdminToken(), client.WithTLS(&tls.Config{RootCAs: roots}))
	must(t, err)
	c.Close()
	_, err = client.Connect(secure.ClientURL(), w.AdminToken(), client.WithTLS(&tls.Config{RootCAs: x509.NewCertPool()}))
	wantError(t, err, writv1.Unavailable)
}

func TestARedirectIsNotFollowed(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request was sent on") }))
	defer elsewhere.Close()
	front := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer front.Close()
	c, err := client.Connect(front.URL, writv1.NewCredentialToken(writv1.Caller{Scope: "a/b", Role: writv1.RoleApp, Name: "shop"}))
	must(t, err)
	defer c.Close()
	_, err = c.OpenThread(t.Context(), client.Task{User: kim})
	wantError(t, err, writv1.Unavailable)
}

func TestClientsHostsAndWaitsOutlastARestart(t *testing.T) {
	config := stack.Config{Data: t.TempDir()}
	server, err := stack.Start(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { server.Close() })
	t.Setenv("WRIT_TEST_SERVER", server.HTTPURL)
	t.Setenv("WRIT_TEST_NATS", server.NATSURL)
	t.Setenv("WRIT_TEST_TOKEN", server.AdminToken.Reveal())
	w := start(t)
	w.Serve(echo("box.read"))
	clerk, ticket := w.Agent("clerk"), w.Issue(kim, clerkTerms(client.Uses(1)))
	asked := w.Verify("clerk", ticket, client.Call{Tool: "burn", Params: client.Object{"id": 7}})
	waiter, answered := w.OverHTTP().Agent("clerk"), make(chan error, 1)

	server.Close()
	go func() {
		_, err := waiter.WaitApproval(t.Context(), asked.ApprovalID)
		answered <- err
	}()
	brief, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err = clerk.Call(brief, ticket, readOne)
	wantError(t, err, writv1.Unavailable)

	config.NATS, config.HTTP = strings.TrimPrefix(server.NATSURL, "nats://"), strings.TrimPrefix(server.HTTPURL, "http://")
	again, err := stack.Start(t.Context(), config)
	must(t, err)
	server = again
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		reply, err := clerk.Call(t.Context(), ticket, readOne)
		if away := errors.Is(err, writv1.Unavailable) || errors.Is(err, writv1.NotFound) || errors.Is(err, writv1.Unauthenticated); !away || time.Now().After(deadline) {
			// Had the call that failed been kept and sent later, it would have taken the only use.
			if reply.Reason != writv1.ReasonOK {
				t.Fatal(reply, err)
			}
			break
		}
	}
	must(t, w.OverHTTP().App().Reject(t.Context(), asked.ApprovalID, kim))
	must(t, <-answered)
}
