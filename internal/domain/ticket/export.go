package ticket

import (
	"slices"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

// Export gives the patterns on which the agent may take an action without a verifier. It refuses wherever a
// verifier would do more than match them: count, spend, evaluate, constrain, mark or ask.
func Export(bundle *policy.Bundle, chain Chain, agent writv1.AgentName, name writv1.Action, now writv1.Time) ([]writv1.Pattern, error) {
	if err := chain.Usable(now); err != nil {
		return nil, err
	}
	t, action := chain.Ticket(), bundle.Action(name)
	var patterns []writv1.Pattern
	held := false
	for _, grant := range t.Grants {
		if slices.Contains(grant.Actions, name) && (len(grant.Resources) > 0 || len(grant.Ask) == 0) {
			held, patterns = true, append(patterns, grant.Resources...)
		}
	}
	switch {
	case action == nil:
		return nil, writv1.InvalidRequest.Errorf("the policy has no action %.100q", name)
	case agent == writv1.AnyAgent:
		return nil, writv1.InvalidRequest.Errorf("the ticket is for any agent, so name the agent that will use the export")
	case !Serves(t, agent):
		return nil, writv1.Forbidden.Errorf("the ticket is for %s, not %.100q", User(t), agent)
	case action.HighRisk:
		return nil, writv1.NeedsApproval.Errorf("%s is high-risk, so each call needs a person", name)
	case !action.Offline:
		return nil, writv1.Forbidden.Errorf("the policy does not mark %s offline", name)
	case !held:
		return nil, writv1.WouldWiden.Errorf("the ticket does not have %s, or has it only with ask", name)
	case !bundle.Agent(agent).MayCall(name):
		return nil, writv1.AboveCeiling.Errorf("%s is not in the may_call of %.100q", name, agent)
	case chain.Leaf().Counted || t.Origin == writv1.OriginApproval:
		return nil, writv1.Forbidden.Errorf("the ticket or an ancestor has uses, which only a verifier can count")
	case len(chain.Thread.Rejected) > 0 || slices.Contains(chain.Thread.Watched, name):
		return nil, writv1.Forbidden.Errorf("a call was rejected or a related action denied in this thread, which only a verifier can heed")
	case !bundle.Unconditional(name, agent, t.Purposes, t.RootPurposes):
		return nil, writv1.Forbidden.Errorf("%s is not allowed outright: a condition, constraint, deny or confirm rule, budget, mark or related action would be skipped", name)
	}
	return patterns, nil
}
