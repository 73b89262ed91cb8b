package policy

import (
	"cmp"
	"errors"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/proto/writv1"
)

// Allowance is what the allow rules make of a call.
type Allowance struct {
	// Rules matched.
	Rules []writv1.RuleID
	// Unmatched is the call's own actions for which no rule did. With any, the call is not allowed.
	Unmatched []writv1.Action
	// Refused is set if a constraint was not met, or a rule that has one could not be evaluated.
	Refused bool
	// Hint is that of the rule that refused, or else of the first whose conditions failed.
	Hint string
	// Params is the constrained arguments. The call's own are never changed.
	Params  jsonvalue.Object
	Changed bool
}

// Allow evaluates the allow rules of each of the call's own actions and applies the constraints of all that match.
func (c *Call) Allow() Allowance {
	var ruleBuffer [8]*Rule
	var constraintBuffer [8]*constraint
	constraints := constraintBuffer[:0]
	a := Allowance{Params: c.Params}
	var refusedBy *Rule
	for _, action := range append(append(make([]writv1.Action, 0, 5), c.Also...), c.Action) { // The call's action comes last, and is what constraints see.
		c.See(action, c.Params, c.Resources)
		before := len(a.Rules)
		for _, r := range c.Bundle.actions[action].allows.find(ruleBuffer[:0], c, c.Agent, []writv1.Purpose{c.Purpose}) {
			switch matched, err := c.matches(r); {
			case matched:
				a.Rules = append(a.Rules, r.ID)
				constraints = append(constraints, r.constraints...)
			case err != nil && len(r.constraints) > 0:
				refusedBy = cmp.Or(refusedBy, r)
			default:
				a.Hint = cmp.Or(a.Hint, r.Hint)
			}
		}
		if len(a.Rules) == before {
			a.Unmatched = append(a.Unmatched, action)
		}
	}
	if len(c.Also) > 0 {
		a.Rules, constraints = distinct(a.Rules), distinct(constraints)
	}
	if refusedBy == nil && len(constraints) > 0 {
		w := rewriting{call: c, params: c.Params}
		w.run(constraints)
		w.confine(constraints)
		if w.err == nil {
			a.Params, a.Changed = w.params.(jsonvalue.Object), w.changed
		} else {
			refusedBy = w.failed.rule
			if c.Trace != nil {
				c.Trace.constrained(w.failed, w.err.Error(), false)
			}
		}
	}
	if refusedBy != nil {
		a.Refused, a.Hint = true, refusedBy.Hint
	}
	return a
}

// Restrictions is the deny and confirm rules that apply to a call.
type Restrictions struct {
	// Deny also holds the confirm rules that could not be evaluated.
	Deny, Confirm []*Rule
}

// Restrict adds the deny and confirm rules that apply to the call as it is now seen.
func (c *Call) Restrict(found *Restrictions) {
	var buffer [8]*Rule
	for _, r := range c.Bundle.actions[c.Action].restrictions.find(buffer[:0], c, c.Agent, c.RootPurposes) {
		switch matched, err := c.matches(r); {
		case r.Effect == EffectConfirm && errors.Is(err, errRecordUnknown):
			found.Confirm = append(found.Confirm, r)
		case err != nil || matched && r.Effect == EffectDeny:
			found.Deny = append(found.Deny, r)
		case matched:
			found.Confirm = append(found.Confirm, r)
		}
	}
	found.Deny, found.Confirm = distinct(found.Deny), distinct(found.Confirm)
}

func (c *Call) matches(r *Rule) (bool, error) {
	if c.Trace != nil {
		c.Trace.consider(r)
	}
	matched, err := c.allHold(r.when)
	// Only a second look that could make the answer stricter is worth taking.
	if err == nil && matched == (r.Effect == EffectAllow) && c.hasOtherSpellings(r) {
		return c.matchesLoosely(r, matched)
	}
	return matched, err
}

// allHold stops at the first condition that does not hold, so that one can guard the next.
func (c *Call) allHold(conditions []*expression) (bool, error) {
	for _, e := range conditions {
		holds, err := c.holds(e)
		if c.Trace != nil {
			c.Trace.evaluated(c, e, holds, err)
		}
		if !holds {
			return false, err
		}
	}
	return true, nil
}
