package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/writ/writ/internal/platform/sqldb"
)

// shared is the one server of a test binary.
var shared struct {
	once   sync.Once
	server *Server
	err    error
}

// Main runs a package's tests and then stops the server that Database started. Call it from TestMain.
func Main(m *testing.M) int {
	defer func() {
		if shared.server != nil {
			shared.server.Close()
		}
	}()
	return m.Run()
}

// Database gives the URL of a new, empty database, on the server that WRIT_TEST_DATABASE_URL names or else on
// a throw-away one. Without PostgreSQL the test is skipped, except in CI. The package must use Main.
func Database(t testing.TB) string {
	t.Helper()
	address := os.Getenv("WRIT_TEST_DATABASE_URL")
	if address == "" {
		shared.once.Do(func() { shared.server, shared.err = Start("max_connections=300") })
		if errors.Is(shared.err, ErrMissing) && os.Getenv("CI") == "" {
			t.Skip(shared.err)
		}
		if shared.err != nil {
			t.Fatal(shared.err)
		}
		address = shared.server.URL
	}
	name := "writ_test_" + strings.ToLower(rand.Text())
	if err := execute(address, "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	if shared.server == nil {
		t.Cleanup(func() { _ = execute(address, "DROP DATABASE "+name) })
	}
	parsed, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	parsed.Path = name
	return parsed.String()
}

func execute(address, statement string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

// EachEngine runs a test on SQLite and on PostgreSQL.
func EachEngine(t *testing.T, test func(*testing.T, sqldb.Source)) {
	t.Run("sqlite", func(t *testing.T) { test(t, sqldb.Source{Dir: t.TempDir()}) })
	t.Run("postgres", func(t *testing.T) { test(t, sqldb.Source{URL: Database(t)}) })
}
