package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/cli/apply"
	"github.com/writ/writ/pkg/api"
)

func (a *app) apply() *cobra.Command {
	cmd := &cobra.Command{
		Use: "apply FILE", Short: "Give a scope the providers, credentials and webhooks of a file", Args: cobra.ExactArgs(1),
		Long: `Give a scope the providers, credentials and webhooks of a YAML file. Applying it again changes nothing.

Each item has the fields of its create command. A webhook's url and secret are {env: NAME} or {file: PATH},
and a credential has either a provider or a token_file, to which its token is written.` + roles(api.CredentialCreate.Spec),
		Example: "  writ apply access.yaml --dry-run\n  writ apply access.yaml --scope acme/prod --replace --prune",
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "show the steps, and change nothing")
	replace := cmd.Flags().Bool("replace", false, "revoke and create again a credential or a provider that differs from the file")
	prune := cmd.Flags().Bool("prune", false, "remove what the file's sections do not have, except admins' credentials")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := a.readApplyFile(args[0])
		if err != nil {
			return err
		}
		c, err := a.connect()
		if err != nil {
			return err
		}
		defer c.Close()
		steps, err := file.Plan(cmd.Context(), c, *prune)
		if err != nil {
			return err
		}
		if *dryRun {
			return a.reportApplied(steps, "Nothing was changed: this is a dry run.")
		}
		if i := slices.IndexFunc(steps, func(s *apply.Step) bool { return s.Action == apply.Replace }); i >= 0 && !*replace {
			return fmt.Errorf("%s in %s differs from the file, and cannot be changed in place: see the steps with --dry-run, and allow them with --replace",
				steps[i].Name, steps[i].Section)
		}
		for i, step := range steps {
			if err := step.Run(cmd.Context()); err != nil {
				fmt.Fprint(a.stderr, describeApplied(steps[:i]))
				return err
			}
		}
		return a.reportApplied(steps, "The file is applied.")
	}
	return cmd
}

func (a *app) readApplyFile(path string) (*apply.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(asUTF8(file))
	if err != nil {
		return nil, err
	}
	return apply.Parse(path, string(text), func(secret string) (string, error) { return a.expand("@" + secret) })
}

func (a *app) reportApplied(steps []*apply.Step, last string) error {
	return a.reportToCopy(struct {
		Steps []*apply.Step `json:"steps"`
	}{steps}, describeApplied(steps)+last)
}

func describeApplied(steps []*apply.Step) string {
	var out page
	for _, s := range steps {
		text := fmt.Sprintf("%-7s  %-10s  %s", s.Action, strings.TrimSuffix(string(s.Section), "s"), s.Name)
		if s.Note != "" {
			text += " (" + s.Note + ")"
		}
		out.line("%s", text)
	}
	return out.String()
}
