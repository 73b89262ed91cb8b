package ledger

import (
	"cmp"
	"maps"
	"slices"

	"github.com/writ/writ/proto/writv1"
)

// periodsInWindow trades a count's size against how late room comes back: at most a period.
const periodsInWindow = 10

type period = writv1.LimitCount_Period

// livePeriods gives those with a call that is less than a window old.
func livePeriods(count *writv1.LimitCount, window writv1.Duration, now writv1.Time) []*period {
	periods := count.GetPeriods()
	for len(periods) > 0 && periods[0].Last.Add(window) < now {
		periods = periods[1:]
	}
	return periods
}

// CountExpires is a time by which a count holds nothing. It changes only once a period, which spares an index.
func CountExpires(count *writv1.LimitCount) writv1.Time {
	if len(count.Periods) == 0 {
		return 0
	}
	return count.Periods[len(count.Periods)-1].First.Add(count.Window+count.Window/periodsInWindow) + 1
}

// Outlived reports whether a count holds nothing, and can be deleted. window is its limit's present one, or zero if
// the limit has gone. A count that this keeps alive is changed to last that long.
func (s *State) Outlived(id writv1.CountID, window writv1.Duration) bool {
	count := s.Counts[id]
	if s.Changes.Counts[id] || CountExpires(count) > s.Now {
		return false
	}
	if len(livePeriods(count, window, s.Now)) == 0 {
		return true
	}
	count.Window = window
	put(&s.Changes.Counts, id, true)
	return false
}

func callsIn(periods []*period) (calls int64) {
	for _, p := range periods {
		calls += p.Calls
	}
	return calls
}

func spentIn(periods []*period, name writv1.BudgetName) writv1.Amount {
	sum := writv1.Amount("0")
	for _, p := range periods {
		if amount := p.Spent[name]; amount != "" {
			sum = sum.Add(amount)
		}
	}
	return sum
}

// fits reports whether the limit has room for one more call beside those of the periods.
func fits(periods []*period, limit *writv1.LimitClaim, spends writv1.Budgets) bool {
	for name, most := range limit.MaxBudgets {
		if spentIn(periods, name).Add(cmp.Or(spends[name], "0")).Cmp(most) > 0 {
			return false
		}
	}
	return limit.MaxCalls == 0 || callsIn(periods) < limit.MaxCalls
}

// roomAt is when a call that does not fit will, or zero if it is too large for the limit itself.
func roomAt(count *writv1.LimitCount, limit *writv1.LimitClaim, spends writv1.Budgets, now writv1.Time) writv1.Time {
	periods := livePeriods(count, limit.Window, now)
	for i, p := range periods {
		if fits(periods[i+1:], limit, spends) {
			return p.Last.Add(limit.Window) + 1
		}
	}
	return 0
}

// Usage shows a count, which may be nil, under a limit's terms.
func Usage(count *writv1.LimitCount, limit *writv1.LimitClaim, now writv1.Time) *writv1.LimitUsage {
	periods := livePeriods(count, limit.Window, now)
	usage := &writv1.LimitUsage{
		Limit: limit.Limit, Per: limit.Per, Window: limit.Window, Calls: callsIn(periods), MaxCalls: limit.MaxCalls, MaxBudgets: limit.MaxBudgets,
	}
	for name := range limit.MaxBudgets {
		if usage.Spent == nil {
			usage.Spent = writv1.Budgets{}
		}
		usage.Spent[name] = spentIn(periods, name)
	}
	if len(periods) > 0 {
		usage.RoomAt = periods[0].Last.Add(limit.Window) + 1
	}
	return usage
}

// count adds a call. It counts all that the call spends, since a later policy may bound more than this one.
func (s *State) count(scope writv1.Scope, limit *writv1.LimitClaim, spends writv1.Budgets) {
	count := s.Counts[limit.CountID]
	if count == nil {
		count = &writv1.LimitCount{}
		put(&s.Counts, limit.CountID, count)
	}
	count.Scope, count.Limit, count.Per, count.PerDigest = scope, limit.Limit, limit.Per, limit.PerDigest
	count.Window, count.Periods = limit.Window, livePeriods(count, limit.Window, s.Now)
	if n := len(count.Periods); n == 0 || count.Periods[n-1].First.Add(limit.Window/periodsInWindow) <= s.Now {
		count.Periods = append(count.Periods, &period{First: s.Now})
	}
	current := count.Periods[len(count.Periods)-1]
	current.Last = max(current.Last, s.Now) // Another issuer's clock may be ahead.
	current.Calls++
	if current.Spent == nil && len(spends) > 0 {
		current.Spent = writv1.Budgets{}
	}
	for name, amount := range spends {
		current.Spent[name] = cmp.Or(current.Spent[name], "0").Add(amount)
	}
	put(&s.Changes.Counts, limit.CountID, true)
}

// uncount takes back a call that was counted at a time, unless its period has gone.
func (s *State) uncount(id writv1.CountID, at writv1.Time, spent writv1.Budgets) {
	periods := s.Counts[id].GetPeriods()
	i := slices.IndexFunc(periods, func(p *period) bool { return p.First <= at && at <= p.Last })
	if i < 0 || periods[i].Calls == 0 {
		return
	}
	periods[i].Calls--
	for name, amount := range spent {
		if held := periods[i].Spent[name]; held != "" && held.Cmp(amount) >= 0 {
			periods[i].Spent[name] = held.Sub(amount)
		}
	}
	put(&s.Changes.Counts, id, true)
}

// DropExpiredCounts forgets the counts that hold nothing, for a state that is kept in memory for long.
func (s *State) DropExpiredCounts() {
	maps.DeleteFunc(s.Counts, func(_ writv1.CountID, count *writv1.LimitCount) bool { return CountExpires(count) <= s.Now })
}
