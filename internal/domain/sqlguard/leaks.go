package sqlguard

import (
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/writ/writ/internal/domain/sqlguard/internal/pgtree"
)

// The planner may test a statement's own conditions on a row before the one that confines it. If one of them fails
// on a hidden row, as secret::int or 1/(salary-5000) can, the error tells of that row. Row-level security orders
// such conditions last. The guard finds them here, and fences them off only then, because a fence costs indexes.

// filters holds the fields whose expressions can end up in the condition of a scan or a join.
var filters = map[protoreflect.Name]bool{
	"where_clause": true, "having_clause": true, "from_clause": true, "using_clause": true, "with_clause": true, "subselect": true,
}

// mayLeak reports whether a statement has a condition that could fail on some rows and not on others.
func mayLeak(m proto.Message) bool {
	for field, child := range children(m) {
		if filters[field] && mayFail(child) || !filters[field] && mayLeak(child) {
			return true
		}
	}
	return false
}

func mayFail(m proto.Message) bool {
	_, fails := dependence(m)
	return fails
}

func dependence(m proto.Message) (onRow, fails bool) {
	if _, ok := m.(*pgtree.ColumnRef); ok {
		return true, false
	}
	for field, child := range children(m) {
		childOnRow, childFails := dependence(child)
		if childFails || childOnRow && (field == "limit_count" || field == "limit_offset") {
			return true, true
		}
		onRow = onRow || childOnRow
	}
	return onRow, onRow && !neverFails(m)
}

func neverFails(m proto.Message) bool {
	switch m := m.(type) {
	case *node, *pgtree.List, *pgtree.SelectStmt, *pgtree.WithClause, *pgtree.CommonTableExpr, *pgtree.JoinExpr,
		*pgtree.RangeSubselect, *pgtree.ResTarget, *pgtree.SortBy, *pgtree.BoolExpr, *pgtree.NullTest, *pgtree.BooleanTest:
		return true
	case *pgtree.SubLink: // The other kinds fail when they find a second row.
		kind := m.SubLinkType
		return kind == pgtree.SubLinkType_EXISTS_SUBLINK ||
			(kind == pgtree.SubLinkType_ANY_SUBLINK || kind == pgtree.SubLinkType_ALL_SUBLINK) &&
				(len(m.OperName) == 0 || comparisons[builtinName(m.OperName)])
	case *pgtree.FuncCall:
		return m.Over == nil && aggregates[builtinName(m.Funcname)]
	case *pgtree.A_Expr:
		if m.Kind == pgtree.A_Expr_Kind_AEXPR_LIKE || m.Kind == pgtree.A_Expr_Kind_AEXPR_ILIKE {
			pattern := m.Rexpr.GetAConst().GetSval() // One that ends in its escape fails on rows that match up to there.
			return pattern != nil && !strings.HasSuffix(pattern.Sval, `\`)
		}
		return isBetween(m) || comparisons[builtinName(m.Name)]
	}
	return false
}
