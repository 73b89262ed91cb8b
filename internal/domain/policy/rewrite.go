package policy

import (
	"errors"
	"fmt"
	"slices"
)

// rewriting applies the constraints of all matching rules. Its result does not depend on their order.
type rewriting struct {
	call    *Call
	params  any
	changed bool
	// failed is the first constraint that could not be met, and err the cause.
	failed *constraint
	err    error
}

var errConflict = errors.New("it conflicts with another constraint")

func (w *rewriting) fail(c *constraint, err error) {
	if w.err == nil && err != nil {
		w.failed, w.err = c, err
	}
}

func (w *rewriting) apply(c *constraint, what string, change edit) {
	if w.err != nil {
		return
	}
	params, changed, err := c.path.rewrite(w.params, change)
	w.fail(c, err)
	if changed {
		w.params, w.changed = params, true
		if w.call.Trace != nil {
			w.call.Trace.constrained(c, "changed by "+what, true)
		}
	}
}

// wouldChange reports whether the arguments fall short of a constraint.
func (w *rewriting) wouldChange(c *constraint, change edit) bool {
	_, changed, err := c.path.rewrite(w.params, change)
	w.fail(c, err)
	return changed
}

func (w *rewriting) run(constraints []*constraint) {
	var sets map[*constraint]edit
	for _, c := range constraints {
		// Only these let an argument be absent. The others refuse that, or add it beside any in another case.
		if c.maxLength >= 0 || len(c.path.list()) > 0 {
			w.fail(c, w.call.checkPath(w.call.Params, c.path))
		}
		if c.set != nil {
			value, err := c.value(w.call)
			w.fail(c, err)
			if sets == nil {
				sets = map[*constraint]edit{}
			}
			sets[c] = setTo(value)
			w.apply(c, "set", sets[c])
		}
	}
	// The longest prefix goes first, so that one which it begins with is already there.
	slices.SortStableFunc(constraints, func(a, b *constraint) int { return len(b.prefix) - len(a.prefix) })
	for _, c := range constraints {
		if c.prefix != "" {
			w.apply(c, "prefix", eachValue(c.addPrefix))
		}
	}
	// One rule's clamp must not rescue a value that another refuses.
	for _, c := range constraints {
		if !c.clamp && w.wouldChange(c, eachValue(c.limit)) {
			w.fail(c, fmt.Errorf("it is absent or past its limit (%s)", c.limits()))
		}
	}
	// An absent number takes the lowest max, or the highest min if there is no max.
	for _, hasMax := range []bool{true, false} {
		for _, c := range constraints {
			if c.clamp && (c.max != "") == hasMax {
				w.apply(c, "clamp", eachValue(c.limit))
			}
		}
	}
	if !w.changed {
		return
	}
	for _, c := range constraints {
		if c.set != nil && w.wouldChange(c, sets[c]) || w.wouldChange(c, eachValue(c.addPrefix)) || w.wouldChange(c, eachValue(c.limit)) {
			w.fail(c, errConflict)
		}
	}
}
