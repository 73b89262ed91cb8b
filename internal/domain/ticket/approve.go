package ticket

import (
	"cmp"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

// Approve makes the ticket that a person's yes gives. It is revoked with the ticket that asked, but may outlive
// it. It has no token: it only ever lets a call through that another ticket's check put to a person.
func Approve(asking Chain, approval *writv1.Approval, plan *writv1.Plan, now writv1.Time) (*writv1.TicketRecord, error) {
	if err := lifeFits(plan.TTL); err != nil {
		return nil, err
	}
	terms := Terms{Agent: approval.Agent, Grants: plan.Grants, Uses: new(plan.Uses), Budgets: plan.Budgets}
	if approval.Purpose != "" {
		terms.Purposes = []writv1.Purpose{approval.Purpose}
	}
	return terms.mint(asking, writv1.OriginApproval, now, now.Add(plan.TTL))
}

// GrantsFor covers exactly what a call needs.
func GrantsFor(needs []*writv1.Need) (grants []*writv1.Grant) {
	for _, need := range needs {
		i := slices.IndexFunc(grants, func(g *writv1.Grant) bool { return g.Actions[0] == need.Action })
		if i < 0 {
			i, grants = len(grants), append(grants, &writv1.Grant{Actions: []writv1.Action{need.Action}})
		}
		if need.Resource != "" {
			grants[i].Resources = append(grants[i].Resources, writv1.Pattern(need.Resource))
		}
	}
	return grants
}

// Plan checks an agent's request to have several calls approved at once, and gives the question to put. Each
// call must be one that the agent could ask for alone, and all that the calls spend must be bounded.
func Plan(b *policy.Bundle, asking Chain, agent writv1.AgentName, request *writv1.ApprovalRequestRequest, now writv1.Time) (*writv1.Question, error) {
	from := asking.Ticket()
	terms, err := Terms{Grants: request.Grants, Budgets: request.Budgets}.declared(b)
	if err := cmp.Or(asking.Usable(now), err, lifeFits(request.TTL)); err != nil {
		return nil, err
	}
	if !Serves(from, agent) {
		return nil, writv1.Forbidden.Errorf("the ticket %s is not for %s", from.CapID, agent)
	}
	purpose := request.Purpose
	if purpose == "" && len(from.Purposes) == 1 {
		purpose = from.Purposes[0]
	}
	if (purpose != "" || len(from.Purposes) > 0) && !slices.Contains(from.Purposes, purpose) {
		return nil, writv1.WouldWiden.Errorf("the plan must declare one of the ticket's purposes")
	}
	approval := &writv1.Approval{
		Agent: agent, Purpose: purpose, Risk: writv1.RiskNormal, Why: []string{"The agent asks once for several calls."},
		Plan: &writv1.Plan{Grants: terms.Grants, Uses: request.Uses, Budgets: request.Budgets, TTL: cmp.Or(request.TTL, DefaultTTL)},
	}
	if request.Description != "" {
		approval.Intent = &writv1.Intent{Description: request.Description}
	}
	question := &writv1.Question{Approval: approval, Wait: MaxThreadTTL}
	var warnings []string
	held := NewCovering(b.Types(), from.Grants)
	for _, grant := range terms.Grants {
		for _, name := range grant.Actions {
			if err := askable(b, held, agent, name, grant, request.Budgets); err != nil {
				return nil, err
			}
			action := b.Action(name)
			if action.HighRisk {
				approval.Risk = writv1.RiskHigh
			}
			question.Wait, warnings = min(question.Wait, action.Wait), append(warnings, action.Warning)
		}
	}
	approval.Warning = strings.TrimSpace(strings.Join(distinct(warnings), " "))
	return question, nil
}

func askable(b *policy.Bundle, held Covering, agent writv1.AgentName, name writv1.Action, grant *writv1.Grant, budgets writv1.Budgets) error {
	action, types := b.Action(name), b.Types()
	if len(grant.Ask) > 0 {
		return writv1.InvalidRequest.Errorf("a plan's grants have resources, not ask")
	}
	if !b.Agent(agent).MayCall(name) {
		return writv1.AboveCeiling.Errorf("%s is not in the may_call of %s", name, agent)
	}
	if !Holds(held.grants, name) && !Holds(held.grants, action.Requires) {
		return writv1.WouldWiden.Errorf("the ticket cannot ask for %s", name)
	}
	for _, pattern := range grant.Resources {
		if max(held.Cover(name, writv1.Resource(pattern)), held.Cover(action.Requires, writv1.Resource(pattern))) == NotCovered {
			return writv1.WouldWiden.Errorf("the ticket cannot ask about %.200q for %s", pattern, name)
		}
		if action.HighRisk && !types.Exact(pattern) {
			return writv1.InvalidRequest.Errorf("%s is high-risk, so the plan must name each resource, without wildcards", name)
		}
	}
	for _, budget := range action.Spends {
		if _, bounded := budgets[budget]; !bounded {
			return writv1.InvalidRequest.Errorf("%s spends %q, so the plan needs that budget", name, budget)
		}
	}
	return nil
}
