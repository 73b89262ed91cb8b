package api

import (
	"time"

	"github.com/writ/writ/proto/writv1"
)

// Limits on identity providers and their tokens.
const (
	// MaxJWTBytes leaves room for Entra's 200 groups.
	MaxJWTBytes           = 32 << 10
	MaxProviders          = 32
	MaxProviderAttributes = 64
	MaxClaimsBytes        = 4 << 10
)

// The identity provider operations.
var (
	ProviderCreate = Declare[writv1.ProviderCreateRequest, writv1.Provider](Spec{
		Name: "provider.create", Patience: 10 * time.Second,
		Summary: "Accept an identity provider's tokens",
		Example: `{"name":"okta","issuer":"https://acme.okta.com/oauth2/default","audience":"writ","attributes":["groups"]}`,
	})
	ProviderList = Declare[writv1.Empty, writv1.ProviderListReply](Spec{
		Name: "provider.list", Patience: 10 * time.Second,
		Summary: "List identity providers, and check that their keys can be fetched",
		Example: `{}`,
	})
	ProviderDelete = Declare[writv1.ProviderDeleteRequest, writv1.Empty](Spec{
		Name: "provider.delete", Restricts: true, Patience: 30 * time.Second,
		Summary: "Stop accepting a provider's tokens, and revoke the credentials that name it",
		Example: `{"name":"okta"}`,
	})
)

var providerOps = []*Spec{ProviderCreate.Spec, ProviderList.Spec, ProviderDelete.Spec}
