package bus

import (
	"fmt"
	"strings"

	"github.com/writ/writ/pkg/api"
)

// guestServicesAccount is ServicesAccount on servers that others use too, where that name may well be taken.
// Services never name their own account, so they need not know.
const guestServicesAccount Account = "WRIT"

// ServerConfig is the part of a NATS server's configuration that writ needs. It holds public keys only.
func (s Secret) ServerConfig() string {
	return fmt.Sprintf(`max_payload: %d
# A workload's JWT travels in the CONNECT line.
max_control_line: 36864
system_account: SYS
accounts {
SERVICES %s
CALLERS %s
SYS {
  users: [%s]
}
}
authorization {
timeout: 5
auth_callout %s
}
`, api.MaxMessageBytes, s.servicesConfig(), s.callersConfig(ServicesAccount), s.usersConfig(SystemAccount), s.calloutConfig(ServicesAccount))
}

// GuestConfig is ServerConfig for servers that have a configuration of their own. It only defines variables, since a second
// accounts or authorization block would replace the first. NATS refuses to start while one of them is not used.
func (s Secret) GuestConfig() string {
	config := fmt.Sprintf("WRIT_ACCOUNT: %s\nWRIT_CALLERS_ACCOUNT: %s\nWRIT_CALLOUT: %s\n",
		s.servicesConfig(), s.callersConfig(guestServicesAccount), s.calloutConfig(guestServicesAccount))
	for i, key := range s.publicKeys(SystemAccount) {
		config += fmt.Sprintf("WRIT_SYSTEM_USER_%d: {nkey: %s}\n", i+1, key)
	}
	return config
}

func (s Secret) servicesConfig() string {
	return fmt.Sprintf(`{
  jetstream: enabled
  users: [%s]
  exports: [
    {stream: "_INBOX.*.*.auditor.>", accounts: [CALLERS]}
    {stream: "_INBOX.*.*.admin.>", accounts: [CALLERS]}
    {stream: "writ.>", accounts: [CALLERS]}
  ]
}`, s.usersConfig(ServicesAccount))
}

func (s Secret) callersConfig(services Account) string {
	return fmt.Sprintf(`{
  users: [%[1]s]
  mappings: {"$JS.API.>": "%[2]s.>"}
  imports: [
    {stream: {account: %[3]s, subject: "_INBOX.*.*.auditor.>"}}
    {stream: {account: %[3]s, subject: "_INBOX.*.*.admin.>"}}
    {stream: {account: %[3]s, subject: "writ.audit.>"}}
    {stream: {account: %[3]s, subject: "writ.checkpoint.>"}}
    {stream: {account: %[3]s, subject: "writ.approval.>"}}
  ]
}`, s.usersConfig(CallersAccount), JetStreamRelay, services)
}

// calloutConfig has the issuer asked about every login that the configuration does not itself admit to another account.
// Without allowed_accounts it would be asked about those too, and would refuse them.
func (s Secret) calloutConfig(services Account) string {
	_, issuer := s.callout()
	return fmt.Sprintf(`{
  issuer: %[1]s
  account: %[2]s
  allowed_accounts: [%[2]s, CALLERS]
  auth_users: [%[3]s]
}`, issuer, services, strings.Join(s.publicKeys(ServicesAccount, CallersAccount, SystemAccount), ", "))
}

func (s Secret) usersConfig(account Account) string {
	return "{nkey: " + strings.Join(s.publicKeys(account), "}, {nkey: ") + "}"
}

func (s Secret) publicKeys(accounts ...Account) (keys []string) {
	for _, account := range accounts {
		for _, one := range s.each() {
			_, public := one.user(account)
			keys = append(keys, public)
		}
	}
	return keys
}
