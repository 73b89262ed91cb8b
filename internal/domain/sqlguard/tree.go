package sqlguard

import (
	"iter"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/writ/writ/internal/domain/sqlguard/internal/pgtree"
)

type node = pgtree.Node

func isNode(m proto.Message) bool {
	_, ok := m.(*node)
	return ok
}

// children yields every message directly below m, with the name of the field that holds it.
// It goes by reflection, so that no field can be forgotten.
func children(m proto.Message) iter.Seq2[protoreflect.Name, proto.Message] {
	return func(yield func(protoreflect.Name, proto.Message) bool) {
		message := m.ProtoReflect()
		fields := message.Descriptor().Fields()
		if isNode(m) {
			if field := message.WhichOneof(message.Descriptor().Oneofs().Get(0)); field != nil {
				yield(field.Name(), message.Get(field).Message().Interface())
			}
			return
		}
		for i := range fields.Len() {
			field := fields.Get(i)
			if field.Message() == nil || !message.Has(field) {
				continue
			}
			value := message.Get(field)
			if !field.IsList() {
				if !yield(field.Name(), value.Message().Interface()) {
					return
				}
				continue
			}
			for j := range value.List().Len() {
				if !yield(field.Name(), value.List().Get(j).Message().Interface()) {
					return
				}
			}
		}
	}
}

// descendants yields m and everything below it, each before its children.
func descendants(m proto.Message) iter.Seq[proto.Message] {
	return func(yield func(proto.Message) bool) { walk(m, yield) }
}

func walk(m proto.Message, yield func(proto.Message) bool) bool {
	if !yield(m) {
		return false
	}
	for _, child := range children(m) {
		if !walk(child, yield) {
			return false
		}
	}
	return true
}

// texts reads a qualified name. A star is the empty string.
func texts(nodes []*node) []string {
	parts := make([]string, len(nodes))
	for i, n := range nodes {
		parts[i] = n.GetString_().GetSval()
	}
	return parts
}

// builtinName spells a function, operator or type without the schema in which PostgreSQL keeps its own.
func builtinName(nodes []*node) string {
	parts := texts(nodes)
	if len(parts) == 2 && parts[0] == "pg_catalog" {
		return parts[1]
	}
	return strings.Join(parts, ".")
}

// visibleName is what the rest of a statement calls a table.
func visibleName(table *pgtree.RangeVar) string {
	if table.Alias != nil {
		return table.Alias.Aliasname
	}
	return table.Relname
}

func name(s string) *node {
	return &node{Node: &pgtree.Node_String_{String_: &pgtree.String{Sval: s}}}
}

func columnRef(fields ...*node) *node {
	return &node{Node: &pgtree.Node_ColumnRef{ColumnRef: &pgtree.ColumnRef{Fields: fields}}}
}

func constant(c *pgtree.A_Const) *node { return &node{Node: &pgtree.Node_AConst{AConst: c}} }

func zero() *node {
	return constant(&pgtree.A_Const{Val: &pgtree.A_Const_Ival{Ival: &pgtree.Integer{}}})
}

func falsehood() *node {
	return constant(&pgtree.A_Const{Val: &pgtree.A_Const_Boolval{Boolval: &pgtree.Boolean{}}})
}

func star() *node { return &node{Node: &pgtree.Node_AStar{AStar: &pgtree.A_Star{}}} }

func operation(kind pgtree.A_Expr_Kind, left *node, operator string, right *node) *node {
	return &node{Node: &pgtree.Node_AExpr{AExpr: &pgtree.A_Expr{Kind: kind, Name: []*node{name(operator)}, Lexpr: left, Rexpr: right}}}
}

// literal has no type of its own, so PostgreSQL reads it as the column's.
func literal(s string) *node {
	return constant(&pgtree.A_Const{Val: &pgtree.A_Const_Sval{Sval: &pgtree.String{Sval: s}}})
}

func target(column string, value *node) *node {
	return &node{Node: &pgtree.Node_ResTarget{ResTarget: &pgtree.ResTarget{Name: column, Val: value}}}
}

// and joins conditions flatly, as the parser does.
func and(conditions ...*node) *node {
	if len(conditions) == 1 {
		return conditions[0]
	}
	return &node{Node: &pgtree.Node_BoolExpr{BoolExpr: &pgtree.BoolExpr{Boolop: pgtree.BoolExprType_AND_EXPR, Args: conditions}}}
}

func or(conditions ...*node) *node {
	return &node{Node: &pgtree.Node_BoolExpr{BoolExpr: &pgtree.BoolExpr{Boolop: pgtree.BoolExprType_OR_EXPR, Args: conditions}}}
}

func conjuncts(condition *node) []*node {
	if condition == nil {
		return nil
	}
	if both := condition.GetBoolExpr(); both.GetBoolop() == pgtree.BoolExprType_AND_EXPR {
		var all []*node
		for _, inner := range both.Args {
			all = append(all, conjuncts(inner)...)
		}
		return all
	}
	return []*node{condition}
}

func subquery(query *pgtree.SelectStmt, alias *pgtree.Alias) *node {
	query.Op = pgtree.SetOperation_SETOP_NONE
	query.LimitOption = pgtree.LimitOption_LIMIT_OPTION_DEFAULT
	if query.LimitOffset != nil {
		query.LimitOption = pgtree.LimitOption_LIMIT_OPTION_COUNT
	}
	return &node{Node: &pgtree.Node_RangeSubselect{RangeSubselect: &pgtree.RangeSubselect{
		Subquery: &node{Node: &pgtree.Node_SelectStmt{SelectStmt: query}}, Alias: alias,
	}}}
}
