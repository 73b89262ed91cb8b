package decide

import (
	"slices"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/proto/writv1"
)

// mayTake checks an action against the ceiling and the ticket.
func (d *decision) mayTake(name writv1.Action) bool {
	if d.Bundle.Action(name) == nil { // Only a SQL statement can need such an action.
		d.refuse(gateAction, writv1.ReasonActionDenied, "the bundle does not declare "+string(name))
		return false
	}
	requires := d.Bundle.Action(name).Requires
	ceiling := d.Bundle.Agent(d.Request.Agent).MayCall(name)
	held := ticket.Holds(d.ticket.Grants, name)
	prepared := requires != "" && ticket.Holds(d.ticket.Grants, requires)
	switch {
	case d.Trace == nil:
	case !ceiling:
		d.Trace.Gate(gateAction, false, "%s is not in the may_call of %s", name, d.Request.Agent)
	case held:
		d.Trace.Gate(gateAction, true, "%s is on the ticket and within the agent's ceiling", name)
	case prepared:
		d.Trace.Gate(gateAction, true, "%s is within the agent's ceiling, and the ticket has %s, which it requires", name, requires)
	default:
		d.Trace.Gate(gateAction, false, "the ticket does not have %s", name)
	}
	return ceiling && (held || prepared)
}

// indexFrom is the number of resources from which indexing the ticket's patterns beats trying them all.
const indexFrom = 16

// covered checks every need against the ticket, and notes those that only an ask pattern covers.
func (d *decision) covered() bool {
	var indexes map[writv1.Action]*ticket.CoverIndex
	if len(d.Needs) >= indexFrom {
		indexes = map[writv1.Action]*ticket.CoverIndex{}
	}
	var ask []writv1.Resource
	for _, need := range d.Needs {
		coverage := d.cover(indexes, need)
		if requires := d.Bundle.Action(need.Action).Requires; requires != "" {
			coverage = max(coverage, d.cover(indexes, policy.Need{Action: requires, Resource: need.Resource}))
		}
		switch coverage {
		case ticket.NotCovered:
			if d.Trace != nil {
				d.Trace.Gate(gateResources, false, "the ticket does not cover %s on %s", need.Action, orNone(need.Resource))
			}
			return false
		case ticket.AskOnly:
			ask = append(ask, orNone(need.Resource))
		}
	}
	if len(ask) > 0 {
		d.ask("The ticket covers " + list(ask) + " only with a person's approval.")
	}
	if d.Trace != nil {
		d.Trace.Gate(gateResources, true, "the ticket covers %s", orNone(writv1.Resource(list(d.Resources))))
	}
	return true
}

func orNone(r writv1.Resource) writv1.Resource {
	if r == "" || r == "none" {
		return "a call without resources"
	}
	return r
}

func (d *decision) cover(indexes map[writv1.Action]*ticket.CoverIndex, need policy.Need) ticket.Coverage {
	types, grants := d.Bundle.Types(), d.ticket.Grants
	if need.Resource == "" && d.entry.Templated {
		// Every template was optional and left out. A grant without patterns still does not cover the tool.
		grants = slices.DeleteFunc(slices.Clone(grants), func(g *writv1.Grant) bool { return len(g.Resources)+len(g.Ask) == 0 })
	}
	if indexes == nil || need.Resource == "" {
		return ticket.Cover(types, grants, need.Action, need.Resource)
	}
	if indexes[need.Action] == nil {
		indexes[need.Action] = ticket.NewCoverIndex(types, grants, need.Action)
	}
	return indexes[need.Action].Cover(need.Resource)
}
