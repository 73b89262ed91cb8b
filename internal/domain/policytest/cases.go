// Package policytest runs a bundle's own tests, and explains calls, with the evaluator and the ticket accounting
// that the services use. It does no I/O and spends nothing.
package policytest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// Case is some threads and a sequence of steps, with what is expected of each. They share one clock and one ledger.
type Case struct {
	Name     string
	Position yamldoc.Position

	// own is the thread of the calls that name none.
	own    *opening
	now    writv1.Time
	record *writv1.TrackRecord
	// refusal is set if the case expects its ticket to be refused. It then has no calls.
	refusal writv1.Code
	calls   []call
}

// call is one step of a case.
type call struct {
	// emergency is set for a step that calls no tool.
	emergency *emergency
	in        *opening
	position  yamldoc.Position
	request   *writv1.VerifyRequest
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
		settings := append([]string{"now", "record"}, threadKeys...)
		defaults := sections["test_defaults"].Fields(settings...)
		for _, n := range sections["tests"].Items() {
			cases = append(cases, parseCase(n, n.Fields(slices.Concat(settings, []string{"name", "calls", "derive", "on_reject", "threads", "expect"})...), defaults))
		}
	}
	return cases, report.Err()
}

// refusals are the codes with which a ticket can be refused.
var refusals = []string{
	string(writv1.Forbidden), string(writv1.InvalidRequest), string(writv1.TooLarge),
	string(writv1.AboveCeiling), string(writv1.NeedsApproval), string(writv1.WouldWiden),
}

func parseCase(n yamldoc.Node, own, defaults yamldoc.Fields) *Case {
	from := layers{own, defaults}
	c := &Case{
		Name: own.Need("name").Text(), Position: n.Position(), own: parseOpening(n, from), now: defaultNow,
		record: parseRecord(from.get("record")), refusal: writv1.Code(own.Get("expect").Choice("code", refusals...)),
	}
	from.get("now").Into(&c.now)
	if own.Get("expect").Present() {
		cmp.Or(own.Get("calls"), own.Get("threads")).Errorf("a test that expects its ticket to be refused makes no calls")
		return c
	}
	threads := map[string]*opening{}
	for _, entry := range own.Get("threads").Entries() {
		fields := entry.Value.Fields(append([]string{"derive", "on_reject"}, threadKeys...)...)
		threads[entry.Name] = parseOpening(entry.Value, layers{fields, own, defaults})
	}
	for _, item := range own.Need("calls").SomeItems() {
		c.calls = append(c.calls, parseStep(item, c.own, threads))
	}
	for _, entry := range own.Get("threads").Entries() {
		if !slices.ContainsFunc(c.calls, func(step call) bool { return step.in == threads[entry.Name] }) {
			entry.Key.Errorf("no call is made in the thread %.80q", entry.Name)
		}
	}
	return c
}

func parseStep(n yamldoc.Node, own *opening, threads map[string]*opening) call {
	keys := map[string]yamldoc.Node{}
	for _, entry := range n.Entries() {
		keys[entry.Name] = entry.Value
	}
	var c call
	switch name := keys["thread"]; {
	case keys["suspend"].Present() || keys["lift"].Present():
		c = call{position: n.Position(), emergency: parseEmergency(n)}
	case !name.Present():
		c = parseCall(n, own)
	case threads[name.Text()] == nil:
		yamldoc.Unknown(name, "thread", name.Text(), maps.Keys(threads))
	default:
		c = parseCall(n, threads[name.Text()])
	}
	keys["after"].Into(&c.after)
	return c
}

func parseCall(n yamldoc.Node, in *opening) call {
	fields := n.Fields("thread", "tool", "params", "agent", "purpose", "idempotency_key", "after", "approver", "rejects", "expect", "runs_with", "hint", "rules")
	c := call{
		in: in, position: n.Position(), approvers: people(fields.Get("approver")), runsWith: object(fields.Get("runs_with")),
		reason: writv1.Reason(fields.Need("expect").Choice("reason", writv1.Reason("").Values()...)),
		request: &writv1.VerifyRequest{
			Tool: writv1.ToolName(fields.Need("tool").Text()), Params: object(fields.Get("params")),
			Agent: cmp.Or(writv1.AgentName(fields.Get("agent").Text()), in.agent), Purpose: writv1.Purpose(fields.Get("purpose").Text()),
			IdempotencyKey: writv1.IdempotencyKey(fields.Get("idempotency_key").Text()),
		},
	}
	c.rejects = fields.Get("rejects").Bool()
	if c.rejects {
		fields.Need("approver")
	}
	if c.request.Agent == writv1.AnyAgent {
		fields.Need("agent")
	}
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
