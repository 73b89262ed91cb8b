package sqlguard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/sqlguard/internal/pgtree"
)

// Column is a column's name as PostgreSQL stores it, so case matters.
type Column string

const maxName = 63

// Validate refuses what cannot be a column's name.
func (c Column) Validate() error {
	if c == "" || len(c) > maxName || !isText(string(c)) {
		return fmt.Errorf("a column's name has 1 to %d bytes of text", maxName)
	}
	return nil
}

// Match holds for the rows whose Column has one of the Values. Each is written as PostgreSQL reads the column's type.
type Match struct {
	Column Column
	Values []string
}

// Rows is the rows for which every Match holds.
type Rows []Match

// Confine rewrites the statement so that it reads and changes only the given rows of every table. It fails if the
// statement is DDL, or might create a row outside them or move one there. The result has the same Accesses.
func (s *Statement) Confine(rows Rows) (*Statement, error) {
	if len(rows) == 0 {
		return nil, errors.New("no column is given to confine the rows by")
	}
	for _, match := range rows {
		if err := match.Column.Validate(); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(match.Values, func(value string) bool { return !isText(value) }) {
			return nil, fmt.Errorf("a value for %q is not text", match.Column)
		}
	}
	if s.Action == DDL {
		return nil, errors.New("DDL cannot be confined to rows")
	}
	found, err := s.guard.inspect(s.wire) // A tree of its own, to change.
	if err != nil {
		return nil, err
	}
	changes := len(found.reads) > 0 || slices.ContainsFunc(found.writes, func(statement proto.Message) bool { return !rows.givenBy(statement) })
	var fenced map[*node]bool
	if changes {
		fenced = rows.shield(found)
	}
	for _, statement := range found.writes {
		if err := rows.confineWrite(statement); err != nil {
			return nil, err
		}
	}
	if !changes {
		return s, nil
	}
	if found.explain != nil {
		hideEstimates(found.explain)
	}
	numbers := map[int32]int{} // By place in the text, since SET (a, b) = (SELECT …) has its subquery in the tree twice.
	for _, item := range found.reads {
		if table := item.GetRangeVar(); fenced[item] {
			item.Node = rows.fence(table).Node
		} else {
			numbers[table.Location] = cmp.Or(numbers[table.Location], len(numbers)+1)
			item.Node = rows.join(table, "writ_rows_"+strconv.Itoa(numbers[table.Location])).Node
		}
	}
	confined := *s
	if confined.Text, confined.wire, err = deparse(found.tree); err != nil {
		return nil, err
	}
	return &confined, nil
}

// conditions names the table in each column, so that a table without the column is an error and never
// borrows one from an outer query.
func (rows Rows) conditions(table *pgtree.RangeVar) []*node {
	conditions := make([]*node, len(rows))
	for i, match := range rows {
		if len(match.Values) == 0 {
			conditions[i] = falsehood()
			continue
		}
		test := &pgtree.A_Expr{
			Kind: pgtree.A_Expr_Kind_AEXPR_OP, Name: []*node{name("=")},
			Lexpr: columnRef(name(visibleName(table)), name(string(match.Column))), Rexpr: literal(match.Values[0]),
		}
		if len(match.Values) > 1 {
			list := &pgtree.List{}
			for _, value := range match.Values {
				list.Items = append(list.Items, literal(value))
			}
			test.Kind, test.Rexpr = pgtree.A_Expr_Kind_AEXPR_IN, &node{Node: &pgtree.Node_List{List: list}}
		}
		conditions[i] = &node{Node: &pgtree.Node_AExpr{AExpr: test}}
	}
	return conditions
}

// join gives "t JOIN (SELECT) alias ON conditions". The one row without columns adds nothing, and t stays
// a table, with its indexes, keys and column privileges.
func (rows Rows) join(table *pgtree.RangeVar, alias string) *node {
	return &node{Node: &pgtree.Node_JoinExpr{JoinExpr: &pgtree.JoinExpr{
		Jointype: pgtree.JoinType_JOIN_INNER,
		Larg:     &node{Node: &pgtree.Node_RangeVar{RangeVar: table}},
		Rarg:     subquery(&pgtree.SelectStmt{}, &pgtree.Alias{Aliasname: alias}),
		Quals:    and(rows.conditions(table)...),
	}}}
}

// fence gives "(SELECT * FROM t WHERE conditions OFFSET 0) t". The planner moves no condition past an OFFSET.
func (rows Rows) fence(table *pgtree.RangeVar) *node {
	alias := &pgtree.Alias{Aliasname: visibleName(table), Colnames: table.Alias.GetColnames()}
	table.Alias = nil
	return subquery(&pgtree.SelectStmt{
		TargetList:  []*node{target("", columnRef(star()))},
		FromClause:  []*node{{Node: &pgtree.Node_RangeVar{RangeVar: table}}},
		WhereClause: and(rows.conditions(table)...),
		LimitOffset: zero(),
	}, alias)
}
