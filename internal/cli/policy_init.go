package cli

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/domain/policy"
)

//go:embed starter
var starter embed.FS

// schemaFile begins with a dot, so that it is not read as policy.
const schemaFile = ".writ-policy.schema.json"

func (a *app) policyInit() *cobra.Command {
	return &cobra.Command{
		Use: "init [DIR]", Short: "Write a small working policy with tests", Args: cobra.MaximumNArgs(1), ValidArgsFunction: completeFolder,
		Long:    `Write a small working policy with tests, and a JSON Schema for editors, to a new or empty folder (default "policy").`,
		Example: "  writ policy init\n  writ policy test policy",
		RunE: func(_ *cobra.Command, args []string) error {
			dir := argOr(args, defaultFolder)
			if err := refuseUsedFolder(dir); err != nil {
				return err
			}
			files, _ := fs.Sub(starter, "starter") // It fails only for an invalid name.
			if err := os.CopyFS(dir, files); err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(dir, schemaFile), []byte(policy.EditorSchema), 0o666); err != nil {
				return err
			}
			return a.reportToCopy(map[string]string{"folder": dir}, fmt.Sprintf(`Wrote catalog.yaml, rules.yaml, tasks.yaml and tests.yaml to %[1]s. Next:

  writ policy test %[1]s
  writ up --policy %[1]s`, shellWord(dir)))
		},
	}
}

func (a *app) policySchema() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of policy files, for editors",
		Example: "  writ policy schema > policy/" + schemaFile,
		RunE:    func(*cobra.Command, []string) error { return a.print(strings.TrimSpace(policy.EditorSchema)) },
	}
}
