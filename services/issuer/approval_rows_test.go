package issuer_test

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func TestAnApprovalsRowLosesItsSecretsWhenItEnds(t *testing.T) {
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		c := newCluster(t, source, 1)
		c.limitPayments("calls: 1, window: 1h, over: confirm")
		ended, rejected := c.issue("ann", nil), c.issue("ann", nil)
		c.expect("ok", ended, "pay", `{}`)
		var db *sql.DB
		if source.URL == "" {
			db = openLedgerFile(t, source.Dir)
		} else {
			db = must(sql.Open("pgx", source.URL))
			defer db.Close()
		}
		stored := func(h held) (id writv1.ApprovalID, params string) {
			var record []byte
			if err := db.QueryRowContext(t.Context(), `SELECT id, record, params FROM issuer_approvals WHERE thread_id = $1`, string(h.thread)).Scan(&id, &record, &params); err != nil {
				t.Fatal(err)
			}
			if strings.Contains(string(record), "password") {
				t.Errorf("the record, which is read with its thread, has the arguments: %q", record)
			}
			return id, params
		}
		for _, h := range []held{ended, rejected} {
			c.expect("approval_required", h, "pay", `{"password":"hunter2"}`)
		}
		id, pending := stored(rejected)
		if !strings.Contains(pending, "hunter2") {
			t.Fatalf("a pending approval has %s", pending)
		}

		// One of these reads the arguments, and the other does not.
		must(bus.Call(t.Context(), c.bus, c.admin, api.ApprovalReject, &writv1.ApprovalRejectRequest{ApprovalID: id, Approver: writv1.JSON(`{"id":"ann"}`)}))
		must(bus.Call(t.Context(), c.bus, c.admin, api.ThreadEnd, &writv1.ThreadRequest{ThreadID: ended.thread}))
		for _, h := range []held{ended, rejected} {
			if _, params := stored(h); params != `{"password":"[masked]"}` {
				t.Errorf("an approval that has ended keeps %s", params)
			}
		}
	})
}
