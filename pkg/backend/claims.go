// Package backend lets a tool's back end check that writ allowed the very call that it has been sent.
// It links none of writ's servers.
//
// A call passes a [Guard] only if all of these hold:
//
//   - Its token was signed for this scope, this audience, this tool and these arguments, at most 30 seconds ago.
//   - The token has not been used before.
//   - The back end's own check of the login names the same user. A token narrows a login and never replaces it.
package backend

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/proto/writv1"
)

// The typ in each kind of token's header. It carries the version of the format.
const (
	TypeCall   = "writ-call.v1+jwt"
	TypeExport = "writ-export.v1+jwt"
)

// How long each kind of token lasts, at most.
const (
	CallLife   = 30 * writv1.Second
	ExportLife = 10 * writv1.Second
)

// Claims are what both kinds of token say. Times are seconds since the Unix epoch.
type Claims struct {
	// Issuer is "writ:" and the scope.
	Issuer    string           `json:"iss"`
	ID        string           `json:"jti"`
	IssuedAt  int64            `json:"iat"`
	ExpiresAt int64            `json:"exp"`
	User      writv1.UserID    `json:"sub"`
	Actor     Actor            `json:"act,omitzero"`
	Agent     writv1.AgentName `json:"agent"`
	Action    writv1.Action    `json:"action"`
	ThreadID  writv1.ThreadID  `json:"thread_id"`
	CapID     writv1.CapID     `json:"cap_id"`
}

// Actor is whoever is acting as the user.
type Actor struct {
	User writv1.UserID `json:"sub"`
}

// Call is what a call token says. Its ID is the decision's.
type Call struct {
	Claims
	Audience     string            `json:"aud"`
	Tool         writv1.ToolName   `json:"tool"`
	Resources    []writv1.Resource `json:"resources"`
	Purpose      writv1.Purpose    `json:"purpose,omitempty"`
	ParamsDigest writv1.Digest     `json:"params_sha256"`
	// Params is the arguments that a [Guard] found to have that digest. It is not in the token.
	Params writv1.JSON `json:"-"`
}

// Export is what an exported ticket says. Its ID is that of its event in the audit log.
type Export struct {
	Claims
	Patterns []writv1.Pattern `json:"patterns"`
	Purposes []writv1.Purpose `json:"purposes"`
	// Policy is the digest of the bundle that was active.
	Policy writv1.Digest `json:"policy"`
}

// NewClaims takes who does what from the event that records a token.
func NewClaims(scope writv1.Scope, id string, e *writv1.Event, from, until writv1.Time) Claims {
	return Claims{
		Issuer: issuer(scope), ID: id, IssuedAt: from.Std().Unix(), ExpiresAt: until.Std().Unix(),
		User: e.UserID, Actor: Actor{e.ActorID}, Agent: e.AgentID, Action: e.Action, ThreadID: e.ThreadID, CapID: e.CapID,
	}
}

func issuer(scope writv1.Scope) string { return "writ:" + string(scope) }

// Expiry is the first instant at which the token is refused.
func (c *Claims) Expiry() time.Time { return time.Unix(c.ExpiresAt, 0) }

func (c *Claims) claims() *Claims { return c }

// Digest is the SHA-256, in hexadecimal, of arguments written as JSON without spaces: keys sorted by code point,
// strings escaped as in RFC 8785, and numbers exactly as they were written.
func Digest(params map[string]any) writv1.Digest {
	sum := sha256.Sum256(jsonvalue.Encode(params))
	return writv1.Digest(hex.EncodeToString(sum[:]))
}
