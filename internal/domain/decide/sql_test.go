package decide_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/decide"
	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/ledger"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

const sqlCatalog = `
resources: {table: id, db: id}
actions:
  sql.select: {}
  sql.insert: {}
  sql.update: {}
  sql.delete: {risk: high, approvers: ['approver.id == "dba"']}
agents:
  nurse: {may_call: [sql.select, sql.insert, sql.update, sql.delete]}
tools:
  run_sql:
    sql: {argument: query, functions: [soundex], shared: [drugs]}
    resources: ["db:{db?}"]
    params: {required: [query], properties: {query: {type: string}, db: {type: string}}}
  list_charts: {action: sql.select}
rules:`

const ownWard = `
  - {id: ward, effect: allow, actions: [sql.select, sql.insert, sql.update, sql.delete], constrain: {query: {rows: {ward: user.ward}}}, hint: Stay in your ward.}`

func sqlWorld(t *testing.T, rules string) *world {
	t.Helper()
	w := newWorld(t, allowAll)
	var err error
	if w.bundle, err = policy.Load(map[string]string{"sql.yaml": sqlCatalog + rules}); err != nil {
		t.Fatal(err)
	}
	w.ticket.Grants = []*writv1.Grant{
		{Actions: []writv1.Action{"sql.select"}, Resources: []writv1.Pattern{"table:*", "db:main"}},
		{Actions: []writv1.Action{"sql.update", "sql.ddl"}, Resources: []writv1.Pattern{"table:charts"}},
		{Actions: []writv1.Action{"sql.delete"}, Ask: []writv1.Pattern{"table:charts"}},
	}
	return w
}

func query(sql string) string { return jsonvalue.Encode(jsonvalue.Object{"query": sql}).String() }

func (w *world) expectSQL(want writv1.Reason, sql string) decide.Verdict {
	w.tb.Helper()
	return w.expect(want, "run_sql", query(sql))
}

func TestAStatementDecidesItsActionsAndResources(t *testing.T) {
	w := sqlWorld(t, ownWard)
	for sql, want := range map[string]writv1.Reason{
		`SELECT 1`:                         writv1.ReasonOK,
		`SELECT soundex(name) FROM charts`: writv1.ReasonOK,
		`TABLE pg_stats`:                   writv1.ReasonResourceDenied,
		`UPDATE staff SET x = 1 FROM charts WHERE id = 1`:             writv1.ReasonResourceDenied,
		`WITH u AS (UPDATE staff SET x = 1 WHERE id = 1) SELECT 1`:    writv1.ReasonResourceDenied,
		`WITH i AS (INSERT INTO charts (id) VALUES (1)) TABLE charts`: writv1.ReasonActionDenied,
		`DROP TABLE charts`: writv1.ReasonActionDenied,
		`WITH d AS (DELETE FROM charts WHERE id = 1) SELECT 1`: writv1.ReasonApprovalRequired,
		`UPDATE charts SET x = 1`:                              writv1.ReasonInvalidParams,
		`SELECT 1; DROP TABLE charts`:                          writv1.ReasonInvalidParams,
		`SELECT pg_sleep(1)`:                                   writv1.ReasonInvalidParams,
		`UPDATE charts SET ward = 'west' WHERE id = 1`:         writv1.ReasonPolicyDenied,
	} {
		w.expectSQL(want, sql)
	}
	v := w.expectSQL(writv1.ReasonOK, `UPDATE charts SET x = 1 FROM staff WHERE id = 1 RETURNING x`)
	if v.Action != "sql.update" || !slices.Equal(v.Resources, []writv1.Resource{"table:charts", "table:staff"}) {
		t.Errorf("got %s on %v", v.Action, v.Resources)
	}
	w.expect(writv1.ReasonOK, "run_sql", `{"query":"TABLE charts","db":"main"}`)
	w.expect(writv1.ReasonResourceDenied, "run_sql", `{"query":"UPDATE charts SET x = 1 WHERE id = 1","db":"main"}`)
	w.expect(writv1.ReasonInvalidParams, "run_sql", `{}`)

	w.ticket.Grants = w.ticket.Grants[1:]
	w.expectSQL(writv1.ReasonOK, `UPDATE charts SET x = 1 WHERE id = 1`)
	w.expectSQL(writv1.ReasonActionDenied, `UPDATE charts SET x = 1 WHERE id = 1 RETURNING *`)
	w.expectSQL(writv1.ReasonInvalidParams, `nonsense`)
	w.ticket.Grants = nil
	w.expectSQL(writv1.ReasonActionDenied, `nonsense`)
}

func TestEachActionOfAStatementNeedsAnAllowRule(t *testing.T) {
	w := sqlWorld(t, `
  - {id: read, effect: allow, actions: [sql.select]}`)
	w.runs(query(`TABLE  charts -- as sent`), "run_sql", query(`TABLE  charts -- as sent`))
	w.expectSQL(writv1.ReasonPolicyDenied, `WITH u AS (UPDATE charts SET x = 1 WHERE id = 1) SELECT 1`)

	w = sqlWorld(t, `
  - {id: write, effect: allow, actions: [sql.update]}`)
	w.expectSQL(writv1.ReasonPolicyDenied, `UPDATE charts SET x = (TABLE staff) WHERE id = 1`)

	w = sqlWorld(t, ownWard+`
  - {id: no-staff, effect: deny, actions: [sql.select], when: ['"table:staff" in resources']}`)
	w.expectSQL(writv1.ReasonPolicyDenied, `UPDATE charts SET x = (TABLE public.staff) WHERE id = 1`)
}

func TestRowsConfineTheStatement(t *testing.T) {
	w := sqlWorld(t, ownWard)
	w.runs(query(`SELECT * FROM charts JOIN (SELECT) writ_rows_1 ON charts.ward = 'east', drugs`), "run_sql", query(`SELECT * FROM charts, drugs`))
	if v := w.expectSQL(writv1.ReasonPolicyDenied, `UPDATE charts SET ward = 'west' WHERE id = 1`); v.Hint != "Stay in your ward." {
		t.Errorf("the hint is %q", v.Hint)
	}
	w.expect(writv1.ReasonPolicyDenied, "list_charts", `{}`)

	const update = `UPDATE charts SET x = 1 WHERE id = 1`
	for ward, want := range map[string]string{
		`"o'x"`: `charts.ward = 'o''x'`, `9007199254740993`: `charts.ward = '9007199254740993'`, `["b","a"]`: `charts.ward IN ('a', 'b')`,
		`[]`: `false`, `null`: "", `{}`: "", `[null]`: "", `"\u0000"`: "",
	} {
		w.thread.User = writv1.JSON(`{"id":"ada","ward":` + ward + `}`)
		if want != "" {
			want = query(strings.Replace(update, "WHERE", "WHERE "+want+" AND", 1))
		}
		w.runs(want, "run_sql", query(update))
	}
	w.thread.User = writv1.JSON(`{"id":"ada"}`)
	w.runs("", "run_sql", query(update))
}

func TestTheRowsOfAllMatchingRulesApply(t *testing.T) {
	const rules = `
  - {id: any, effect: allow, actions: [sql.select, sql.update]}
  - {id: read, effect: allow, actions: [sql.select], constrain: {query: {rows: {ward: user.ward}}}}
  - {id: write, effect: allow, actions: [sql.update], constrain: {query: {max_length: 60, rows: {ward: '["east", "north"]', open: "true"}}}}`
	w := sqlWorld(t, rules)
	sent := query(`UPDATE charts SET x = 1 WHERE id = 1 RETURNING x`)
	w.runs(query(`UPDATE charts SET x = 1 WHERE charts.open = 'true' AND charts.ward = 'east' AND id = 1 RETURNING x`), "run_sql", sent)
	w.thread.User = writv1.JSON(`{"id":"ada","ward":"west"}`)
	w.runs("", "run_sql", sent)
}

func TestOnlyTheApproversOfAStatementsActionsMustAgree(t *testing.T) {
	w := sqlWorld(t, ownWard+`
  - {id: ask, effect: confirm, actions: [sql.update]}`)
	for sql, want := range map[string]bool{
		`UPDATE charts SET x = 1 WHERE id = 1`:                                             true,
		`WITH d AS (DELETE FROM charts WHERE id = 2) UPDATE charts SET x = 1 WHERE id = 1`: false,
	} {
		question := w.expectSQL(writv1.ReasonApprovalRequired, sql).Question
		approval := question.Approval
		if !strings.Contains(approval.Params.String(), "ward = 'east'") {
			t.Errorf("the approver would see %s", approval.Params)
		}
		if ledger.Consent(w.bundle, &writv1.ApprovalRecord{Approval: approval, Needs: question.Needs}).Admits(w.thread, approval, w.thread.User, monday) != want {
			t.Errorf("%s: the user may approve: want %v", sql, want)
		}
	}
}

func TestASQLToolIsListedIfAnyOfItsActionsIsHeld(t *testing.T) {
	w := sqlWorld(t, ownWard)
	tool := w.bundle.Tool("run_sql")
	if !w.bundle.Callable(tool, "nurse", w.ticket.Grants[1:2], "") || w.bundle.Callable(tool, "nurse", nil, "") {
		t.Error("it must be listed with sql.update alone, and not without a grant")
	}
}

func TestMistakesInSQLPolicyFailTheLoad(t *testing.T) {
	for _, c := range [][3]string{
		{"table: id", "table: text", "table: id"},
		{"argument: query", "argument: qurey", `no argument "qurey"`},
		{"query: {type: string}", "query: {type: array}", "one string"},
		{"    sql: {", "    action: sql.select\n    sql: {", "has no action"},
		{"sql.", "db.", "declare the actions"},
		{"rows: {ward: user.ward}", "rows: {}", "rows needs a column"},
		{"user.ward", "params.ward", `argument "ward"`},
		{"constrain: {query:", "constrain: {db:", "rows needs a statement"},
		{"rows: {ward: user.ward}", "max_length: 9, over: clamp", "only rows may change"},
		{"rows: {ward: user.ward}", "prefix: x", "only rows may change"},
	} {
		_, err := policy.Load(map[string]string{"sql.yaml": strings.ReplaceAll(sqlCatalog+ownWard, c[0], c[1])})
		if err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want an error about %s", c[1], err, c[2])
		}
	}
}
