package policy

import (
	"cmp"
	"strings"

	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// ReadGrants reads a ticket's grants as a policy's tests and a task file write them.
func ReadGrants(items []yamldoc.Node) (grants []*writv1.Grant) {
	for _, item := range items {
		grant := item.Fields("actions", "resources", "ask")
		grants = append(grants, &writv1.Grant{
			Actions:   yamldoc.Texts[writv1.Action](grant.Need("actions").SomeItems()),
			Resources: readPatterns(grant.Get("resources")),
			Ask:       readPatterns(grant.Get("ask")),
		})
	}
	return grants
}

func readPatterns(n yamldoc.Node) []writv1.Pattern {
	for _, item := range n.SomeItems() {
		if _, value, _ := strings.Cut(item.Text(), ":"); strings.ContainsAny(value, `/\`) {
			if err := resource.CheckWritten(value); err != nil {
				item.Errorf("%v", err)
			}
		}
	}
	return yamldoc.Texts[writv1.Pattern](n.Items())
}

// ReadBudgets reads a mapping of names to amounts. It is nil if there are none.
func ReadBudgets(n yamldoc.Node) (all writv1.Budgets) {
	for _, entry := range n.Entries() {
		amount := writv1.Amount(cmp.Or(entry.Value.Number(), "0"))
		if err := amount.Validate(); err != nil {
			entry.Value.Errorf("%v", err)
		}
		if all == nil {
			all = writv1.Budgets{}
		}
		all[writv1.BudgetName(entry.Name)] = amount
	}
	return all
}
