package learn

import (
	"bytes"
	"slices"

	"github.com/writ/writ/internal/domain/decide"
	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

// Gap is why a past call cannot be decided again.
type Gap string

// The gaps.
const (
	// GapMasked is a value that the log masks or cuts, and that the policy looks at.
	GapMasked Gap = "masked"
	// GapRetention is a ticket or a thread's opening that is no longer kept.
	GapRetention Gap = "retention"
)

// gapIn is empty if the verdict would be the same whatever the log hides.
func (s *shard) gapIn(r *rerun, check decide.Check, opened bool) Gap {
	tool, reason := s.bundle.Tool(r.Tool), r.verdict.Reason
	if tool == nil || reason == writv1.ReasonActionDenied && tool.Action != "" {
		return ""
	}
	hidden := hiddenFacts{}
	hidden.note("params", r.Params)
	hidden.note("user", check.Thread.User)
	hidden.note("actor", check.Thread.Actor)
	hidden.note("context", check.Thread.Context)
	if _, masked := hidden["params"]; masked && (r.Reason == writv1.ReasonInvalidParams || reachIsHidden(tool, r.Params, r.verdict.Resources)) ||
		reason == writv1.ReasonIntentMismatch && mask.Incomplete(writv1.JSON(r.Intent.GetResource())) {
		return GapMasked
	}
	gap := GapMasked
	if !opened {
		gap, hidden["user"], hidden["actor"], hidden["context"], hidden["marks"] = GapRetention, nil, nil, nil, nil
	}
	// Tracing is slow, and most of what is masked no rule reads.
	if len(hidden) == 0 || !slices.ContainsFunc(s.inputs, hidden.hides) {
		return ""
	}
	check.Trace = &policy.Trace{}
	decide.Call(check)
	var found Gap
	rewritten := false
	for _, step := range check.Trace.Steps {
		rewritten = rewritten || step.Argument != "" && found != ""
		switch {
		case slices.ContainsFunc(s.bundle.InputsOf(step), hidden.hides):
			found = gap
		case step.Rule != nil && step.Rule.Effect == policy.EffectDeny && step.Passed && !rewritten:
			return "" // This denies whatever the other rules say.
		}
	}
	return found
}

// hiddenFacts holds each fact that the log has only in part, or nil if it has none of it.
type hiddenFacts map[string]jsonvalue.Object

func (h hiddenFacts) note(fact string, recorded writv1.JSON) {
	if mask.Cut(recorded) {
		h[fact] = nil
	} else if mask.Incomplete(recorded) {
		h[fact], _ = jsonvalue.ParseObject(recorded)
	}
}

func (h hiddenFacts) hides(in policy.Input) bool {
	known, partial := h[in.Fact]
	return partial && (known == nil || mask.Hides(known, in.Path))
}

// probes stand in for masked text, to learn whether the tool's schema or templates care what it is.
var probes = [][]byte{[]byte(mask.Hidden), []byte("x"), bytes.Repeat([]byte("X"), 1024)}

func reachIsHidden(tool *policy.Tool, recorded writv1.JSON, resources []writv1.Resource) bool {
	return mask.Shortened(recorded) || slices.ContainsFunc(probes, func(probe []byte) bool {
		params, err := jsonvalue.ParseObject(bytes.ReplaceAll(recorded, []byte(mask.Hidden), probe))
		if err != nil {
			return true
		}
		reach, err := tool.Reach(params)
		return err != nil || !slices.Equal(reach.Resources, resources)
	})
}
