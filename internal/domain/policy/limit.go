package policy

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// The range of a limit's window.
const (
	MinWindow = writv1.Second
	MaxWindow = 90 * writv1.Day
)

// effectLimit shows a limit's conditions in a trace.
const effectLimit Effect = "limit"

// Limit bounds what may be called or spent within any stretch of time, across threads.
type Limit struct {
	ID          writv1.LimitID
	Description string
	Hint        string
	Position    yamldoc.Position
	// Actions and Agents are sorted. Agents is empty for a limit on all.
	Actions []writv1.Action
	Agents  []writv1.AgentName
	// Calls is zero if calls are not bounded.
	Calls   int64
	Budgets writv1.Budgets
	Window  writv1.Duration
	// Confirms puts a call that is over the limit to a person, where otherwise it is denied.
	Confirms bool

	// rule holds the conditions, which match as those of a deny rule do.
	rule      *Rule
	per       []*expression
	perDigest writv1.Digest
}

// Limits is every limit, in the order of the files' names and then of their lines.
func (b *Bundle) Limits() []*Limit { return b.limits }

// Limit is nil if the policy has no such limit.
func (b *Bundle) Limit(id writv1.LimitID) *Limit {
	if i := slices.IndexFunc(b.limits, func(l *Limit) bool { return l.ID == id }); i >= 0 {
		return b.limits[i]
	}
	return nil
}

// Claim names the limit's count for the values of its per. The count outlasts any change that keeps the id and per.
func (l *Limit) Claim(scope writv1.Scope, values []string) *writv1.LimitClaim {
	parts := []any{"writ.count.v1", string(scope), string(l.ID), string(l.perDigest)}
	for _, value := range values {
		parts = append(parts, value)
	}
	claim := l.Terms()
	claim.CountID = writv1.CountID(jsonvalue.Digest(parts...)[:32])
	for _, value := range values {
		claim.Per = append(claim.Per, fmt.Sprintf("%.200s", mask.Text(value)))
	}
	return claim
}

// Terms is a claim without a count.
func (l *Limit) Terms() *writv1.LimitClaim {
	return &writv1.LimitClaim{Limit: l.ID, Window: l.Window, MaxCalls: l.Calls, MaxBudgets: l.Budgets, Confirms: l.Confirms, Hint: l.Hint, PerDigest: l.perDigest}
}

// Owns reports whether a stored count is one of the limit's, and not left from when it had another per.
func (l *Limit) Owns(count *writv1.LimitCount) bool {
	return count.Limit == l.ID && count.PerDigest == l.perDigest
}

// Per is the text of each value that tells the limit's counts apart.
func (l *Limit) Per() (texts []string) {
	for _, e := range l.per {
		texts = append(texts, e.text)
	}
	return texts
}

// Limits gives the count of each limit that the call, with these actions, falls under. A limit whose when or per cannot
// be evaluated is returned with the cause, and denies the call.
func (c *Call) Limits(actions []writv1.Action) (claims []*writv1.LimitClaim, failed *Limit, err error) {
	for _, action := range actions {
		for _, limit := range c.Bundle.actions[action].limits {
			if len(limit.Agents) > 0 && !slices.Contains(limit.Agents, c.Agent) {
				continue
			}
			c.See(action, c.Params, c.Resources)
			claim, err := c.claim(limit)
			if err != nil {
				return nil, limit, err
			}
			if claim != nil && !slices.ContainsFunc(claims, func(other *writv1.LimitClaim) bool { return other.CountID == claim.CountID }) {
				claims = append(claims, claim)
			}
		}
	}
	return claims, nil, nil
}

// claim is nil if the limit's conditions do not hold.
func (c *Call) claim(limit *Limit) (*writv1.LimitClaim, error) {
	if len(limit.rule.when) > 0 {
		if matched, err := c.matches(limit.rule); !matched || err != nil {
			return nil, err
		}
	}
	values := make([]string, len(limit.per))
	for i, e := range limit.per {
		result, err := c.evaluate(e)
		if err != nil {
			return nil, err
		}
		value, err := jsonOf(result)
		if err != nil {
			return nil, err
		}
		values[i] = countText(value)
	}
	claim := limit.Claim(c.Thread.GetScope(), values)
	if secret := c.Bundle.tools[c.Tool].WriteOnly; len(secret) > 0 {
		for i, e := range limit.per {
			if slices.ContainsFunc(c.Bundle.inputs([]*expression{e}, nil), func(in Input) bool { return in.Fact == "params" && overlaps(in.Path, secret) }) {
				claim.Per[i] = mask.Hidden
			}
		}
	}
	return claim, nil
}

func overlaps(path mask.Path, others []mask.Path) bool {
	return slices.ContainsFunc(others, func(other mask.Path) bool { return len(path) == 0 || len(other) == 0 || path[0] == other[0] })
}

// countText gives 7, 7.0 and "7" one count, so that no spelling of a number starts a fresh one.
func countText(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case jsonvalue.Number:
		if d, _, err := apd.NewFromString(string(v)); err == nil {
			d.Reduce(d)
			return d.Text('f')
		}
	}
	return string(jsonvalue.Encode(value))
}

func (l *loader) loadLimits(nodes []yamldoc.Node) {
	for _, n := range nodes {
		fields := n.Fields("id", "description", "actions", "agents", "when", "per", "calls", "budgets", "window", "over", "hint")
		id := fields.Need("id")
		limit := &Limit{
			ID: writv1.LimitID(id.Text()), Description: fields.Get("description").Text(), Hint: fields.Get("hint").Text(), Position: n.Position(),
			Actions:  l.matchActions(fields.Need("actions").SomeItems(), true),
			Agents:   allDeclared(fields.Get("agents").SomeItems(), "agent", l.agents),
			Budgets:  ReadBudgets(fields.Get("budgets")),
			Confirms: fields.Get("over").Choice("choice", "deny", "confirm") == "confirm",
			per:      l.conditions(fields.Get("per")),
		}
		limit.rule = &Rule{ID: writv1.RuleID(limit.ID), Effect: effectLimit, Position: limit.Position, when: l.conditions(fields.Get("when"))}
		limit.perDigest = jsonvalue.Digest(strings.Join(limit.Per(), "\x00"))[:16]
		ruleName.check(id, "limit", string(limit.ID))
		if other := l.Limit(limit.ID); other != nil {
			id.Errorf("the limit %.80q is defined twice; it is also at %s", limit.ID, other.Position)
		}
		window := fields.Need("window")
		window.Into(&limit.Window)
		if limit.Window < MinWindow || limit.Window > MaxWindow {
			window.Errorf("a limit's window must be from 1s to 90d")
		}
		if calls := fields.Get("calls"); calls.Present() {
			limit.Calls, _ = strconv.ParseInt(string(calls.Number()), 10, 64) // What does not parse is zero.
			if limit.Calls < 1 {
				calls.Errorf("calls must be a whole number of at least 1; to allow none, write a deny rule")
			}
		} else if len(limit.Budgets) == 0 && n.IsMapping() {
			n.Errorf("a limit needs calls, budgets or both")
		}
		l.limits = append(l.limits, limit)
		for _, name := range limit.Actions {
			l.actions[name].limits = append(l.actions[name].limits, limit)
		}
		if len(limit.Actions) > 0 {
			l.checkLimit(limit, fields.Get("budgets"))
		}
	}
}

func (l *loader) checkLimit(limit *Limit, budgets yamldoc.Node) {
	tools := l.toolsOf(limit.Actions, true)
	for _, name := range slices.Sorted(maps.Keys(limit.Budgets)) {
		if !l.budgets[name] {
			yamldoc.Unknown(budgets, "budget", name, maps.Keys(l.budgets))
			continue
		}
		for _, tool := range tools.tools {
			if !slices.ContainsFunc(tool.spends, func(s spend) bool { return s.budget == name }) {
				budgets.Errorf("the tool %s has one of the limit's actions and does not spend %q, so its calls would escape the limit", tool.Name, name)
			}
		}
	}
	l.afterCompile = append(l.afterCompile, func() {
		l.checkConditions(limit.rule.when, tools, false)
		l.checkReads(limit.per, tools, false)
		if why := l.neverApplies(limit.Actions, limit.Agents, limit.rule.when, tools); why != "" {
			l.report.Warnf(limit.Position, "the limit %q can never apply: %s", limit.ID, why)
		}
	})
}
