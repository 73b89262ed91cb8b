// Package sqlguard reads a PostgreSQL statement with PostgreSQL's own grammar, says which tables it touches,
// and can confine it to some of their rows.
//
// It accepts only what it understands: one statement, made of known nodes, functions, operators and types.
// It sees no database, so it knows nothing of views, triggers, rules or overloaded functions.
package sqlguard

import (
	"cmp"
	"errors"
	"slices"

	"github.com/writ/writ/proto/writv1"
)

// The actions that a statement can need.
const (
	Select writv1.Action = "sql.select"
	Insert writv1.Action = "sql.insert"
	Update writv1.Action = "sql.update"
	Delete writv1.Action = "sql.delete"
	DDL    writv1.Action = "sql.ddl"
)

// Table is a table's name as a resource's value: "orders" in the guard's schema, "sales.orders" in another, and
// "pg_catalog:pg_stats" for one of PostgreSQL's own, where the colon keeps it out of the pattern table:*. Its own
// are those in a pg_ schema or information_schema, and an extension's such as public.pg_stat_statements.
type Table string

// Access is one thing that a statement does to one table.
type Access struct {
	Action writv1.Action
	Table  Table
}

// Guard is one tool's settings. The zero value is ready to use.
type Guard struct {
	// Schema is where the tool's connection finds a table that is named without one. Empty means public.
	Schema string
	// Functions and Types extend the safe lists, each as "name" or "schema.name".
	Functions, Types []string
	// Operators extends that safe list, each as "<=>" or "schema.<=>".
	Operators []string
	// Shared lists the tables that [Statement.Confine] lets a statement read in full.
	Shared []Table
}

// Statement is an accepted statement. It is safe for concurrent use.
type Statement struct {
	Text string
	// Action is that of the outermost statement. Accesses may hold others too.
	Action writv1.Action
	// Accesses is sorted and has no repeats. It is empty for a statement such as SELECT 1.
	Accesses []Access

	guard *Guard
	wire  []byte
}

// Parse checks a statement. The error says what was not accepted, and quotes none of its strings or numbers.
func (g *Guard) Parse(sql string) (*Statement, error) {
	wire, err := parse(sql)
	if err != nil {
		return nil, err
	}
	found, err := g.inspect(wire)
	if errors.Is(err, errUnknownSyntax) {
		return nil, nameUnknown(sql)
	}
	if err != nil {
		return nil, err
	}
	slices.SortFunc(found.accesses, func(a, b Access) int {
		return cmp.Or(cmp.Compare(a.Action, b.Action), cmp.Compare(a.Table, b.Table))
	})
	return &Statement{Text: sql, Action: found.action, Accesses: slices.Compact(found.accesses), guard: g, wire: wire}, nil
}
