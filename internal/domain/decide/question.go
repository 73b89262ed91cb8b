package decide

import (
	"slices"
	"strings"

	"github.com/writ/writ/proto/writv1"
)

func (d *decision) ask(why string) {
	if !slices.Contains(d.why, why) {
		d.why = append(d.why, why)
	}
}

// confirmation decides whether a call that would be allowed must first be put to a person.
func (d *decision) confirmation() writv1.Reason {
	risk := writv1.RiskNormal
	var warnings []string
	for _, name := range append([]writv1.Action{d.Action}, d.others()...) {
		action := d.Bundle.Action(name)
		if action.HighRisk {
			risk = writv1.RiskHigh
			d.ask(string(name) + " is a high-risk action.")
		}
		if slices.Contains(d.Thread.Watched, name) {
			d.ask("An action related to " + string(name) + " was denied earlier in this thread.")
		}
		if action.Warning != "" {
			warnings = append(warnings, action.Warning)
		}
	}
	if len(d.why) == 0 && !slices.ContainsFunc(d.Limits, (*writv1.LimitClaim).GetConfirms) {
		return writv1.ReasonOK
	}
	d.Question = &writv1.Question{
		Approval: &writv1.Approval{
			Agent: d.Request.Agent, Tool: d.Request.Tool, Action: d.Action, Params: d.Verdict.Params,
			Resources: d.Resources, Purpose: d.Purpose, Intent: d.Request.Intent,
			Risk: risk, Warning: strings.Join(warnings, " "), Why: d.why, Labels: d.labels(),
		},
		Needs: make([]*writv1.Need, len(d.Needs)), Wait: d.action.Wait, UseWithin: d.action.UseWithin, Rules: d.confirming,
	}
	for i, need := range d.Needs {
		d.Question.Needs[i] = &writv1.Need{Action: need.Action, Resource: need.Resource}
	}
	if len(d.why) == 0 {
		return writv1.ReasonOK
	}
	return d.refuse(gateApproval, writv1.ReasonApprovalRequired, strings.Join(d.why, " "))
}

// labels gives the tool host's names for the call's own resources, however the host spelt those.
func (d *decision) labels() (labels writv1.Labels) {
	for resource, label := range d.Request.Labels {
		if typeName, value, _ := strings.Cut(string(resource), ":"); !slices.Contains(d.Resources, resource) {
			resource, _ = d.Bundle.Types().Resource(typeName, value) // What is no resource is not the call's.
		}
		if slices.Contains(d.Resources, resource) {
			if labels == nil {
				labels = writv1.Labels{}
			}
			labels[resource] = label
		}
	}
	return labels
}
