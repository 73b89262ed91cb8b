package issuer

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

const (
	linkLife    = 10 * writv1.Minute
	sessionLife = 8 * writv1.Hour
	// respendWithin is how long the form that spent a link may be sent again.
	respendWithin = 30 * writv1.Second
	// maxPersonBytes holds whatever a provider's token can.
	maxPersonBytes = api.MaxJWTBytes
)

func (s *Service) routeSessions() {
	bus.Handle(s.server, api.SessionLink, s.makeLink)
	bus.Handle(s.server, api.SessionEnd, s.endSessions)
	bus.Answer(s.server, bus.OpenLink, s.openLink)
	bus.Answer(s.server, bus.BeginSession, s.beginSession)
	bus.Answer(s.server, bus.CheckSession, s.checkSession)
	bus.Answer(s.server, bus.StorePerson, s.storePerson)
	bus.Answer(s.server, bus.LoadPerson, s.loadPerson)
	bus.Answer(s.server, bus.SwitchScope, s.switchScope)
	bus.Answer(s.server, bus.EndThreadAs, func(ctx context.Context, r *writv1.EndThreadAsRequest) (*writv1.Empty, error) {
		request := &writv1.ThreadRequest{ThreadID: r.ThreadID, Reason: r.Reason}
		return s.endThreadAs(ctx, bus.Console(r.Session.Scope, writv1.RoleAuditor), r.Session.UserID, request)
	})
	bus.Answer(s.server, bus.RevokeAs, func(ctx context.Context, r *writv1.RevokeAsRequest) (*writv1.Empty, error) {
		request := &writv1.TicketRevokeRequest{CapID: r.CapID, Reason: r.Reason}
		return s.revokeAs(ctx, bus.Console(r.Session.Scope, writv1.RoleAuditor), r.Session.UserID, request)
	})
	bus.Answer(s.server, bus.CookieKey, func(ctx context.Context, _ *writv1.Empty) (*writv1.CookieKey, error) {
		key, err := s.secret(ctx, "cookie")
		return &writv1.CookieKey{Key: key}, err
	})
}

func (s *Service) beginSession(_ context.Context, session *writv1.Session) (*writv1.Session, error) {
	if len(session.Person) > maxPersonBytes {
		return nil, writv1.TooLarge.Errorf("the person's id and attributes have %d bytes, and a session holds %d", len(session.Person), maxPersonBytes)
	}
	if err := checkSessionScopes(session.Scopes); err != nil {
		return nil, err
	}
	person, err := s.parseAttributes("person", session.Person, true)
	session.UserID, session.BeganAt = person.id, writv1.Now()
	session.ExpiresAt = session.BeganAt.Add(sessionLife)
	return session, err
}

func (s *Service) makeLink(ctx context.Context, caller writv1.Caller, request *writv1.SessionLinkRequest) (*writv1.SessionLinkReply, error) {
	if len(request.Scopes) > 0 && caller.Name != writv1.RootName {
		return nil, writv1.Forbidden.Errorf("only the admin of all scopes may make a link for several")
	}
	session, err := s.beginSession(ctx, &writv1.Session{
		Scope: caller.Scope, Scopes: request.Scopes, Person: request.Person, Auditor: request.Auditor, LinkedBy: caller.LogName(),
	})
	if err != nil {
		return nil, err
	}
	reply := &writv1.SessionLinkReply{LinkToken: writv1.Token("wsl_" + rand.Text()), ExpiresAt: session.BeganAt.Add(linkLife)}
	return reply, s.ledger.grant(ctx, caller.Scope, func(u *unit) error {
		u.recordSignIn(caller, session, reply.ExpiresAt, "a link that signs in to the console")
		if err := u.tx.Exec(`DELETE FROM issuer_links WHERE expires_at <= $1`, int64(u.Now)); err != nil {
			return err
		}
		return u.store(session, `INSERT INTO issuer_links (record, token_hash, scope, user_id, expires_at) VALUES ($1, $2, $3, $4, $5)`,
			reply.LinkToken.Hash(), string(session.Scope), string(session.UserID), int64(reply.ExpiresAt))
	})
}

func (u *unit) recordSignIn(caller writv1.Caller, session *writv1.Session, until writv1.Time, how string) {
	role := writv1.RoleApp
	if session.Auditor {
		role = writv1.RoleAuditor
	}
	event := u.Record(session.Scope, writv1.NewEvent(writv1.EventCredentialCreated, caller, u.Now))
	event.UserID, event.ExpiresAt, event.Detail, event.Subject = session.UserID, until, how, bus.Console(session.Scope, role).LogName()
}

func (s *Service) openLink(ctx context.Context, request *writv1.OpenLinkRequest) (*writv1.Session, error) {
	session := &writv1.Session{}
	find := func(u *unit) error {
		found, err := u.load(session, `SELECT record FROM issuer_links WHERE token_hash = $1 AND expires_at > $2`, request.TokenHash, int64(u.Now))
		spentByAnother := len(session.SpentBy) > 0 && !bytes.Equal(session.SpentBy, request.Spender)
		if err == nil && (!found || spentByAnother) {
			return writv1.Unauthenticated.Errorf("this link has been used or has expired")
		}
		return cmp.Or(err, u.checkLinker(session))
	}
	// Anyone may send a made-up link, and that must not take a place among the ledger's writes.
	if err := s.ledger.read(ctx, find); err != nil || !request.Spend {
		return session, err
	}
	err := s.ledger.write(ctx, func(u *unit) error {
		switch err := find(u); {
		case err != nil || len(session.SpentBy) > 0:
			return err
		case len(request.Spender) == 0:
			return u.tx.Exec(`DELETE FROM issuer_links WHERE token_hash = $1`, request.TokenHash)
		}
		session.SpentBy = request.Spender
		return u.store(session, `UPDATE issuer_links SET record = $1, expires_at = $2 WHERE token_hash = $3`,
			int64(u.Now.Add(respendWithin)), request.TokenHash)
	})
	session.SpentBy = nil
	return session, err
}

func (s *Service) checkSession(ctx context.Context, session *writv1.Session) (*writv1.Empty, error) {
	return &writv1.Empty{}, s.ledger.read(ctx, func(u *unit) error {
		ended, err := u.tx.Get(`SELECT ended_at FROM issuer_sign_outs WHERE scope IN ($1, $2) AND user_id = $3 AND ended_at >= $4`,
			[]any{string(session.Scope), string(session.FirstScope), string(session.UserID), int64(session.BeganAt)}, new(int64))
		if ended || u.Now >= session.ExpiresAt {
			return writv1.Unauthenticated.Errorf("the session has ended")
		}
		return cmp.Or(err, u.checkLinker(session))
	})
}

// checkLinker fails once the admin that made a session's link has had a credential revoked. A request names no credential,
// so that is any of the admin's name.
func (u *unit) checkLinker(session *writv1.Session) error {
	if session.LinkedBy == "" || session.LinkedBy.In(session.Scope).Name == writv1.RootName {
		return nil
	}
	credentials, err := u.credentialsSince(session.Scope, session.BeganAt)
	for _, credential := range credentials {
		if credential.Caller().LogName() == session.LinkedBy && credential.RevokedAt >= session.BeganAt {
			return writv1.Unauthenticated.Errorf("the credential that made this sign-in link has been revoked")
		}
	}
	return err
}

func (s *Service) endSessions(ctx context.Context, caller writv1.Caller, request *writv1.SessionEndRequest) (*writv1.Empty, error) {
	scope, user := string(caller.Scope), string(request.UserID)
	return &writv1.Empty{}, s.ledger.write(ctx, func(u *unit) error {
		event := u.Record(caller.Scope, writv1.NewEvent(writv1.EventCredentialRevoked, caller, u.Now))
		event.UserID, event.Detail = request.UserID, "every console session and link"
		if err := u.tx.Exec(`DELETE FROM issuer_links WHERE scope = $1 AND user_id = $2`, scope, user); err != nil {
			return err
		}
		if err := u.tx.Exec(`DELETE FROM issuer_sign_outs WHERE scope = $1 AND ended_at < $2`, scope, int64(u.Now.Add(-2*sessionLife))); err != nil {
			return err
		}
		return u.tx.Exec(`INSERT INTO issuer_sign_outs (scope, user_id, ended_at) VALUES ($1, $2, $3)
			ON CONFLICT (scope, user_id) DO UPDATE SET ended_at = excluded.ended_at`, scope, user, int64(u.Now))
	})
}
