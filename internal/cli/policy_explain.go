package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/domain/policytest"
	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func (a *app) policyExplain() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use: "explain [DECISION_ID]", Short: api.PolicyExplain.Summary, Args: cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		Long: api.PolicyExplain.Summary + `.

A past decision is read from the audit log. A hypothetical call is evaluated under the active policy, or with
--policy under a folder and with no server. Nothing is spent or recorded. The exit code is 0 whatever the decision.` + roles(api.PolicyExplain.Spec),
		Example: `  writ policy explain "$DECISION_ID"
  writ policy explain --policy examples/support-desk/policy --agent reception --tool get_order --params '{"order_id":"9821"}'`,
	}
	form := a.requestForm(cmd, api.PolicyExplain.Spec)
	form.argument = form.fields[0]
	cmd.Flags().StringVar(&dir, "policy", "", "a policy `folder` to evaluate a hypothetical call under, with no server")
	_ = cmd.MarkFlagDirname("policy") // It fails only for an unknown flag.
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request, err := form.request(args)
		if err != nil {
			return err
		}
		e, err := a.explanation(cmd.Context(), dir, request.(*writv1.PolicyExplainRequest))
		if err != nil {
			return err
		}
		return a.reportValue(e, describeExplanation(e))
	}
	return cmd
}

func (a *app) explanation(ctx context.Context, dir string, request *writv1.PolicyExplainRequest) (*writv1.Explanation, error) {
	switch {
	case request.DecisionID == "" && (request.Agent == "" || request.Tool == ""):
		return nil, usagef("give a decision's id, or --agent and --tool")
	case dir == "":
		return call(ctx, a, api.PolicyExplain, request)
	case request.DecisionID != "" || request.Version != 0:
		return nil, usagef("--policy is for a hypothetical call; a decision's id and --version need a server")
	}
	if err := api.Validate(request); err != nil {
		return nil, err
	}
	f, err := a.loadPolicy(dir)
	if err != nil {
		return nil, err
	}
	return policytest.Explain(f.bundle, request, writv1.Now(), policytest.Live{})
}

func describeExplanation(e *writv1.Explanation) string {
	head := fmt.Sprintf("%s: %s (%s)", visible.Line(e.Tool), e.Decision, e.Reason)
	if e.Version != 0 {
		head += fmt.Sprintf(" under version %d", e.Version)
	}
	if e.RecordedReason != "" && e.RecordedReason != e.Reason {
		head += fmt.Sprintf(", but the log has %s", e.RecordedReason)
	}
	var tail []string
	if len(e.Params) > 0 {
		tail = append(tail, "runs with: "+visible.Line(string(e.Params)))
	}
	if e.Hint != "" {
		tail = append(tail, "hint: "+visible.Line(e.Hint))
	}
	if e.Detail != "" {
		tail = append(tail, "detail: "+visible.Line(e.Detail))
	}
	for _, note := range e.Notes {
		tail = append(tail, "note: "+visible.Line(note))
	}
	return strings.TrimSpace(head + "\n\n" + describeSteps(e.Steps) + "\n" + strings.Join(tail, "\n"))
}

func describeSteps(steps []*writv1.ExplainedStep) string {
	var out page
	for _, s := range steps {
		status, outcome := "stop", "does not match"
		if s.Passed {
			status, outcome = "pass", "matches"
		}
		if slices.ContainsFunc(s.Conditions, func(c *writv1.ExplainedCondition) bool { return c.Error != "" }) {
			outcome = "cannot be evaluated"
		}
		switch {
		case s.Gate != "":
			out.line("%s  %-10s %s", status, s.Gate, s.Detail)
		case s.Argument != "":
			out.line("%s  %-10s %s, in %s: %s", status, "constraint", s.Argument, s.Rule, s.Detail)
		default:
			out.line("      %-10s %s (%s) %s", s.Effect, s.Rule, s.Position, outcome)
		}
		for _, c := range s.Conditions {
			text := strings.ReplaceAll(c.Text, "\n", " ")
			if c.Error != "" {
				out.line("%17serror  %s: %s", "", text, c.Error)
			} else {
				out.line("%17s%-5t  %s", "", c.Holds, text)
			}
			for _, v := range c.Values {
				if v.Masked {
					out.line("%26s%s = %s (the log hides the real value)", "", v.Name, v.Text)
				} else {
					out.line("%26s%s = %s", "", v.Name, cmp.Or(v.Text, "(absent)"))
				}
			}
		}
	}
	return out.String()
}
