// Package policytest runs a bundle's own tests, and explains calls, with the evaluator and the ticket accounting
// that the services use. It does no I/O and spends nothing.
package policytest

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// Case is a thread, a ticket and a sequence of calls with what is expected of each.
type Case struct {
	Name     string
	Position yamldoc.Position

	thread *writv1.Thread
	issue  *writv1.TicketIssueRequest
	// derived narrows the ticket, step by step. The calls are made with the last.
	derived []*writv1.TicketIssueRequest
	now     writv1.Time
	record  *writv1.TrackRecord
	calls   []call
}

type call struct {
	position yamldoc.Position
	request  *writv1.VerifyRequest
	// after is how long the clock moves on first.
	after writv1.Duration
	// approvers answer in turn if a person is asked: yes, unless rejects is set and they are the last.
	approvers []writv1.JSON
	rejects   bool

	reason writv1.Reason
	// runsWith, hint and rules are nil if the case does not say.
	runsWith writv1.JSON
	hint     *string
	rules    []writv1.RuleID
}

// defaultNow is 2030-01-07T12:00:00Z, a Monday.
const defaultNow writv1.Time = 1894017600 * 1e6

var defaultUser = writv1.JSON(`{"id":"user"}`)

// Own reports whether a file is in the bundle's own folder. A shared base has its own tests, for its own rules.
func Own(file string) bool { return !strings.HasPrefix(file, "../") }

// Parse reads the tests sections of a bundle's own files. Its error is yamldoc.Problems.
func Parse(files map[string]string) ([]*Case, error) {
	var report yamldoc.Report
	var cases []*Case
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !Own(name) || !strings.Contains(files[name], "test") {
			continue
		}
		sections := map[string]yamldoc.Node{}
		for _, entry := range report.Parse(name, files[name]).Entries() {
			sections[entry.Name] = entry.Value
		}
		settings := []string{"user", "actor", "context", "marks", "budgets", "now", "record", "ticket"}
		defaults := sections["test_defaults"].Fields(settings...)
		for _, n := range sections["tests"].Items() {
			cases = append(cases, parseCase(n, n.Fields(append(settings, "name", "calls", "derive", "on_reject")...), defaults))
		}
	}
	return cases, report.Err()
}

func parseCase(n yamldoc.Node, own, defaults yamldoc.Fields) *Case {
	get := func(key string) yamldoc.Node { return cmp.Or(own.Get(key), defaults.Get(key)) }
	c := &Case{Name: own.Need("name").Text(), Position: n.Position(), now: defaultNow, thread: &writv1.Thread{
		User: object(get("user")), Actor: object(get("actor")), Context: object(get("context")),
		Marks: yamldoc.Texts[writv1.Mark](get("marks").Items()), BudgetsLeft: policy.ReadBudgets(get("budgets")),
	}}
	get("now").Into(&c.now)
	c.record = parseRecord(get("record"))
	if c.thread.User == nil {
		c.thread.User = defaultUser
	}
	for _, person := range []yamldoc.Node{get("user"), get("actor")} {
		if attributes, ok := person.JSON().(jsonvalue.Object); ok && attributes["id"] == nil {
			person.Errorf(`the key "id" is missing`)
		}
	}
	c.issue = parseTicket(own.Get("ticket"), defaults.Get("ticket"))
	if n.IsMapping() && (c.issue.Agent == "" || len(c.issue.Grants) == 0) {
		n.Errorf("a test needs a ticket with an agent and grants, here or in test_defaults")
	}
	c.thread.OnReject = writv1.OnReject(own.Get("on_reject").Choice("choice", writv1.OnReject("").Values()...))
	agent := cmp.Or(c.issue.Holder, c.issue.Agent)
	for _, item := range own.Get("derive").SomeItems() {
		terms := parseTicket(item, yamldoc.Node{})
		if c.derived = append(c.derived, terms); terms.Holder != "" || terms.Agent != writv1.AnyAgent {
			agent = cmp.Or(terms.Holder, terms.Agent, agent)
		}
	}
	for _, item := range own.Need("calls").SomeItems() {
		c.calls = append(c.calls, parseCall(item, agent))
	}
	return c
}

func parseTicket(n, fallback yamldoc.Node) *writv1.TicketIssueRequest {
	keys := []string{"agent", "holder", "grants", "purposes", "ttl", "uses", "budgets"}
	own, defaults := n.Fields(keys...), fallback.Fields(keys...)
	get := func(key string) yamldoc.Node { return cmp.Or(own.Get(key), defaults.Get(key)) }
	issue := &writv1.TicketIssueRequest{
		ThreadID: "test", Agent: writv1.AgentName(get("agent").Text()), Holder: writv1.AgentName(get("holder").Text()),
		Grants: policy.ReadGrants(get("grants").Items()), Purposes: yamldoc.Texts[writv1.Purpose](get("purposes").Items()), Budgets: policy.ReadBudgets(get("budgets")),
	}
	get("ttl").Into(&issue.TTL)
	if number := get("uses").Number(); number != "" {
		uses, err := strconv.ParseInt(string(number), 10, 64)
		if issue.Uses = &uses; err != nil {
			get("uses").Errorf("uses must be a whole number")
		}
	}
	return issue
}

func parseCall(n yamldoc.Node, ticketAgent writv1.AgentName) call {
	fields := n.Fields("tool", "params", "agent", "purpose", "idempotency_key", "after", "approver", "rejects", "expect", "runs_with", "hint", "rules")
	c := call{
		position: n.Position(), approvers: people(fields.Get("approver")), runsWith: object(fields.Get("runs_with")),
		reason: writv1.Reason(fields.Need("expect").Choice("reason", writv1.Reason("").Values()...)),
		request: &writv1.VerifyRequest{
			Tool: writv1.ToolName(fields.Need("tool").Text()), Params: object(fields.Get("params")),
			Agent: cmp.Or(writv1.AgentName(fields.Get("agent").Text()), ticketAgent), Purpose: writv1.Purpose(fields.Get("purpose").Text()),
			IdempotencyKey: writv1.IdempotencyKey(fields.Get("idempotency_key").Text()),
		},
	}
	if c.rejects = fields.Get("rejects").Bool(); c.rejects {
		fields.Need("approver")
	}
	if c.request.Agent == writv1.AnyAgent {
		fields.Need("agent")
	}
	fields.Get("after").Into(&c.after)
	if hint := fields.Get("hint"); hint.Present() {
		c.hint = new(hint.Text())
	}
	if rules := fields.Get("rules"); rules.Present() {
		c.rules = append([]writv1.RuleID{}, yamldoc.Texts[writv1.RuleID](rules.Items())...)
	}
	return c
}

// people reads one person or a list of them.
func people(n yamldoc.Node) (all []writv1.JSON) {
	items := []yamldoc.Node{n}
	if n.IsList() {
		items = n.SomeItems()
	}
	for _, item := range items {
		if person := object(item); person != nil {
			all = append(all, person)
		}
	}
	return all
}

// object is a mapping as JSON within the limits of a request, or nil.
func object(n yamldoc.Node) writv1.JSON {
	if !n.IsMapping() {
		n.Entries() // Reports anything but an absent value.
		return nil
	}
	text := jsonvalue.Encode(n.JSON())
	if _, err := jsonvalue.ParseObject(text); err != nil {
		n.Errorf("%s", writv1.AsFailure(err).Message)
	}
	return text
}
