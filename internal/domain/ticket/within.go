package ticket

import (
	"slices"

	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/proto/writv1"
)

// Exceeds lists the ways in which a stored ticket goes beyond its parent. For one that Derive made there are none.
// It judges the result and not the request, so it also finds a ticket that was changed in the database.
func Exceeds(types resource.Types, child, parent *writv1.Ticket) (ways []string) {
	note := func(exceeds bool, way string) {
		if exceeds && !slices.Contains(ways, way) {
			ways = append(ways, way)
		}
	}
	note(child.ThreadID != parent.ThreadID, "it is in another thread")
	note(!slices.Equal(child.Ancestors, append(slices.Clip(parent.Ancestors), parent.CapID)), "it is not revoked and counted with its parent")
	note(parent.Agent != writv1.AnyAgent && child.Agent != parent.Agent, "it is for another agent")
	note(child.ExpiresAt > parent.ExpiresAt, "it expires later")
	note(child.Uses != nil && parent.Uses != nil && *child.Uses > *parent.Uses, "it has more uses")
	for name, amount := range child.Budgets {
		limit, named := parent.Budgets[name]
		note(named && amount.Cmp(limit) > 0, "it has a larger budget of "+string(name))
	}
	for _, purpose := range child.Purposes {
		note(!slices.Contains(parent.Purposes, purpose), "it has the purpose "+string(purpose))
	}
	held := NewCovering(types, parent.Grants)
	for _, grant := range child.Grants {
		for _, action := range grant.Actions {
			note(Cover(types, []*writv1.Grant{grant}, action, "") > Cover(types, parent.Grants, action, ""), "it has "+string(action))
			for _, pattern := range grant.Resources {
				note(held.Cover(action, writv1.Resource(pattern)) != Covered, "it has "+string(action)+" on "+string(pattern))
			}
			for _, pattern := range grant.Ask {
				note(held.Cover(action, writv1.Resource(pattern)) == NotCovered, "it may ask for "+string(action)+" on "+string(pattern))
			}
		}
	}
	slices.Sort(ways)
	return ways
}
