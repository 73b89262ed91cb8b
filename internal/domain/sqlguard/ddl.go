package sqlguard

import (
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/sqlguard/internal/pgtree"
)

// noteDefinition records the tables that a node defines, changes or removes. It reports whether the node's
// children are dealt with.
func (in *inspection) noteDefinition(m proto.Message) (done bool) {
	switch m := m.(type) {
	case *pgtree.CreateStmt:
		in.touch(DDL, m.Relation)
	case *pgtree.CreateTableAsStmt:
		in.requireTable(m.Objtype)
	case *pgtree.IntoClause:
		in.touch(DDL, m.Rel)
	case *pgtree.IndexStmt:
		in.touch(DDL, m.Relation)
	case *pgtree.Constraint:
		if m.Pktable != nil {
			in.touch(DDL, m.Pktable)
		}
	case *pgtree.AlterTableStmt:
		in.requireTable(m.Objtype)
		in.touch(DDL, m.Relation)
	case *pgtree.AlterTableCmd:
		in.refuseCascade(m.Behavior)
		if m.Subtype.Descriptor().Values().ByNumber(m.Subtype.Number()) == nil {
			in.refuse("ALTER TABLE may only add, drop, rename or change columns and constraints")
		}
	case *pgtree.RenameStmt:
		in.rename(m)
	case *pgtree.DropStmt:
		in.drop(m)
	case *pgtree.TruncateStmt:
		in.refuseCascade(m.Behavior)
		for _, table := range m.Relations {
			in.touch(DDL, table.GetRangeVar())
			in.visit(table.GetRangeVar())
		}
		return true
	}
	return false
}

func (in *inspection) rename(m *pgtree.RenameStmt) {
	kind := m.RenameType
	if kind == pgtree.ObjectType_OBJECT_COLUMN {
		kind = m.RelationType
	}
	if !in.requireTable(kind) {
		return
	}
	in.touch(DDL, m.Relation)
	if m.RenameType == pgtree.ObjectType_OBJECT_TABLE {
		in.touch(DDL, &pgtree.RangeVar{Schemaname: m.Relation.Schemaname, Relname: m.Newname})
	}
}

func (in *inspection) drop(m *pgtree.DropStmt) {
	in.requireTable(m.RemoveType)
	in.refuseCascade(m.Behavior)
	for _, object := range m.Objects {
		switch parts := texts(object.GetList().GetItems()); len(parts) {
		case 1:
			in.touch(DDL, &pgtree.RangeVar{Relname: parts[0]})
		case 2:
			in.touch(DDL, &pgtree.RangeVar{Schemaname: parts[0], Relname: parts[1]})
		default:
			in.refuse("%w", errUnknownSyntax)
		}
	}
}

func (in *inspection) requireTable(kind pgtree.ObjectType) bool {
	if kind != pgtree.ObjectType_OBJECT_TABLE {
		in.refuse("only tables may be created, altered or dropped")
	}
	return kind == pgtree.ObjectType_OBJECT_TABLE
}

func (in *inspection) refuseCascade(behavior pgtree.DropBehavior) {
	if behavior == pgtree.DropBehavior_DROP_CASCADE {
		in.refuse("CASCADE reaches tables that the statement does not name")
	}
}
