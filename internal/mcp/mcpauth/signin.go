package mcpauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

const (
	requestPatience = 30 * time.Second
	// personPatience is how long a person has to sign in.
	personPatience = 5 * time.Minute
)

// web reaches providers. It sends no code or token in the clear, and follows no redirect with one.
func (a *Account) web() *http.Client {
	return &http.Client{
		Timeout: requestPatience, Transport: checked{a},
		CheckRedirect: func(_ *http.Request, via []*http.Request) error {
			if via[0].Method != http.MethodGet || len(via) > 5 {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

type checked struct{ *Account }

func (c checked) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := c.check(request.URL); err != nil {
		return nil, err
	}
	return http.DefaultTransport.RoundTrip(request)
}

// OnLoopback reports whether an address is this machine's.
func OnLoopback(address *url.URL) bool {
	return address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback()
}

// check refuses an address that a sign-in may not use. The server names them all, so a remote one may not name this machine.
func (a *Account) check(address *url.URL) error {
	server, err := url.Parse(a.URL)
	switch {
	case OnLoopback(address) && (err != nil || !OnLoopback(server)):
		return fmt.Errorf("a remote server may not send its sign-in to %.100q", address.Host)
	case address.Scheme != "https" && (address.Scheme != "http" || !OnLoopback(address)):
		return fmt.Errorf("signing in needs https, and %.100q is reached without it", address.Host)
	}
	return nil
}

// signIn is one attempt, which goes on after the request that began it has given up.
type signIn struct {
	done chan struct{}
	err  error
}

// ErrWaiting says that a sign-in has begun and the person has not finished it.
var ErrWaiting = errors.New("the person has not signed in yet")

// SignIn answers the server's 401, or its 403 for want of a scope, by sending the person to their provider.
// If a sign-in is under way it joins that. It gives ErrWaiting once ctx ends.
func (a *Account) SignIn(ctx context.Context, status int, header http.Header) error {
	a.mu.Lock()
	attempt := a.signing
	if attempt == nil || attempt.over() {
		attempt = &signIn{done: make(chan struct{})}
		a.signing = attempt
		go a.finish(attempt, &http.Response{StatusCode: status, Header: header, Body: http.NoBody})
	}
	a.mu.Unlock()
	return attempt.wait(ctx)
}

// Wait is for the outcome of the latest sign-in.
func (a *Account) Wait(ctx context.Context) error {
	a.mu.Lock()
	attempt := a.signing
	a.mu.Unlock()
	if attempt == nil {
		return nil
	}
	return attempt.wait(ctx)
}

func (attempt *signIn) over() bool {
	select {
	case <-attempt.done:
		return true
	default:
		return false
	}
}

func (attempt *signIn) wait(ctx context.Context) error {
	select {
	case <-attempt.done:
		return attempt.err
	case <-ctx.Done():
		return ErrWaiting
	}
}

func (a *Account) finish(attempt *signIn, refusal *http.Response) {
	ctx, cancel := context.WithTimeout(context.Background(), personPatience)
	defer cancel()
	attempt.err = withoutBody(a.authorize(ctx, refusal))
	close(attempt.done)
	if attempt.err == nil && a.SignedIn != nil {
		a.SignedIn()
	}
}

func (a *Account) authorize(ctx context.Context, refusal *http.Response) error {
	before, err := a.read()
	if err != nil {
		return err
	}
	server, err := url.Parse(a.URL)
	if err != nil {
		return errors.Unwrap(err) // Without the URL.
	}
	if err := a.check(server); err != nil {
		return err
	}
	server.User, server.RawQuery, server.Fragment = nil, "", "" // They may hold a key, and are no part of the resource.
	fresh := grant{Given: cmp.Or(a.Client, before.Given)}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(fresh.Given.Port)))
	if err != nil {
		return fmt.Errorf("listening for the browser: %w", err)
	}
	defer listener.Close()
	config := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: "http://" + listener.Addr().String() + callbackPath, RequestRefreshToken: true, AcceptUnadvertisedIss: true, Client: a.web(),
		ScopeFilter: func(wanted []string) []string {
			if refusal.StatusCode == http.StatusForbidden {
				return slices.Compact(slices.Sorted(slices.Values(slices.Concat(wanted, before.Scopes))))
			}
			return wanted
		},
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			page, err := url.Parse(args.URL)
			if err != nil {
				return nil, err
			}
			fresh.Resource = page.Query().Get("resource")
			return a.fetchCode(ctx, listener, page)
		},
		NewTokenSource: func(_ context.Context, c *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			fresh.ClientID, fresh.ClientSecret, fresh.Scopes = c.ClientID, c.ClientSecret, c.Scopes
			fresh.TokenURL, fresh.AuthStyle = c.Endpoint.TokenURL, c.Endpoint.AuthStyle
			fresh.take(token)
			return oauth2.StaticTokenSource(token), nil
		},
	}
	register(config, fresh.Given)
	handler, err := auth.NewAuthorizationCodeHandler(config)
	if err != nil {
		return err
	}
	if err := handler.Authorize(ctx, &http.Request{URL: server}, refusal); err != nil {
		return err
	}
	_, err = a.change(ctx, func(g *grant) (bool, error) {
		*g = fresh
		return true, nil
	})
	return err
}

func register(config *auth.AuthorizationCodeHandlerConfig, given Client) {
	if given.ID == "" {
		config.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "writ", RedirectURIs: []string{config.RedirectURL}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}}
		return
	}
	config.PreregisteredClient = &oauthex.ClientCredentials{ClientID: given.ID}
	if given.Secret != "" {
		config.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: given.Secret}
	}
}

const callbackPath = "/callback"

// fetchCode sends the person to page, and waits for their browser to come back with this attempt's state.
func (a *Account) fetchCode(ctx context.Context, listener net.Listener, page *url.URL) (*auth.AuthorizationResult, error) {
	if err := a.check(page); err != nil {
		return nil, err
	}
	asked := page.Query()
	if slices.Contains(strings.Fields(asked.Get("scope")), "offline_access") {
		asked.Set("prompt", "consent") // OpenID Connect gives no refresh token without it.
		page.RawQuery = asked.Encode()
	}
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: requestPatience, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := r.URL.Query()
		if r.URL.Path != callbackPath || answer.Get("state") != asked.Get("state") {
			http.Error(w, "This is not the sign-in that writ is waiting for.", http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "writ has the provider's answer. You can close this page.")
		select {
		case answers <- answer:
		default:
		}
	})}
	go func() { _ = server.Serve(listener) }()
	defer func() {
		brief, cancel := context.WithTimeout(ctx, time.Second) // Browsers open connections that they never use.
		defer cancel()
		_, _ = server.Shutdown(brief), server.Close()
	}()
	go a.Open(page.String())
	select {
	case answer := <-answers:
		if answer.Get("code") == "" {
			return nil, fmt.Errorf("the provider refused the sign-in: %.60q %.200q", answer.Get("error"), answer.Get("error_description"))
		}
		return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("nobody signed in within %s", personPatience)
	}
}
