package api

import (
	"time"

	"github.com/writ/writ/proto/writv1"
)

// The credential operations.
var (
	CredentialCreate = Declare[writv1.CredentialCreateRequest, writv1.CredentialCreateReply](Spec{
		Name:    "credential.create",
		Summary: "Create a credential for one caller",
		Example: `{"role":"tool","name":"orders","tools":["get_order"]}`,
	})
	CredentialList = Declare[writv1.Empty, writv1.CredentialListReply](Spec{
		Name:    "credential.list",
		Summary: "List credentials",
		Example: `{}`,
	})
	CredentialRevoke = Declare[writv1.CredentialRevokeRequest, writv1.Empty](Spec{
		Name: "credential.revoke", Restricts: true, Patience: 30 * time.Second,
		Summary: "Revoke a credential and end its connections",
		Example: `{"credential_id":"CREDENTIAL_ID"}`,
	})
)

var credentialOps = []*Spec{
	CredentialCreate.Spec, CredentialList.Spec, CredentialRevoke.Spec,
}
