package bus

import (
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// The operations that fill other services' caches of a scope. Unlike their public twins, they pass a scope that is overloaded.
var (
	LiveCredentials = api.Declare[writv1.ScopeRequest, writv1.CredentialListReply](api.Spec{Name: "issuer.credentials"})
	Suspensions     = api.Declare[writv1.ScopeRequest, writv1.SuspensionListReply](api.Spec{Name: "issuer.suspensions"})
)

// SuspendAs is suspension.create, with the name of a person in the console in the log.
var SuspendAs = api.Declare[writv1.SuspendAsRequest, writv1.SuspensionCreateReply](api.Spec{Name: "issuer.suspend_as"})

// PolicyScopes lists the scopes that have a policy.
var PolicyScopes = api.Declare[writv1.Empty, writv1.ScopeListReply](api.Spec{Name: "policy.scopes"})
