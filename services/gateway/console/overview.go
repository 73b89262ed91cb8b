package console

import (
	"cmp"
	"maps"
	"slices"

	"github.com/writ/writ/internal/domain/review"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

const (
	rowsInPanel = 8
	// sampled is how many threads, tickets and approvals the overview reads.
	sampled = 500
	// nearEnd is the share of a limit, in percent, from which the overview shows it.
	nearEnd = 80
)

// sample is the start of a list.
type sample[T any] struct {
	Rows []T
	// Count is of the whole list, as "12" or "500+".
	Count string
	// Cut says that Rows is not all of it.
	Cut bool
}

func sampleOf[T any](items []T, more bool, rows int) sample[T] {
	return sample[T]{Rows: items[:min(len(items), rows)], Count: atLeast(len(items), more), Cut: more || len(items) > rows}
}

// tally counts the live things that have a name.
type tally struct{ Name, Count string }

func tallies(counts map[string]int, more bool) sample[tally] {
	var all []tally
	for _, name := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }) {
		all = append(all, tally{name, atLeast(counts[name], more)})
	}
	return sampleOf(all, more, rowsOnPage)
}

type liveThreads struct {
	sample[*writv1.Thread]
	Tasks sample[tally]
}

// limitRow is the fullest measure of one count of a limit.
type limitRow struct {
	*writv1.LimitUsage
	Used, Most writv1.Amount
	Unit       string
	Percent    int
}

type overviewView struct {
	Threads     panel[liveThreads]
	Agents      panel[sample[tally]]
	Waiting     panel[sample[*writv1.Approval]]
	Limits      panel[sample[limitRow]]
	Suspensions panel[[]*writv1.Suspension]
	Credentials panel[sample[*writv1.Credential]]
	Alerts      panel[[]*writv1.Event]
	Chart       panel[*chart]
}

func overviewPage(v *visit) (*page, error) {
	view, loading, now := &overviewView{}, &panels{visit: v}, writv1.Now()
	lastDay := startOfMinute(now).Add(writv1.Minute - writv1.Day)
	fill(loading, &view.Threads, func(v *visit) (liveThreads, error) { return v.liveThreads(&writv1.ThreadListRequest{Limit: sampled}) })
	fill(loading, &view.Agents, (*visit).liveAgents)
	fill(loading, &view.Limits, (*visit).limitsNearEnd)
	fill(loading, &view.Waiting, func(v *visit) (sample[*writv1.Approval], error) {
		waiting, err := v.approvals(&writv1.ApprovalListRequest{Limit: sampled})
		return sampleOf(waiting.GetApprovals(), waiting.GetCursor() != "", rowsInPanel), err
	})
	fill(loading, &view.Suspensions, func(v *visit) ([]*writv1.Suspension, error) {
		return v.suspensions(func(*writv1.Suspension) bool { return true })
	})
	fill(loading, &view.Credentials, func(v *visit) (sample[*writv1.Credential], error) {
		return v.credentials(func(*writv1.Credential) bool { return true })
	})
	fill(loading, &view.Alerts, func(v *visit) ([]*writv1.Event, error) {
		return v.latest(&writv1.AuditQueryRequest{Kind: writv1.EventAlert, Since: lastDay}, rowsInPanel/2)
	})
	fill(loading, &view.Chart, func(v *visit) (*chart, error) { return v.chart(&writv1.AuditQueryRequest{Since: lastDay}, now) })
	loading.Wait()
	return &page{template: "overview", Title: "Overview", Section: "overview", Data: view, changed: poll}, nil
}

func (v *visit) liveThreads(request *writv1.ThreadListRequest) (liveThreads, error) {
	reply, err := call(v, writv1.RoleAuditor, api.ThreadList, request)
	tasks, more := map[string]int{}, reply.GetCursor() != ""
	for _, thread := range reply.GetThreads() {
		if thread.Task != "" {
			tasks[string(thread.Task)]++
		}
	}
	return liveThreads{sampleOf(reply.GetThreads(), more, rowsInPanel), tallies(tasks, more)}, err
}

func (v *visit) liveAgents() (sample[tally], error) {
	reply, err := call(v, writv1.RoleAuditor, api.TicketList, &writv1.TicketListRequest{Limit: sampled})
	agents := map[string]int{}
	for _, ticket := range reply.GetTickets() {
		if agent := cmp.Or(ticket.Holder, ticket.Agent); ticket.State == writv1.TicketLive && agent != writv1.AnyAgent {
			agents[string(agent)]++
		}
	}
	return tallies(agents, reply.GetCursor() != ""), err
}

func (v *visit) limitsNearEnd() (sample[limitRow], error) {
	reply, err := call(v, writv1.RoleAuditor, api.LimitUsage, &writv1.LimitUsageRequest{MinPercent: nearEnd})
	var rows []limitRow
	for _, usage := range reply.GetCounts() {
		rows = append(rows, fullestOf(usage))
	}
	slices.SortFunc(rows, func(a, b limitRow) int {
		return cmp.Or(b.Percent-a.Percent, cmp.Compare(a.Limit, b.Limit), slices.Compare(a.Per, b.Per))
	})
	return sampleOf(rows, reply.GetCursor() != "", rowsInPanel), err
}

func fullestOf(usage *writv1.LimitUsage) limitRow {
	fullest := limitRow{LimitUsage: usage}
	consider := func(used, most writv1.Amount, unit string) {
		if percent := review.Percent(used, most); percent >= fullest.Percent {
			fullest = limitRow{usage, used, most, unit, percent}
		}
	}
	if usage.MaxCalls > 0 {
		consider(writv1.Amount(plain(usage.Calls)), writv1.Amount(plain(usage.MaxCalls)), "calls")
	}
	for _, name := range slices.Sorted(maps.Keys(usage.MaxBudgets)) {
		consider(cmp.Or(usage.Spent[name], "0"), usage.MaxBudgets[name], string(name))
	}
	return fullest
}

func (v *visit) suspensions(wanted func(*writv1.Suspension) bool) ([]*writv1.Suspension, error) {
	reply, err := call(v, writv1.RoleAuditor, api.SuspensionList, &writv1.Empty{})
	return slices.DeleteFunc(reply.GetSuspensions(), func(s *writv1.Suspension) bool { return !wanted(s) }), err
}

// credentials come most recently used first. Only an admin may list them over the API; no secret is among their fields.
func (v *visit) credentials(wanted func(*writv1.Credential) bool) (sample[*writv1.Credential], error) {
	reply, err := call(v, writv1.RoleAdmin, api.CredentialList, &writv1.Empty{})
	live := slices.DeleteFunc(reply.GetCredentials(), func(c *writv1.Credential) bool { return c.Revoked || !wanted(c) })
	slices.SortStableFunc(live, func(a, b *writv1.Credential) int { return cmp.Compare(b.LastUsedAt, a.LastUsedAt) })
	return sampleOf(live, false, rowsOnPage), err
}
