package sqlguard_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/sqlguard"
)

// writer makes valid statements. Every relation in them has the columns of orders, and their CTEs take
// the names of real tables.
type writer struct {
	*rapid.T
	aliases int
	// failing adds conditions that fail whenever they are reached.
	failing bool
}

func (w *writer) pick(choices ...string) string { return rapid.SampledFrom(choices).Draw(w.T, "text") }

// choose keeps to the first few choices, which do not recurse, once the depth is used up.
func (w *writer) choose(depth, leaves, all int) int {
	if depth <= 0 {
		all = leaves
	}
	return rapid.IntRange(0, all-1).Draw(w.T, "choice")
}

func (w *writer) number(scope []string) string {
	return w.pick(scope...) + "." + w.pick("id", "customer", "amount")
}

func (w *writer) condition(depth int, scope ...string) string {
	if w.failing && w.pick("", "", "", "fails") != "" {
		return "(" + w.pick(scope...) + w.pick(".note <> 'secret'", ".amount > 0") + " OR " + w.pick(failing...) + ")"
	}
	switch w.choose(depth, 4, 9) {
	case 0:
		return w.number(scope) + w.pick(" = ", " < ", " <> ", " >= ") + w.number(scope)
	case 1:
		return w.number(scope) + w.pick(" > 1", " IS NULL", " IN (1, 3, 10)", " BETWEEN 2 AND 10", " IS NOT NULL")
	case 2:
		return w.pick(scope...) + w.pick(".department = 'hr'", ".department <> 'sales'", ".note LIKE 's%'", ".department IS NOT NULL")
	case 3:
		return fmt.Sprintf(w.pick("%s.note::int > 1", "100 / %s.amount > 4"), w.pick(scope...))
	case 4, 5:
		return fmt.Sprintf(w.pick("%s OR %s", "%s AND %s", "(%s) AND (%s)", "NOT (%s OR %s)"), w.condition(depth-1, scope...), w.condition(depth-1, scope...))
	}
	from, inner := w.from(depth - 1)
	query := " FROM " + from + " WHERE " + w.condition(depth-1, append(inner, scope...)...) + ")"
	if form := w.pick("EXISTS", " IN", " NOT IN", " > ALL", " ="); form == " =" {
		return w.number(scope) + " = (SELECT max(" + w.number(inner) + ")" + query
	} else if form != "EXISTS" {
		return w.number(scope) + form + " (SELECT " + w.number(inner) + query
	}
	return w.number(scope) + " > 0 AND " + w.pick("", "NOT ") + "EXISTS (SELECT" + query
}

func (w *writer) table() string {
	return w.pick("orders", "customers", "public.orders", "other.orders")
}

func (w *writer) from(depth int) (string, []string) {
	w.aliases++
	alias := fmt.Sprint("t", w.aliases)
	switch w.choose(depth, 1, 4) {
	case 0, 1:
		return w.table() + " " + alias, []string{alias}
	case 2:
		return "(" + w.query(depth-1) + ") " + alias, []string{alias}
	}
	left, a := w.from(depth - 1)
	right, b := w.from(depth - 1)
	scope := slices.Concat(a, b)
	on := w.number(a) + " = " + w.number(b)
	if w.pick("", "more") != "" {
		on += " AND (" + w.condition(0, scope...) + ")"
	}
	return "(" + left + w.pick(" JOIN ", " LEFT JOIN ", " RIGHT JOIN ", " FULL JOIN ") + right + " ON " + on + ")", scope
}

func (w *writer) with(depth int) string {
	return "WITH " + w.pick("orders", "customers") + " AS " + w.pick("", "MATERIALIZED ") + "(" + w.query(depth) + ") "
}

func (w *writer) query(depth int) string {
	switch w.choose(depth, 1, 5) {
	case 3:
		return "(" + w.query(depth-1) + w.pick(") UNION (", ") UNION ALL (", ") EXCEPT (", ") INTERSECT (") + w.query(depth-1) + ")"
	case 4:
		return w.with(depth-1) + "SELECT * FROM (" + w.query(depth-1) + ") q"
	}
	from, scope := w.from(depth)
	query := "SELECT " + w.pick("", "DISTINCT ") + w.pick(scope...) + ".* FROM " + from
	if w.pick("where", "") != "" {
		query += " WHERE " + w.condition(depth, scope...)
	}
	return query + w.pick("", "", " ORDER BY 1 DESC, 2, 3, 4, 5 LIMIT 2")
}

func (w *writer) statement() string {
	kind := w.pick("SELECT", "SELECT", "UPDATE", "DELETE", "INSERT")
	if kind == "SELECT" {
		return w.query(3)
	}
	sql, more, scope := "", "", []string{"w"}
	if w.pick("", "with") != "" {
		sql = w.with(1)
	}
	if w.pick("", "join") != "" {
		from, joined := w.from(1)
		more, scope = map[string]string{"UPDATE": " FROM ", "DELETE": " USING "}[kind]+from, append(scope, joined...)
	}
	switch kind {
	case "UPDATE":
		sql += "UPDATE " + w.table() + " w SET customer = (SELECT count(*) FROM (" + w.query(1) + ") q)" + more + " WHERE " + w.condition(2, scope...)
	case "DELETE":
		sql += "DELETE FROM " + w.table() + " w" + more + " WHERE " + w.condition(2, scope...)
	default:
		sql += "INSERT INTO " + w.table() + " AS w (id, department, note) SELECT 100 + row_number() OVER (ORDER BY note), 'sales', note FROM (" + w.query(2) + ") q"
	}
	return sql + w.pick("", " RETURNING w.*")
}

func TestGeneratedStatementsAgreeWithRowLevelSecurity(t *testing.T) {
	for _, rows := range []sqlguard.Rows{sales, several} {
		db := open(t, rows)
		// The tables have no statistics, so the planner would think these joins worth compiling.
		if _, err := db.conn.Exec(t.Context(), "SET jit = off"); err != nil {
			t.Fatal(err)
		}
		rapid.Check(t, func(t *rapid.T) {
			for range 3 {
				if err := db.compare((&writer{T: t}).statement()); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}
