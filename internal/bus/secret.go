package bus

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"github.com/nats-io/nkeys"

	"github.com/writ/writ/pkg/api"
)

// Secret is what services share to join the bus. Every key of theirs is derived from it.
type Secret string

// NewSecret makes one up.
func NewSecret() Secret { return Secret(rand.Text() + rand.Text()) }

// Account is one of the bus's three accounts.
type Account string

// The accounts. Callers are kept apart from the journal, the view and JetStream as a whole, because the bus
// lets a requester name any subject of its own account as the place for a reply.
const (
	ServicesAccount Account = "SERVICES"
	CallersAccount  Account = "CALLERS"
	SystemAccount   Account = "SYS"
)

// JetStreamRelay replaces "$JS.API" in what callers send, so that the audit service can vet it.
const JetStreamRelay = "writ.jetstream"

func (s Secret) derive(prefix nkeys.PrefixByte, label string) (nkeys.KeyPair, string) {
	mac := hmac.New(sha256.New, []byte(s))
	mac.Write([]byte(label))
	pair, _ := nkeys.FromRawSeed(prefix, mac.Sum(nil)) // The prefix and the length are always valid.
	public, _ := pair.PublicKey()
	return pair, public
}

func (s Secret) user(account Account) (nkeys.KeyPair, string) {
	return s.derive(nkeys.PrefixByteUser, "user "+string(account))
}

// CalloutKey signs the issuer's answers to the auth callout.
func (s Secret) CalloutKey() nkeys.KeyPair {
	pair, _ := s.derive(nkeys.PrefixByteAccount, "callout")
	return pair
}

// ServerConfig is the part of a NATS server's configuration that writ needs. It holds public keys only.
func (s Secret) ServerConfig() string {
	_, services := s.user(ServicesAccount)
	_, callers := s.user(CallersAccount)
	_, system := s.user(SystemAccount)
	issuer, _ := s.CalloutKey().PublicKey()
	return fmt.Sprintf(`max_payload: %[5]d
system_account: SYS
accounts {
  SERVICES {
    jetstream: enabled
    users: [{nkey: %[1]s}]
    exports: [
      {stream: "_INBOX.*.*.auditor.>", accounts: [CALLERS]}
      {stream: "_INBOX.*.*.admin.>", accounts: [CALLERS]}
      {stream: "writ.>", accounts: [CALLERS]}
    ]
  }
  CALLERS {
    users: [{nkey: %[2]s}]
    mappings: {"$JS.API.>": "%[6]s.>"}
    imports: [
      {stream: {account: SERVICES, subject: "_INBOX.*.*.auditor.>"}}
      {stream: {account: SERVICES, subject: "_INBOX.*.*.admin.>"}}
      {stream: {account: SERVICES, subject: "writ.audit.>"}}
      {stream: {account: SERVICES, subject: "writ.checkpoint.>"}}
      {stream: {account: SERVICES, subject: "writ.approval.>"}}
    ]
  }
  SYS {
    users: [{nkey: %[3]s}]
  }
}
authorization {
  timeout: 5
  auth_callout {
    issuer: %[4]s
    account: SERVICES
    auth_users: [%[1]s, %[2]s, %[3]s]
  }
}
`, services, callers, system, issuer, api.MaxMessageBytes, JetStreamRelay)
}
