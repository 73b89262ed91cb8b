package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
)

// Follow throws the server's data away and makes it a standby. Once it has returned, the primary answers no commit
// that the standby lacks.
func (s *Server) Follow(primary *Server) error {
	s.Crash()
	if err := errors.Join(os.RemoveAll(s.dir), os.Mkdir(s.dir, 0o700)); err != nil {
		return err
	}
	backup, err := s.command("pg_basebackup", "-D", s.dir, "-d", primary.URL, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	if err != nil {
		return err
	}
	if output, err := backup.CombinedOutput(); err != nil {
		return fmt.Errorf("pg_basebackup: %w: %s", err, output)
	}
	if err := errors.Join(s.Restart(), primary.waitForStandbys("*")); err != nil {
		return err
	}
	return primary.await(`SELECT EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming')`)
}

// Promote makes a standby a primary that has no standby of its own.
func (s *Server) Promote() error {
	if err := s.waitForStandbys(""); err != nil {
		return err
	}
	return s.await(`SELECT pg_promote()`)
}

// waitForStandbys sets which standbys a commit waits for.
func (s *Server) waitForStandbys(names string) error {
	return errors.Join(execute(s.URL, "ALTER SYSTEM SET synchronous_standby_names = '"+names+"'"), execute(s.URL, "SELECT pg_reload_conf()"))
}

// await repeats a query until it gives true.
func (s *Server) await(query string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.URL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for ; ; time.Sleep(20 * time.Millisecond) {
		var holds bool
		if err := conn.QueryRow(ctx, query).Scan(&holds); err != nil || holds {
			return err
		}
	}
}
