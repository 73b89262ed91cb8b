package stack_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/writ/writ/internal/server/preflight"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
	"github.com/writ/writ/services/issuer"
)

func TestARestoreBringsBackNoAuthority(t *testing.T) {
	data, backup := t.TempDir(), filepath.Join(t.TempDir(), "backup.zip")
	before := up(t, stack.Config{Data: data})
	call := before.order(client.Uses(1))
	app := do(before, api.CredentialCreate, &writv1.CredentialCreateRequest{Role: writv1.RoleApp, Name: "app"})
	before.logged(&writv1.AuditQueryRequest{Kind: writv1.EventCredentialCreated}, 1)
	_, keys := get(before.HTTPURL + api.KeySetPath("default/dev"))
	must(stack.Backup(t.Context(), data, backup))
	before.expect(call, writv1.ReasonOK)
	do(before, api.CredentialRevoke, &writv1.CredentialRevokeRequest{CredentialID: app.CredentialID})

	for keep, want := range map[bool]struct {
		taken issuer.Recovered
		err   error
	}{false: {issuer.Recovered{Threads: 1, Credentials: 1}, writv1.Unauthenticated}, true: {issuer.Recovered{Threads: 1}, nil}} {
		restored := t.TempDir()
		if _, taken, err := stack.Restore(t.Context(), backup, restored, keep); err != nil || taken != want.taken {
			t.Fatalf("restoring took %+v (%v)", taken, err)
		}
		after := up(t, stack.Config{Data: restored})
		after.expect(call, writv1.ReasonRevoked)
		after.expect(after.order(nil), writv1.ReasonOK)
		if _, err := must(client.Connect(after.HTTPURL, app.Token)).OpenThread(t.Context(), client.Task{User: client.Object{"id": "kim"}}); !errors.Is(err, want.err) {
			t.Errorf("with keep %v the old credential gets %v", keep, err)
		}
		if _, now := get(after.HTTPURL + api.KeySetPath("default/dev")); now == keys || after.AdminToken == before.AdminToken {
			t.Error("the signing key or the admin token came back")
		}
		after.logged(&writv1.AuditQueryRequest{CapID: call.CapID, Kind: writv1.EventTicketIssued}, 1)
		if ended := after.logged(&writv1.AuditQueryRequest{Kind: writv1.EventThreadEnded}, 1); !strings.Contains(ended[0].Detail, "restored") {
			t.Errorf("the log says %v", ended)
		}
	}
}

func TestABackupOfAStoppedServerHoldsItsLastDecisions(t *testing.T) {
	data, restored, backup := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "backup.zip")
	before := up(t, stack.Config{Data: data})
	call := before.order(nil)
	for range 20 {
		before.expect(call, writv1.ReasonOK)
	}
	before.Close()
	must(stack.Backup(t.Context(), data, backup))
	if _, _, err := stack.Restore(t.Context(), backup, restored, false); err != nil {
		t.Fatal(err)
	}
	for _, path := range must(filepath.Glob(filepath.Join(restored, "*"))) {
		if mode := must(os.Stat(path)).Mode(); mode.Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %s", path, mode)
		}
	}
	if events := up(t, stack.Config{Data: restored}).logged(&writv1.AuditQueryRequest{Kind: writv1.EventDecision}, 20); len(events) != 20 {
		t.Errorf("the log has %d decisions", len(events))
	}

	if _, err := stack.Backup(t.Context(), data, backup); err == nil {
		t.Error("a backup replaced a file")
	}
	if _, _, err := stack.Restore(t.Context(), backup, data, false); err == nil {
		t.Error("a restore replaced a data folder")
	}
	whole := must(os.ReadFile(backup))
	flipped := append([]byte{}, whole...)
	flipped[len(whole)/3] ^= 1
	for name, damaged := range map[string][]byte{"cut short": whole[:len(whole)/2], "with a flipped bit": flipped} {
		target := t.TempDir()
		_ = os.WriteFile(backup, damaged, 0o600)
		_, _, err := stack.Restore(t.Context(), backup, target, false)
		if left, _ := filepath.Glob(filepath.Join(target, "*.db")); err == nil || left != nil {
			t.Errorf("a backup %s gave %v and left %v", name, err, left)
		}
	}
}

func TestABackupOfARunningServerHoldsWhatIsStillInTheJournal(t *testing.T) {
	data, restored, backup := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "backup.zip")
	before := up(t, stack.Config{Data: data})
	call := before.order(nil)
	log := must(sql.Open("sqlite", "file:"+filepath.Join(data, "audit.db")+"?_txlock=immediate&_pragma=busy_timeout(60000)"))
	defer log.Close()
	lock := must(log.BeginTx(t.Context(), nil))
	for range 20 {
		before.expect(call, writv1.ReasonOK)
	}
	must(stack.Backup(t.Context(), data, backup))
	_ = lock.Rollback()
	if _, _, err := stack.Restore(t.Context(), backup, restored, false); err != nil {
		t.Fatal(err)
	}
	up(t, stack.Config{Data: restored}).logged(&writv1.AuditQueryRequest{Kind: writv1.EventDecision}, 20)
}

func TestADatabaseThatWentBackIsRefusedUntilItIsRecovered(t *testing.T) {
	config := stack.Config{Data: t.TempDir(), Database: pgtest.Database(t), Monitor: "127.0.0.1:0"}
	before := up(t, config)
	call := before.order(client.Uses(1))
	db := must(pgx.Connect(t.Context(), config.Database))
	defer db.Close(t.Context())
	eventually(t, "the running issuer notices", func() bool {
		_, _ = db.Exec(t.Context(), `UPDATE issuer_progress SET count = 0`) // What an old backup holds.
		_, body := get(before.MonitorURL + "/readyz")
		return strings.Contains(body, "ledger")
	})
	eventually(t, "it stops serving", func() bool {
		_, err := client.Do(t.Context(), before.admin, api.TicketCheck, &writv1.TicketRequest{CapID: call.CapID})
		return errors.Is(err, writv1.Unavailable)
	})
	before.Close()
	if _, err := stack.Start(t.Context(), config); !errors.Is(err, preflight.ErrUnsafe) {
		t.Fatalf("starting gave %v", err)
	}
	must(stack.Recover(t.Context(), config, false))
	up(t, config).expect(call, writv1.ReasonRevoked)
}

func TestRecoveryNeedsADatabaseThatHoldsALedger(t *testing.T) {
	config := stack.Config{Database: pgtest.Database(t)}
	t.Chdir(t.TempDir())
	for _, config := range []stack.Config{{}, config} {
		if taken, err := stack.Recover(t.Context(), config, false); err == nil {
			t.Errorf("recovering %q reported %+v", config.Database, taken)
		}
	}
	if left := must(os.ReadDir(".")); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}
