package e2e

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

func TestARestartForgetsNothingAndTheDiskHoldsNoToken(t *testing.T) {
	t.Parallel()
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		config := stack.Config{Data: t.TempDir(), Database: source.URL}
		server, d := start(t, config)
		if _, err := stack.Start(t.Context(), config); !errors.Is(err, stack.ErrInUse) {
			t.Fatalf("a second start on the folder gave %v", err)
		}
		counted, revoked, asking := d.issue("desk", oneBook+`,"uses":2`), d.issue("desk", oneBook), d.issue("cashier", refunds)
		unsettled, pending := d.expect(writv1.ReasonOK, counted, "get_book", bookOne), d.ask(asking, "refund_fine", fiveEuro)
		do(d, d.App(), api.TicketRevoke, `"cap_id":%q`, revoked.CapID)
		credential, scope := d.Token(writv1.RoleApp, "web"), d.Scope
		server.Close()

		err := filepath.WalkDir(config.Data, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			if info, _ := entry.Info(); runtime.GOOS != "windows" && info.Mode()&0o077 != 0 {
				t.Errorf("%s has the mode %s", path, info.Mode())
			}
			text, err := os.ReadFile(path)
			for _, token := range []writv1.Token{credential, counted.CapToken} {
				if bytes.Contains(text, []byte(token.Reveal())) {
					t.Errorf("%s holds a token", path)
				}
			}
			return err
		})
		equal(d, "the error", err, nil)

		server, _ = start(t, config)
		d.Writ = writtest.Attach(t, server.HTTPURL, server.NATSURL, server.AdminToken, nil)
		d.Scope = scope
		d.expect(writv1.ReasonRevoked, revoked, "get_book", bookOne)
		d.expect(writv1.ReasonOK, counted, "get_book", bookOne)
		d.expect(writv1.ReasonExhausted, counted, "get_book", bookOne)
		d.settle(unsettled, writv1.OutcomeSucceeded)
		do(d, d.Connect(credential), api.ApprovalApprove, byAnn, pending)
		d.expect(writv1.ReasonOK, asking, "refund_fine", fiveEuro)
		equal(d, "the decisions in the log", len(d.Events(6, &writv1.AuditQueryRequest{Kind: writv1.EventDecision})), 6)
	})
}
