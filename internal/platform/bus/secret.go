package bus

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nkeys"
)

// Secret is what services share to join the bus. Every key of theirs is derived from it. While it is being
// replaced it holds several, with spaces between them: the first is used, and all are accepted.
type Secret string

const minSecretBytes = 32

// ParseSecret reads one secret a line.
func ParseSecret(text string) (Secret, error) {
	all := strings.Fields(strings.TrimPrefix(text, "\ufeff"))
	if len(all) == 0 || slices.ContainsFunc(all, func(one string) bool { return len(one) < minSecretBytes }) {
		return "", fmt.Errorf("each line of a bus secret must be at least %d random characters", minSecretBytes)
	}
	return Secret(strings.Join(all, " ")), nil
}

func (s Secret) each() (all []Secret) {
	for one := range strings.FieldsSeq(string(s)) {
		all = append(all, Secret(one))
	}
	return all
}

// NewSecret makes one up.
func NewSecret() Secret { return Secret(rand.Text() + rand.Text()) }

// Account is one of the bus's three accounts.
type Account string

// The accounts. Callers are kept apart from the journal, the invalidation bucket and JetStream as a whole, because the bus
// lets a requester name any subject of its own account as the place for a reply.
const (
	ServicesAccount Account = "SERVICES"
	CallersAccount  Account = "CALLERS"
	SystemAccount   Account = "SYS"
)

// JetStreamRelay replaces "$JS.API" in what callers send, so that the audit service can vet it.
const JetStreamRelay = "writ.jetstream"

func (s Secret) derive(prefix nkeys.PrefixByte, label string) (nkeys.KeyPair, string) {
	first, _, _ := strings.Cut(string(s), " ")
	mac := hmac.New(sha256.New, []byte(first))
	mac.Write([]byte(label))
	pair, _ := nkeys.FromRawSeed(prefix, mac.Sum(nil)) // The prefix and the length are always valid.
	public, _ := pair.PublicKey()
	return pair, public
}

func (s Secret) user(account Account) (nkeys.KeyPair, string) {
	return s.derive(nkeys.PrefixByteUser, "user "+string(account))
}

// CalloutKey signs the issuer's answers to a server that expects the given public key.
func (s Secret) CalloutKey(expected string) (nkeys.KeyPair, error) {
	for _, one := range s.each() {
		if pair, public := one.callout(); public == expected {
			return pair, nil
		}
	}
	return nil, fmt.Errorf("a NATS server was configured from another bus secret: it expects the key %s", expected)
}

func (s Secret) callout() (nkeys.KeyPair, string) {
	return s.derive(nkeys.PrefixByteAccount, "callout")
}
