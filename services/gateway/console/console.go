// Package console serves the pages on which people approve calls and auditors watch them.
//
//   - The approver is whoever signed in. A URL holds no authority, and a GET changes nothing.
//   - The console keeps nothing. A session is a cookie signed with the issuer's key, so any gateway can serve it.
//   - Browsers share a host's cookies among its ports. So a session's pages and its cookie lie under an unguessable
//     path, its root, and the server tells that path only to the request that signs in.
//   - Users' and agents' text reaches a page only as text, with the characters that would hide it made visible.
package console

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/proto/writv1"
)

// Prefix begins the path of every page.
const Prefix = "/console/"

// Config is the console's settings. The zero value serves browsers on this machine, signed in by link.
type Config struct {
	// URL is the gateway's address as browsers reach it. Left out, it is the one on which the gateway listens.
	URL  string
	OIDC OIDC
}

// Console is an http.Handler for the paths under Prefix.
type Console struct {
	bus *bus.Bus
	url *url.URL
	// provider is nil without OIDC.
	provider *provider
	pages    pages
	mux      *http.ServeMux
	origins  http.CrossOriginProtection
	key      atomic.Pointer[writv1.CookieKey]
}

// New takes the URL on which the gateway listens. It calls no other service, so they may start in any order.
func New(b *bus.Bus, config Config, listening string) (_ *Console, err error) {
	c := &Console{bus: b, pages: parsePages(), mux: http.NewServeMux()}
	if c.url, err = publicURL(cmp.Or(config.URL, Reachable(listening))); err != nil {
		return nil, err
	}
	if c.provider, err = newProvider(config.OIDC, c.URL()+callbackPath); err != nil {
		return nil, err
	}
	c.route()
	return c, nil
}

// URL is the gateway's address as browsers reach it, for api.ApprovalURL.
func (c *Console) URL() string { return c.url.String() }

// Reachable turns the URL of a listener on every address into one that a browser on the same machine can open.
func Reachable(listening string) string {
	return strings.NewReplacer("//0.0.0.0:", "//127.0.0.1:", "//[::]:", "//127.0.0.1:").Replace(listening)
}

func publicURL(given string) (*url.URL, error) {
	u, err := url.Parse(strings.ToLower(strings.TrimSuffix(given, "/")))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || *u != (url.URL{Scheme: u.Scheme, Host: u.Host}) {
		return nil, fmt.Errorf("the public URL %q must be a scheme and a host with no path, such as https://writ.example.com", given)
	}
	return u, nil
}

func (c *Console) route() {
	c.mux.HandleFunc("GET /console/static/{file}", serveStatic)
	c.handle(Prefix, map[string]handler{
		"GET link":          linkPage,
		"POST link":         spendLink,
		"GET oidc/start":    startOIDC,
		"GET oidc/callback": finishOIDC,
		"GET {page...}":     signInPage,
	})
	c.handle(rootOf("{key}"), map[string]handler{
		"POST sign-out": signedIn(signOut),
		"GET scopes":    signedIn(scopesPage),
		"POST scopes":   signedIn(switchScope),

		"GET {$}":                      signedIn(inboxPage),
		"GET requests":                 signedIn(requestsPage),
		"GET approvals/{id}":           signedIn(approvalPage),
		"POST approvals/{id}/approve":  signedIn(approve),
		"POST approvals/{id}/reject":   signedIn(reject),
		"POST approvals/{id}/withdraw": signedIn(withdraw),

		"GET overview":       auditors(overviewPage),
		"GET decisions":      auditors(decisionsPage),
		"GET decisions/{id}": auditors(decisionPage),
		"GET export":         auditors(export),
		"GET alerts":         auditors(alertsPage),
		"GET events/{id}":    auditors(eventPage),
		"GET agent":          auditors(agentPage),
		"GET user":           auditors(userPage),
		"GET threads":        auditors(threadsPage),
		"GET threads/{id}":   auditors(threadPage),
		"GET policy":         auditors(policyPage),
		"GET policy/changes": auditors(policyChangesPage),
		"POST stop":          auditors(stop),

		"GET {other...}": signedIn(func(*visit) (*page, error) { return nil, writv1.NotFound.Errorf("there is no such page") }),
	})
}

func (c *Console) handle(under string, handlers map[string]handler) {
	for pattern, handle := range handlers {
		c.mux.HandleFunc(strings.Replace(pattern, " ", " "+under, 1), func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, handle) })
	}
}

const (
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'self'; frame-ancestors 'none'"
	maxFormBytes = 16 << 10
)

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	switch {
	case !c.answersAt(r.Host):
		http.Error(w, fmt.Sprintf("This console answers at %s%s, not at %.100q.\nIf that address is wrong, set --public-url. A proxy must pass the Host header on.",
			c.url, Prefix, r.Host), http.StatusMisdirectedRequest)
	case c.origins.Check(r) != nil:
		c.serve(w, r, func(*visit) (*page, error) {
			return nil, writv1.Forbidden.Errorf("the request came from another site, so nothing was done")
		})
	default:
		c.mux.ServeHTTP(w, r)
	}
}

// answersAt keeps out a page whose own name has been pointed at this address. No such page has a loopback name,
// so a local console takes any of those, and any port, as a tunnel or a container may change it.
func (c *Console) answersAt(host string) bool {
	asked := url.URL{Scheme: c.url.Scheme, Host: strings.ToLower(host)}
	if isLoopback(c.url) {
		return isLoopback(&asked)
	}
	return asked.Hostname() == c.url.Hostname() && port(&asked) == port(c.url)
}

func isLoopback(u *url.URL) bool {
	return u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
}

func port(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	}
	return "80"
}
