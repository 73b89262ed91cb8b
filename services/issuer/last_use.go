package issuer

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/writ/writ/proto/writv1"
)

// useInterval is how often the last uses of credentials are stored. No request writes its own.
const useInterval = 30 * time.Second

// lastUses holds what gateways and NATS servers have reported. The zero value is ready.
type lastUses struct {
	mu       sync.Mutex
	latest   map[writv1.CredentialID]writv1.Time
	unstored map[writv1.CredentialID]bool
}

func (l *lastUses) note(id writv1.CredentialID, at writv1.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.latest == nil {
		l.latest, l.unstored = map[writv1.CredentialID]writv1.Time{}, map[writv1.CredentialID]bool{}
	}
	if at > l.latest[id] {
		l.latest[id], l.unstored[id] = at, true
	}
}

func (l *lastUses) of(id writv1.CredentialID) writv1.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.latest[id]
}

func (l *lastUses) takeUnstored() []writv1.CredentialID {
	l.mu.Lock()
	defer l.mu.Unlock()
	ids := slices.Sorted(maps.Keys(l.unstored))
	clear(l.unstored)
	return ids
}

func (s *Service) storeUses(ctx context.Context) error {
	for ids := range slices.Chunk(s.uses.takeUnstored(), maxCallerWeight) {
		err := s.ledger.writeUnder(ctx, "last use", func(u *unit) error {
			for _, id := range ids {
				if err := u.tx.Exec(`INSERT INTO issuer_credential_uses (id, used_at) VALUES ($1, $2) ON CONFLICT (id)
					DO UPDATE SET used_at = excluded.used_at WHERE issuer_credential_uses.used_at < excluded.used_at`, string(id), int64(s.uses.of(id))); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// fillLastUses completes credentials that are being shown.
func (s *Service) fillLastUses(u *unit, scope writv1.Scope, credentials []*writv1.Credential) error {
	stored := map[writv1.CredentialID]writv1.Time{}
	err := u.tx.Each(`SELECT uses.id, uses.used_at FROM issuer_credentials AS c JOIN issuer_credential_uses AS uses ON uses.id = c.id
		WHERE c.scope = $1 AND c.expires_at > $2`, []any{string(scope), int64(u.Now)}, func(rows *sql.Rows) error {
		var id writv1.CredentialID
		var at writv1.Time
		err := rows.Scan(&id, &at)
		stored[id] = at
		return err
	})
	for _, credential := range credentials {
		credential.LastUsedAt = max(stored[credential.CredentialID], s.uses.of(credential.CredentialID))
	}
	return err
}
