package sqldb

import (
	"context"
	"os"
)

// Snapshot copies a SQLite file, which may be in use, to a new one. The copy holds every commit that had returned.
func Snapshot(ctx context.Context, from, to string) error {
	if _, err := os.Stat(from); err != nil { // Opening would make an empty one.
		return err
	}
	db := &DB{}
	if err := db.openSQLite(from, false); err != nil {
		return err
	}
	defer db.Close()
	_, err := db.handle.ExecContext(ctx, "VACUUM INTO $1", to)
	return err
}
