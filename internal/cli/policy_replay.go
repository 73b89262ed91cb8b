package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/cli/learn"
	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/pkg/api"
)

func (a *app) policyReplay() *cobra.Command {
	cmd := &cobra.Command{
		Use: "replay DIR", Short: "Show which past decisions a draft policy would change", Args: oneFolder, ValidArgsFunction: completeFolder,
		Long: `Show which past decisions a draft policy would change. Nothing is stored or activated.

Each call in the audit log is decided again, with its real ticket and its thread as it then was. A call is
undecidable if the draft looks at something that the log masks or no longer has.` + roles(api.AuditRead.Spec),
		Example: "  writ policy replay draft --since 7d\n  writ policy replay draft --each --json > changes.jsonl",
	}
	period := periodFlags(cmd, "")
	each := cmd.Flags().Bool("each", false, "first list every changed or undecidable decision, one a line")
	strict := cmd.Flags().Bool("strict", false, "fail if any decision is changed or undecidable")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		f, err := a.loadPolicy(args[0])
		if err != nil {
			return err
		}
		var report *learn.Replay
		if err := a.scan(period, func(past learn.Past, progress *progress) (err error) {
			var list func(learn.Change) error
			if *each {
				list = func(c learn.Change) error {
					progress.end()
					return a.reportValue(c, visible.Line(fmt.Sprintf("%s  %s  %s  %s  %s", c.Time, c.DecisionID, c.Agent, c.Tool, describeChange(c.Difference))))
				}
			}
			report, err = past.Replay(cmd.Context(), f.bundle, list)
			return err
		}); err != nil {
			return err
		}
		return a.reportCheck(report, describeReplay(report), !*strict || report.Unchanged == report.Decisions)
	}
	return cmd
}

func describeChange(d learn.Difference) string {
	switch {
	case d.Gap != "":
		return fmt.Sprintf("%s -> undecidable (%s)", d.Was, d.Gap)
	case d.Was == d.Would:
		return fmt.Sprintf("%s, with other arguments", d.Was)
	}
	return fmt.Sprintf("%s -> %s (%s)", d.Was, d.Would, d.Reason)
}

func describeReplay(r *learn.Replay) string {
	if r.Decisions == 0 {
		return "the period has no decisions"
	}
	var out strings.Builder
	rows := make([][]string, len(r.Groups))
	for i, g := range r.Groups {
		rows[i] = []string{strconv.FormatInt(g.Count, 10), describeChange(g.Difference), string(g.Agent), string(g.Tool), join(g.Rules, ", "), string(g.Examples[0])}
	}
	table := &rowWriter{out: &out, format: formatTable, header: []string{"calls", "change", "agent", "tool", "matching rules", "example"}}
	_ = table.write(rows) // A strings.Builder takes everything.
	fmt.Fprintf(&out, "\n%s: %d changed, %d undecidable, %d unchanged", counted(int(r.Decisions), "decision"), r.Changed, r.Undecidable, r.Unchanged)
	return strings.TrimSpace(out.String())
}
