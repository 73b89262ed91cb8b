package sqlguard_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/sqlguard"
)

// failing holds conditions that read no column, and fail only once they are reached.
var failing = []string{
	`(SELECT true UNION ALL SELECT true)`,
	`1 / (random() * 0)::int = 1`,
	`EXISTS (SELECT FROM generate_series(1, 2, 0))`,
	`1 IN (SELECT 1 LIMIT (SELECT -1))`,
	`(floor(random())::text || 'x')::int > 0`,
	`EXISTS (WITH f AS MATERIALIZED (SELECT 1 / (random() * 0)::int) SELECT FROM f)`,
	`now() + interval '290000 years' * (2 + random()) > now()`,
	`EXISTS (SELECT FROM (SELECT ROW('{}'::json, random()) AS r OFFSET 0) d WHERE r = r)`,
}

// outcome is what the caller sees of a statement: its rows or its error.
func (db database) outcome(prelude, sql string) string {
	seen, err := db.run("NONE", prelude+"; SELECT 'begins';"+sql)
	if err != nil {
		return "error: " + err.Error()
	}
	_, seen, _ = strings.Cut(seen, "begins")
	seen, _, _ = strings.Cut(seen, "RESET")
	return seen
}

// independent runs a confined statement with the hidden rows and without them, and then compares it with row-level
// security. Which of the visible rows a failing part meets is the planner's choice, so there only results are compared.
func (db database) independent(settings, original string) error {
	confined, err := db.confine(original)
	if err != nil {
		return fmt.Errorf("%s\nis refused: %w", original, err)
	}
	hidden := "(department IN ($$" + strings.Join(db.rows[0].Values, "$$,$$") + "$$)) IS NOT TRUE"
	remove := fmt.Sprintf("; DELETE FROM orders WHERE %s; DELETE FROM customers WHERE %[1]s; DELETE FROM other.orders WHERE %[1]s", hidden)
	with, without := db.outcome(settings, confined), db.outcome(settings+remove, confined)
	if with != without {
		return fmt.Errorf("%s\nbecame %s\nwith the hidden rows: %s\nwithout: %s", original, confined, with, without)
	}
	_, refused := db.run("sqlguard_agent", original)
	if !strings.HasPrefix(with, "error") && refused == nil {
		return db.compare(original)
	}
	if refused == nil && (strings.Contains(with, "SQLSTATE 42") || strings.Contains(with, "SQLSTATE 0A")) && !strings.Contains(with, "json") {
		return fmt.Errorf("%s\nbecame %s\nwhich PostgreSQL rejects: %s", original, confined, with)
	}
	return nil
}

var plans = []string{"SET LOCAL jit = off", "SET LOCAL jit = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL enable_seqscan = off"}

func TestNoErrorDependsOnAHiddenRow(t *testing.T) {
	db := open(t, several)
	const probe = `o.note NOT LIKE 'sec%%' OR o.note IS NULL OR %s`
	for _, form := range []string{
		`SELECT 1 FROM orders o WHERE ` + probe,
		`SELECT 1 FROM orders o WHERE o.note LIKE 'sec%%' AND (o.id IS NULL OR %s)`,
		`SELECT 1 FROM (SELECT * FROM orders) o WHERE ` + probe,
		`SELECT 1 FROM (SELECT ` + probe + ` AS x FROM orders o) s WHERE x`,
		`WITH o AS NOT MATERIALIZED (TABLE orders) SELECT 1 FROM o WHERE ` + probe,
		`SELECT o.note FROM orders o GROUP BY o.note HAVING ` + probe,
		`SELECT o.id, o.note FROM orders o WHERE ` + probe + ` GROUP BY o.id`,
		`SELECT 1 FROM customers c LEFT JOIN orders o ON o.id = c.id + 2 WHERE o.id > 0 AND (` + probe + `)`,
		`SELECT 1 FROM customers c LEFT JOIN orders o ON o.customer = c.id AND (` + probe + `)`,
		`SELECT 1 FROM (orders JOIN (SELECT 1 AS one) s ON true) o WHERE ` + probe,
		`SELECT 1 FROM orders o WHERE EXISTS (SELECT FROM customers c WHERE c.id = o.customer AND (` + probe + `))`,
		`SELECT 1 FROM orders o, LATERAL (SELECT WHERE ` + probe + `) l`,
		`SELECT c.id FROM customers c JOIN orders o ON o.id = c.customer AND o.note LIKE 'sec%%' AND o.amount = (c.id > 9 OR %s)::int GROUP BY c.id`,
		`UPDATE orders o SET amount = 1 WHERE ` + probe,
		`DELETE FROM customers c USING orders o WHERE o.customer = c.id AND (` + probe + `)`,
	} {
		for i, part := range failing {
			if err := db.independent(plans[i%2], fmt.Sprintf(form, part)); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestGeneratedErrorsDoNotDependOnHiddenRows(t *testing.T) {
	db := open(t, several)
	rapid.Check(t, func(t *rapid.T) {
		w := &writer{T: t, failing: true}
		if err := db.independent(w.pick(plans...), w.statement()); err != nil {
			t.Fatal(err)
		}
	})
}

// The planner tries a condition on a column's commonest values, which are those of all rows.
func TestStatisticsDoNotLeakThroughErrors(t *testing.T) {
	db := open(t, sales)
	if _, err := db.conn.Exec(t.Context(), "ANALYZE"); err != nil {
		t.Fatal(err)
	}
	const behindOffset = `SELECT 1 FROM (SELECT * FROM orders WHERE department = 'sales' OFFSET 0) o WHERE note LIKE 'se%r\'`
	if _, err := db.run("NONE", behindOffset); err == nil {
		t.Error("a subquery alone does not leak, so this test would see nothing")
	}
	for _, sql := range []string{
		`SELECT 1 FROM orders WHERE note LIKE 'se%r\'`,
		`SELECT 1 FROM orders o(a, b) WHERE note LIKE 'se%r\'`,
		`SELECT 1 FROM (SELECT * FROM orders) o WHERE note LIKE 'se%r\'`,
	} {
		if err := db.compare(sql); err != nil {
			t.Error(err)
		}
	}
}

func TestComputedConditionsLeaveKeysAndSystemColumns(t *testing.T) {
	for _, rows := range []sqlguard.Rows{sales, several} {
		db := open(t, rows)
		for _, sql := range []string{
			`SELECT c.id, c.note, sum(o.amount) FROM customers c JOIN orders o ON o.customer = c.id WHERE 100 / o.amount > 1 GROUP BY c.id`,
			`SELECT c.id, c.note, sum(o.amount) FROM customers c LEFT JOIN orders o ON o.customer = c.id + 0 WHERE c.note::int > 0 GROUP BY c.id`,
			`SELECT o.id, o.note FROM customers c LEFT JOIN orders o ON o.customer = c.id WHERE coalesce(o.note::int, 1) > 0 GROUP BY o.id`,
			`SELECT id, note FROM orders WHERE lower(note) <> 'x' GROUP BY id HAVING sum(amount) > 1`,
			`SELECT public.orders.id, orders.ctid IS NULL FROM public.orders WHERE note::int > 0`,
			`SELECT count(*) FROM orders o FULL JOIN customers c ON o.note::int = c.note::int GROUP BY o.id`,
		} {
			if err := db.compare(sql); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestBuiltInOperatorsAndFunctionsWork(t *testing.T) {
	db := open(t, sales)
	for _, sql := range []string{
		`SELECT id, ts_rank(to_tsvector(note), 'a'::tsquery) FROM orders WHERE to_tsvector('english', note) @@ websearch_to_tsquery('1 or secret')`,
		`SELECT x.sku, x.n FROM orders, jsonb_to_recordset('[{"sku":"a","n":1}]') AS x(sku text, n int)`,
		`SELECT daterange('2020-01-01', '2021-01-01') -|- daterange('2021-01-01', NULL), lower_inc(int4range(id, 99)) FROM orders`,
		`SELECT jsonb_path_query(to_jsonb(o), '$.id') FROM orders o WHERE to_jsonb(o) @? '$.note'::jsonpath`,
		`SELECT '10.0.0.1'::inet <<= '10.0.0.0/8', point(id, 1) <-> point(0, 0) FROM orders`,
		`INSERT INTO orders (id, department) VALUES (20, 'sales'::text), (21, CAST('sales' AS varchar))`,
	} {
		if err := db.compare(sql); err != nil {
			t.Error(err)
		}
	}
	const nearest = `SELECT 1 FROM a ORDER BY v <=> $1::vector`
	if _, err := (&sqlguard.Guard{Operators: []string{"<=>"}, Types: []string{"vector"}}).Parse(nearest); err != nil {
		t.Error(err)
	}
}

func TestExplainNeedsWhatItsStatementDoesAndShowsNoEstimate(t *testing.T) {
	statement, err := new(sqlguard.Guard).Parse(`EXPLAIN (FORMAT json) DELETE FROM a WHERE id = 1`)
	if err != nil || statement.Action != sqlguard.Delete || accesses(statement) != "delete a" {
		t.Fatal(statement, err)
	}
	db := open(t, sales)
	for _, sql := range []string{`EXPLAIN SELECT * FROM orders WHERE note = 'secret'`, `EXPLAIN (COSTS, VERBOSE) TABLE orders`} {
		confined, err := db.confine(sql)
		if plan := db.outcome("", confined); err != nil || !strings.Contains(plan, "Scan") || strings.Contains(plan, "rows=") {
			t.Errorf("%s: %v\n%s", confined, err, plan)
		}
	}
}
