package issuer

import (
	"cmp"
	"context"
	"slices"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/proto/writv1"
)

// The scopes to which a person may switch are kept in their session's cookie.
const (
	maxSessionScopes     = 16
	maxSessionScopeBytes = 512
)

func checkSessionScopes(scopes []writv1.Scope) error {
	size := 0
	for _, scope := range scopes {
		if _, err := writv1.ParseScope(string(scope)); err != nil && scope != writv1.AnyScope {
			return err
		}
		size += len(scope)
	}
	if len(scopes) > maxSessionScopes || size > maxSessionScopeBytes {
		return writv1.TooLarge.Errorf("a sign-in may list %d further scopes, of %d bytes in all", maxSessionScopes, maxSessionScopeBytes)
	}
	return nil
}

// switchScope keeps the times of the sign-in, so that a switch neither extends a session nor escapes a sign-out.
func (s *Service) switchScope(ctx context.Context, request *writv1.SwitchScopeRequest) (*writv1.Session, error) {
	session := request.Session
	session.FirstScope = cmp.Or(session.FirstScope, session.Scope)
	if request.Scope != session.FirstScope && !slices.Contains(session.Scopes, request.Scope) && !slices.Contains(session.Scopes, writv1.AnyScope) {
		return nil, writv1.Forbidden.Errorf("this sign-in is not for the scope %s", request.Scope)
	}
	session.Scope = request.Scope
	if _, err := s.checkSession(ctx, session); err != nil {
		return nil, err
	}
	return session, s.ledger.grant(ctx, session.Scope, func(u *unit) error {
		u.recordSignIn(bus.Console(session.Scope, writv1.RoleApp), session, session.ExpiresAt, "a console session, by a switch from another scope")
		return nil
	})
}
