package console

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/writ/writ/internal/domain/claims"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/idp"
	"github.com/writ/writ/proto/writv1"
)

// OIDC says how people sign in through an identity provider. Without an Issuer they cannot.
type OIDC struct {
	Issuer, ClientID string
	// ClientSecret is left out for a public client.
	ClientSecret writv1.Token
	// Request is the OAuth scopes to ask for besides openid.
	Request []string
	// IDClaim holds the person's id, as applications give it to thread.open. The default is sub.
	IDClaim string
	// Attributes are the claims that become the approver's attributes.
	Attributes []string
	// Scope is the scope that every sign-in belongs to, unless ScopeClaim names a claim that holds it.
	Scope      writv1.Scope
	ScopeClaim string
	// Auditors lists CLAIM=VALUE. A person with any of them may see the audit pages and end threads.
	Auditors []string
}

const (
	callbackPath = Prefix + "oidc/callback"
	attemptLife  = 10 * writv1.Minute
)

type provider struct {
	OIDC
	callback string
	client   *http.Client
	source   *idp.Provider
}

func newProvider(config OIDC, callback string) (*provider, error) {
	if config.Issuer == "" && config.ClientID == "" {
		return nil, nil
	}
	switch {
	case config.Issuer == "" || config.ClientID == "":
		return nil, errors.New("OIDC needs both an issuer and a client id")
	case idp.CheckIssuer(config.Issuer) != nil:
		return nil, fmt.Errorf("the OIDC issuer %q must be an https URL", config.Issuer)
	case config.Scope != "" && config.ScopeClaim != "":
		return nil, errors.New("give the scope of OIDC sign-ins or the claim that holds it, not both")
	case claims.CheckAttributes(config.attributes()) != nil:
		return nil, errors.New(`an OIDC attribute cannot be named "id": that is the id claim's`)
	}
	if config.Scope != "" {
		if _, err := writv1.ParseScope(string(config.Scope)); err != nil {
			return nil, fmt.Errorf("OIDC: %w", err)
		}
	}
	for _, auditor := range config.Auditors {
		if claim, value, _ := strings.Cut(auditor, "="); claim == "" || value == "" {
			return nil, fmt.Errorf("the OIDC auditor %q is not CLAIM=VALUE, such as groups=security", auditor)
		}
	}
	client := &http.Client{Timeout: 10 * time.Second}
	return &provider{OIDC: config, callback: callback, client: client, source: idp.New(config.Issuer, client)}, nil
}

// discover waits for the first sign-in, so that a provider that is down does not keep the gateway from starting.
func (p *provider) discover(ctx context.Context) (*oauth2.Config, error) {
	if p == nil {
		return nil, writv1.NotFound.Errorf("this console has no identity provider")
	}
	found, err := p.source.Endpoints(ctx)
	return &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret.Reveal(), Endpoint: oauth2.Endpoint{AuthURL: found.Authorization, TokenURL: found.Token},
		RedirectURL: p.callback, Scopes: append([]string{"openid"}, p.Request...),
	}, err
}

func startOIDC(v *visit) (*page, error) {
	client, err := v.provider.discover(v.ctx)
	if err != nil {
		return nil, err
	}
	attempt := &writv1.SignInAttempt{
		State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(),
		Next: withinConsole(v.r.FormValue("next")), ExpiresAt: writv1.Now().Add(attemptLife),
	}
	if err := v.setCookie(attemptCookie, attempt, attempt.ExpiresAt); err != nil {
		return nil, err
	}
	return redirect(client.AuthCodeURL(attempt.State, oauth2.SetAuthURLParam("nonce", attempt.Nonce), oauth2.S256ChallengeOption(attempt.Verifier)))
}

func finishOIDC(v *visit) (*page, error) {
	attempt := &writv1.SignInAttempt{}
	_, err := v.readCookie(attemptCookie, attempt)
	if err != nil && !errors.Is(err, writv1.Unauthenticated) {
		return nil, err
	}
	if err != nil || writv1.Now() >= attempt.ExpiresAt || !hmac.Equal([]byte(v.r.FormValue("state")), []byte(attempt.State)) {
		return nil, writv1.Unauthenticated.Errorf("this sign-in did not begin in this browser, or took too long")
	}
	v.dropCookie(attemptCookie)
	if refusal := v.r.FormValue("error"); refusal != "" {
		return nil, writv1.Unauthenticated.Errorf("the identity provider answered %.100q", refusal)
	}
	client, err := v.provider.discover(v.ctx)
	if err != nil {
		return nil, err
	}
	set, err := v.provider.redeem(v.ctx, client, v.r.FormValue("code"), attempt)
	if err != nil {
		v.bus.Log.Warn().Err(err).Msg("an OIDC sign-in failed")
		return nil, writv1.Unauthenticated.Errorf("the identity provider's answer was refused; the gateway's log has the cause")
	}
	session, err := v.provider.session(set)
	if err != nil {
		return nil, err
	}
	if session, err = bus.Ask(v.ctx, v.bus, bus.BeginSession, session); err != nil {
		return nil, err
	}
	return v.begin(session, attempt.Next)
}

// redeem gives the claims of a genuine ID token for this attempt, with those that only the userinfo endpoint has.
func (p *provider) redeem(ctx context.Context, client *oauth2.Config, code string, attempt *writv1.SignInAttempt) (claims.Set, error) {
	tokens, err := client.Exchange(context.WithValue(ctx, oauth2.HTTPClient, p.client), code, oauth2.VerifierOption(attempt.Verifier))
	if err != nil {
		return nil, err
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := idp.Parse(writv1.Token(raw))
	if err != nil {
		return nil, err
	}
	set, err := p.source.Verify(ctx, token, p.ClientID)
	if err != nil {
		return nil, err
	}
	if !hmac.Equal([]byte(set.Text("nonce")), []byte(attempt.Nonce)) {
		return nil, errors.New("the ID token has another sign-in's nonce")
	}
	return p.source.Complete(ctx, set, writv1.Token(tokens.AccessToken), p.wanted()...)
}
