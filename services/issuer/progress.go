package issuer

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/server/preflight"
)

// A database server can go back in time behind writ's back: it is restored, or fails over to a standby that lags.
// So issuers count in the database and copy the count to the bus, where it can never be the greater of the two.
const (
	progressBucket   = "ledger"
	progressKey      = "progress"
	progressInterval = time.Second
)

var errRewound = fmt.Errorf(`%w: the database has lost commits, so spent uses and revoked authority may be back: stop every issuer and run "writ cluster recover"`, preflight.ErrUnsafe)

// watchProgress refuses a database that has gone back, and stops serving if it does so later.
func (s *Service) watchProgress(ctx context.Context) error {
	bucket, err := s.bus.JetStream.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: progressBucket, Replicas: s.bus.Replicas})
	if err != nil {
		return fmt.Errorf("creating the ledger's bucket: %w", err)
	}
	if err := s.advance(ctx, bucket); err != nil {
		return err
	}
	s.server.Every(progressInterval, "progress", func(ctx context.Context) error {
		err := s.advance(ctx, bucket)
		if errors.Is(err, errRewound) {
			s.bus.Log.Error().Err(err).Msg("no longer serving")
			s.bus.Monitor.Check("ledger", 0, func(context.Context) error { return errRewound })
			go s.server.Close()
			return nil
		}
		return err
	})
	return nil
}

func (s *Service) advance(ctx context.Context, bucket jetstream.KeyValue) error {
	ctx, cancel := context.WithTimeout(ctx, bus.Timeout)
	defer cancel()
	var copied, count int64
	entry, err := bucket.Get(ctx, progressKey) // A stale answer is only smaller.
	if err == nil {
		copied, err = strconv.ParseInt(string(entry.Value()), 10, 64)
	}
	if err != nil && !errors.Is(err, jetstream.ErrKeyNotFound) {
		return err
	}
	if err := s.ledger.db.Write(ctx, func(tx *sqldb.Tx) error {
		count = copied // A ledger that is new or recovered has no row.
		if _, err := tx.Get(`SELECT count FROM issuer_progress WHERE id = 1`, nil, &count); err != nil {
			return err
		}
		if count < copied {
			return errRewound
		}
		return tx.Exec(`INSERT INTO issuer_progress (id, count) VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET count = excluded.count`, count+1)
	}); err != nil {
		return err
	}
	_, err = bucket.PutString(ctx, progressKey, strconv.FormatInt(count+1, 10))
	return err
}
