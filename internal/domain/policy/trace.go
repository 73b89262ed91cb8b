package policy

import (
	"fmt"
	"maps"
	"slices"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// Trace records how a call was decided. It holds arguments and attributes, so it is never for an agent.
type Trace struct{ Steps []Step }

// Step is a gate, a rule or a constraint.
type Step struct {
	// Gate is empty for a rule or a constraint.
	Gate string
	Rule *Rule
	// Argument is set for one of Rule's constraints.
	Argument string
	// Passed is whether the gate let the call through, the rule matched or the constraint was met.
	Passed     bool
	Detail     string
	Conditions []Condition
}

// Condition is one evaluation.
type Condition struct {
	Text     string
	Position yamldoc.Position
	Holds    bool
	Err      error
	Values   []Value
}

// Value is something that a condition reads. JSON is empty if it is absent or has no value.
type Value struct {
	Name string
	JSON writv1.JSON
}

// Gate records a gate. Callers test for a nil Trace first, so that a check without one formats nothing.
func (t *Trace) Gate(name string, passed bool, format string, args ...any) {
	t.Steps = append(t.Steps, Step{Gate: name, Passed: passed, Detail: fmt.Sprintf(format, args...)})
}

func (t *Trace) consider(r *Rule) { t.Steps = append(t.Steps, Step{Rule: r, Passed: true}) }

func (t *Trace) constrained(c *constraint, detail string, passed bool) {
	t.Steps = append(t.Steps, Step{Rule: c.rule, Argument: c.path.String(), Passed: passed, Detail: detail})
}

// respelt records that the last rule came out otherwise with all spellings of a resource taken as equal.
func (t *Trace) respelt(matched bool, err error) {
	step := &t.Steps[len(t.Steps)-1]
	step.Passed = matched
	step.Conditions = append(step.Conditions, Condition{Text: "the same, in any spelling of the resources", Holds: matched, Err: err})
}

func (t *Trace) evaluated(c *Call, e *expression, holds bool, err error) {
	step := &t.Steps[len(t.Steps)-1]
	step.Passed = holds
	condition := Condition{Text: e.text, Position: e.at, Holds: holds, Err: err}
	seen := map[string]bool{}
	shown := *c // Showing a variable may evaluate it, which must not count against the call.
	shown.variables = maps.Clone(c.variables)
	for reads := slices.Clone(e.reads); len(reads) > 0; reads = reads[1:] {
		r := reads[0]
		if list := slices.Index(r.path, eachItem); list >= 0 {
			r.path = r.path[:list]
		}
		if name := r.String(); !seen[name] {
			seen[name] = true
			value := Value{Name: name}
			if v, present := shown.lookUp(&r); present {
				value.JSON = jsonvalue.Encode(v)
			}
			condition.Values = append(condition.Values, value)
			if variable := c.Bundle.variables[r.root]; variable != nil {
				reads = append(reads, variable.reads...)
			}
		}
	}
	step.Conditions = append(step.Conditions, condition)
}
