package issuer

import (
	"context"
	"crypto/sha256"

	"github.com/writ/writ/proto/writv1"
)

// storePerson keeps a person who is too large for a cookie for as long as a session can last.
func (s *Service) storePerson(ctx context.Context, stored *writv1.StoredPerson) (*writv1.StoredPerson, error) {
	hash := sha256.Sum256(stored.Person)
	return &writv1.StoredPerson{Hash: hash[:]}, s.ledger.writeUnder(ctx, "session people", func(u *unit) error {
		if err := u.tx.Exec(`DELETE FROM issuer_session_people WHERE expires_at <= $1`, int64(u.Now)); err != nil {
			return err
		}
		return u.tx.Exec(`INSERT INTO issuer_session_people (hash, person, expires_at) VALUES ($1, $2, $3)
			ON CONFLICT (hash) DO UPDATE SET expires_at = excluded.expires_at`, hash[:], []byte(stored.Person), int64(u.Now.Add(sessionLife)))
	})
}

func (s *Service) loadPerson(ctx context.Context, stored *writv1.StoredPerson) (*writv1.StoredPerson, error) {
	var person []byte
	err := s.ledger.read(ctx, func(u *unit) error {
		found, err := u.tx.Get(`SELECT person FROM issuer_session_people WHERE hash = $1`, []any{stored.Hash}, &person)
		if err == nil && !found {
			return writv1.Unauthenticated.Errorf("the session has ended")
		}
		return err
	})
	return &writv1.StoredPerson{Person: person}, err
}
