package sqlguard_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/writ/writ/internal/domain/sqlguard"
)

func accesses(s *sqlguard.Statement) string {
	var parts []string
	for _, a := range s.Accesses {
		parts = append(parts, strings.TrimPrefix(string(a.Action), "sql.")+" "+string(a.Table))
	}
	return strings.Join(parts, ", ")
}

var touching = map[string]string{
	`SELECT 1`: "",
	`/* a /* nested */ comment */ TABLE Orders; -- done`:                                                 "select orders",
	`SELECT 'x; DROP TABLE a', $$; DROP TABLE b$$ FROM "Orders", U&"s\0065crets"`:                        "select Orders, select secrets",
	`SELECT * FROM public.a, other.a, pg_shadow, pg_catalog.pg_stats, pg_temp.t`:                         "select a, select other.a, select pg_catalog:pg_shadow, select pg_catalog:pg_stats, select pg_temp:t",
	`SELECT * FROM INFORMATION_SCHEMA.columns, public.pg_stat_statements`:                                "select information_schema:columns, select public:pg_stat_statements",
	`SELECT (SELECT 1 FROM a) FROM b JOIN c ON EXISTS (TABLE d) LIMIT (TABLE e)`:                         "select a, select b, select c, select d, select e",
	`SELECT sum(x) FILTER (WHERE x IN (TABLE a)) OVER (ORDER BY (TABLE b)) FROM c`:                       "select a, select b, select c",
	`SELECT * FROM unnest(ARRAY(TABLE a)) u, LATERAL (VALUES ((TABLE b))) v`:                             "select a, select b",
	`WITH a AS (TABLE b) TABLE a`:                                                                        "select b",
	`WITH a AS (TABLE a) TABLE a`:                                                                        "select a",
	`WITH a AS (TABLE b), b AS (SELECT 1) TABLE a`:                                                       "select b",
	`WITH RECURSIVE a AS (TABLE b), b AS (SELECT 1) TABLE a`:                                             "",
	`WITH a AS (SELECT 1) TABLE public.a`:                                                                "select a",
	`(WITH a AS (SELECT 1) TABLE a) UNION TABLE a`:                                                       "select a",
	`SELECT * FROM (WITH a AS (SELECT 1) TABLE a) x, a`:                                                  "select a",
	`WITH a AS (SELECT 1) DELETE FROM a WHERE id = 1`:                                                    "delete a",
	`WITH d AS (DELETE FROM a WHERE id = 1 RETURNING *) INSERT INTO b TABLE d`:                           "delete a, insert b, select a",
	`UPDATE a SET x = (TABLE b) FROM c WHERE a.id = c.id`:                                                "select b, select c, update a",
	`DELETE FROM a USING b WHERE EXISTS (SELECT FROM c WHERE c.id = a.id)`:                               "delete a, select b, select c",
	`INSERT INTO a (id) VALUES ($1) ON CONFLICT (id) DO UPDATE SET x = 1`:                                "insert a, update a",
	`INSERT INTO a DEFAULT VALUES ON CONFLICT DO NOTHING`:                                                "insert a",
	`CREATE TABLE a (id serial PRIMARY KEY, b int NOT NULL DEFAULT 1 REFERENCES b)`:                      "ddl a, ddl b",
	`CREATE TEMP TABLE a AS TABLE b`:                                                                     "ddl a, select b",
	`SELECT * INTO a FROM b`:                                                                             "ddl a, select b",
	`ALTER TABLE a ADD c varchar(9), DROP d, ALTER e TYPE bigint, ADD CHECK (e>0)`:                       "ddl a",
	`ALTER TABLE other.a RENAME TO b`:                                                                    "ddl other.a, ddl other.b",
	`ALTER TABLE a RENAME x TO y`:                                                                        "ddl a",
	`CREATE UNIQUE INDEX i ON a (lower(x)) WHERE y`:                                                      "ddl a",
	`DROP TABLE IF EXISTS a, other.b`:                                                                    "ddl a, ddl other.b",
	`TRUNCATE a, b`:                                                                                      "ddl a, ddl b",
	`SELECT g.g, e.value, n.x FROM generate_series(1, 2) g, json_each('{}') e, unnest('{}'::int[]) n(x)`: "",
}

func TestEveryTableIsFound(t *testing.T) {
	for sql, want := range touching {
		statement, err := new(sqlguard.Guard).Parse(sql)
		if err != nil {
			t.Errorf("%s: %v", sql, err)
		} else if got := accesses(statement); got != want {
			t.Errorf("%s: got %q, want %q", sql, got, want)
		}
	}
}

func TestWhatIsNotUnderstoodIsRefused(t *testing.T) {
	for cause, statements := range map[string][]string{
		"exactly one":          {``, `;`, `-- nothing`, `SELECT 1; SELECT 2`, `SELECT 1;` + strings.Repeat(" ", 2000) + `SELECT 2`},
		"not valid PostgreSQL": {`SELEC 1`, `SELECT 'CANARY`, `SELECT 1 'CANARY' 2`},
		"zero byte":            {"SELECT 1\x00; DROP TABLE a", "SELECT '\xff'"},
		"64 KiB":               {"SELECT '" + strings.Repeat("x", sqlguard.MaxBytes) + "'"},
		"CopyStmt":             {`COPY a TO PROGRAM 'true'`},
		"LockingClause":        {`SELECT * FROM a FOR UPDATE`},
		"not accepted": {
			`SET search_path = x`, `DO $$ BEGIN END $$`, `CALL p()`, `EXPLAIN ANALYZE TABLE a`, `EXPLAIN (SETTINGS) TABLE a`,
			`EXPLAIN EXECUTE p`, `CREATE TABLE a (x int GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME b))`, `COMMIT`, `GRANT ALL ON a TO b`,
			`PREPARE p AS TABLE a`, `CREATE VIEW v AS TABLE a`, `MERGE INTO a USING b ON true WHEN MATCHED THEN DELETE`,
			`CREATE TABLE a () INHERITS (b)`, `CREATE TABLE a PARTITION OF b DEFAULT`, `CREATE TABLE a (LIKE b)`, `CREATE TABLE a AS EXECUTE p`,
			`SELECT xmlelement(name a)`, `SELECT * FROM a TABLESAMPLE system (1)`, `TABLE db.public.a`, `DROP TABLE db.public.a`,
			`SELECT * FROM ROWS FROM (lower('a'))`, `SELECT * FROM coalesce('a') f`, `SELECT ('/x'::text).pg_read_file`,
		},
		"safe list": {
			`SELECT pg_sleep(9)`, `SELECT * FROM pg_ls_dir('.')`, `SELECT query_to_xml('TABLE a', true, true, '')`,
			`SELECT 1 ORDER BY set_config('role', 'x', false)`, `SELECT nextval('s')`, `SELECT other.lower('a')`, `SELECT "LOWER"('a')`,
			`SELECT 'a'::regclass`, `SELECT NULL::secrets`, `SELECT 1 OPERATOR(other.+) 1`, `SELECT 1 <=> 1`, `SELECT 1 <=> ANY (SELECT 1)`,
			`SELECT 1 ORDER BY 1 USING <<<`, `CREATE TABLE a (x text DEFAULT pg_read_file('x'))`,
		},
		"may call a function": {
			`SELECT f.pg_read_file FROM lower('/x') f`, `SELECT lower.ts_stat FROM lower('TABLE a')`, `SELECT g.pg_sleep FROM abs(9) g(x)`,
			`SELECT ts_stat.ts_stat FROM json_array_elements_text('["TABLE a"]') ts_stat`, `SELECT ts_stat.ts_stat FROM unnest(ARRAY['x']) ts_stat(y)`,
		},
		"needs a WHERE": {
			`DELETE FROM a`, `DELETE FROM a WHERE CURRENT OF c`, `UPDATE a SET x = y`, `DELETE FROM a WHERE true`, `UPDATE a SET x = 1 WHERE 1 = 1 OR 'id' = 'id'`,
			`DELETE FROM a WHERE EXISTS (SELECT id FROM b)`, `WITH d AS (DELETE FROM a) SELECT 1`,
		},
		"CASCADE":     {`DROP TABLE a CASCADE`, `TRUNCATE a CASCADE`, `ALTER TABLE a DROP x CASCADE`},
		"only tables": {`DROP SCHEMA public`, `DROP VIEW v`, `ALTER INDEX i RENAME TO j`, `CREATE MATERIALIZED VIEW v AS TABLE a`},
		"may only":    {`ALTER TABLE a DISABLE ROW LEVEL SECURITY`, `ALTER TABLE a DISABLE TRIGGER ALL`, `ALTER TABLE a INHERIT b`},
		"a dot":       {`TABLE "other.a"`, `TABLE "*"`},
	} {
		for _, sql := range statements {
			if _, err := new(sqlguard.Guard).Parse(sql); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "CANARY") {
				t.Errorf("%.80s: got %v, want an error about %s", sql, err, cause)
			}
		}
	}
}

func TestAGuardsSettings(t *testing.T) {
	guard := sqlguard.Guard{Schema: "shop", Functions: []string{"similarity", "geo.near"}, Types: []string{"mood"}, Shared: []sqlguard.Table{"countries"}}
	statement, err := guard.Parse(`SELECT similarity(a, 'x'), geo.near(b), 'ok'::mood FROM shop.countries, public.countries c`)
	if err != nil || accesses(statement) != "select countries, select public.countries" {
		t.Fatal(statement, err)
	}
	if sql, err := text(statement.Confine(sales)); err != nil || strings.Count(sql, "department") != 1 || !strings.Contains(sql, "c.department") {
		t.Error(sql, err)
	}
	if _, err := guard.Parse(`SELECT near(1)`); err == nil {
		t.Error("geo.near let near in")
	}
}

// Unchecked, the deep ones overflow the parser's stack and break it for every later caller.
func TestNoDepthBreaksTheParser(t *testing.T) {
	for _, shape := range [][2]string{
		{"", "+1"}, {"(SELECT ", ")"}, {"abs(", ")"}, {"(1,", ")"}, {"NOT ", ""}, {"- ", ""}, {"", "::int"}, {"ARRAY[", "]"},
		{"", ",1 UNION SELECT 1"}, {"", " IS NULL"}, {"CASE WHEN a AND ", " THEN 1 END"}, {"(", "+1+1+1+1+1+1+1+1+1)"},
		{"", " BETWEEN 1 AND 2 ISNULL"}, {"* FROM (SELECT ", ") s"},
	} {
		for _, n := range []int{20, 90, 190, 290, 490, 990, sqlguard.MaxBytes/len(shape[0]+shape[1]) - 10} {
			statement, err := new(sqlguard.Guard).Parse("SELECT " + strings.Repeat(shape[0], n) + "a" + strings.Repeat(shape[1], n))
			if err == nil {
				_, err = statement.Confine(sales)
			}
			if err != nil && (n == 20 || !strings.Contains(err.Error(), "too deeply")) || err == nil && n > 1000 {
				t.Errorf("%q %d times: %v", shape, n, err)
			}
		}
	}
}

// The parser writes out the source of SET (a, b) = … once for each column.
func TestRepeatedSubtreesCannotFillMemory(t *testing.T) {
	for _, sql := range []string{
		strings.Repeat("WITH u AS (UPDATE t SET (a,a,a,a) /**/ = (", 20) + "SELECT 1" + strings.Repeat(")) SELECT 1", 20),
		"UPDATE t SET x = 1, (a" + strings.Repeat(",a", 10_000) + ") = (1" + strings.Repeat(",1", 10_000) + ") WHERE id = 1",
	} {
		if _, err := new(sqlguard.Guard).Parse(sql); err == nil || !strings.Contains(err.Error(), "one by one") {
			t.Errorf("%.60s: %v", sql, err)
		}
	}
}

func text(statement *sqlguard.Statement, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return statement.Text, nil
}

func TestOnlyAStatementThatNeedsNoChangeKeepsItsText(t *testing.T) {
	const insert = "insert into orders (id, department) "
	for sql, kept := range map[string]bool{
		insert + "values (1, 'sales') on conflict do nothing":                           true,
		insert + "values (1, 'sales') on conflict (id) do update set id = 2":            false,
		insert + "select id, 'sales' from customers":                                    false,
		"insert into orders (id) values (1)":                                            false,
		"with d as (delete from orders where id = 1) " + insert + "values (1, 'sales')": false,
	} {
		statement, err := new(sqlguard.Guard).Parse(sql)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := text(statement.Confine(sales)); err != nil || (got == sql) != kept {
			t.Errorf("%s became %s: %v", sql, got, err)
		}
	}
}

func bulkInsert(rows int) string {
	return "INSERT INTO orders (id, amount, note) VALUES (0, 0, NULL)" + strings.Repeat(", (1, -2, 'a'::text)", rows)
}

func TestLongFlatStatementsAreAccepted(t *testing.T) {
	for _, sql := range []string{bulkInsert(2000), "SELECT * FROM a WHERE id IN (0" + strings.Repeat(", -1", 10_000) + ");  -- end"} {
		statement, err := new(sqlguard.Guard).Parse(sql)
		if err == nil {
			_, err = statement.Confine(sales)
		}
		if err != nil {
			t.Errorf("%.40s: %v", sql, err)
		}
	}
}

func TestOneStatementIsConfinedForManyUsersAtOnce(t *testing.T) {
	statement, err := new(sqlguard.Guard).Parse(`TABLE orders`)
	if err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	for i := range 32 {
		group.Go(func() {
			sql, err := text(statement.Confine(sqlguard.Rows{{Column: "owner", Values: []string{fmt.Sprint(i)}}}))
			if want := fmt.Sprintf("SELECT * FROM orders JOIN (SELECT) writ_rows_1 ON orders.owner = '%d'", i); sql != want {
				t.Errorf("got %s, %v", sql, err)
			}
		})
	}
	group.Wait()
}

func FuzzConfiningKeepsTheTables(f *testing.F) {
	for sql := range touching {
		f.Add(sql, `o'\`)
	}
	f.Fuzz(func(t *testing.T, sql, value string) {
		before, err := new(sqlguard.Guard).Parse(sql)
		if err != nil {
			return
		}
		confined, err := text(before.Confine(sqlguard.Rows{{Column: "department", Values: []string{value}}}))
		if err != nil {
			return
		}
		if after, err := new(sqlguard.Guard).Parse(confined); err != nil || accesses(after) != accesses(before) {
			t.Fatalf("%s: %v", confined, err)
		}
	})
}

func BenchmarkGuard(b *testing.B) {
	for name, sql := range map[string]string{
		"lookup": `SELECT id, amount FROM orders WHERE id = 7`,
		"report": `SELECT c.name, sum(o.amount) FROM orders o JOIN customers c ON c.id = o.customer WHERE lower(o.note) LIKE '%x%' GROUP BY 1 ORDER BY 2 DESC LIMIT 10`,
		"bulk":   bulkInsert(2000),
	} {
		statement, err := new(sqlguard.Guard).Parse(sql)
		if err != nil {
			b.Fatal(err)
		}
		b.Run("parse/"+name, func(b *testing.B) {
			for b.Loop() {
				_, _ = new(sqlguard.Guard).Parse(sql)
			}
		})
		b.Run("confine/"+name, func(b *testing.B) {
			for b.Loop() {
				_, _ = statement.Confine(sales)
			}
		})
	}
}
