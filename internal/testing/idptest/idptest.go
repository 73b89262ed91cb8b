// Package idptest is a stand-in OpenID Connect provider on loopback: discovery, keys and userinfo.
package idptest

import (
	"crypto/rand"
	"crypto/rsa"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/proto/writv1"
)

// Audience is that of a token whose claims name no other.
const Audience = "writ"

// Claims is a token's claims.
type Claims = jsonvalue.Object

// Provider is a running stand-in. Its issuer is its URL.
type Provider struct {
	*httptest.Server
	// Down makes it answer 503.
	Down atomic.Bool
	// Fetches counts the requests for its keys.
	Fetches atomic.Int64

	key atomic.Pointer[jose.JSONWebKey]
	// infos maps an Authorization header to the Claims that userinfo gives for it.
	infos sync.Map
}

// Start runs one until it is closed.
func Start() *Provider {
	p := &Provider{}
	p.Rotate()
	p.Server = httptest.NewServer(http.HandlerFunc(p.serve))
	return p
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Rotate replaces the only key.
func (p *Provider) Rotate() {
	p.key.Store(&jose.JSONWebKey{Key: must(rsa.GenerateKey(rand.Reader, 2048)), KeyID: rand.Text(), Algorithm: string(jose.RS256), Use: "sig"})
}

func (p *Provider) serve(w http.ResponseWriter, r *http.Request) {
	info, known := p.infos.Load(r.Header.Get("Authorization"))
	var answer any
	switch {
	case p.Down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/.well-known/openid-configuration":
		answer = Claims{"issuer": p.URL, "jwks_uri": p.URL + "/keys", "userinfo_endpoint": p.URL + "/userinfo"}
	case r.URL.Path == "/keys":
		p.Fetches.Add(1)
		answer = Claims{"keys": []any{Claims{"kty": "unheard-of"}, p.key.Load().Public()}}
	case r.URL.Path == "/userinfo" && known:
		answer = info
	default:
		w.WriteHeader(http.StatusUnauthorized)
	}
	_ = json.MarshalWrite(w, answer) // The caller has gone.
}

// Token signs the claims, over those of a token that lasts an hour. A nil claim is left out.
func (p *Provider) Token(claims Claims) writv1.Token {
	return p.sign(jose.RS256, p.key.Load().Key, "JWT", claims)
}

func (p *Provider) sign(algorithm jose.SignatureAlgorithm, key any, kind jose.ContentType, claims Claims) writv1.Token {
	all := Claims{"iss": p.URL, "aud": Audience, "iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	options := (&jose.SignerOptions{}).WithType(kind).WithHeader("kid", p.key.Load().KeyID)
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, options))
	return writv1.Token(must(must(signer.Sign(must(json.Marshal(all)))).CompactSerialize()))
}

// SetUserInfo says what the userinfo endpoint gives for an access token.
func (p *Provider) SetUserInfo(token writv1.Token, info Claims) {
	p.infos.Store("Bearer "+token.Reveal(), info)
}
