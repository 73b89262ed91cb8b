package ticket

import (
	"cmp"
	"maps"
	"slices"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/proto/writv1"
)

// Derive makes a subset of the parent for the agent by, which holds the parent's token. An operator, who is no
// agent and has no ceiling, leaves by empty. What the terms leave out is inherited.
func Derive(b *policy.Bundle, parent Chain, by writv1.AgentName, terms Terms, now writv1.Time) (*writv1.TicketRecord, error) {
	from := parent.Ticket()
	if err := parent.Usable(now); err != nil {
		return nil, err
	}
	if by != "" && !Serves(from, by) {
		return nil, writv1.Forbidden.Errorf("the ticket %s is not for %s", from.CapID, by)
	}
	if len(from.Ancestors) >= MaxDepth {
		return nil, writv1.TooLarge.Errorf("the ticket is %d derivations deep, which is the limit", MaxDepth)
	}
	terms, err := terms.declared(b)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(terms.narrowAgent(from), terms.narrowGrants(b.Types(), from), terms.narrowPurposes(from), terms.narrowAmounts(parent.Account())); err != nil {
		return nil, err
	}
	if user := cmp.Or(terms.Holder, terms.Agent); by != "" && user != by && user != writv1.AnyAgent {
		terms.Grants = keeping(terms.Grants, b.Agent(by).MayDelegate)
		if terms.Grants == nil {
			return nil, writv1.AboveCeiling.Errorf("none of the actions is in the may_delegate of %s", by)
		}
	}
	if terms.Grants, err = withinCeiling(b, terms.Grants, terms.Agent); err != nil {
		return nil, err
	}
	expires := from.ExpiresAt
	if terms.TTL != 0 {
		expires = min(expires, now.Add(min(terms.TTL, MaxTTL)))
	}
	record, err := terms.mint(parent, writv1.OriginDerived, now, expires)
	if err == nil {
		record.Ticket.DerivedBy = by
	}
	return record, err
}

func (t *Terms) narrowAgent(from *writv1.Ticket) error {
	t.Agent = cmp.Or(t.Agent, from.Agent)
	if t.Agent != from.Agent && from.Agent != writv1.AnyAgent {
		return writv1.WouldWiden.Errorf("the parent is for %s alone", from.Agent)
	}
	if t.Agent == writv1.AnyAgent {
		t.Holder = cmp.Or(t.Holder, from.Holder)
	}
	return t.holderFits()
}

func (t *Terms) narrowGrants(types resource.Types, from *writv1.Ticket) error {
	if t.Grants == nil {
		t.Grants = from.Grants
		return nil
	}
	t.Grants = keeping(t.Grants, func(action writv1.Action) bool { return Holds(from.Grants, action) })
	if t.Grants == nil {
		return writv1.WouldWiden.Errorf("the parent has none of the actions")
	}
	parent := NewCovering(types, from.Grants)
	for _, grant := range t.Grants {
		for _, action := range grant.Actions {
			for _, pattern := range grant.Resources {
				if parent.Cover(action, writv1.Resource(pattern)) != Covered {
					return writv1.WouldWiden.Errorf("the parent does not cover %.200q for %s", pattern, action)
				}
			}
			for _, pattern := range grant.Ask {
				if parent.Cover(action, writv1.Resource(pattern)) == NotCovered {
					return writv1.WouldWiden.Errorf("the parent cannot ask about %.200q for %s", pattern, action)
				}
			}
			if Cover(types, []*writv1.Grant{grant}, action, "") == Covered && parent.Cover(action, "") != Covered {
				return writv1.WouldWiden.Errorf("the parent may only ask about %s", action)
			}
		}
	}
	return nil
}

func (t *Terms) narrowPurposes(from *writv1.Ticket) error {
	if t.Purposes == nil {
		t.Purposes = from.Purposes
		return nil
	}
	t.Purposes = slices.DeleteFunc(t.Purposes, func(p writv1.Purpose) bool { return !slices.Contains(from.Purposes, p) })
	if len(t.Purposes) == 0 {
		return writv1.WouldWiden.Errorf("the parent has none of the purposes")
	}
	return nil
}

// narrowAmounts copies nothing that was left out: the child draws on its parent's counts anyway.
func (t *Terms) narrowAmounts(parent Account) error {
	if left := parent.UsesLeft(); t.Uses != nil && left != nil {
		t.Uses = new(min(*t.Uses, *left))
	}
	left := parent.BudgetsLeft()
	if left == nil {
		return nil
	}
	t.Budgets = maps.Clone(t.Budgets)
	for name, amount := range t.Budgets {
		budget, named := left[name]
		if !named {
			return writv1.WouldWiden.Errorf("the parent cannot spend the budget %q", name)
		}
		if amount.Cmp(budget) > 0 {
			t.Budgets[name] = budget
		}
	}
	return nil
}
