package e2e

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func (d desk) credential(fields string) *writv1.CredentialCreateReply {
	d.t.Helper()
	return do(d, d.Admin(), api.CredentialCreate, "%s", fields)
}

func (d desk) revokeCredential(c *writv1.CredentialCreateReply) {
	d.t.Helper()
	do(d, d.Admin(), api.CredentialRevoke, `"credential_id":%q`, c.CredentialID)
}

// tryDial is dial for a connection that may be refused, and that stays closed once it has been.
func (d desk) tryDial(token writv1.Token) (stock, error) {
	caller, _ := token.Claimed()
	conn, err := nats.Connect(d.NATSURL, nats.Token(token.Reveal()), nats.CustomInboxPrefix(api.InboxPrefix(caller)), nats.NoReconnect(),
		nats.Timeout(10*time.Second), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err == nil {
		d.t.Cleanup(conn.Close)
	}
	return stock{conn, d, caller}, err
}

// opens reports whether the connection can still open a thread.
func (s stock) opens() bool {
	reply, err := s.Request(api.OpSubject(s.caller, api.ThreadOpen.Name), []byte("{"+ann+"}"), time.Second)
	return err == nil && reply.Header.Get(api.HeaderError) == ""
}

func TestARevokedTokenIsRefusedOverHTTPAtOnceAndLogged(t *testing.T) {
	run(t, func(d desk) {
		const permanent = `{"role":"admin","name":"for-ever","ttl":"3650d"}`
		admin := d.credential(`"role":"admin","name":"ops"`)
		status, _ := d.post(admin.Token, d.Scope, api.CredentialList.Name, "{}")
		equal(d, "the status before", status, http.StatusOK)
		d.revokeCredential(admin)
		const attempts = 20
		for range attempts {
			status, _ = d.post(admin.Token, d.Scope, api.CredentialCreate.Name, permanent)
			equal(d, "the status after", status, http.StatusUnauthorized)
		}
		for n, logged := 1, int64(0); logged < attempts; n++ {
			logged = 0
			for _, e := range d.Events(n, &writv1.AuditQueryRequest{Kind: writv1.EventRequestRefused}) {
				equal(d, "the record", fmt.Sprintf("%s %s %s %s", e.Caller, e.Operation, e.Code, e.CredentialID),
					"admin/ops credential.create unauthenticated "+string(admin.CredentialID))
				logged += max(e.Count, 1)
			}
			equal(d, "whether too many attempts are logged", logged > attempts, false)
		}
	})
}

func TestRevokingClosesOnlyThatCredentialsConnectionsBeforeItReturns(t *testing.T) {
	run(t, func(d desk) {
		successor := d.dial(d.credential(`"role":"app","name":"web"`).Token)
		for range 3 {
			old := d.credential(`"role":"app","name":"web"`)
			// Some of these are in the middle of their handshake when the revocation commits.
			connections := make([]stock, 8)
			connections[0] = d.dial(old.Token, nats.NoReconnect())
			var dialling sync.WaitGroup
			for i := 1; i < len(connections); i++ {
				dialling.Go(func() { connections[i], _ = d.tryDial(old.Token) })
			}
			d.revokeCredential(old)
			equal(d, "whether an open connection is served", connections[0].opens(), false)
			dialling.Wait()
			for _, c := range connections {
				equal(d, "whether a connection that raced is served", c.Conn != nil && c.opens(), false)
			}
			if _, err := d.tryDial(old.Token); !errors.Is(err, nats.ErrAuthorization) {
				d.t.Fatalf("connecting again gave %v", err)
			}
		}
		if reply := successor.request(api.ThreadOpen.Name, "{"+ann+"}"); !strings.Contains(reply, "thread_id") {
			d.t.Errorf("the live credential of that name got %s", reply)
		}
		equal(d, "the attempt's operation", d.Events(1, &writv1.AuditQueryRequest{Kind: writv1.EventRequestRefused})[0].Operation, "connect")
	})
}

func TestAConnectionEndsWithItsCredential(t *testing.T) {
	run(t, func(d desk) {
		d.credential(`"role":"app","name":"shared"`)
		alone, sharing := d.credential(`"role":"app","name":"alone","ttl":"4s"`), d.credential(`"role":"app","name":"shared","ttl":"4s"`)
		first, second := d.dial(alone.Token, nats.NoReconnect()), d.dial(sharing.Token, nats.NoReconnect())
		time.Sleep(time.Until(alone.ExpiresAt.Std()))
		equal(d, "whether the only credential of its name is served", first.opens(), false)
		time.Sleep(time.Until(sharing.ExpiresAt.Std()))
		equal(d, "whether one beside a live credential is served", second.opens(), false)
	})
}

func TestAWaitIsNotAnsweredOnceItsCredentialIsRevoked(t *testing.T) {
	run(t, func(d desk) {
		id, waiter := d.ask(d.issue("desk", askBooks), "get_book", bookOne), d.credential(`"role":"app","name":"waiter"`)
		answered := make(chan int)
		go func() {
			status, _ := d.post(waiter.Token, d.Scope, api.ApprovalWait.Name, fmt.Sprintf(`{"approval_id":%q,"timeout":"1m"}`, id))
			answered <- status
		}()
		app := d.App()
		d.revokeCredential(waiter)
		do(d, app, api.ApprovalApprove, byAnn, id)
		equal(d, "the status", <-answered, http.StatusUnauthorized)
	})
}

func TestASignInLinkEndsWithTheAdminThatMadeIt(t *testing.T) {
	run(t, func(d desk) {
		admin := d.credential(`"role":"admin","name":"ops"`)
		link := do(d, d.Connect(admin.Token), api.SessionLink, `"person":{"id":"ann"}`)
		status := func() int {
			request, err := http.NewRequestWithContext(d.t.Context(), http.MethodGet, api.SignInURL(d.HTTPURL, link.LinkToken, ""), nil)
			equal(d, "the error", err, nil)
			response, err := http.DefaultClient.Do(request)
			equal(d, "the error", err, nil)
			defer response.Body.Close()
			return response.StatusCode
		}
		equal(d, "the status before", status(), http.StatusOK)
		d.revokeCredential(admin)
		equal(d, "the status after", status(), http.StatusUnauthorized)
	})
}

func TestTheListShowsWhichCredentialsHaveBeenUsed(t *testing.T) {
	t.Parallel()
	_, d := start(t, stack.Config{Data: t.TempDir()})
	web, bus, idle := d.credential(`"role":"app","name":"web"`), d.credential(`"role":"app","name":"bus"`), d.credential(`"role":"app","name":"idle"`)
	before := writv1.Now()
	d.post(web.Token, d.Scope, api.ThreadOpen.Name, "{"+ann+"}")
	d.dial(bus.Token)
	used := map[writv1.CredentialID]writv1.Time{}
	for _, c := range do(d, d.Admin(), api.CredentialList, "").Credentials {
		used[c.CredentialID] = c.LastUsedAt
	}
	if used[web.CredentialID] < before || used[bus.CredentialID] < before || used[idle.CredentialID] != 0 {
		t.Errorf("the last uses are %v", used)
	}
}

func TestACredentialHasOnlySoManyConnectionsAndSubscriptions(t *testing.T) {
	t.Parallel()
	_, d := start(t, stack.Config{Data: t.TempDir(), MaxConnections: 3})
	token := d.Token(writv1.RoleAgent, "desk")
	agent, leaving := d.dial(token), d.dial(token)
	d.dial(token)
	if _, err := d.tryDial(token); !errors.Is(err, nats.ErrAuthorization) {
		t.Fatalf("one connection too many gave %v", err)
	}
	d.dial(d.Token(writv1.RoleAgent, "cashier"))
	leaving.Close()
	for deadline := time.Now().Add(time.Minute); ; {
		if _, err := d.tryDial(token); err == nil {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("a closed connection still counts: %v", err)
		}
	}

	subscribe := func(n int) error {
		for range n {
			if _, err := agent.SubscribeSync(agent.NewInbox()); err != nil {
				return err
			}
		}
		return errors.Join(agent.Flush(), agent.LastError())
	}
	equal(d, "the error at the limit", subscribe(api.MaxAgentSubscriptions), nil)
	if err := subscribe(1); err == nil || !strings.Contains(err.Error(), "maximum subscriptions") {
		t.Errorf("one subscription too many gave %v", err)
	}
}

func TestARequestIsRefusedBeforeItsBodyIsSent(t *testing.T) {
	t.Parallel()
	_, d := start(t, stack.Config{Data: t.TempDir()})
	token := d.Token(writv1.RoleAgent, "desk")
	for _, c := range []struct {
		op           *api.Spec
		size, status int
	}{
		{api.TicketIssue.Spec, 8 << 20, http.StatusForbidden},
		{api.PolicyPush.Spec, 40 << 20, http.StatusForbidden},
		{api.TicketDerive.Spec, 9 << 20, http.StatusRequestEntityTooLarge},
		{api.ApprovalWait.Spec, 1 << 20, http.StatusRequestEntityTooLarge},
	} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(d.HTTPURL, "http://"))
		equal(d, "the error", err, nil)
		_, err = fmt.Fprintf(conn, "POST /v1/%s HTTP/1.1\r\nHost: writ\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n{", c.op.Name, token.Reveal(), c.size)
		equal(d, "the error", errors.Join(err, conn.SetDeadline(time.Now().Add(30*time.Second))), nil)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		equal(d, "the error", err, nil)
		equal(d, "the status of "+string(c.op.Name), response.StatusCode, c.status)
		equal(d, "the error", errors.Join(response.Body.Close(), conn.Close()), nil)
	}
	equal(d, "the refusal", d.Events(2, &writv1.AuditQueryRequest{Kind: writv1.EventRequestRefused})[0].Code, writv1.Forbidden)
}

func TestAnAttemptOnAnotherScopeIsLogged(t *testing.T) {
	run(t, func(d desk) {
		status, _ := d.post(d.Token(writv1.RoleAdmin, "ops"), "other/prod", api.CredentialList.Name, "{}")
		equal(d, "the status", status, http.StatusForbidden)
		e := d.Events(1, &writv1.AuditQueryRequest{Kind: writv1.EventRequestRefused})[0]
		equal(d, "the record", fmt.Sprintf("%s %s %s", e.Caller, e.Operation, e.Code), "admin/ops credential.list forbidden")
	})
}

// deafConn is a client's socket, which stops reading while deaf is locked.
type deafConn struct {
	net.Conn
	deaf sync.Mutex
}

func (c *deafConn) Dial(network, address string) (_ net.Conn, err error) {
	c.Conn, err = new(net.Dialer).DialContext(context.Background(), network, address)
	return c, err
}

func (c *deafConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.deaf.Lock()
	defer c.deaf.Unlock()
	return n, err
}

// NATS goes on reading from a closed connection until it has written what it holds for it, or given up.
func TestAConnectionThatDoesNotReadItsRepliesIsNotServedAfterARevocation(t *testing.T) {
	t.Parallel()
	_, d := start(t, stack.Config{Data: t.TempDir()})
	d.credential(`"role":"app","name":"web"`)
	old, socket := d.credential(`"role":"app","name":"web"`), &deafConn{}
	app := d.dial(old.Token, nats.NoReconnect(), nats.SetCustomDialer(socket))
	large := d.open(fmt.Sprintf(`%s,"context":{"notes":%q}`, ann, strings.Repeat("x", 200_000)))
	socket.deaf.Lock()
	defer socket.deaf.Unlock()
	app.burst(100, api.ThreadGet.Name, fmt.Sprintf(`{"thread_id":%q}`, large))
	app.burst(1, api.ThreadOpen.Name, `{"user":{"id":"before"}}`)
	d.Events(1, &writv1.AuditQueryRequest{UserID: "before"})

	d.revokeCredential(old)
	_ = app.PublishRequest(api.OpSubject(app.caller, api.ThreadOpen.Name), app.NewInbox(), []byte(`{"user":{"id":"after"}}`)) // It may know that it is closed.
	time.Sleep(time.Second)
	equal(d, "the threads opened afterwards", len(do(d, d.Admin(), api.ThreadList, `"user_id":"after"`).Threads), 0)
}
