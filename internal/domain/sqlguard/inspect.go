package sqlguard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/sqlguard/internal/pgtree"
	"github.com/writ/writ/proto/writv1"
)

var errUnknownSyntax = errors.New("the statement uses syntax that is not accepted")

// inspection is what one walk over a tree found.
type inspection struct {
	guard *Guard
	tree  *pgtree.ParseResult
	err   error

	action   writv1.Action
	explain  *pgtree.ExplainStmt
	accesses []Access
	reads    []*node         // The items of FROM lists that are tables and are not shared.
	writes   []proto.Message // The INSERTs, UPDATEs and DELETEs.

	ctes      map[string]int // How many of the enclosing WITH clauses have defined each name so far.
	functions map[string][]*pgtree.RangeFunction
	qualified [][]string // The column references that name a table.
}

func (g *Guard) inspect(wire []byte) (*inspection, error) {
	tree, err := decode(wire)
	if err != nil {
		return nil, err
	}
	in := &inspection{guard: g, tree: tree, ctes: map[string]int{}, functions: map[string][]*pgtree.RangeFunction{}}
	root := tree.Stmts[0].Stmt
	in.visit(root)
	in.checkAttributeCalls()
	if explain := root.GetExplainStmt(); explain != nil {
		in.checkExplain(explain)
		root = explain.Query
	}
	switch {
	case in.defines():
		in.action = DDL
	case root.GetInsertStmt() != nil:
		in.action = Insert
	case root.GetUpdateStmt() != nil:
		in.action = Update
	case root.GetDeleteStmt() != nil:
		in.action = Delete
	default:
		in.action = Select
	}
	return in, in.err
}

func (in *inspection) defines() bool {
	return slices.ContainsFunc(in.accesses, func(a Access) bool { return a.Action == DDL })
}

func (in *inspection) refuse(format string, args ...any) {
	if in.err == nil {
		in.err = fmt.Errorf(format, args...)
	}
}

func (in *inspection) visit(m proto.Message) {
	if len(m.ProtoReflect().GetUnknown()) > 0 {
		in.refuse("%w", errUnknownSyntax)
	}
	// Elsewhere such a node holds options of DDL, such as storage parameters and sequences.
	if _, isOption := m.(*pgtree.DefElem); isOption && !slices.ContainsFunc(in.tree.Stmts[0].Stmt.GetExplainStmt().GetOptions(),
		func(option *node) bool { return option.GetDefElem() == m }) {
		in.refuse("%w", errUnknownSyntax)
	}
	if in.err != nil {
		return
	}
	if statement, ok := m.(interface{ GetWithClause() *pgtree.WithClause }); ok && statement.GetWithClause() != nil {
		defer in.enter(statement.GetWithClause())()
	}
	in.checkExpression(m)
	in.noteTables(m)
	if in.noteDefinition(m) {
		return
	}
	for field, child := range children(m) {
		if field != "with_clause" {
			in.visit(child)
		}
	}
}

// enter follows PostgreSQL's scoping, since a name that is mistaken for a CTE's would hide a table:
// a CTE sees the earlier ones of its clause, and itself and the later ones only under RECURSIVE.
func (in *inspection) enter(with *pgtree.WithClause) (leave func()) {
	define := func(by int, ctes ...*node) {
		for _, cte := range ctes {
			in.ctes[cte.GetCommonTableExpr().GetCtename()] += by
		}
	}
	if with.Recursive {
		define(1, with.Ctes...)
	}
	for _, cte := range with.Ctes {
		in.visit(cte)
		if !with.Recursive {
			define(1, cte)
		}
	}
	return func() { define(-1, with.Ctes...) }
}

func (in *inspection) noteTables(m proto.Message) {
	switch m := m.(type) {
	case *node:
		if table := m.GetRangeVar(); table != nil && (table.Schemaname != "" || in.ctes[table.Relname] == 0) {
			if !slices.Contains(in.guard.Shared, in.touch(Select, table)) {
				in.reads = append(in.reads, m)
			}
		}
	case *pgtree.InsertStmt:
		in.write(m, Insert, m.Relation, m.ReturningList)
		if m.OnConflictClause.GetAction() == pgtree.OnConflictAction_ONCONFLICT_UPDATE {
			in.touch(Update, m.Relation)
		}
	case *pgtree.UpdateStmt:
		in.write(m, Update, m.Relation, m.ReturningList)
		in.requireWhere("an UPDATE", m.Relation, m.WhereClause)
	case *pgtree.DeleteStmt:
		in.write(m, Delete, m.Relation, m.ReturningList)
		in.requireWhere("a DELETE", m.Relation, m.WhereClause)
	}
}

func (in *inspection) write(statement proto.Message, action writv1.Action, table *pgtree.RangeVar, returning []*node) {
	in.writes = append(in.writes, statement)
	in.touch(action, table)
	if len(returning) > 0 {
		in.touch(Select, table)
	}
}

func (in *inspection) touch(action writv1.Action, table *pgtree.RangeVar) Table {
	schema := table.Schemaname
	if strings.ContainsAny(schema+table.Relname, ".:*") {
		in.refuse("a table's name may not hold a dot, a colon or a star")
	}
	if schema == "" && strings.HasPrefix(table.Relname, "pg_") {
		schema = "pg_catalog" // It is searched first.
	}
	name := Table(schema + "." + table.Relname)
	switch {
	case strings.HasPrefix(schema, "pg_"), schema == "information_schema", strings.HasPrefix(table.Relname, "pg_"):
		name = Table(schema + ":" + table.Relname)
	case schema == "" || schema == cmp.Or(in.guard.Schema, "public"):
		name = Table(table.Relname)
	}
	in.accesses = append(in.accesses, Access{action, name})
	return name
}

func (in *inspection) requireWhere(statement string, table *pgtree.RangeVar, where *node) {
	if where == nil || !refersToColumn(where, visibleName(table), false) {
		in.refuse("%s needs a WHERE that refers to a column", statement)
	}
}

// refersToColumn counts a column in a subquery only if it names the table, as it may be the subquery's own.
func refersToColumn(m proto.Message, table string, inSubquery bool) bool {
	if ref, ok := m.(*pgtree.ColumnRef); ok {
		parts := texts(ref.Fields)
		return !inSubquery || len(parts) > 1 && parts[len(parts)-2] == table
	}
	for field, child := range children(m) {
		if refersToColumn(child, table, inSubquery || field == "subselect") {
			return true
		}
	}
	return false
}
