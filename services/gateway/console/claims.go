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
		if session.Scope, err = writv1.ParseScope(claimText(claims[o.ScopeClaim])); err != nil {
			return nil, writv1.Forbidden.Errorf("the identity provider's claim %q does not name a scope as tenant/env", o.ScopeClaim)
		}
	}
	session.Auditor = slices.ContainsFunc(o.Auditors, func(auditor string) bool {
		name, want, _ := strings.Cut(auditor, "=")
		values, isList := claims[name].([]any)
		if !isList {
			values = []any{claims[name]}
		}
		return slices.ContainsFunc(values, func(value any) bool { return claimText(value) == want || (value == true && want == "true") })
	})
	return session, nil
}

func claimText(claim any) string {
	if number, ok := claim.(jsonvalue.Number); ok {
		return number.String()
	}
	text, _ := claim.(string)
	return text
}
