package sqlguard

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/sqlguard/internal/pgtree"
)

func (rows Rows) confineWrite(statement proto.Message) error {
	switch s := statement.(type) {
	case *pgtree.DeleteStmt:
		s.WhereClause = rows.restrict(s.Relation, s.WhereClause)
	case *pgtree.UpdateStmt:
		s.WhereClause = rows.restrict(s.Relation, s.WhereClause)
		return rows.checkAssignments(s.TargetList, visibleName(s.Relation))
	case *pgtree.InsertStmt:
		for _, match := range rows {
			if err := match.confineInsert(s); err != nil {
				return err
			}
		}
		if upsert := s.OnConflictClause; upsert.GetAction() == pgtree.OnConflictAction_ONCONFLICT_UPDATE {
			upsert.WhereClause = rows.restrict(s.Relation, upsert.WhereClause)
			return rows.checkAssignments(upsert.TargetList, visibleName(s.Relation), "excluded")
		}
	}
	return nil
}

// givenBy reports whether a write is an INSERT that names every confining column, and so needs only to be checked.
func (rows Rows) givenBy(statement proto.Message) bool {
	insert, ok := statement.(*pgtree.InsertStmt)
	return ok && insert.OnConflictClause.GetAction() != pgtree.OnConflictAction_ONCONFLICT_UPDATE &&
		!slices.ContainsFunc(rows, func(m Match) bool { return m.position(insert) < 0 })
}

// position is the column's place in an INSERT's list, or -1.
func (m Match) position(insert *pgtree.InsertStmt) int {
	return slices.IndexFunc(insert.Cols, func(column *node) bool { return column.GetResTarget().Name == string(m.Column) })
}

// restrict adds to the WHERE of a write, whose table cannot be put in a subquery.
func (rows Rows) restrict(table *pgtree.RangeVar, where *node) *node {
	return and(append(rows.conditions(table), conjuncts(where)...)...)
}

// checkAssignments lets a confining column be set to a value that it may have, or to itself in one of the
// given tables, whose rows are known to match.
func (rows Rows) checkAssignments(assignments []*node, tables ...string) error {
	for _, match := range rows {
		for _, assignment := range assignments {
			set := assignment.GetResTarget()
			if set.Name != string(match.Column) {
				continue
			}
			ref := texts(set.Val.GetColumnRef().GetFields())
			itself := len(ref) == 1 && ref[0] == set.Name || len(ref) == 2 && slices.Contains(tables, ref[0]) && ref[1] == set.Name
			if len(set.Indirection) > 0 || !itself && !match.admits(set.Val) {
				return match.outside()
			}
		}
	}
	return nil
}

func (m Match) outside() error {
	return fmt.Errorf("a write must give %q a plain constant that is within the allowed rows", m.Column)
}

// admits reports whether a value is a constant spelt as one of the match's. A fraction, or a cast that rounds
// or cuts, could become another value on its way into the column.
func (m Match) admits(value *node) bool {
	var keeps *regexp.Regexp
	if cast := value.GetTypeCast(); cast != nil {
		value, keeps = cast.Arg, keptByCast[builtinName(cast.TypeName.Names)]
		if keeps == nil || len(cast.TypeName.Typmods)+len(cast.TypeName.ArrayBounds) > 0 {
			return false
		}
	}
	var text string
	switch c := value.GetAConst().GetVal().(type) {
	case *pgtree.A_Const_Sval:
		text = c.Sval.GetSval()
	case *pgtree.A_Const_Ival:
		text = strconv.Itoa(int(c.Ival.GetIval()))
	case *pgtree.A_Const_Boolval:
		text = strconv.FormatBool(c.Boolval.GetBoolval())
	case *pgtree.A_Const_Fval: // Also an integer past 32 bits.
		text = c.Fval.GetFval()
		if digits := strings.TrimPrefix(text, "-"); strings.Trim(digits, "0123456789") != "" || strings.HasPrefix(digits, "0") {
			return false
		}
	default:
		return false
	}
	return slices.Contains(m.Values, text) && (keeps == nil || keeps.MatchString(text))
}

var (
	anyText      = regexp.MustCompile(``)
	plainInteger = regexp.MustCompile(`^(0|-?[1-9][0-9]*)$`)
	// keptByCast holds, for each type, the texts that a cast to it prints back unchanged.
	keptByCast = map[string]*regexp.Regexp{
		"text": anyText, "varchar": anyText, "int2": plainInteger, "int4": plainInteger, "int8": plainInteger,
		"bool": regexp.MustCompile(`^(true|false)$`), "uuid": regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`),
	}
)

// confineInsert checks the column's value in each new row, or supplies it if there is only one that it may have.
func (m Match) confineInsert(insert *pgtree.InsertStmt) error {
	if len(insert.Cols) == 0 {
		return errors.New("an INSERT that is confined to rows must list its columns")
	}
	position := m.position(insert)
	lists := rowLists(insert.SelectStmt.GetSelectStmt())
	if position < 0 && len(m.Values) == 1 {
		insert.Cols = append(insert.Cols, target(string(m.Column), nil))
		for _, list := range lists {
			list.add(literal(m.Values[0]))
		}
		return nil
	}
	if position < 0 || len(insert.Cols[position].GetResTarget().Indirection) > 0 {
		return m.outside()
	}
	for _, list := range lists {
		if !m.admits(list.at(position)) {
			return m.outside()
		}
	}
	return nil
}

// rowList is one row of a VALUES, or the targets of one SELECT.
type rowList struct {
	items     *[]*node
	asTargets bool
}

func rowLists(source *pgtree.SelectStmt) (lists []rowList) {
	if source.Larg != nil {
		return append(rowLists(source.Larg), rowLists(source.Rarg)...)
	}
	for _, row := range source.ValuesLists {
		lists = append(lists, rowList{items: &row.GetList().Items})
	}
	if lists == nil {
		lists = append(lists, rowList{items: &source.TargetList, asTargets: true})
	}
	return lists
}

func (l rowList) add(value *node) {
	if l.asTargets {
		value = target("", value)
	}
	*l.items = append(*l.items, value)
}

// at gives the value in a position, or nil if there is none or a star before it makes that unknown.
func (l rowList) at(position int) *node {
	for i, value := range *l.items {
		if l.asTargets {
			value = value.GetResTarget().Val
		}
		if i == position {
			return value
		}
		if slices.Contains(texts(value.GetColumnRef().GetFields()), "") {
			break
		}
	}
	return nil
}
