package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/domain/shellguard"
	"github.com/writ/writ/internal/hook"
)

func (a *app) hookStatus() *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "Show which coding agents have writ's hook in this project, and why it last failed",
		RunE: func(*cobra.Command, []string) error {
			project, err := a.currentProject()
			if err != nil {
				return err
			}
			var p page
			installed := map[string]bool{}
			for _, name := range hook.ClientNames {
				i, err := a.installation(name)
				if err == nil {
					installed[name], err = i.Installed()
				}
				switch {
				case err != nil:
					p.line("%s: %v", name, err)
				case installed[name]:
					p.line("%s: installed in %s", name, i.Client.Settings)
				default:
					p.line("%s: not installed", name)
				}
			}
			p.line("Scope on a local writ: %s", hookScope(project))
			failure := hook.LastFailure(a.hookState(project))
			if failure != "" {
				p.WriteString("The last call that could not be decided: " + failure + "\n")
			}
			if err = checkHookPolicy(project); err != nil {
				p.WriteString(err.Error() + "\n")
			}
			value := map[string]any{"installed": installed, "scope": hookScope(project), "last_failure": failure, "policy_loads": err == nil}
			return a.reportCheck(value, strings.TrimSpace(p.String()), err == nil)
		},
	}
}

func (a *app) hookCatalog() *cobra.Command {
	return &cobra.Command{
		Use: "catalog", Short: "Print what the shell guard knows about programs, in the form that a policy extends",
		RunE: func(*cobra.Command, []string) error {
			text := shellguard.BuiltInText()
			return a.reportToCopy(map[string]string{"catalog": text}, text)
		},
	}
}
