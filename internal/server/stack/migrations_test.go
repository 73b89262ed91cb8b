package stack_test

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// CockroachDB commits before DDL, so a migration that is cut short leaves its first statements and no version.
func TestEveryMigrationCanRunAgain(t *testing.T) {
	files := must(filepath.Glob("../../../services/*/migrations/*.sql"))
	address := pgtest.Database(t)
	conn := must(pgx.Connect(t.Context(), address))
	defer conn.Close(t.Context())
	services := map[string]string{}
	for _, file := range files {
		for range 2 {
			if _, err := conn.Exec(t.Context(), string(must(os.ReadFile(file)))); err != nil {
				t.Fatalf("%s: %v", file, err)
			}
		}
		services[filepath.Base(filepath.Dir(filepath.Dir(file)))] = filepath.Dir(file)
	}
	for service, dir := range services {
		must(sqldb.Open(t.Context(), sqldb.Source{URL: address}, service, os.DirFS(dir))).Close()
	}
	if len(services) < 3 {
		t.Fatalf("only the migrations of %v were found", services)
	}
}

func TestWritRunsThroughPgBouncersSessionPooling(t *testing.T) {
	database := must(url.Parse(pgtest.Database(t)))
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("this test needs pgbouncer")
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	port := listener.Addr().(*net.TCPAddr).Port
	_ = listener.Close()
	password, _ := database.User.Password()
	settings := fmt.Sprintf("[databases]\nwrit = host=%s port=%s dbname=%s user=%s", database.Hostname(), database.Port(), strings.TrimPrefix(database.Path, "/"), database.User.Username())
	if password != "" {
		settings += " password=" + password
	}
	settings += fmt.Sprintf("\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\nauth_type = any\npool_mode = session\ndefault_pool_size = 60\n", port)
	if os.Geteuid() == 0 {
		settings += "user = nobody\n"
	}
	file := filepath.Join(t.TempDir(), "pgbouncer.ini")
	if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	bouncer := exec.Command(program, "--quiet", file)
	if err := bouncer.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = bouncer.Process.Kill()
		_ = bouncer.Wait()
	})
	pooled := fmt.Sprintf("postgres://writ@127.0.0.1:%d/writ?sslmode=disable", port)
	eventually(t, "PgBouncer listens", func() bool {
		conn, err := pgx.Connect(t.Context(), pooled)
		return err == nil && conn.Close(t.Context()) == nil
	})
	d := up(t, stack.Config{Database: pooled})
	call := d.order(client.Uses(1))
	d.expect(call, writv1.ReasonOK)
	d.expect(call, writv1.ReasonExhausted)
}
