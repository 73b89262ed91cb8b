package sqlguard

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/sqlguard/internal/pgtree"
)

// The planner may test a statement's own conditions on a row before the one that confines it, and tries them on values
// from its statistics. If one fails there, as secret::int can, the error tells of a hidden row. So each condition that is
// not plain becomes CASE WHEN <the row is visible> THEN <condition> END, which the planner can neither split nor look
// into, and subqueries are kept from being merged, which would carry conditions and expressions across.

// materialized is CTEMaterializeAlways.
const materialized = 2

// scopedTable is a confined table that a condition can read.
type scopedTable struct {
	*pgtree.RangeVar
	// item is its place in a FROM list, and nil for the target of a write.
	item *node
	// nullable is set if an outer join below the condition can put nulls in its place.
	nullable bool
}

// clause is a WHERE or an ON.
type clause struct {
	condition **node
	tables    []scopedTable
	fullJoin  bool
}

// level is one SELECT, UPDATE, DELETE or ON CONFLICT, without its subqueries.
type level struct {
	clauses []clause
	// renamed holds the tables whose names a join's alias hides from the conditions above it.
	renamed []*node
	sources int
	// keepsTables is set if tables should not become subqueries: GROUP BY a primary key needs the table, and so does a write.
	keepsTables bool
	having      **node
}

// shield changes a statement so that nothing that can fail meets a hidden row.
type shield struct {
	rows  Rows
	plain *plainness
	reads map[*node]bool
	// fenced holds the reads that must become subqueries, where a CASE cannot do or would rule out a hash join.
	fenced map[*node]bool
	needed bool
}

// shield gives the reads that must be fenced.
func (rows Rows) shield(found *inspection) (fenced map[*node]bool) {
	s := &shield{rows: rows, plain: newPlainness(found), reads: map[*node]bool{}, fenced: map[*node]bool{}}
	for _, item := range found.reads {
		s.reads[item] = true
		// Column aliases could give another column the confining one's name.
		s.fenced[item] = len(item.GetRangeVar().Alias.GetColnames()) > 0
	}
	// Outer levels come first, so that each is judged as it was written.
	parts := slices.Collect(descendants(found.tree))
	for _, m := range parts {
		if l := s.levelOf(m); l != nil {
			s.protect(l)
		}
	}
	if s.needed || s.plain.computed {
		keepApart(parts)
	}
	return s.fenced
}

// keepApart stops the planner from merging subqueries in FROM lists, and CTEs, with the query around them.
func keepApart(parts []proto.Message) {
	for _, m := range parts {
		switch m := m.(type) {
		case *pgtree.RangeSubselect:
			if query := m.Subquery.GetSelectStmt(); query.LimitCount == nil && query.LimitOffset == nil {
				query.LimitOffset, query.LimitOption = zero(), pgtree.LimitOption_LIMIT_OPTION_COUNT
			}
		case *pgtree.CommonTableExpr:
			m.Ctematerialized = materialized
		}
	}
}

func (s *shield) levelOf(m proto.Message) *level {
	l := &level{keepsTables: true}
	switch m := m.(type) {
	case *pgtree.SelectStmt:
		l.keepsTables, l.having = len(m.GroupClause) > 0, &m.HavingClause
		s.addWhere(l, &m.WhereClause, nil, m.FromClause)
	case *pgtree.UpdateStmt:
		s.addWhere(l, &m.WhereClause, m.Relation, m.FromClause)
	case *pgtree.DeleteStmt:
		s.addWhere(l, &m.WhereClause, m.Relation, m.UsingClause)
	case *pgtree.InsertStmt:
		if m.OnConflictClause == nil {
			return nil
		}
		s.addWhere(l, &m.OnConflictClause.WhereClause, m.Relation, nil)
	default:
		return nil
	}
	return l
}

func (s *shield) addWhere(l *level, where **node, target *pgtree.RangeVar, from []*node) {
	var tables []scopedTable
	if target != nil {
		tables = append(tables, scopedTable{RangeVar: target})
	}
	for _, item := range from {
		tables = append(tables, s.addSource(l, item)...)
	}
	l.clauses = append(l.clauses, clause{condition: where, tables: tables})
}

// addSource adds the ON clauses within an item of a FROM list, and gives the confined tables that it shows.
func (s *shield) addSource(l *level, item *node) []scopedTable {
	join := item.GetJoinExpr()
	if join == nil {
		l.sources++
		if !s.reads[item] {
			return nil
		}
		return []scopedTable{{RangeVar: item.GetRangeVar(), item: item}}
	}
	left, right := s.addSource(l, join.Larg), s.addSource(l, join.Rarg)
	full := join.Jointype == pgtree.JoinType_JOIN_FULL
	l.clauses = append(l.clauses, clause{&join.Quals, slices.Concat(left, right), full})
	tables := slices.Concat(left, right)
	for i := range tables {
		outer := i < len(left) && join.Jointype == pgtree.JoinType_JOIN_RIGHT || i >= len(left) && join.Jointype == pgtree.JoinType_JOIN_LEFT
		tables[i].nullable = tables[i].nullable || outer || full
		if join.Alias != nil {
			l.renamed = append(l.renamed, tables[i].item)
		}
	}
	if join.Alias != nil {
		return nil
	}
	return tables
}

func (s *shield) protect(l *level) {
	risky, joinsOnComputed := false, false
	for _, c := range l.clauses {
		for _, condition := range conjuncts(*c.condition) {
			if !s.plain.condition(condition) {
				risky = true
				joinsOnComputed = joinsOnComputed || l.sources > 1 && mayJoin(condition) && (c.fullJoin || !l.keepsTables)
			}
		}
	}
	if l.having != nil {
		// Without an aggregate in it, a condition would be moved to the WHERE.
		*l.having = rewriteConjuncts(*l.having, func(condition *node) *node {
			if s.plain.condition(condition) {
				return condition
			}
			s.needed = true
			return caseWhen(afterGrouping(), condition)
		})
	}
	if !risky {
		return
	}
	s.needed = true
	for _, item := range l.renamed {
		s.fenced[item] = true
	}
	exposed := false // Whether the level still scans a confined table itself.
	for _, table := range l.clauses[len(l.clauses)-1].tables {
		if joinsOnComputed && table.item != nil {
			s.fenced[table.item] = true
		}
		exposed = exposed || !s.fenced[table.item]
	}
	for _, c := range l.clauses {
		tables := slices.DeleteFunc(c.tables, func(table scopedTable) bool { return s.fenced[table.item] })
		*c.condition = rewriteConjuncts(*c.condition, func(condition *node) *node { return s.guarded(condition, tables, exposed) })
	}
}

// guarded gives a condition that can fail only on visible rows.
func (s *shield) guarded(condition *node, tables []scopedTable, exposed bool) *node {
	switch {
	// A merged subquery would bring its tables' scans to a level whose computed joins are left bare.
	case s.plain.condition(condition) && (exposed || !holds[*pgtree.SubLink](condition)), !exposed && mayJoin(condition):
		return condition
	case len(tables) == 0: // Only the statistics are left to keep it from.
		return &node{Node: &pgtree.Node_CoalesceExpr{CoalesceExpr: &pgtree.CoalesceExpr{Args: []*node{condition, falsehood()}}}}
	}
	var visible []*node
	for _, table := range readBy(condition, tables) {
		tests := s.rows.conditions(table.RangeVar)
		if table.nullable {
			tests = []*node{or(and(tests...), isNullRow(table.RangeVar))}
		}
		visible = append(visible, tests...)
	}
	return caseWhen(and(visible...), condition)
}

// qualifiers gives the tables that the columns in an expression name, with "" for a column that names none.
func qualifiers(n *node) map[string]bool {
	names := map[string]bool{}
	for m := range descendants(n) {
		if ref, ok := m.(*pgtree.ColumnRef); ok {
			parts := append([]string{""}, texts(ref.Fields)...)
			names[parts[len(parts)-2]] = true
		}
	}
	return names
}

// readBy gives the tables that a condition reads, or all of them where that is not certain.
func readBy(condition *node, tables []scopedTable) []scopedTable {
	names := qualifiers(condition)
	named := slices.DeleteFunc(slices.Clone(tables), func(table scopedTable) bool { return !names[visibleName(table.RangeVar)] })
	if len(named) == 0 || holds[*pgtree.SubLink](condition) {
		return tables
	}
	for _, table := range named {
		delete(names, visibleName(table.RangeVar))
	}
	if len(names) > 0 {
		return tables
	}
	return named
}

// mayJoin reports whether a condition is an equality whose sides may read different tables.
func mayJoin(condition *node) bool {
	e := condition.GetAExpr()
	if e.GetKind() != pgtree.A_Expr_Kind_AEXPR_OP || builtinName(e.Name) != "=" || e.Lexpr == nil || holds[*pgtree.SubLink](e) {
		return false
	}
	both := qualifiers(condition)
	return len(qualifiers(e.Lexpr)) > 0 && len(qualifiers(e.Rexpr)) > 0 && (len(both) > 1 || both[""])
}

func rewriteConjuncts(condition *node, change func(*node) *node) *node {
	conditions := conjuncts(condition)
	if len(conditions) == 0 {
		return nil
	}
	for i := range conditions {
		conditions[i] = change(conditions[i])
	}
	return and(conditions...)
}

func caseWhen(test, result *node) *node {
	when := &node{Node: &pgtree.Node_CaseWhen{CaseWhen: &pgtree.CaseWhen{Expr: test, Result: result}}}
	return &node{Node: &pgtree.Node_CaseExpr{CaseExpr: &pgtree.CaseExpr{Args: []*node{when}}}}
}

// afterGrouping gives "count(*) >= 0".
func afterGrouping() *node {
	const explicitCall = 1
	count := &pgtree.FuncCall{Funcname: []*node{name("count")}, AggStar: true, Funcformat: explicitCall}
	return operation(pgtree.A_Expr_Kind_AEXPR_OP, &node{Node: &pgtree.Node_FuncCall{FuncCall: count}}, ">=", zero())
}

// isNullRow gives "t.* IS NOT DISTINCT FROM NULL", which holds for the nulls of an outer join and for no stored row.
func isNullRow(table *pgtree.RangeVar) *node {
	row := columnRef(name(visibleName(table)), star())
	return operation(pgtree.A_Expr_Kind_AEXPR_NOT_DISTINCT, row, "=", constant(&pgtree.A_Const{Isnull: true}))
}
