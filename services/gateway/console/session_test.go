package console_test

import (
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
	"github.com/writ/writ/services/gateway/console"
)

func TestALinkSignsInOnceAndSigningOutEndsEveryCopy(t *testing.T) {
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		d, _ := newDeskWith(t, stack.Config{Database: source.URL})
		token, previewer := d.link(sam, false), d.visitor()
		for range 2 {
			holds(t, previewer.get(http.StatusOK, api.SignInURL("", token, "")).text(), "Sign in as sam")
		}
		if previewer.signedIn() {
			t.Error("opening the link signed in")
		}

		var racers sync.WaitGroup
		var winners atomic.Int32
		for range 8 {
			racers.Go(func() {
				if response, err := d.visitor().client.PostForm(d.HTTPURL+"/console/link", url.Values{"token": {token.Reveal()}}); err == nil {
					if response.Body.Close(); response.StatusCode == http.StatusOK {
						winners.Add(1)
					}
				}
			})
		}
		if racers.Wait(); winners.Load() != 1 {
			t.Errorf("the link signed in %d browsers", winners.Load())
		}
		holds(t, previewer.get(http.StatusUnauthorized, api.SignInURL("", token, "")).text(), "has been used")

		v, other, unused, copied := d.signIn(sam, false), d.signIn(kim, false), d.link(sam, false), d.visitor()
		copied.header.Set("Cookie", v.cookies()[0].String())
		if copied.root = other.root; copied.signedIn() {
			t.Error("the cookie works under another session's root")
		}
		if copied.root = v.root; !copied.signedIn() {
			t.Fatal("a copy of the cookie and the root does not work")
		}
		v.post(http.StatusOK, "/console/sign-out")
		if v.signedIn() || copied.signedIn() || !other.signedIn() || !d.signIn(sam, false).signedIn() {
			t.Error("signing out must end Sam's sessions so far, and no others")
		}
		v.post(http.StatusUnauthorized, "/console/link", "token", unused.Reveal())
		d.Events(1, &writv1.AuditQueryRequest{Kind: writv1.EventCredentialCreated, UserID: "kim"})
	})
}

func TestOnlyAnAdminMakesALinkAndOnlyForAPersonWhoFitsACookie(t *testing.T) {
	d := newDesk(t)
	for _, c := range []struct {
		caller *client.Client
		person string
		want   writv1.Code
	}{
		{d.App(), sam, writv1.Forbidden}, {d.Auditor(), sam, writv1.Forbidden}, {d.Agent("refunds"), sam, writv1.Forbidden},
		{d.Admin(), `{"name":"Sam"}`, writv1.InvalidRequest}, {d.Admin(), `{"id":"sam","x":"` + strings.Repeat("x", 32<<10) + `"}`, writv1.TooLarge},
	} {
		if _, err := client.Do(t.Context(), c.caller, api.SessionLink, &writv1.SessionLinkRequest{Person: writv1.JSON(c.person)}); !errors.Is(err, c.want) {
			t.Errorf("%s for %.30s: %v", c.caller, c.person, err)
		}
	}
}

func TestASessionOutlastsItsGateway(t *testing.T) {
	data := t.TempDir()
	first, stop := newDeskWith(t, stack.Config{Data: data})
	v, q := first.signIn(sam, false), first.ask(refund("10"))
	stop()
	newDeskWith(t, stack.Config{Data: data, HTTP: strings.TrimPrefix(first.HTTPURL, "http://")})
	holds(t, v.post(http.StatusOK, q.path+"/approve").text(), "Approved by sam")
}

func TestAnAlteredCookieIsNoSession(t *testing.T) {
	d := newDesk(t)
	own := d.signIn(sam, false)
	cookie := own.cookies()[0]
	payload, signature, _ := strings.Cut(cookie.Value, ".")
	encoded, _ := base64.RawURLEncoding.DecodeString(payload)
	session := &writv1.Session{}
	must(t, proto.Unmarshal(encoded, session))
	session.Auditor = true
	encoded, _ = proto.Marshal(session)
	for _, value := range []string{base64.RawURLEncoding.EncodeToString(encoded) + "." + signature, payload, payload + ".", ".", ""} {
		v := d.visitor()
		v.root = own.root
		if v.header.Set("Cookie", cookie.Name+"="+value); v.signedIn() {
			t.Errorf("%q signed in", value)
		}
	}
}

func TestNothingButThePersonsOwnFormApproves(t *testing.T) {
	d := newDesk(t)
	q, v := d.ask(refund("10")), d.signIn(sam, false)

	stranger := d.visitor()
	for _, stranger.root = range []string{console.Prefix, v.root} {
		if got := stranger.get(http.StatusOK, q.path).text(); !strings.Contains(got, "Sign in") || strings.Contains(got, "refund_order") {
			t.Errorf("the URL alone led to: %s", got)
		}
	}
	stranger.post(http.StatusUnauthorized, q.path+"/approve", "form", v.form)
	v.get(http.StatusNotFound, q.path+"/approve?form="+v.form)
	v.post(http.StatusForbidden, q.path+"/approve", "form", "")
	v.post(http.StatusForbidden, q.path+"/approve", "form", d.signIn(sam, false).form)
	for name, value := range map[string]string{"Sec-Fetch-Site": "same-site", "Origin": "http://127.0.0.1:1"} {
		v.header.Set(name, value)
		v.post(http.StatusForbidden, q.path+"/approve")
		v.post(http.StatusForbidden, "/console/link", "token", d.link(kim, false).Reveal())
		v.header.Del(name)
	}
	d.signIn(kim, true).post(http.StatusForbidden, q.path+"/approve", "approver", sam)
	d.elsewhere().signIn(sam, true).post(http.StatusNotFound, q.path+"/approve")
	d.expect(q, writv1.ApprovalPending, "")

	v.post(http.StatusOK, q.path+"/approve", "approver", kim)
	d.expect(q, writv1.ApprovalApproved, "sam")
}

func TestASignInLeadsOnlyIntoTheConsole(t *testing.T) {
	d := newDesk(t)
	v := d.visitor()
	v.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for next, want := range map[string]string{
		"/console/alerts?alert=widening": "/console/alerts?alert=widening", "//other.test/console/": "/console/", "https://other.test": "/console/",
		"/console/../v1/x": "/console/", `/console/../\other.test`: "/console/", "/console/%2e%2e/x": "/console/", "/console/x\r\nA: b": "/console/",
	} {
		if got := v.post(http.StatusSeeOther, "/console/link", "token", d.link(sam, false).Reveal(), "next", next).header.Get("Location"); sessionRoot.ReplaceAllString(got, console.Prefix) != want {
			t.Errorf("%q led to %q", next, got)
		}
	}
}

func TestTheConsoleAnswersOnlyAtItsOwnName(t *testing.T) {
	check := func(d desk, hosts map[string]int) {
		for host, want := range hosts {
			v := d.visitor()
			v.header.Set("Host", host)
			header := v.get(want, "/console/").header
			holds(t, header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'", "form-action 'self'")
		}
	}
	const wrong = http.StatusMisdirectedRequest
	local, _ := newDeskWith(t, stack.Config{})
	check(local, map[string]int{"localhost:9000": 200, "[::1]:7420": 200, "other.test": wrong, "localhost.other.test": wrong, "127.0.0.1.other.test": wrong})
	public, _ := newDeskWith(t, stack.Config{Console: console.Config{URL: "https://Writ.example.test/"}})
	check(public, map[string]int{"writ.example.test": 200, "WRIT.example.test:443": 200, "writ.example.test:8443": wrong, "localhost": wrong})

	v := public.visitor()
	v.header.Set("Host", "writ.example.test")
	v.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	holds(t, v.post(http.StatusSeeOther, "/console/link", "token", public.link(sam, false).Reveal()).header.Get("Set-Cookie"), "Path=/console/s/", "Secure", "HttpOnly", "SameSite=Lax")
}

func TestWrongSettingsAreNamed(t *testing.T) {
	const issuer = "https://id.example.test"
	for want, config := range map[string]console.Config{
		"no path":          {URL: "https://example.test/writ"},
		"a scheme":         {URL: "example.test"},
		"a client id":      {OIDC: console.OIDC{Issuer: issuer}},
		"must be an https": {OIDC: console.OIDC{Issuer: "http://id.example.test", ClientID: "writ"}},
		"not both":         {OIDC: console.OIDC{Issuer: issuer, ClientID: "writ", Scope: "a/b", ScopeClaim: "org"}},
		"tenant/env":       {OIDC: console.OIDC{Issuer: issuer, ClientID: "writ", Scope: "openid"}},
		"CLAIM=VALUE":      {OIDC: console.OIDC{Issuer: issuer, ClientID: "writ", Auditors: []string{"security"}}},
		`named "id"`:       {OIDC: console.OIDC{Issuer: issuer, ClientID: "writ", Attributes: []string{"id"}}},
	} {
		if _, err := console.New(nil, config, "http://127.0.0.1:7420"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func TestTheAuditPagesAreForAuditorsOfTheSameScope(t *testing.T) {
	d := newDesk(t)
	thread := d.Open(client.Task{User: writv1.JSON(sam)})
	d.askWith(d.IssueIn(thread, refundsTerms), refund("10"))
	event := d.Events(1, &writv1.AuditQueryRequest{Kind: writv1.EventDecision})[0]
	owner, auditor, outsider := d.signIn(sam, false), d.signIn(kim, true), d.elsewhere().signIn(kim, true)
	for path, elsewhere := range map[string]int{
		"overview": 200, "threads": 200, "agent?id=refunds": 200, "user?id=sam": 200, "policy": 200, "export?format=csv": 200,
		"decisions": 200, "alerts": 200, "decisions/" + string(event.DecisionID): 404, "events/" + string(event.EventID): 404, "threads/" + string(thread.ID): 404,
	} {
		owner.get(http.StatusForbidden, "/console/"+path)
		auditor.get(http.StatusOK, "/console/"+path)
		if got := outsider.get(elsewhere, "/console/"+path).body; strings.Contains(got, "refund_order") {
			t.Errorf("%s shows another scope's call", path)
		}
	}
	for _, target := range []string{"thread:" + string(thread.ID), "ticket:" + string(event.CapID)} {
		owner.post(http.StatusForbidden, "/console/stop", "target", target, "reason", "x")
		outsider.post(http.StatusNotFound, "/console/stop", "target", target, "reason", "x")
		auditor.post(http.StatusBadRequest, "/console/stop", "target", target, "reason", " ")
	}
	owner.post(http.StatusForbidden, "/console/stop", "target", "agent:refunds", "reason", "x")
	if writtest.Do(d.Writ, d.App(), api.ThreadGet, &writv1.ThreadRequest{ThreadID: thread.ID}).Ended {
		t.Error("the thread was ended")
	}
	for _, path := range []string{"decisions?decision=maybe", "decisions?since=noon", "decisions?period=year", "decisions?before=x", "export", "agent", "user?id=%00", "policy?version=-1",
		"alerts?alert=x", "threads/%00", "approvals/%ff"} {
		auditor.get(http.StatusBadRequest, "/console/"+path)
	}
}

func TestPlainAddressesFindTheSessionUntilItEnds(t *testing.T) {
	d := newDesk(t)
	q, b := d.ask(mail(`"body":"`+strings.Repeat(`line\n`, 100)+`"`)), d.browser()
	shows := func(b tab, path, heading string) {
		t.Helper()
		holds(t, b.text("h1"), heading)
		if got := evaluate[string](b, `location.href`); got != d.HTTPURL+path {
			t.Errorf("the address bar has %s, not %s", got, path)
		}
	}
	b.open(q.path)
	shows(b, q.path, "Sign in")
	other := b.another()
	other.open(api.SignInURL("", d.link(sam, false), ""))
	other.press("#sign-in")
	shows(other, q.path, "send_mail")

	evaluate[chromedp.Void](other, `scrollTo(0, 700)`)
	other.until(`history.state == 700`)
	other.run(`location.reload()`)
	shows(other, q.path, "send_mail")
	other.until(`scrollY == 700`)
	other.open("/console/nowhere")
	shows(other, "/console/nowhere", "Not found")
	evaluate[chromedp.Void](other, `history.back()`)
	other.await("#approve", 1)
	shows(other, q.path, "send_mail")

	b.run(`location.reload()`)
	shows(b, q.path, "send_mail")
	b.open("/")
	b.press("#sign-out")
	shows(b, "/console/", "Sign in")
	other.open(q.path)
	shows(other, q.path, "Sign in")
}
