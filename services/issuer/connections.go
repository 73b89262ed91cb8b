package issuer

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/proto/writv1"
)

// NATS checks a token only when a client connects, and a request names its caller but not its credential. So the ledger
// lists each connection from before it is admitted. A revocation finds them all there, even one whose handshake is
// under way, and closes them before it returns.

// sweepInterval is how often the servers' own lists are compared with the ledger.
const sweepInterval = 10 * time.Second

func (s *Service) watchConnections() error {
	s.server.Every(sweepInterval, "sweep connections", s.sweepConnections)
	s.server.Every(useInterval, "store last uses", s.storeUses)
	return s.servers.onClose(s.server, func(c connection) {
		s.server.Go(func(ctx context.Context) { _ = s.dropConnections(ctx, c) }) // The sweep makes up for a failure.
	})
}

// register lists a connection, unless its credential has just been revoked or has too many.
func (s *Service) register(ctx context.Context, credential *writv1.Credential, c connection) error {
	id := credential.CredentialID
	ctx = bus.WithCaller(ctx, credential.Caller())
	insert := func(u *unit) error {
		current, err := u.credential(id)
		if err = cmp.Or(err, usable(current, u.Now)); err != nil {
			return err
		}
		var open int
		if _, err := u.tx.Get(`SELECT COUNT(*) FROM issuer_connections WHERE credential_id = $1`, []any{string(id)}, &open); err != nil {
			return err
		}
		if open >= s.bus.MaxConnections {
			return writv1.Overloaded.Errorf("%s has %d connections, which is the limit (--max-connections)", id, open)
		}
		return u.tx.Exec(`INSERT INTO issuer_connections (server_id, client_id, credential_id) VALUES ($1, $2, $3)
			ON CONFLICT (server_id, client_id) DO UPDATE SET credential_id = excluded.credential_id`, c.server, int64(c.client), string(id))
	}
	err := s.ledger.write(ctx, insert)
	if !errors.Is(err, writv1.Overloaded) {
		return err
	}
	// Those of a server that has just stopped are still listed.
	_, err, _ = s.pruning.Do(string(id), func() (any, error) {
		listed, err := s.connections(ctx, id)
		return nil, cmp.Or(err, s.dropClosed(ctx, listed))
	})
	if err = cmp.Or(err, s.ledger.write(ctx, insert)); errors.Is(err, writv1.Overloaded) {
		s.server.RecordAttempt(credential.Caller(), id, connectOperation, err) // NATS tells the client no cause.
	}
	return err
}

// connections lists those of one credential, or with no id, of all.
func (s *Service) connections(ctx context.Context, id writv1.CredentialID) (listed []connection, err error) {
	query, args := `SELECT server_id, client_id FROM issuer_connections WHERE credential_id = $1`, []any{string(id)}
	if id == "" {
		query, args = `SELECT server_id, client_id FROM issuer_connections`, nil
	}
	err = s.ledger.read(ctx, func(u *unit) error {
		listed = nil
		return u.tx.Each(query, args, func(rows *sql.Rows) error {
			var c connection
			err := rows.Scan(&c.server, &c.client)
			listed = append(listed, c)
			return err
		})
	})
	return listed, err
}

func (s *Service) dropConnections(ctx context.Context, closed ...connection) error {
	for some := range slices.Chunk(closed, maxCallerWeight) {
		err := s.ledger.writeUnder(ctx, "closed connections", func(u *unit) error {
			for _, c := range some {
				if err := u.tx.Defer(`DELETE FROM issuer_connections WHERE server_id = $1 AND client_id = $2`, c.server, int64(c.client)); err != nil {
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

// dropClosed asks after each connection, and drops those that are gone.
func (s *Service) dropClosed(ctx context.Context, listed []connection) error {
	var closed []connection
	for _, c := range listed {
		state, err := s.servers.describe(ctx, c, stateOpen)
		if err != nil {
			return err
		}
		if state == nil {
			closed = append(closed, c)
		}
	}
	return s.dropConnections(ctx, closed...)
}

// disconnect closes the connections of a credential whose revocation is committed.
func (s *Service) disconnect(ctx context.Context, id writv1.CredentialID) error {
	listed, err := s.connections(ctx, id)
	var closing errgroup.Group
	for _, c := range listed {
		closing.Go(func() error { return s.servers.disconnect(ctx, c) })
	}
	if err = cmp.Or(err, closing.Wait()); err != nil {
		return writv1.Unavailable.Errorf("the credential is revoked, but its connections may not all be closed yet; repeat the request: %v", err)
	}
	return nil
}

// sweepConnections notes which credentials are in use, drops the rows of closed connections, and closes what a revocation
// missed: because its issuer stopped, or a server was cut off, or the database was restored.
func (s *Service) sweepConnections(ctx context.Context) error {
	listed, err := s.connections(ctx, "")
	if err != nil {
		return err
	}
	seen, ended := map[connection]bool{}, map[writv1.CredentialID]bool{s.rootID(): false}
	err = s.servers.each(func(c connection, state connectionState) error {
		id := state.Credential
		if !strings.HasPrefix(string(id), "crd_") { // The services' own connections are named by a public key.
			return nil
		}
		seen[c] = true
		if _, known := ended[id]; !known {
			if err := s.ledger.read(ctx, func(u *unit) error {
				credential, err := u.credential(id)
				ended[id] = usable(credential, u.Now) != nil
				return err
			}); err != nil {
				return err
			}
		}
		if ended[id] {
			return s.servers.kick(ctx, c)
		}
		if id != s.rootID() {
			s.uses.note(id, writv1.At(state.LastActivity))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.dropClosed(ctx, slices.DeleteFunc(listed, func(c connection) bool { return seen[c] }))
}

// NATS ends a connection at a whole second, and up to a second late. So a credential's connections are ended early, and
// one that comes back in the last minute is closed by the issuer's own timer.
const (
	lastMinute  = writv1.Minute
	endEarly    = 2 * writv1.Second
	closeMargin = 50 * writv1.Millisecond
)

// endWith sees to it that a connection does not outlast its credential, and gives the time for its JWT.
func (s *Service) endWith(credential *writv1.Credential, c connection) writv1.Time {
	left := writv1.Duration(credential.ExpiresAt - writv1.Now())
	if left > lastMinute {
		return credential.ExpiresAt.Add(-endEarly)
	}
	time.AfterFunc((left - closeMargin).Std(), func() { _ = s.servers.kick(context.Background(), c) }) // The JWT ends it soon after.
	return credential.ExpiresAt.Add(writv1.Second)
}
