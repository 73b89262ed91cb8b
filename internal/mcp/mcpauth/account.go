// Package mcpauth signs a person in to a remote MCP server by OAuth, and keeps their tokens fresh in a private file.
//
// A token goes only to the URL that it was issued for. No error of this package holds one.
package mcpauth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/writ/writ/internal/platform/atomicfile"
)

// Client is an OAuth client that was registered ahead of time. Without one, writ registers itself.
type Client struct {
	ID     string `json:"id,omitempty"`
	Secret string `json:"secret,omitempty"`
	// Port is that of its redirect address, http://127.0.0.1:PORT/callback. Zero is any.
	Port int `json:"port,omitzero"`
}

// Account is a person's access to one server. It is safe for concurrent use, and processes may share its folder.
type Account struct {
	// Folder holds the tokens of all servers.
	Folder string
	URL    string
	Client Client
	// Open shows the person the page on which to sign in.
	Open func(address string)
	// SignedIn, if set, is called after a sign-in.
	SignedIn func()

	mu      sync.Mutex
	signing *signIn
}

// grant is the stored form.
type grant struct {
	Version int `json:"version"`
	// Given is the client that the person named, for the next sign-in.
	Given        Client           `json:"given,omitzero"`
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret,omitempty"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style"`
	TokenURL     string           `json:"token_url"`
	Resource     string           `json:"resource"`
	Scopes       []string         `json:"scopes"`
	Access       string           `json:"access_token"`
	Refresh      string           `json:"refresh_token,omitempty"`
	Expiry       time.Time        `json:"expiry,omitzero"`
}

const grantVersion = 1

func (g *grant) take(token *oauth2.Token) {
	g.Version, g.Access, g.Expiry = grantVersion, token.AccessToken, token.Expiry
	if token.RefreshToken != "" {
		g.Refresh = token.RefreshToken
	}
}

func (g *grant) due() bool {
	return !g.Expiry.IsZero() && time.Until(g.Expiry.Round(0)) < 10*time.Second
}

func (a *Account) path() string {
	return filepath.Join(a.Folder, fmt.Sprintf("%x.json", sha256.Sum256([]byte(a.URL))))
}

// read gives an empty grant if nobody has signed in.
func (a *Account) read() (*grant, error) {
	g := &grant{}
	text, err := os.ReadFile(a.path())
	if errors.Is(err, fs.ErrNotExist) {
		return g, nil
	} else if err != nil {
		return nil, err
	}
	if json.Unmarshal(text, g) != nil || g.Version != grantVersion {
		return nil, fmt.Errorf("%s is damaged, or from a later writ: remove it and sign in again", a.path())
	}
	return g, nil
}

// change replaces the file under a lock, since a refresh token may work only once.
func (a *Account) change(ctx context.Context, edit func(*grant) (changed bool, _ error)) (*grant, error) {
	if err := os.MkdirAll(a.Folder, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(a.path() + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, err
	}
	g, err := a.read()
	if err != nil {
		return nil, err
	}
	changed, err := edit(g)
	if changed && err == nil {
		text, _ := json.Marshal(g) // Its fields all have a JSON form.
		err = atomicfile.Write(a.path(), text, 0o600)
	}
	return g, err
}

// Token gives the access token, refreshed if it is near its end. It is empty if nobody is signed in.
func (a *Account) Token(ctx context.Context) (string, error) {
	g, err := a.read()
	if err != nil {
		return "", err
	}
	if g.due() && g.Refresh != "" {
		return a.Replace(ctx, g.Access)
	}
	return g.Access, nil
}

// Replace gives another token than one that the server refused. It is empty if the person must sign in again.
func (a *Account) Replace(ctx context.Context, refused string) (string, error) {
	// A refresh that is given up half way may have spent the refresh token.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestPatience)
	defer cancel()
	g, err := a.change(ctx, func(g *grant) (bool, error) {
		if g.Access != refused || g.Access == "" {
			return false, nil
		}
		return true, g.refresh(ctx, a.web())
	})
	if err != nil {
		return "", err
	}
	return g.Access, nil
}

// refresh leaves the grant without tokens if the provider no longer honours it.
func (g *grant) refresh(ctx context.Context, web *http.Client) error {
	if g.Refresh == "" {
		g.Access = ""
		return nil
	}
	// MCP wants the resource in every token request, and only this flow of the library takes more parameters.
	request := clientcredentials.Config{
		ClientID: g.ClientID, ClientSecret: g.ClientSecret, TokenURL: g.TokenURL, AuthStyle: g.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.Refresh}, "resource": {g.Resource}},
	}
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, web))
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case err == nil:
		g.take(token)
	case answered && (refusal.Response.StatusCode == http.StatusBadRequest || refusal.Response.StatusCode == http.StatusUnauthorized || refusal.ErrorCode == "invalid_grant"):
		g.Access, g.Refresh = "", ""
	default:
		return fmt.Errorf("refreshing the sign-in: %w", withoutBody(err))
	}
	return nil
}

// withoutBody drops what a provider wrote, which may repeat what it was sent.
func withoutBody(err error) error {
	if refusal, answered := errors.AsType[*oauth2.RetrieveError](err); answered {
		return fmt.Errorf("the provider answered %d %.40q", refusal.Response.StatusCode, refusal.ErrorCode)
	}
	return err
}

// Forget removes the tokens from this machine, and reports whether there were any.
func (a *Account) Forget() (bool, error) {
	err := os.Remove(a.path())
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
