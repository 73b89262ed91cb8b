package bus

import (
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// The operations that the issuer offers the console.
var (
	CookieKey = api.Declare[writv1.Empty, writv1.CookieKey](api.Spec{Name: "issuer.cookie_key"})
	// OpenLink gives the session that a link stands for.
	OpenLink = api.Declare[writv1.OpenLinkRequest, writv1.Session](api.Spec{Name: "issuer.open_link"})
	// BeginSession checks a person for whom an identity provider has vouched, and fills in the id and the times.
	BeginSession = api.Declare[writv1.Session, writv1.Session](api.Spec{Name: "issuer.begin_session"})
	// CheckSession fails as unauthenticated once a session has expired or its person has signed out.
	CheckSession = api.Declare[writv1.Session, writv1.Empty](api.Spec{Name: "issuer.check_session"})
	// StorePerson gives the hash by which LoadPerson finds a person who is too large for a cookie.
	StorePerson = api.Declare[writv1.StoredPerson, writv1.StoredPerson](api.Spec{Name: "issuer.store_person"})
	LoadPerson  = api.Declare[writv1.StoredPerson, writv1.StoredPerson](api.Spec{Name: "issuer.load_person"})
	// SwitchScope gives the same person's session in another of its scopes.
	SwitchScope = api.Declare[writv1.SwitchScopeRequest, writv1.Session](api.Spec{Name: "issuer.switch_scope"})
	// RevokeAs is ticket.revoke, with the person's name in the log.
	RevokeAs = api.Declare[writv1.RevokeAsRequest, writv1.Empty](api.Spec{Name: "issuer.revoke_as"})
	// EndThreadAs is thread.end, with the person's name in the log.
	EndThreadAs = api.Declare[writv1.EndThreadAsRequest, writv1.Empty](api.Spec{Name: "issuer.end_thread_as"})
)

// Console is the caller as which the console acts for a signed-in person.
func Console(scope writv1.Scope, role writv1.Role) writv1.Caller {
	return writv1.Caller{Scope: scope, Role: role, Name: "console"}
}
