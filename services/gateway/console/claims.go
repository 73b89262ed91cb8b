package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/claims"
	"github.com/writ/writ/proto/writv1"
)

func (o *OIDC) idClaim() writv1.ClaimName { return writv1.ClaimName(cmp.Or(o.IDClaim, "sub")) }

func (o *OIDC) attributes() (names []writv1.ClaimName) {
	for _, name := range o.Attributes {
		names = append(names, writv1.ClaimName(name))
	}
	return names
}

// wanted is every claim that a sign-in reads.
func (o *OIDC) wanted() []writv1.ClaimName {
	names := append(o.attributes(), o.idClaim())
	if o.ScopeClaim != "" {
		names = append(names, writv1.ClaimName(o.ScopeClaim))
	}
	for _, auditor := range o.Auditors {
		name, _, _ := strings.Cut(auditor, "=")
		names = append(names, writv1.ClaimName(name))
	}
	return names
}

// session says who the claims are, in which scope, and whether they are an auditor.
func (o *OIDC) session(set claims.Set) (*writv1.Session, error) {
	person, err := set.Person(o.idClaim(), o.attributes())
	if err != nil {
		return nil, writv1.Forbidden.Errorf("%s", writv1.AsFailure(err).Message) // To sign in again would not help.
	}
	session := &writv1.Session{Scope: cmp.Or(o.Scope, writv1.DefaultScope), Person: person}
	if o.ScopeClaim != "" {
		scopes := scopesIn(set.Texts(writv1.ClaimName(o.ScopeClaim)))
		if len(scopes) == 0 {
			return nil, writv1.Forbidden.Errorf("the identity provider's claim %q does not name a scope as tenant/env", o.ScopeClaim)
		}
		session.Scope, session.Scopes = scopes[0], scopes[1:]
	}
	session.Auditor = slices.ContainsFunc(o.Auditors, func(auditor string) bool {
		name, want, _ := strings.Cut(auditor, "=")
		return slices.Contains(set.Texts(writv1.ClaimName(name)), want)
	})
	return session, nil
}

// scopesIn leaves out what is not a scope, such as a person's other groups.
func scopesIn(values []string) (scopes []writv1.Scope) {
	for _, value := range values {
		if scope, err := writv1.ParseScope(value); err == nil {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}
