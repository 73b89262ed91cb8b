package sqlguard

import (
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/sqlguard/internal/pgtree"
)

// A plain condition cannot fail when it runs, whatever the row, so it may meet a hidden one and use an index. That is a
// short list. It is not enough that a failing part reads no column: in "secret LIKE 'a%' OR (SELECT 1 UNION SELECT 2) = 1"
// the row decides whether it is reached.

// maxPlainPattern keeps LIKE, which recurses at each %, far from the end of the stack.
const maxPlainPattern = 200

var (
	plainAggregates = words(`count min max`)
	// Comparing a numeric with a float converts it, which can overflow, and arrays of json have no equality.
	unplainTypes  = words(`float4 float8 json jsonpath point`)
	exactNumbers  = words(`int2 int4 int8 numeric`)
	shortInterval = regexp.MustCompile(`^\d{1,3} ?(second|minute|hour|day|week|month|year)s?$`)
)

// plainness tells the plain parts of one statement from the rest.
type plainness struct {
	// relations holds the names that may stand for a whole row, and functions the aliases of functions in FROM lists.
	relations map[string]bool
	functions map[string][]*pgtree.RangeFunction
	guard     *Guard
	// computed is set if something in a FROM list or a WITH is not plain. Its columns may then be of a type whose
	// comparison fails, so only a single comparison is plain: that one is never tested on another table's row first.
	computed bool
	// none is set if no condition is to count as plain.
	none bool
}

func newPlainness(found *inspection) *plainness {
	p := &plainness{relations: map[string]bool{"excluded": true}, functions: found.functions, guard: found.guard, none: found.explain != nil}
	var sources []*node
	for m := range descendants(found.tree) {
		switch m := m.(type) {
		case *pgtree.RangeVar:
			p.relations[m.Relname] = true
		case *pgtree.Alias:
			p.relations[m.Aliasname] = true
		case *pgtree.ColumnRef:
			p.none = p.none || slices.Contains(texts(m.Fields), "tableoid") // A bigint that is compared with it can overflow.
		case *pgtree.RangeSubselect:
			sources = append(sources, m.Subquery)
		case *pgtree.CommonTableExpr:
			sources = append(sources, m.Ctequery)
		case *pgtree.WithClause:
			p.computed = p.computed || m.Recursive
		}
	}
	p.computed = p.computed || len(found.functions) > 0 || !all(sources, func(n *node) bool { return p.query(n.GetSelectStmt()) })
	return p
}

func all(nodes []*node, test func(*node) bool) bool {
	return !slices.ContainsFunc(nodes, func(n *node) bool { return !test(n) })
}

// condition takes nil for a plain one.
func (p *plainness) condition(n *node) bool {
	switch e := n.GetNode().(type) {
	case nil:
		return true
	case *pgtree.Node_BoolExpr:
		return !p.computed && all(e.BoolExpr.Args, p.condition)
	case *pgtree.Node_BooleanTest:
		return p.condition(e.BooleanTest.Arg)
	case *pgtree.Node_NullTest:
		return p.operand(e.NullTest.Arg)
	case *pgtree.Node_AExpr:
		return p.comparison(e.AExpr)
	case *pgtree.Node_SubLink:
		return !p.computed && p.subquery(e.SubLink)
	}
	return p.operand(n)
}

func (p *plainness) comparison(e *pgtree.A_Expr) bool {
	if !p.operand(e.Lexpr) {
		return false
	}
	if e.Kind == pgtree.A_Expr_Kind_AEXPR_LIKE || e.Kind == pgtree.A_Expr_Kind_AEXPR_ILIKE {
		pattern := e.Rexpr.GetAConst().GetSval() // One that ends in its escape fails on rows that match up to there.
		return pattern != nil && len(pattern.Sval) <= maxPlainPattern && !strings.HasSuffix(pattern.Sval, `\`)
	}
	if !isBetween(e) && !comparisons[builtinName(e.Name)] {
		return false
	}
	if items := slices.Concat(e.Rexpr.GetList().GetItems(), e.Rexpr.GetAArrayExpr().GetElements()); len(items) > 0 {
		return all(items, func(item *node) bool { return p.operand(item) && (!p.computed || item.GetColumnRef() == nil) })
	}
	return p.operand(e.Rexpr)
}

// operand reports whether a value is a column or a constant.
func (p *plainness) operand(n *node) bool {
	if p.none {
		return false
	}
	switch e := n.GetNode().(type) {
	case *pgtree.Node_AConst, *pgtree.Node_ParamRef:
		return true
	case *pgtree.Node_ColumnRef:
		return p.column(texts(e.ColumnRef.Fields))
	case *pgtree.Node_TypeCast:
		name, value := builtinName(e.TypeCast.TypeName.Names), e.TypeCast.Arg
		written := value.GetParamRef() != nil || value.GetAConst().GetSval() != nil || value.GetAConst() != nil && exactNumbers[name]
		return written && safeTypes[name] && !unplainTypes[name]
	case *pgtree.Node_AExpr:
		return isClock(e.AExpr.Lexpr) && slices.Contains([]string{"+", "-"}, builtinName(e.AExpr.Name)) && isShortInterval(e.AExpr.Rexpr)
	}
	return isClock(n)
}

// column is false for a whole row, and for what may be a call that is written as a column.
func (p *plainness) column(parts []string) bool {
	last := parts[len(parts)-1]
	if len(parts) == 1 {
		return last != "" && !p.relations[last]
	}
	return last != "" && !slices.Contains(p.guard.Functions, last) && (!safeFunctions[last] || p.functions[parts[len(parts)-2]] == nil)
}

func isClock(n *node) bool {
	return n.GetSqlvalueFunction() != nil || builtinName(n.GetFuncCall().GetFuncname()) == "now"
}

func isShortInterval(n *node) bool {
	cast := n.GetTypeCast()
	return builtinName(cast.GetTypeName().GetNames()) == "interval" && shortInterval.MatchString(cast.GetArg().GetAConst().GetSval().GetSval())
}

func (p *plainness) subquery(link *pgtree.SubLink) bool {
	switch link.SubLinkType {
	case pgtree.SubLinkType_EXISTS_SUBLINK:
	case pgtree.SubLinkType_ANY_SUBLINK, pgtree.SubLinkType_ALL_SUBLINK:
		if !p.operand(link.Testexpr) || len(link.OperName) > 0 && !comparisons[builtinName(link.OperName)] {
			return false
		}
	default: // The others fail when they find a second row.
		return false
	}
	return p.query(link.Subselect.GetSelectStmt())
}

func (p *plainness) query(s *pgtree.SelectStmt) bool {
	if s == nil || p.none {
		return false
	}
	for field, child := range children(s) {
		n, _ := child.(*node)
		var plain bool
		switch field {
		case "larg", "rarg":
			plain = p.query(child.(*pgtree.SelectStmt))
		case "with_clause": // Its queries have been looked at already.
			plain = true
		case "from_clause":
			plain = p.source(n)
		case "where_clause", "having_clause":
			plain = p.condition(n)
		case "target_list":
			plain = p.result(n.GetResTarget().GetVal())
		case "values_lists":
			plain = all(n.GetList().GetItems(), p.operand)
		case "distinct_clause", "group_clause":
			plain = n.GetNode() == nil || p.operand(n)
		case "sort_clause":
			plain = p.operand(n.GetSortBy().GetNode())
		case "limit_count", "limit_offset":
			plain = n.GetAConst().GetIval() != nil && n.GetAConst().GetIval().Ival >= 0
		}
		if !plain {
			return false
		}
	}
	return true
}

func (p *plainness) source(n *node) bool {
	if join := n.GetJoinExpr(); join != nil {
		return p.source(join.Larg) && p.source(join.Rarg) && p.condition(join.Quals)
	}
	return n.GetRangeVar() != nil || p.query(n.GetRangeSubselect().GetSubquery().GetSelectStmt())
}

func (p *plainness) result(n *node) bool {
	if call := n.GetFuncCall(); plainAggregates[builtinName(call.GetFuncname())] {
		return call.Over == nil && call.AggFilter == nil && len(call.AggOrder) == 0 && all(call.Args, p.operand)
	}
	return slices.Contains(texts(n.GetColumnRef().GetFields()), "") || p.operand(n)
}

// holds reports whether there is a node of a type at or below m.
func holds[T proto.Message](m proto.Message) bool {
	for inner := range descendants(m) {
		if _, ok := inner.(T); ok {
			return true
		}
	}
	return false
}
