package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/review"
	"github.com/writ/writ/internal/domain/textdiff"
	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/proto/writv1"
)

var findingSigns = map[review.Weight]string{review.Caution: "!", review.Note: "·", review.Reassuring: "✓"}

// approvalText says in a terminal what the console's page says. The agent's words come first, so that however
// long they are, the facts are nearest to the prompt. history is nil if the log could not be read.
func approvalText(a *writv1.Approval, history *writv1.ApprovalHistory, now writv1.Time) string {
	var out page
	fact := func(label string, value any) {
		if text := fmt.Sprint(value); text != "" {
			out.line("  %-11s %s", label, text)
		}
	}
	out.line("")
	out.line("==== %s ====", a.ApprovalID)
	if words := a.Intent.GetDescription(); words != "" {
		out.line("The agent's own words, UNVERIFIED: %s", quoted(words))
		out.line("")
	}
	if a.Plan == nil {
		callText(&out, a)
	} else {
		out.line("%s asks for up to %d calls in %s, with any arguments that the rules allow:", a.Agent, a.Plan.Uses, a.Plan.TTL)
		for _, grant := range a.Plan.Grants {
			fact("May do", formatGrant(grant))
		}
		for _, name := range slices.Sorted(maps.Keys(a.Plan.Budgets)) {
			fact("May spend", fmt.Sprint(a.Plan.Budgets[name], " ", name))
		}
	}
	out.line("")
	user := review.PersonOf(a.User).ID
	if a.Request != "" {
		out.line("%s asked for this:", user)
		for line := range strings.Lines(strings.ReplaceAll(a.Request, "\r\n", "\n")) {
			out.line("  > %s", strings.TrimSuffix(line, "\n"))
		}
		out.line("")
	}
	fact("Risk", a.Risk)
	fact("Warning", a.Warning)
	fact("Action", a.Action)
	for _, resource := range a.Resources {
		if label := a.Labels[resource]; label != "" {
			fact("Target", fmt.Sprint(resource, ", named ", quoted(label)))
		} else {
			fact("Target", resource)
		}
	}
	fact("Purpose", a.Purpose)
	fact("User", user)
	fact("Agents", join(a.Chain, " -> "))
	fact("Why", strings.Join(a.Why, " "))
	left := writv1.Duration(max(a.ExpiresAt-now, 0))
	fact("Time left", left-left%writv1.Second)
	out.line("")
	for _, finding := range review.Findings(a, history) {
		out.line("%s %s", findingSigns[finding.Weight], finding.Says.Join(quoted))
		for _, detail := range finding.Details {
			out.line("    %s", detail.Join(quoted))
		}
	}
	return visible.InOrder(out.String())
}

func callText(out *page, a *writv1.Approval) {
	out.line("%s asks to call %s with exactly these arguments:", a.Agent, a.Tool)
	for line := range strings.SplitSeq(visible.Layout(a.Params), "\n") {
		out.line("  | %s", line)
	}
	for _, edit := range review.Edits(a.Params) {
		out.line("")
		out.line("The change from %s to %s:", quoted(edit.Old), quoted(edit.New))
		for _, line := range edit.Lines {
			if line.Op == textdiff.Gap {
				out.line("  ...")
			} else {
				out.line("  %s %s", line.Op, line.Text())
			}
		}
	}
}

// quoted sets a value off from writ's own words, which it then cannot imitate.
func quoted(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}

func outcomeText(a *writv1.Approval) string {
	var out page
	for _, sentence := range review.OutcomeOf(a).Says {
		out.line("  %s", sentence.Join(quoted))
	}
	return visible.InOrder(strings.TrimSuffix(out.String(), "\n"))
}

func shortName(id writv1.ApprovalID) string { return string(id[len(id)-4:]) }

func answersText(a *writv1.Approval) string {
	name, rejection := shortName(a.ApprovalID), "refuse only this"
	if review.EndsThread(a) {
		rejection = "end the whole task"
	}
	text := fmt.Sprintf("  approve %s          allow what is shown\n", name)
	if review.OffersMore(a) {
		text += fmt.Sprintf("  approve %s 5 10m    and the next 5 on these targets for 10m, whose other arguments may differ\n", name)
	}
	return text + fmt.Sprintf("  reject %s [REASON]  %s\n  skip                  leave it pending\n", name, rejection)
}
