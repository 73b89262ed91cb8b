package ledger

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/proto/writv1"
)

// Draws is what the call of a pending approval would take from each count, budget and limit. The state must have
// the counts of the approval's limits.
func (s *State) Draws(record *writv1.ApprovalRecord, asking ticket.Chain) []*writv1.Draw {
	spends := record.Spends
	if plan := record.Approval.Plan; plan != nil {
		return slices.DeleteFunc(accountDraws(asking.Account(), plan.Budgets), func(d *writv1.Draw) bool { return d.Budget == "" })
	}
	draws := accountDraws(asking.Account(), spends)
	for _, limit := range record.Limits {
		usage := Usage(s.Counts[limit.CountID], limit, s.Now)
		add := func(budget writv1.BudgetName, takes, used, total writv1.Amount) {
			draw := &writv1.Draw{From: writv1.DrawLimit, Limit: limit.Limit, Window: limit.Window, Budget: budget, Takes: takes, Left: "0", Total: total}
			if used.Cmp(total) < 0 {
				draw.Left = total.Sub(used)
			}
			draws = append(draws, draw)
		}
		if limit.MaxCalls > 0 {
			add("", "1", whole(usage.Calls), whole(limit.MaxCalls))
		}
		for _, name := range slices.Sorted(maps.Keys(limit.MaxBudgets)) {
			add(name, cmp.Or(spends[name], "0"), usage.Spent[name], limit.MaxBudgets[name])
		}
	}
	return draws
}

func accountDraws(account ticket.Account, spends writv1.Budgets) (draws []*writv1.Draw) {
	names := slices.Sorted(maps.Keys(spends))
	for _, name := range names {
		if left, named := account.Thread.GetBudgetsLeft()[name]; named {
			draws = append(draws, &writv1.Draw{From: writv1.DrawThread, Budget: name, Takes: spends[name], Left: left})
		}
	}
	for _, record := range account.Records {
		t := record.Ticket
		if t.UsesLeft != nil {
			draws = append(draws, &writv1.Draw{From: writv1.DrawTicket, CapID: t.CapID, Takes: "1", Left: whole(*t.UsesLeft), Total: whole(t.GetUses())})
		}
		for _, name := range names {
			if left, named := t.BudgetsLeft[name]; named {
				draws = append(draws, &writv1.Draw{From: writv1.DrawTicket, CapID: t.CapID, Budget: name, Takes: spends[name], Left: left, Total: t.Budgets[name]})
			}
		}
	}
	return draws
}

func whole(n int64) writv1.Amount { return writv1.Amount(strconv.FormatInt(n, 10)) }
