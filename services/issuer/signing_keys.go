package issuer

import (
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/signing"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// retiredKeyLife covers a token's 30 seconds, a check that was under way, and a verifier's clock that is ahead.
const retiredKeyLife = 2 * writv1.Minute

// keyring gives each scope its own keys, so that one tenant's token cannot pass for another's.
type keyring struct {
	*Service
	// root gives each scope's first key. Anyone may ask for any scope's public keys, so asking must store nothing.
	root []byte
}

func (s *Service) routeSigning(ctx context.Context) error {
	root, err := s.secret(ctx, "signing")
	if err != nil {
		return err
	}
	k := keyring{s, root}
	bus.Handle(s.server, api.KeyRotate, k.rotate)
	bus.Handle(s.server, api.TicketExport, k.export)
	bus.Answer(s.server, signing.CurrentKey, k.current)
	bus.Answer(s.server, signing.PublicKeys, k.public)
	return nil
}

// seeds gives the key that signs, and then the retired ones that are still published.
func (k keyring) seeds(u *unit, scope writv1.Scope) ([][]byte, error) {
	seeds, err := sqldb.Column[[]byte](u.tx, `SELECT seed FROM issuer_signing_keys WHERE scope = $1 AND (published_until = 0 OR published_until > $2)
		ORDER BY published_until = 0 DESC, published_until DESC`, string(scope), int64(u.Now))
	if len(seeds) > 0 || err != nil {
		return seeds, err
	}
	first, err := hkdf.Key(sha256.New, k.root, nil, "writ signing key v1 "+string(scope), ed25519.SeedSize)
	return [][]byte{first}, err
}

func (k keyring) current(ctx context.Context, request *writv1.SigningKeysRequest) (*writv1.SigningKey, error) {
	reply := &writv1.SigningKey{}
	return reply, k.ledger.read(ctx, func(u *unit) error {
		seeds, err := k.seeds(u, request.Scope)
		if err == nil {
			reply.Seed = seeds[0]
		}
		return err
	})
}

func (k keyring) public(ctx context.Context, request *writv1.SigningKeysRequest) (*writv1.PublicKeys, error) {
	reply := &writv1.PublicKeys{}
	return reply, k.ledger.read(ctx, func(u *unit) error {
		seeds, err := k.seeds(u, request.Scope)
		reply.Reset()
		for _, seed := range seeds {
			reply.Keys = append(reply.Keys, signing.Public(seed))
		}
		return err
	})
}

func (k keyring) rotate(ctx context.Context, caller writv1.Caller, request *writv1.KeyRotateRequest) (*writv1.KeyRotateReply, error) {
	scope, seed := string(caller.Scope), make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // It never fails.
	reply := &writv1.KeyRotateReply{KeyID: signing.JWK(signing.Public(seed)).KeyID}
	return reply, k.ledger.write(ctx, func(u *unit) error {
		old, err := k.seeds(u, caller.Scope)
		if err != nil {
			return err
		}
		event := u.Record(caller.Scope, writv1.NewEvent(writv1.EventCredentialCreated, caller, u.Now))
		event.Detail = "the signing key " + reply.KeyID
		change := u.invalidation()
		change.Credentials = append(change.Credentials, caller.Scope)

		const put = `INSERT INTO issuer_signing_keys (scope, seed, published_until) VALUES ($1, $2, $3)
			ON CONFLICT (scope, seed) DO UPDATE SET published_until = excluded.published_until`
		until := u.Now.Add(retiredKeyLife)
		if err := u.tx.Exec(put, scope, old[0], int64(until)); err != nil {
			return err
		}
		if request.DropOld {
			event.Detail += ", and the old keys were withdrawn"
		}
		if err := u.tx.Exec(`DELETE FROM issuer_signing_keys WHERE scope = $1 AND (published_until <= $2 OR $3)`, scope, int64(u.Now), request.DropOld); err != nil {
			return err
		}
		return u.tx.Exec(put, scope, seed, int64(0))
	})
}
