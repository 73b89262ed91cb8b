package preflight

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

func parseDatabase(address string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return nil, fmt.Errorf("the database's URL: %w", err)
	}
	return config, nil
}

// Database refuses a server that could lose a commit that it has acknowledged. It sees the settings as the
// services' sessions do, with those of the URL, the role and the database.
func Database(ctx context.Context, address string) error {
	config, err := parseDatabase(address)
	if err != nil {
		return err
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, `SELECT name FROM pg_catalog.pg_settings
		WHERE name IN ('fsync', 'full_page_writes', 'synchronous_commit') AND setting = 'off' ORDER BY name`) // CollectRows reports the error.
	off, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, name := range off {
		err = errors.Join(err, unsafef("the database has %s = off, so a crash could bring back spent uses and undo revocations: set it to on", name))
	}
	return err
}
