package learn

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

// Replay is what a draft would have made of a period's decisions.
type Replay struct {
	// Format is the version of this report.
	Format      int   `json:"writ_replay"`
	Decisions   int64 `json:"decisions"`
	Unchanged   int64 `json:"unchanged"`
	Changed     int64 `json:"changed"`
	Undecidable int64 `json:"undecidable"`
	// Groups counts the changes, the most frequent first, and then the undecidable.
	Groups []*Group `json:"groups"`
}

// Difference is how a draft treats a call otherwise, or why that cannot be told.
type Difference struct {
	Agent writv1.AgentName `json:"agent"`
	Tool  writv1.ToolName  `json:"tool"`
	Was   writv1.Decision  `json:"was"`
	// Would equals Was if only the arguments to run differ. It, Reason and Rules are left out with a Gap.
	Would  writv1.Decision `json:"would,omitzero"`
	Reason writv1.Reason   `json:"reason,omitzero"`
	// Rules are the draft's that match.
	Rules []writv1.RuleID `json:"rules,omitempty"`
	Gap   Gap             `json:"undecidable,omitzero"`
}

// Change is one decision that differs or is undecidable.
type Change struct {
	DecisionID writv1.DecisionID `json:"decision_id"`
	Time       writv1.Time       `json:"time"`
	Difference
}

// Group counts the decisions that differ in the same way.
type Group struct {
	Difference
	Count int64 `json:"count"`
	// Examples are the first few.
	Examples []writv1.DecisionID `json:"examples"`
}

type groupKey struct {
	agent      writv1.AgentName
	tool       writv1.ToolName
	was, would writv1.Decision
	reason     writv1.Reason
	gap        Gap
	rules      writv1.RuleID
}

const examples = 3

// Replay decides the period's calls again under a draft. each, if set, is given every change as it is found.
func (p Past) Replay(ctx context.Context, draft *policy.Bundle, each func(Change) error) (*Replay, error) {
	report, groups := &Replay{Format: 1}, map[groupKey]*Group{}
	err := p.decideAgain(ctx, draft, false, func(r *rerun, _ *chunk) error {
		report.Decisions++
		d, differs := r.difference(draft)
		switch {
		case !differs:
			report.Unchanged++
			return nil
		case d.Gap != "":
			report.Undecidable++
		default:
			report.Changed++
		}
		key := groupKey{d.Agent, d.Tool, d.Was, d.Would, d.Reason, d.Gap, ""}
		for _, id := range d.Rules {
			key.rules += id + "\n"
		}
		if groups[key] == nil {
			groups[key] = &Group{Difference: d}
		}
		g := groups[key]
		g.Count++
		if g.Count <= examples {
			g.Examples = append(g.Examples, r.DecisionID)
		}
		if each == nil {
			return nil
		}
		return each(Change{r.DecisionID, r.Time, d})
	})
	report.Groups = slices.SortedFunc(maps.Values(groups), func(a, b *Group) int {
		return cmp.Or(cmp.Compare(a.Gap, b.Gap), cmp.Compare(b.Count, a.Count), cmp.Compare(a.Examples[0], b.Examples[0]))
	})
	return report, err
}

func (r *rerun) difference(draft *policy.Bundle) (d Difference, differs bool) {
	d = (Difference{Agent: r.AgentID, Tool: r.Tool, Was: r.Decision, Gap: r.gap})
	if r.gap != "" || !restsOnPolicy(r.Event) {
		return d, r.gap != ""
	}
	would := r.finished.Decision()
	if would == r.Decision && (would == writv1.Deny || r.runsAsRecorded(draft)) {
		return d, false
	}
	d.Would, d.Reason, d.Rules = would, r.finished, r.verdict.Rules
	return d, true
}

func (r *rerun) runsAsRecorded(draft *policy.Bundle) bool {
	if !r.verdict.Changed && bytes.Equal(r.Params, r.AllowedParams) {
		return true
	}
	// A constraint may have set what the log then masked, and an earlier release masked less.
	hidden := draft.Tool(r.Tool).WriteOnly
	would, _ := jsonvalue.ParseObject(mask.Masker{}.JSON(r.verdict.Params, r.verdict.Allowed, hidden))
	was, _ := jsonvalue.ParseObject(mask.Masker{}.JSON(r.AllowedParams, nil, hidden))
	return bytes.Equal(jsonvalue.Encode(would), jsonvalue.Encode(was))
}
