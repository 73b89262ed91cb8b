package policy

import (
	"slices"

	"github.com/writ/writ/internal/domain/mask"
)

// Input is a part of a fact that a rule looks at, such as amount in params. An empty path is the whole fact.
type Input struct {
	Fact string
	Path mask.Path
}

// Inputs is all that any rule or limit can look at.
func (b *Bundle) Inputs() (inputs []Input) {
	seen := map[string]bool{}
	add := func(more []Input) {
		for _, in := range more {
			if name := (read{root: in.Fact, path: argument(in.Path)}).String(); !seen[name] {
				seen[name], inputs = true, append(inputs, in)
			}
		}
	}
	for _, r := range b.rules {
		add(b.inputs(r.when, r.constraints))
	}
	for _, limit := range b.limits {
		add(b.inputs(slices.Concat(limit.rule.when, limit.per), nil))
	}
	return inputs
}

// InputsOf is what a step of a trace looked at: the conditions that were evaluated, and the constraints of a rule that matched.
func (b *Bundle) InputsOf(s Step) []Input {
	switch {
	case s.Rule == nil || s.Argument != "":
		return nil
	case s.Passed:
		return b.inputs(s.Rule.when, s.Rule.constraints)
	}
	return b.inputs(s.Rule.when[:len(s.Conditions)], nil)
}

func (b *Bundle) inputs(conditions []*expression, constraints []*constraint) (inputs []Input) {
	queue := slices.Clone(conditions)
	for _, c := range constraints {
		inputs = append(inputs, Input{"params", mask.Path(c.path)})
		if c.set != nil {
			queue = append(queue, c.set)
		}
		for _, match := range c.rows {
			queue = append(queue, match.value)
		}
	}
	for i := 0; i < len(queue); i++ {
		for _, r := range queue[i].reads {
			if b.lists[r.root] != nil {
				continue
			}
			if variable := b.variables[r.root]; variable == nil {
				inputs = append(inputs, Input{r.root, mask.Path(r.path)})
			} else if !slices.Contains(queue, variable) {
				queue = append(queue, variable)
			}
		}
	}
	return inputs
}
