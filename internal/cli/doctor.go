package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/cli/learn"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func (a *app) doctor() *cobra.Command {
	var names []string
	var questions strings.Builder
	for _, c := range learn.Checks() {
		names = append(names, string(c.Name))
		fmt.Fprintf(&questions, "  %-12s %s\n", c.Name, c.Question)
	}
	cmd := &cobra.Command{
		Use: "doctor", Short: "Review a live scope, and fail on a finding",
		Long: "Review the active policy, the live tickets, the bus, and a period's tickets and calls. The exit code is 1 on a finding.\n\n" +
			strings.TrimSuffix(questions.String(), "\n") + roles(api.PolicyGet.Spec),
		Example: "  writ doctor\n  writ doctor --since 7d --accept destructive:cache.purge --json",
	}
	period, standards := periodFlags(cmd, "24h"), learn.Standards{}
	cmd.Flags().TextVar(&standards.MaxLife, "max-life", writv1.Hour, "the `duration` past which a ticket is long-lived")
	accepted := cmd.Flags().StringArray("accept", nil, "show but do not fail on the findings of a `CHECK[:SUBJECT]`; repeat the flag for more")
	complete(cmd, "accept", names)
	cmd.Flags().BoolVar(&standards.Strict, "strict", false, "also fail on the advice of the checks unlimited and free-form")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, text := range *accepted {
			name, subject, _ := strings.Cut(text, ":")
			if !slices.Contains(names, name) {
				return usagef("--accept: there is no check %q; there are %s", name, strings.Join(names, ", "))
			}
			standards.Accepted = append(standards.Accepted, learn.Acceptance{Check: learn.CheckName(name), Subject: subject})
		}
		var review *learn.Review
		if err := a.scan(period, func(past learn.Past, _ *progress) (err error) {
			review, err = past.Doctor(cmd.Context(), standards)
			return err
		}); err != nil {
			return err
		}
		return a.reportCheck(review, describeReview(review), review.Findings == 0)
	}
	return cmd
}

func describeReview(r *learn.Review) string {
	var out page
	for _, c := range r.Checks {
		status, failed := "ok", slices.ContainsFunc(c.Findings, func(f *learn.Finding) bool { return !f.Accepted })
		switch {
		case failed && c.Advisory:
			status = "note"
		case failed:
			status = "FAIL"
		}
		out.line("%-4s  %-11s  %s (%s)", status, c.Name, c.Question, counted(int(c.Examined), c.Unit))
		for _, f := range c.Findings {
			subject := f.Subject
			if f.Accepted {
				subject += " (accepted)"
			}
			for _, evidence := range f.Evidence {
				out.line("        %s: %s", subject, evidence)
			}
			if more := f.Count - int64(len(f.Evidence)); more > 0 {
				out.line("        %s: and %d more", subject, more)
			}
		}
		if failed {
			out.line("        %s", c.Advice)
		}
	}
	return out.String() + "\n" + counted(r.Findings, "finding")
}
