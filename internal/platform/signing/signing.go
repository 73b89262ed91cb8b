// Package signing makes the tokens that back ends and tool hosts check without asking writ.
package signing

import (
	"crypto"
	"crypto/ed25519"
	"encoding/base64"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// The operations that the issuer offers verifiers and gateways.
var (
	CurrentKey = api.Declare[writv1.SigningKeysRequest, writv1.SigningKey](api.Spec{Name: "issuer.signing_key"})
	PublicKeys = api.Declare[writv1.SigningKeysRequest, writv1.PublicKeys](api.Spec{Name: "issuer.public_keys"})
)

// Public gives the public half of the key with this seed.
func Public(seed []byte) ed25519.PublicKey {
	return ed25519.NewKeyFromSeed(seed).Public().(ed25519.PublicKey)
}

// JWK describes a public key. Its id is its RFC 7638 thumbprint.
func JWK(public ed25519.PublicKey) jose.JSONWebKey {
	key := jose.JSONWebKey{Key: public, Algorithm: string(jose.EdDSA), Use: "sig"}
	thumbprint, _ := key.Thumbprint(crypto.SHA256) // It fails only for an unknown kind of key.
	key.KeyID = base64.RawURLEncoding.EncodeToString(thumbprint)
	return key
}

// Signer signs one type of token with one key. It is safe for concurrent use.
type Signer struct{ signer jose.Signer }

// NewSigner takes a key's seed and the typ of its tokens' headers.
func NewSigner(seed []byte, tokenType jose.ContentType) (*Signer, error) {
	key := jose.JSONWebKey{Key: ed25519.NewKeyFromSeed(seed), KeyID: JWK(Public(seed)).KeyID}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: key}, new(jose.SignerOptions).WithType(tokenType))
	return &Signer{signer}, err
}

// Sign makes a JWT.
func (s *Signer) Sign(claims any) (writv1.Token, error) {
	payload, err := json.Marshal(claims)
	if err != nil {
		return "", err
	}
	signed, err := s.signer.Sign(payload)
	if err != nil {
		return "", err
	}
	token, err := signed.CompactSerialize()
	return writv1.Token(token), err
}
