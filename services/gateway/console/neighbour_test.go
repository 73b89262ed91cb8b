package console_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
	"github.com/writ/writ/services/gateway/console"
)

// neighbour is a server on another port of the console's host. It keeps what browsers send it.
// Its page sets the cookies in the parameter "set", and leads on to the parameter "to".
type neighbour struct {
	url string

	mu             sync.Mutex
	cookies, paths map[string]bool
}

func newNeighbour(t *testing.T) *neighbour {
	n := &neighbour{cookies: map[string]bool{}, paths: map[string]bool{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.cookies[r.Header.Get("Cookie")], n.paths[r.URL.Path] = true, true
		if from, err := url.Parse(r.Referer()); err == nil && from.Path != "" {
			n.paths[from.Path] = true
		}
		w.Header()["Set-Cookie"] = r.URL.Query()["set"]
		fmt.Fprintf(w, `<!doctype html><a id="on" href=%q>On</a>`, r.FormValue("to"))
	}))
	t.Cleanup(server.Close)
	n.url = server.URL
	return n
}

// visit takes the tab to each path on the neighbour.
func (n *neighbour) visit(b tab, paths ...string) {
	b.t.Helper()
	for _, path := range paths {
		b.leave(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`void (location.href = %q)`, n.url+path)))
	}
}

// leadsTo has the neighbour set cookies in the browser, and the person follow its link.
func (n *neighbour) leadsTo(b tab, address string, cookies ...string) {
	b.t.Helper()
	n.visit(b, "/?"+url.Values{"to": {address}, "set": cookies}.Encode())
	b.press("#on")
}

// getsNowhere has the browser visit every path that the neighbour has learnt, and then sends the console every
// cookie that it got, at each of those paths and at a made-up root.
func (n *neighbour) getsNowhere(d desk, b tab, q question) {
	d.t.Helper()
	n.mu.Lock()
	paths := append(slices.Collect(maps.Keys(n.paths)), strings.Replace(q.path, console.Prefix, "/console/s/guess/", 1))
	n.mu.Unlock()
	n.visit(b, paths...)

	n.mu.Lock()
	defer n.mu.Unlock()
	for cookie := range n.cookies {
		v := d.visitor()
		v.header.Set("Cookie", cookie)
		for _, path := range paths {
			if got := v.get(anyStatus, path); strings.Contains(got.body, "refund_order") || formToken.MatchString(got.body) {
				d.t.Errorf("the neighbour reads %s: %.150s", path, got.text())
			}
			v.post(anyStatus, path+"/approve")
		}
	}
	d.expect(q, writv1.ApprovalPending, "")
}

func TestAnotherPortOfTheHostCanNeitherReadNorAct(t *testing.T) {
	d, p := deskWithOIDC(t, console.OIDC{ScopeClaim: "org"})
	p.says(client.Object{"org": d.Scope})
	for name, way := range map[string]struct{ oidc, script bool }{
		"link": {false, true}, "link without script": {false, false}, "OIDC": {true, true}, "OIDC without script": {true, false},
	} {
		t.Run(name, func(t *testing.T) {
			d := desk{d.Writ, t, false}
			q, b, n := d.ask(refund("10")), d.browser(), newNeighbour(t)
			_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: !way.script})
			must(t, err)
			if way.oidc {
				b.open(q.path)
				b.press("#oidc")
			} else {
				b.open(api.SignInURL("", d.link(sam, false), q.id))
				b.press("#sign-in")
			}
			shown := evaluate[string](b, `location.pathname`)
			known := []string{"/", "/console/", "/console/s/", "/console/oidc/callback", q.path}
			if way.script { // People paste addresses to agents.
				known = append(known, shown, evaluate[string](b, `document.querySelector(".brand").pathname`))
			}
			n.visit(b, known...)
			n.getsNowhere(d, b, q)

			b.open(shown)
			b.press("#approve")
			d.expect(q, writv1.ApprovalApproved, "sam")
		})
	}
}

func TestCookiesThatAnotherPortSetsChangeNobodysSession(t *testing.T) {
	d, p := deskWithOIDC(t, console.OIDC{ScopeClaim: "org"})
	q, b, n := d.ask(refund("10")), d.browserOf(sam, false), newNeighbour(t)
	stillSam := func() {
		t.Helper()
		holds(t, b.text(".who"), "sam")
		n.leadsTo(b, d.HTTPURL+q.path)
		holds(t, b.text("body"), "sam", "Approve this call")
	}

	kims := d.signIn(kim, false)
	cookie := kims.cookies()[0].String()
	n.leadsTo(b, d.HTTPURL+kims.root, cookie+"; Path=/", cookie+"; Path=/console/s/", cookie+"; Path="+kims.root)
	stillSam()

	// The neighbour begins a sign-in, and the browser finishes it as whoever the provider names.
	for _, who := range []string{"kim", "sam"} {
		p.says(client.Object{"org": d.Scope, "sub": who})
		v := d.visitor()
		v.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		begun := v.get(http.StatusSeeOther, startOIDC).header
		n.leadsTo(b, begun.Get("Location"), begun.Get("Set-Cookie"))
		stillSam()
	}
	n.visit(b, q.path, "/console/oidc/callback")
	n.getsNowhere(d, b, q)
}
