package decide

import (
	"github.com/writ/writ/internal/domain/suspension"
	"github.com/writ/writ/proto/writv1"
)

// GateSuspension is the step of a trace at which a suspension stops a call.
const GateSuspension = "suspension"

// suspended looks for a suspension that stops the call, with the actions that it is known to need by now.
func (d *decision) suspended() bool {
	if d.Suspensions.Empty() {
		return false
	}
	found := d.Suspensions.Stops(suspension.Subject{
		Agents:  append([]writv1.AgentName{d.Request.Agent, d.ticket.DerivedBy}, d.Ticket.Derivers...),
		Thread:  d.Thread,
		Tools:   []writv1.ToolName{d.Request.Tool},
		Actions: append(d.others(), d.Action),
	}, d.Now)
	if found == nil {
		return false
	}
	d.Suspension, d.Hint = found.SuspensionID, ""
	if d.Trace != nil {
		d.Trace.Gate(GateSuspension, false, "%s is suspended", found.Target())
	}
	return true
}
