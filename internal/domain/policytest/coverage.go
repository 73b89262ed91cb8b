package policytest

import (
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// Uncovered is a rule, a task or a limit without a test.
type Uncovered struct {
	Rule  writv1.RuleID   `json:"rule,omitzero"`
	Task  writv1.TaskName `json:"task,omitzero"`
	Limit writv1.LimitID  `json:"limit,omitzero"`
	yamldoc.Position
}

// Describe says what no test does.
func (u Uncovered) Describe() string {
	switch {
	case u.Task != "":
		return "no test starts the task " + string(u.Task)
	case u.Limit != "":
		return "no test's call falls under the limit " + string(u.Limit)
	}
	return "no test matches the rule " + string(u.Rule)
}

// coverage holds what the tests have reached, without positions.
type coverage map[Uncovered]bool

func (c coverage) lacking(bundle *policy.Bundle) (lacked []Uncovered) {
	note := func(u Uncovered, at yamldoc.Position) {
		if !c[u] && Own(at.File) {
			u.Position = at
			lacked = append(lacked, u)
		}
	}
	for _, r := range bundle.Rules() {
		note(Uncovered{Rule: r.ID}, r.Position)
	}
	for _, t := range bundle.Tasks() {
		note(Uncovered{Task: t.Name}, t.Position)
	}
	for _, l := range bundle.Limits() {
		note(Uncovered{Limit: l.ID}, l.Position)
	}
	return lacked
}
