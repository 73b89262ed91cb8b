package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/platform/policydir"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func (a *app) policyPush() *cobra.Command {
	return &cobra.Command{
		Use: "push DIR", Short: api.PolicyPush.Summary, Args: oneFolder, ValidArgsFunction: completeFolder,
		Long:    api.PolicyPush.Summary + ": the YAML and JSON files in a folder and below it.\nIf it fails to load, the active bundle stays.",
		Example: "  writ policy push examples/support-desk/policy --scope acme/prod",
		RunE: func(cmd *cobra.Command, args []string) error {
			files, err := policydir.Read(args[0])
			if err != nil {
				return err
			}
			reply, err := call(cmd.Context(), a, api.PolicyPush, &writv1.PolicyPushRequest{Files: files})
			if err != nil {
				return err
			}
			return a.reportValue(reply, fmt.Sprintf("version %d is active", reply.Version))
		},
	}
}
