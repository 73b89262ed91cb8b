package writv1

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"io"
	"strings"
)

// Token is a secret: a credential's, a ticket's, or a signed one.
type Token string

const redaction = "[redacted]"

// NewCapToken makes up a ticket's secret.
func NewCapToken() Token { return Token("wct_" + rand.Text()) }

// NewCredentialToken makes up a credential's secret. It spells out its caller so that a client can find its
// own subjects; a server trusts only the stored hash of the whole.
func NewCredentialToken(c Caller) Token {
	scope := c.Scope.Subject()
	if scope == "" {
		scope = "."
	}
	return Token("writ1." + scope + "." + string(c.Role) + "." + c.Name + "." + rand.Text())
}

// NewRootToken makes up the secret of the admin of all scopes.
func NewRootToken() Token { return NewCredentialToken(Caller{Role: RoleAdmin, Name: RootName}) }

// Claimed is the caller that a credential's token spells out. The admin of all scopes has no scope.
func (t Token) Claimed() (Caller, error) {
	if t == "" {
		return Caller{}, Unauthenticated.Errorf("the token is empty")
	}
	parts := strings.Split(string(t), ".")
	if len(parts) != 6 || parts[0] != "writ1" {
		return Caller{}, Unauthenticated.Errorf("this is not a writ credential's token, which begins with writ1")
	}
	c := Caller{Role: Role(parts[3]), Name: parts[4]}
	if parts[1] != "" {
		c.Scope = Scope(parts[1] + "/" + parts[2])
	}
	return c, nil
}

// Reveal gives the secret itself.
func (t Token) Reveal() string { return string(t) }

// Hash is what is stored in a token's place. Tokens are random, so no slow hash is needed.
func (t Token) Hash() []byte {
	sum := sha256.Sum256([]byte(t))
	return sum[:]
}

// Matches reports whether hash is this token's.
func (t Token) Matches(hash []byte) bool { return subtle.ConstantTimeCompare(t.Hash(), hash) == 1 }

func (Token) String() string { return redaction }

// Format hides the token from every verb of fmt.
func (Token) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redaction) }

// MarshalText hides the token from JSON encoders and loggers.
func (Token) MarshalText() ([]byte, error) { return []byte(redaction), nil }
