package sqlguard

import (
	"slices"

	"github.com/writ/writ/internal/domain/sqlguard/internal/pgtree"
)

// explainOptions neither run the statement nor show the server's settings.
var explainOptions = words(`verbose costs format generic_plan`)

func (in *inspection) checkExplain(explain *pgtree.ExplainStmt) {
	in.explain = explain
	for _, option := range explain.Options {
		if !explainOptions[option.GetDefElem().GetDefname()] {
			in.refuse("EXPLAIN takes VERBOSE, COSTS, FORMAT and GENERIC_PLAN; ANALYZE and its other options are not accepted")
		}
	}
}

// hideEstimates turns COSTS off, since the planner's estimates count hidden rows.
func hideEstimates(explain *pgtree.ExplainStmt) {
	const unspecifiedAction = 1
	off := &pgtree.DefElem{Defname: "costs", Arg: name("off"), Defaction: unspecifiedAction}
	explain.Options = slices.DeleteFunc(explain.Options, func(option *node) bool { return option.GetDefElem().Defname == off.Defname })
	explain.Options = append(explain.Options, &node{Node: &pgtree.Node_DefElem{DefElem: off}})
}
