package ticket

import "github.com/writ/writ/proto/writv1"

// Account is the uses and budgets of some tickets and, if it is set, their thread.
type Account struct {
	Thread  *writv1.Thread
	Records []*writv1.TicketRecord
}

// UsesLeft is the lowest count, or nil if nothing is counted.
func (a Account) UsesLeft() (left *int64) {
	for _, record := range a.Records {
		if own := record.Ticket.UsesLeft; own != nil && (left == nil || *own < *left) {
			left = new(*own)
		}
	}
	return left
}

// Exhausted reports whether a count has reached zero.
func (a Account) Exhausted() bool {
	left := a.UsesLeft()
	return left != nil && *left <= 0
}

// BudgetsLeft is the lowest budget of each name, or nil if there are no budgets.
func (a Account) BudgetsLeft() (left writv1.Budgets) {
	for _, budgets := range a.budgets() {
		for name, amount := range budgets {
			if left == nil {
				left = writv1.Budgets{}
			}
			if lowest, seen := left[name]; !seen || amount.Cmp(lowest) < 0 {
				left[name] = amount
			}
		}
	}
	return left
}

func (a Account) budgets() []writv1.Budgets {
	all := []writv1.Budgets{a.Thread.GetBudgetsLeft()}
	for _, record := range a.Records {
		all = append(all, record.Ticket.BudgetsLeft)
	}
	return all
}

// Affords reports whether every amount fits. Where there are budgets, a name that none has does not.
func (a Account) Affords(spends writv1.Budgets) bool {
	if len(spends) == 0 {
		return true
	}
	left := a.BudgetsLeft()
	for name, amount := range spends {
		if budget, named := left[name]; left != nil && (!named || amount.Cmp(budget) > 0) {
			return false
		}
	}
	return true
}

// Draw takes one use and the amounts. The account must not be exhausted, and must afford them.
func (a Account) Draw(spends writv1.Budgets) { a.move(-1, writv1.Amount.Sub, spends) }

// Restore undoes a Draw.
func (a Account) Restore(spends writv1.Budgets) { a.move(+1, writv1.Amount.Add, spends) }

func (a Account) move(uses int64, combine func(writv1.Amount, writv1.Amount) writv1.Amount, spends writv1.Budgets) {
	for _, record := range a.Records {
		if record.Ticket.UsesLeft != nil {
			*record.Ticket.UsesLeft += uses
		}
	}
	for name, amount := range spends {
		for _, budgets := range a.budgets() {
			if left, named := budgets[name]; named {
				budgets[name] = combine(left, amount)
			}
		}
	}
}
