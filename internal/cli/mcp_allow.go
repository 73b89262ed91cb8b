package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/domain/draft"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/mcp/mcpdesk"
	"github.com/writ/writ/internal/platform/atomicfile"
	"github.com/writ/writ/internal/platform/policydir"
	"github.com/writ/writ/proto/writv1"
)

// standingAllow is an edit to a policy that stops it from asking about a tool.
type standingAllow struct {
	File string `json:"file"`
	Diff string `json:"diff"`
	text string
}

const allowStillAsks = "It will still ask where a confirm rule or the task's ask applies, such as after outside content."

func planAllow(dir string, tool writv1.ToolName) (standingAllow, error) {
	files, err := policydir.Read(dir)
	if err != nil {
		return standingAllow{}, err
	}
	text, err := draft.Allow(files, tool)
	path := filepath.Join(dir, draft.AllowedFile)
	return standingAllow{path, diffFile(path, files[draft.AllowedFile], path, text), text}, err
}

func (e standingAllow) apply() error { return atomicfile.Write(e.File, []byte(e.text), 0o600) }

// draftedPolicies lists the policy folders that `writ mcp init` has put in the data folder.
func (a *app) draftedPolicies() (dirs []string) {
	if a.needData() != nil {
		return nil
	}
	folders, _ := os.ReadDir(a.mcpFolder()) // There are none.
	for _, folder := range folders {
		dirs = append(dirs, a.mcpFolder(folder.Name(), "policy"))
	}
	return dirs
}

// policyOfScope is empty unless the scope is that of a drafted policy on this machine.
func (a *app) policyOfScope(scope writv1.Scope) string {
	for _, dir := range a.draftedPolicies() {
		if a.server == "" && mcpdesk.Scope(dir) == scope {
			return dir
		}
	}
	return ""
}

func (a *app) policyOfTool(tool writv1.ToolName) (string, error) {
	dirs := slices.DeleteFunc(a.draftedPolicies(), func(dir string) bool {
		files, _ := policydir.Read(dir) // Without files it has no tool.
		bundle, err := policy.Load(files)
		return err != nil || bundle.Tool(tool) == nil
	})
	switch len(dirs) {
	case 0:
		return "", fmt.Errorf("no policy that loads under %s has the tool %q: write it as SERVER.TOOL, or give --policy", a.mcpFolder(), tool)
	case 1:
		return dirs[0], nil
	}
	return "", usagef("several policies have this tool: give --policy %s", strings.Join(dirs, " or --policy "))
}

func (a *app) mcpAllow() *cobra.Command {
	cmd := &cobra.Command{
		Use: "allow TOOL", Short: "Stop being asked about a tool", Args: cobra.ExactArgs(1),
		Long:    "Show the rule that lets a tool run without a question, and add it to the policy if you agree.\n" + allowStillAsks,
		Example: "  writ mcp allow notes.write_file",
	}
	dir := cmd.Flags().String("policy", "", "the policy `folder` (default the one in the data folder that has the tool)")
	yes := cmd.Flags().BoolP("yes", "y", false, "add the rule without asking")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		tool := writv1.ToolName(args[0])
		if *dir == "" {
			if *dir, err = a.policyOfTool(tool); err != nil {
				return err
			}
		}
		edit, err := planAllow(*dir, tool)
		if err != nil {
			return err
		}
		a.tell("%s\n%s\n", edit.Diff, allowStillAsks)
		applied, text := *yes || a.agrees(cmd.Context(), "Add this rule?"), "Nothing was changed. To add the rule, run this again with --yes."
		if applied {
			if err := edit.apply(); err != nil {
				return err
			}
			text = "Added. A running proxy follows it within a second."
		}
		return a.reportToCopy(struct {
			standingAllow
			Applied bool `json:"applied"`
		}{edit, applied}, text)
	}
	return cmd
}
