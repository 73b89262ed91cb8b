// Package webhook checks a webhook's settings, and words and signs its messages. It sends nothing.
package webhook

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/writ/writ/proto/writv1"
)

// The form of a secret, from the Standard Webhooks specification.
const (
	secretPrefix   = "whsec_"
	minSecretBytes = 24
	maxSecretBytes = 64
)

// NewSecret makes up a signing secret.
func NewSecret() writv1.Token {
	var key [32]byte
	_, _ = rand.Read(key[:]) // It never fails.
	return writv1.Token(secretPrefix + base64.StdEncoding.EncodeToString(key[:]))
}

// Settings checks all of a request but its URL, and gives what it asks for in one spelling, so that two can be compared.
func Settings(request *writv1.WebhookCreateRequest) (*writv1.WebhookRecord, error) {
	switch {
	case request.Name != "" && !writv1.ValidName(request.Name):
		return nil, writv1.InvalidRequest.Errorf("name must be up to %d letters, digits, _ and -", writv1.MaxNameLength)
	case request.Replace && request.Name == "":
		return nil, writv1.InvalidRequest.Errorf("replace needs a name")
	case request.Secret != "" && !validSecret(request.Secret):
		return nil, writv1.InvalidRequest.Errorf("secret must be %s and then %d to %d random bytes in base64", secretPrefix, minSecretBytes, maxSecretBytes)
	}
	known := writv1.AnyEventKind.Values()
	for _, kind := range request.Kinds {
		if kind != writv1.AnyEventKind && !slices.Contains(known, string(kind)) {
			return nil, writv1.InvalidRequest.Errorf("kinds has %.60q, which is neither * nor one of %s", kind, strings.Join(known, ", "))
		}
	}
	return &writv1.WebhookRecord{
		Name: request.Name, URL: request.URL, Secret: request.Secret, Format: cmp.Or(request.Format, writv1.WebhookJSON),
		Kinds: slices.Compact(slices.Sorted(slices.Values(request.Kinds))),
	}, nil
}

func validSecret(secret writv1.Token) bool {
	encoded, prefixed := strings.CutPrefix(secret.Reveal(), secretPrefix)
	key, err := base64.StdEncoding.DecodeString(encoded)
	return prefixed && err == nil && minSecretBytes <= len(key) && len(key) <= maxSecretBytes
}
