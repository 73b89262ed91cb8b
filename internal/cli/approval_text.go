package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/proto/writv1"
)

// approvalText says in a terminal what the console's page says. The agent's words come first, so that however
// long they are, the facts are nearest to the prompt.
func approvalText(a *writv1.Approval, thread *writv1.Thread, now writv1.Time) string {
	var out strings.Builder
	fact := func(label string, value any) {
		if text := fmt.Sprint(value); text != "" {
			fmt.Fprintf(&out, "  %-11s %s\n", label, visible.Line(text))
		}
	}
	fmt.Fprintf(&out, "\n==== %s ====\n", a.ApprovalID)
	if words := a.Intent.GetDescription(); words != "" {
		quoted, _ := json.Marshal(words) // It is valid UTF-8.
		fmt.Fprintf(&out, "The agent's own words, UNVERIFIED: %s\n\n", visible.Line(string(quoted)))
	}
	if a.Plan == nil {
		fmt.Fprintf(&out, "%s asks to call %s with exactly these arguments:\n\n", visible.Line(a.Agent), visible.Line(a.Tool))
		for line := range strings.SplitSeq(visible.Layout(a.Params), "\n") {
			fmt.Fprintln(&out, "  |", visible.Line(line))
		}
		out.WriteString("\n")
	} else {
		fmt.Fprintf(&out, "%s asks for up to %d calls in %s, with any arguments that the rules allow:\n\n", visible.Line(a.Agent), a.Plan.Uses, a.Plan.TTL)
		for _, grant := range a.Plan.Grants {
			fact("May do", formatGrant(grant))
		}
		for _, name := range slices.Sorted(maps.Keys(a.Plan.Budgets)) {
			fact("May spend", fmt.Sprint(a.Plan.Budgets[name], " ", name))
		}
	}
	fact("Risk", a.Risk)
	fact("Warning", a.Warning)
	fact("Action", a.Action)
	fact("Targets", join(a.Resources, ", "))
	fact("Purpose", a.Purpose)
	fact("User", thread.UserID)
	fact("Acted by", thread.ActorID)
	fact("Agents", join(a.Chain, " -> "))
	fact("Marks", join(thread.Marks, ", "))
	fact("Why", strings.Join(a.Why, " "))
	if a.RanBefore > 0 {
		fact("Ran before", fmt.Sprintf("YES, %d in this thread", a.RanBefore))
	} else {
		fact("Ran before", "no approved run in this thread")
	}
	left := writv1.Duration(max(a.ExpiresAt-now, 0))
	fact("Time left", left-left%writv1.Second)
	return visible.InOrder(out.String())
}

func shortName(id writv1.ApprovalID) string { return string(id[len(id)-4:]) }

func answersText(a *writv1.Approval, thread *writv1.Thread) string {
	name, rejection := shortName(a.ApprovalID), "end the whole task"
	if thread.OnReject == writv1.RejectDeniesCall {
		rejection = "refuse only this"
	}
	text := fmt.Sprintf("  approve %s          allow what is shown\n", name)
	if a.Risk != writv1.RiskHigh && a.Plan == nil {
		text += fmt.Sprintf("  approve %s 5 10m    and the next 5 on these targets for 10m, whose other arguments may differ\n", name)
	}
	return text + fmt.Sprintf("  reject %s           %s\n  skip                  leave it pending\n", name, rejection)
}
