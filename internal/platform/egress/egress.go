// Package egress makes HTTP requests to addresses that administrators give, such as a webhook's or an identity provider's.
//
// The administrator of one scope must not be able to reach, through writ, what only writ's own network can reach. So a client
// follows no redirect, and checks each address as it connects: a name that is checked earlier can resolve differently later.
// A URL is often itself a secret, so no error of this package holds one, or any part of one.
package egress

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"
)

// Reach says which addresses a client may connect to. The zero value is the narrow one.
type Reach int

const (
	// Public is public addresses, over https.
	Public Reach = iota
	// Internal adds loopback, private and link-local addresses, over https or http. It is for the admin of all scopes.
	Internal
)

// MaxURL is the length of the longest URL, in bytes.
const MaxURL = 2048

// The refusals of a URL or an address.
var (
	ErrURL       = errors.New("not an absolute http or https URL of at most 2048 bytes")
	ErrUserInfo  = errors.New("a URL may not hold a user name or password")
	ErrInternal  = errors.New("only the admin of all scopes may give a loopback, private or link-local address")
	ErrPlainHTTP = errors.New("a public address needs https")
)

// Check returns the refusal that a URL is certain to meet. It resolves no name, so connecting may still refuse a URL that passes.
func (r Reach) Check(rawURL string) error {
	u, err := url.Parse(rawURL)
	if err != nil || len(rawURL) > MaxURL {
		return ErrURL
	}
	return r.check(u)
}

func (r Reach) check(u *url.URL) error {
	if (u.Scheme != "https" && u.Scheme != "http") || u.Hostname() == "" {
		return ErrURL
	}
	if u.User != nil {
		return ErrUserInfo
	}
	encrypted := u.Scheme == "https"
	if address, known := knownAddress(u.Hostname()); known {
		return r.admit(address, encrypted)
	}
	if r == Public && !encrypted {
		return ErrPlainHTTP
	}
	return nil
}

// knownAddress returns the address of a host that needs no resolver.
func knownAddress(host string) (netip.Addr, bool) {
	name := strings.TrimSuffix(strings.ToLower(host), ".")
	if name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return netip.IPv6Loopback(), true
	}
	address, err := netip.ParseAddr(host)
	return address, err == nil
}

// admit decides whether a connection to address may be made.
func (r Reach) admit(address netip.Addr, encrypted bool) error {
	public := IsPublic(address)
	switch {
	case !public && r != Internal:
		return ErrInternal
	case public && !encrypted:
		return ErrPlainHTTP
	}
	return nil
}

// Client sends requests within one Reach. It uses no proxy, which would connect in its stead, unchecked.
type Client struct {
	client http.Client
}

// New returns a client whose requests, with the reading of their bodies, end after timeout.
func New(reach Reach, timeout time.Duration) *Client {
	return &Client{http.Client{
		Transport:     &transport{reach: reach, encrypted: reach.connections(true), plain: reach.connections(false)},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       timeout,
	}}
}

// Do sends a request. A redirect is returned like any other response. The caller bounds how much of the body it reads.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	response, err := c.client.Do(request)
	if err != nil {
		return nil, withoutURL(err)
	}
	return response, nil
}

// HTTP returns the client for libraries that take one. It has the same guards, but net/http adds the URL to its errors.
func (c *Client) HTTP() *http.Client { return &c.client }

// Close closes the idle connections.
func (c *Client) Close() { c.client.CloseIdleConnections() }

// transport keeps the connections of https apart from those of http, since a dialer is not told the scheme.
type transport struct {
	reach            Reach
	encrypted, plain *http.Transport
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.reach.check(request.URL); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	if request.URL.Scheme == "https" {
		return t.encrypted.RoundTrip(request)
	}
	return t.plain.RoundTrip(request)
}

func (t *transport) CloseIdleConnections() {
	t.encrypted.CloseIdleConnections()
	t.plain.CloseIdleConnections()
}

func (r Reach) connections(encrypted bool) *http.Transport {
	// Control runs for each resolved address, before its socket connects.
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return r.admit(target.Addr(), encrypted)
	}}
	return &http.Transport{
		DialContext:            dialer.DialContext,
		ForceAttemptHTTP2:      true,
		MaxIdleConns:           100,
		IdleConnTimeout:        time.Minute,
		TLSHandshakeTimeout:    10 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
	}
}
