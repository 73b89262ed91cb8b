package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/proto/writv1"
)

// session says who an ID token's claims are, in which scope, and whether they are an auditor.
func (o *OIDC) session(raw writv1.JSON) (*writv1.Session, error) {
	claims, err := jsonvalue.ParseObject(raw)
	if err != nil {
		return nil, err
	}
	// Many providers let people type any address.
	if verified := claims["email_verified"]; verified != true && verified != "true" {
		delete(claims, "email")
	}
	idClaim := cmp.Or(o.IDClaim, "sub")
	id := claimText(claims[idClaim])
	if id == "" && idClaim == "email" {
		return nil, writv1.Forbidden.Errorf("the identity provider gave no email address that it has verified")
	}
	if id == "" {
		return nil, writv1.Forbidden.Errorf("the identity provider gave no claim %q, which holds a person's id", idClaim)
	}
	person := jsonvalue.Object{"id": id}
	for _, name := range o.Attributes {
		if value, given := claims[name]; given {
			person[name] = value
		}
	}
	session := &writv1.Session{Scope: cmp.Or(o.Scope, writv1.DefaultScope), Person: jsonvalue.Encode(person)}
	if o.ScopeClaim != "" {
		scopes := scopesIn(claims[o.ScopeClaim])
		if len(scopes) == 0 {
			return nil, writv1.Forbidden.Errorf("the identity provider's claim %q does not name a scope as tenant/env", o.ScopeClaim)
		}
		session.Scope, session.Scopes = scopes[0], scopes[1:]
	}
	session.Auditor = slices.ContainsFunc(o.Auditors, func(auditor string) bool {
		name, want, _ := strings.Cut(auditor, "=")
		return slices.ContainsFunc(claimValues(claims[name]), func(value any) bool { return claimText(value) == want || (value == true && want == "true") })
	})
	return session, nil
}

// claimValues takes a claim that is no list for a list of one.
func claimValues(claim any) []any {
	if values, isList := claim.([]any); isList {
		return values
	}
	return []any{claim}
}

// scopesIn leaves out what is not a scope, such as a person's other groups.
func scopesIn(claim any) (scopes []writv1.Scope) {
	for _, value := range claimValues(claim) {
		if scope, err := writv1.ParseScope(claimText(value)); err == nil {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}

func claimText(claim any) string {
	if number, ok := claim.(jsonvalue.Number); ok {
		return number.String()
	}
	text, _ := claim.(string)
	return text
}
