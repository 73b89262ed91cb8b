package cli

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/cli/learn"
	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// ticketsFile has an extension that is not read as policy.
const ticketsFile = "tickets.jsonl"

func (a *app) policySuggest() *cobra.Command {
	cmd := &cobra.Command{
		Use: "suggest [DIR]", Short: "Draft a least-privilege policy and tasks from what agents really did",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: completeFolder,
		Long: `Draft a least-privilege policy and tasks from what agents really did, and list unused rights and rules.
Nothing is activated.

Given a new or empty folder, it writes the draft there: the active policy, with ceilings and allow rules cut to the
period's allowed calls, a task for each kind of ticket that an application spelt out, and ` + ticketsFile + `.
The draft's ceilings and rules never allow more than the active policy's do.` + roles(api.PolicyGet.Spec),
		Example: "  writ policy suggest --since 30d\n  writ policy suggest draft --since 30d && writ policy diff active draft",
	}
	period := periodFlags(cmd, "")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		report := struct {
			*learn.Suggestion
			Folder string `json:"folder,omitzero"`
		}{Folder: argOr(args, "")}
		if report.Folder != "" {
			if err := refuseUsedFolder(report.Folder); err != nil {
				return err
			}
		}
		if err := a.scan(period, func(past learn.Past, _ *progress) error {
			active, err := client.Do(cmd.Context(), past.Client, api.PolicyGet, &writv1.PolicyGetRequest{})
			if err == nil {
				report.Suggestion, err = past.Suggest(cmd.Context(), active.Files)
			}
			return err
		}); err != nil {
			return err
		}
		next := "To write the draft, name a folder: writ policy suggest draft"
		if report.Folder != "" {
			if err := writeSuggestion(report.Folder, report.Suggestion); err != nil {
				return err
			}
			next = fmt.Sprintf("Wrote the draft and %s to %s. Nothing was activated. Next:\n\n  writ policy diff active %[2]s\n  writ policy check %[2]s\n  writ policy replay %[2]s",
				ticketsFile, visible.Line(shellWord(report.Folder)))
		}
		return a.reportToCopy(report, visible.InOrder(describeSuggestion(report.Suggestion))+"\n"+next)
	}
	return cmd
}

func writeSuggestion(dir string, s *learn.Suggestion) error {
	var tickets strings.Builder
	for _, t := range s.Tickets {
		line, err := jsonLine(t.Terms)
		if err != nil {
			return err
		}
		tickets.WriteString(line + "\n")
	}
	s.Files[ticketsFile] = tickets.String()
	return writeFiles(dir, s.Files, 0o777)
}

func describeSuggestion(s *learn.Suggestion) string {
	var out page
	heading := func(title string, items int) {
		out.line("")
		if items == 0 {
			title += " none"
		}
		out.line("%s", title)
	}
	out.line("From %s.", counted(int(s.Calls), "allowed call"))
	heading("Unused rights:", len(s.UnusedRights))
	for _, r := range s.UnusedRights {
		out.line("  %s, in its %s: %s", r.Agent, r.In, join(r.Actions, ", "))
	}
	heading("Unused rules:", len(s.UnusedRules))
	for _, r := range s.UnusedRules {
		fate := "kept, since it restricts"
		if r.Removed {
			fate = "left out of the draft"
		}
		out.line("  %s (%s, %s): %s", r.ID, r.Effect, r.Position, fate)
	}
	heading("Allow rules, and what they were used for:", len(s.UsedRules))
	for _, r := range s.UsedRules {
		out.line("  %s: %s by %s%s", r.ID, join(r.Actions, ", "), join(r.Agents, ", "), forPurposes(r.Purposes))
	}
	heading("Tickets that would have been enough:", len(s.Tickets))
	for _, draft := range s.Tickets {
		t := draft.Terms
		out.line("  %s%s: %s, %s (from %s)", t.Agent, forPurposes(t.Purposes), counted(int(t.GetUses()), "use"), t.TTL, counted(int(draft.From), "ticket"))
		for _, grant := range t.Grants {
			out.line("    %s", formatGrant(grant))
		}
		if len(t.Budgets) > 0 {
			out.line("    budgets: %s", cell(reflect.ValueOf(t.Budgets)))
		}
	}
	heading("Tasks that could issue them:", len(s.Tasks))
	for _, task := range s.Tasks {
		out.line("  %s(%s), in %s", task.Name, strings.Join(task.Params, ", "), s.TasksFile)
	}
	return out.String()
}

func forPurposes(purposes []writv1.Purpose) string {
	if len(purposes) == 0 {
		return ""
	}
	return " for " + join(purposes, ", ")
}
