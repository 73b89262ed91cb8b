package sqlguard_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/writ/writ/internal/domain/sqlguard"
	"github.com/writ/writ/internal/testing/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

var (
	sales = sqlguard.Rows{{Column: "department", Values: []string{"sales"}}}
	// A long list costs more than the statement's own conditions, so the planner would test it last.
	several = sqlguard.Rows{{Column: "department", Values: []string{"sales", `o'\`, "c", "d", "e", "f", "g", "h"}}}
)

// Hidden rows have notes that are no numbers and amounts of zero, so an expression that meets one can fail.
const schema = `
	CREATE TABLE orders (id int PRIMARY KEY, department text, customer int, amount int, note text);
	INSERT INTO orders VALUES (1,'sales',1,10,'1'), (2,'sales',3,20,'2'), (3,'hr',1,0,'secret'), (4,'hr',3,0,'sales'),
		(5,NULL,2,0,'secret'), (6,'sales',NULL,10,NULL), (7,E'o''\\',2,5,'7');
	CREATE TABLE customers (LIKE orders INCLUDING ALL);
	INSERT INTO customers VALUES (1,'sales',2,10,'1'), (2,'sales',4,30,'3'), (3,'hr',1,0,'secret'), (4,'hr',2,0,'secret');
	CREATE SCHEMA other;
	CREATE TABLE other.orders AS TABLE customers;
	CREATE TABLE plain AS SELECT 1 AS n;
	DO $$ BEGIN CREATE ROLE sqlguard_agent; EXCEPTION WHEN duplicate_object THEN END $$;
	GRANT USAGE ON SCHEMA other TO sqlguard_agent;
	GRANT ALL ON orders, customers, other.orders TO sqlguard_agent;`

type database struct {
	conn *pgx.Conn
	rows sqlguard.Rows
}

func open(t *testing.T, rows sqlguard.Rows) database {
	conn, err := pgx.Connect(t.Context(), pgtest.Database(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	setup := schema
	for _, table := range []string{"orders", "customers", "other.orders"} {
		setup += fmt.Sprintf(`ALTER TABLE %s ENABLE ROW LEVEL SECURITY, SET (autovacuum_enabled = off);
			CREATE POLICY own ON %[1]s USING (department IN ($$%s$$));`,
			table, strings.Join(rows[0].Values, "$$,$$"))
	}
	if _, err := conn.Exec(t.Context(), setup); err != nil {
		t.Fatal(err)
	}
	return database{conn, rows}
}

// run gives all that a statement returns and all that the tables hold afterwards, and then undoes it.
func (db database) run(role, sql string) (string, error) {
	ctx, conn := context.Background(), db.conn.PgConn()
	results, err := conn.Exec(ctx, "BEGIN; SET LOCAL ROLE "+role+";"+sql+"\n; RESET ROLE; TABLE orders; TABLE customers; TABLE other.orders").ReadAll()
	if _, err := conn.Exec(ctx, "ROLLBACK").ReadAll(); err != nil {
		return "", err
	}
	var out strings.Builder
	for _, result := range results {
		var lines []string
		for _, row := range result.Rows {
			lines = append(lines, fmt.Sprintf("%q", row))
		}
		slices.Sort(lines)
		for _, column := range result.FieldDescriptions {
			out.WriteString(column.Name + " ")
		}
		fmt.Fprintln(&out, result.CommandTag, lines)
	}
	return out.String(), err
}

func (db database) confine(sql string) (string, error) {
	statement, err := new(sqlguard.Guard).Parse(sql)
	if err != nil {
		return "", err
	}
	return text(statement.Confine(db.rows))
}

// compare runs the original under row-level security, and the rewritten statement as the owner, who is exempt.
func (db database) compare(original string) error {
	want, err := db.run("sqlguard_agent", original)
	if err != nil {
		return fmt.Errorf("%s\nfails under row-level security: %w", original, err)
	}
	confined, err := db.confine(original)
	if err != nil {
		return fmt.Errorf("%s\nis refused: %w", original, err)
	}
	if got, err := db.run("NONE", confined); err != nil || got != want {
		return fmt.Errorf("%s\nbecame %s\ngot %w\n%swant\n%s", original, confined, err, got, want)
	}
	return nil
}

var leaky = []string{
	`SELECT id FROM orders WHERE note::int > 0`,
	`SELECT id FROM orders WHERE 100 / amount > 1`,
	`SELECT * FROM (SELECT 100 / amount AS x FROM orders) s WHERE x > 1`,
	`WITH s AS (SELECT note::int AS x FROM orders) SELECT * FROM s WHERE x > 1`,
	`SELECT note FROM orders GROUP BY note HAVING note::int > 1`,
	`SELECT id FROM orders WHERE note LIKE 'se\'`,
	`SELECT (SELECT count(*) FROM customers WHERE note::int > 0)`,
	`UPDATE orders SET amount = 1 WHERE note::int > 1`,
	`DELETE FROM orders WHERE id > 0 AND 100 / amount > 5`,
}

var tricky = []string{
	`TABLE orders`,
	`SELECT * FROM ONLY orders WHERE department = 'hr' OR true -- comment`,
	`SELECT * FROM orders o(department, d, customer, amount, x)`,
	`SELECT * FROM orders o(a, b, c, d, department) WHERE department = 'sales' OR a < 9`,
	`SELECT * FROM orders AS customers, customers AS orders`,
	`SELECT * FROM orders writ_rows, other.orders "Mixed ""Case"`,
	`SELECT * FROM public.orders, other.orders`,
	`SELECT public.orders.id, orders, orders.ctid IS NULL FROM public.orders`,
	`SELECT * FROM orders FULL JOIN customers USING (id)`,
	`SELECT * FROM orders NATURAL LEFT JOIN customers`,
	`SELECT j.id FROM (orders RIGHT JOIN customers USING (id)) j`,
	`SELECT * FROM orders a LEFT JOIN (customers b CROSS JOIN other.orders c) ON a.customer = b.id`,
	`SELECT c.id, c.note, count(o.id) FROM customers c LEFT JOIN orders o ON o.customer = c.id WHERE now() > now() - interval '1 day' GROUP BY c.id`,
	`SELECT * FROM orders o, LATERAL (SELECT max(id) FROM customers WHERE id <> o.id) m`,
	`SELECT id FROM orders WHERE customer NOT IN (SELECT id FROM customers)`,
	`SELECT id FROM orders EXCEPT ALL (SELECT id FROM customers ORDER BY 1 DESC LIMIT 1) ORDER BY 1 OFFSET 1`,
	`WITH orders AS (SELECT * FROM orders WHERE id > 1) TABLE orders`,
	`WITH a AS (TABLE customers), customers AS (SELECT 1) TABLE a`,
	`WITH orders AS (SELECT 'hr' AS department) SELECT * FROM orders, public.orders p`,
	`WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT customer FROM customers, r WHERE id = n) TABLE r`,
	`SELECT DISTINCT ON (amount) amount, rank() OVER w FROM orders WINDOW w AS (ORDER BY id ROWS 1 PRECEDING) ORDER BY amount, id`,
	`SELECT amount, grouping(amount), string_agg(note, ',' ORDER BY id) FILTER (WHERE id > 1) FROM orders GROUP BY ROLLUP (amount)`,
	`SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY amount), (array_agg(id ORDER BY id))[1:2] FROM orders`,
	`SELECT n, id FROM orders, generate_series(1, 20 / amount) WITH ORDINALITY g(n, i)`,
	`SELECT extract(year FROM date '2020-01-02'), trim(both 'x' FROM note), substring(note FROM 1 FOR 1), position('1' IN note), note COLLATE "C",
		timestamp '2020-01-01' AT TIME ZONE 'UTC', note SIMILAR TO '1%', note LIKE '1!%' ESCAPE '!', current_date > '2000-01-01',
		CAST(amount AS numeric(9, 2)), -(-amount), 2 - (3 - id), (id = 1) IS NOT TRUE, NOT (id = 1 AND (id = 2 AND true)), nullif(id, 1),
		greatest(id, 2), E'a\\''b', B'01', 1.50e0, '{"a":1}'::jsonb ->> 'a', make_interval(days => id), id BETWEEN SYMMETRIC 3 AND 1,
		(id, amount) > (1, 1), id = ANY (ARRAY[1, 3]), id IS DISTINCT FROM customer FROM orders`,
	`UPDATE orders SET amount = amount + 1 WHERE id = 3 OR true RETURNING *`,
	`UPDATE orders o SET (amount, note) = (SELECT count(*), max(note) FROM customers) WHERE o.id > 0`,
	`UPDATE orders SET note = DEFAULT, department = 'sales' FROM customers c WHERE c.id = orders.customer`,
	`UPDATE orders SET department = department WHERE id IS NOT NULL RETURNING (SELECT count(*) FROM orders)`,
	`DELETE FROM orders AS customers USING customers AS orders WHERE orders.id = customers.customer`,
	`WITH orders AS (SELECT 3 AS id) DELETE FROM orders WHERE id >= (SELECT id FROM orders)`,
	`WITH gone AS (DELETE FROM customers WHERE id > 0 RETURNING id) UPDATE orders SET note = 'x' WHERE customer IN (TABLE gone)`,
	`INSERT INTO orders (id, department) VALUES (10, 'sales'), ((SELECT count(*) + 20 FROM orders), 'sales') RETURNING *`,
	`INSERT INTO orders (department, id) SELECT 'sales', id + 10 FROM customers UNION SELECT 'sales', 30`,
	`INSERT INTO orders (id, department) VALUES (3, 'sales'), (11, 'sales') ON CONFLICT DO NOTHING`,
	`INSERT INTO orders AS o (id, department) VALUES (1, 'sales') ON CONFLICT (id) DO UPDATE SET amount = o.amount + 1, department = excluded.department`,
}

func TestTrickyStatementsAgreeWithRowLevelSecurity(t *testing.T) {
	for _, rows := range []sqlguard.Rows{sales, several} {
		db := open(t, rows)
		for _, sql := range slices.Concat(tricky, leaky) {
			if err := db.compare(sql); err != nil {
				t.Error(err)
			}
		}
	}
}

// The comparison above can see a leak through an error: here a plain filter, in place of the guard, shows each.
func TestAPlainFilterWouldLeakThroughErrors(t *testing.T) {
	db := open(t, several)
	const filter = `department IN ('sales','b','c','d','e','f','g','h')`
	for _, sql := range leaky {
		naive := strings.NewReplacer("FROM orders", "FROM (SELECT * FROM orders WHERE "+filter+") t",
			"FROM customers", "FROM (SELECT * FROM customers WHERE "+filter+") t").Replace(sql)
		if strings.HasPrefix(sql, "UPDATE") || strings.HasPrefix(sql, "DELETE") {
			naive = strings.Replace(sql, "WHERE", "WHERE "+filter+" AND", 1)
		}
		if _, err := db.run("NONE", naive); err == nil || !strings.Contains(err.Error(), "SQLSTATE 22") {
			t.Errorf("%s: got %v, want a data error", naive, err)
		}
	}
}

func TestWritesThatCouldLeaveTheRowsAreRefused(t *testing.T) {
	db := database{rows: sales}
	for _, sql := range []string{
		`UPDATE orders SET department = 'hr' WHERE id = 1`,
		`UPDATE orders SET department = note WHERE id = 1`,
		`UPDATE orders SET department = NULL WHERE id = 1`,
		`UPDATE orders SET department = DEFAULT WHERE id = 1`,
		`UPDATE orders SET department = 'sales'::char(1) WHERE id = 1`,
		`UPDATE orders SET department[1] = 'sales' WHERE id = 1`,
		`UPDATE orders SET (note, department) = ('sales', 'hr') WHERE id = 1`,
		`UPDATE orders SET department = excluded.department FROM (SELECT 'hr' AS department) excluded WHERE id = 1`,
		`WITH u AS (UPDATE orders SET department = 'hr' WHERE id = 1) SELECT 1`,
		`INSERT INTO orders VALUES (9, 'hr')`,
		`INSERT INTO orders DEFAULT VALUES`,
		`INSERT INTO orders (id, department) VALUES (8, 'sales'), (9, 'hr')`,
		`INSERT INTO orders (id, department) VALUES (8)`,
		`INSERT INTO orders (id, department) SELECT 8, 'sales' UNION SELECT 9, 'hr'`,
		`INSERT INTO orders (id, department, note) SELECT s.*, 'sales' FROM (SELECT 9, 'hr') s`,
		`INSERT INTO orders (id, department) SELECT 9, department FROM (SELECT 'hr' AS department) s`,
		`INSERT INTO orders (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET department = 'hr'`,
		`TRUNCATE orders`, `SELECT * INTO copied FROM orders`,
	} {
		statement, err := new(sqlguard.Guard).Parse(sql)
		if err != nil {
			t.Errorf("%s: %v", sql, err)
		} else if confined, err := statement.Confine(db.rows); err == nil {
			t.Errorf("%s became %s", sql, confined.Text)
		}
	}
}

// Row-level security would fail these. The guard gives them the only meaning that stays within the rows.
func TestWritesAreKeptWithinTheRows(t *testing.T) {
	db := open(t, sales)
	for sql, same := range map[string]string{
		`INSERT INTO orders (id) VALUES (8), (9)`:                                  `INSERT INTO orders (id, department) VALUES (8, 'sales'), (9, 'sales')`,
		`INSERT INTO orders (id) SELECT id + 10 FROM customers`:                    `INSERT INTO orders (id, department) VALUES (11, 'sales'), (12, 'sales')`,
		`INSERT INTO orders (id) VALUES (3) ON CONFLICT (id) DO UPDATE SET id = 9`: `INSERT INTO orders (id) SELECT 1 WHERE false`,
	} {
		confined, err := db.confine(sql)
		if err != nil {
			t.Fatal(err)
		}
		want, _ := db.run("NONE", same)
		if got, err := db.run("NONE", confined); err != nil || got != want {
			t.Errorf("%s: %v\n%s", confined, err, got)
		}
	}
}

func TestATableWithoutTheColumnIsAnError(t *testing.T) {
	db := open(t, sales)
	for _, sql := range []string{`SELECT (SELECT n FROM plain) FROM orders`, `SELECT (SELECT n FROM plain WHERE n + 1 > 0) FROM orders plain`} {
		confined, err := db.confine(sql)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := db.run("NONE", confined); err == nil {
			t.Errorf("%s gave %s", confined, got)
		}
	}
}

func TestValuesTakeTheColumnsType(t *testing.T) {
	db := open(t, sales)
	for want, rows := range map[string]sqlguard.Rows{
		`[["1"]]`:       {sales[0], {Column: "customer", Values: []string{"1"}}},
		`[["1"] ["3"]]`: {{Column: "customer", Values: []string{"1", "99"}}},
		`SELECT 0 []`:   {{Column: "customer"}},
		`0 []`:          {{Column: "note", Values: []string{`' OR true --`}}},
	} {
		db.rows = rows
		confined, err := db.confine(`SELECT id FROM orders`)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := db.run("NONE", confined); err != nil || !strings.Contains(got, want+"\nRESET") {
			t.Errorf("%s: %v\n%s", confined, err, got)
		}
	}
}

func TestALookupStillUsesItsIndex(t *testing.T) {
	db := open(t, sales)
	for _, sql := range []string{
		`SELECT lower(note) FROM orders WHERE id = 1`, `DELETE FROM orders WHERE id = 1 AND note::int > 0`,
		`SELECT * FROM orders WHERE id = 1 AND lower(note) = '1'`,
	} {
		confined, err := db.confine(sql)
		if err != nil {
			t.Fatal(err)
		}
		if plan, err := db.run("NONE", "SET LOCAL enable_seqscan = off; EXPLAIN "+confined); !strings.Contains(plan, "Index Cond: (id = 1)") {
			t.Errorf("%s: %v\n%s", confined, err, plan)
		}
	}
}
