package policy

import (
	"cmp"

	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// ReadGrants reads a ticket's grants as a policy's tests and a task file write them.
func ReadGrants(items []yamldoc.Node) (grants []*writv1.Grant) {
	for _, item := range items {
		grant := item.Fields("actions", "resources", "ask")
		grants = append(grants, &writv1.Grant{
			Actions:   yamldoc.Texts[writv1.Action](grant.Need("actions").SomeItems()),
			Resources: yamldoc.Texts[writv1.Pattern](grant.Get("resources").SomeItems()),
			Ask:       yamldoc.Texts[writv1.Pattern](grant.Get("ask").SomeItems()),
		})
	}
	return grants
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
