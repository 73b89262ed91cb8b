package idptest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"maps"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/writ/writ/proto/writv1"
)

// WrongTokens gives tokens with the claims, each of which must be refused for the one fault that names it.
func (p *Provider) WrongTokens(claims Claims) map[string]writv1.Token {
	with := func(name string, value any) writv1.Token {
		changed := maps.Clone(claims)
		changed[name] = value
		return p.Token(changed)
	}
	key, now := p.key.Load(), time.Now()
	payload := strings.Split(p.Token(claims).Reveal(), ".")[1]
	return map[string]writv1.Token{
		"another issuer":             with("iss", p.URL+"/other"),
		"another audience":           with("aud", []string{"other"}),
		"no audience":                with("aud", nil),
		"expired":                    with("exp", now.Unix()-1),
		"no expiry":                  with("exp", nil),
		"not valid yet":              with("nbf", now.Add(time.Hour).Unix()),
		"issued in the future":       with("iat", now.Add(time.Hour).Unix()),
		"bound to its holder's key":  with("cnf", Claims{"jkt": "x"}),
		"another key":                p.sign(jose.RS256, must(rsa.GenerateKey(rand.Reader, 2048)), "JWT", claims),
		"not the key's algorithm":    p.sign(jose.PS256, key.Key, "JWT", claims),
		"the public key as a secret": p.sign(jose.HS256, must(x509.MarshalPKIXPublicKey(key.Public().Key)), "JWT", claims),
		"a logout token":             p.sign(jose.RS256, key.Key, "logout+jwt", claims),
		"unsigned":                   writv1.Token(base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + payload + "."),
	}
}
