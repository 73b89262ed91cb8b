package sql_test

import (
	"context"
	"os"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

type request struct {
	Query string `json:"query"`
}

func TestAnAgentReachesOnlyItsUsersRows(t *testing.T) {
	db, err := pgx.Connect(t.Context(), pgtest.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close(t.Context())
	if _, err := db.Exec(t.Context(), `CREATE TABLE orders (id int, department text);
		INSERT INTO orders VALUES (1, 'sales'), (2, 'hr'), (3, 'sales')`); err != nil {
		t.Fatal(err)
	}
	run := func(ctx context.Context, _ client.Allowed, r request) ([]int, error) {
		rows, _ := db.Query(ctx, r.Query)
		return pgx.CollectRows(rows, pgx.RowTo[int])
	}

	w := writtest.Start(t, os.DirFS("policy"))
	w.Serve(client.NewTool("run_sql", run))
	user := client.Object{"id": "kim", "department": "sales"}
	ticket := w.Issue(user, client.Terms{Agent: "analyst", Grants: client.Grants{
		client.Allow("sql.select", "table:orders"), client.Allow("sql.update", "table:orders"), client.Ask("sql.delete", "table:orders"),
	}})
	call := func(sql string, want writv1.Reason) *writv1.CallReply {
		t.Helper()
		reply, err := w.Agent("analyst").Call(t.Context(), ticket, client.Call{Tool: "run_sql", Params: request{sql}})
		if err != nil || reply.Reason != want {
			t.Fatalf("%s: got %v, %v, want %s", sql, reply, err, want)
		}
		return reply
	}

	if ids, err := client.Result[[]int](call(`SELECT id FROM orders ORDER BY id`, writv1.ReasonOK)); !slices.Equal(ids, []int{1, 3}) {
		t.Errorf("read %v, %v", ids, err)
	}
	call(`SELECT id FROM orders WHERE id IN (SELECT id FROM salaries)`, writv1.ReasonResourceDenied)
	call(`UPDATE orders SET department = 'hr' WHERE id = 1`, writv1.ReasonPolicyDenied)
	call(`DELETE FROM orders`, writv1.ReasonInvalidParams)
	call(`DROP TABLE orders`, writv1.ReasonActionDenied)

	const deletion = `DELETE FROM orders WHERE id < 3`
	if _, err := w.App().Approve(t.Context(), call(deletion, writv1.ReasonApprovalRequired).ApprovalID, user); err != nil {
		t.Fatal(err)
	}
	call(deletion, writv1.ReasonOK)
	if ids, err := run(t.Context(), client.Allowed{}, request{`SELECT id FROM orders ORDER BY id`}); !slices.Equal(ids, []int{2, 3}) {
		t.Errorf("%v are left, %v", ids, err)
	}
}
