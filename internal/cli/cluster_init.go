package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/server/provision"
)

func (a *app) clusterInit() *cobra.Command {
	var plan provision.Plan
	cmd := &cobra.Command{
		Use: "init DIR", Short: "Make a cluster's secrets, certificates and NATS configuration", Args: cobra.ExactArgs(1),
		Long: `Make a cluster's secrets, certificates and NATS configuration in a folder.

It makes only the files that are missing, and brings nats.conf up to date.
To renew a secret or a certificate, remove it and run the command again with the same names.`,
		Example: "  writ cluster init keys --nats-servers n1.corp.example,n2.corp.example,n3.corp.example --hosts writ.corp.example",
		RunE: func(_ *cobra.Command, args []string) error {
			written, err := provision.Write(args[0], plan)
			if err != nil {
				return err
			}
			text := fmt.Sprintf("Wrote in %s: %s.\n", args[0], strings.Join(written, ", "))
			if written == nil {
				text = args[0] + " is up to date.\n"
			}
			return a.reportToCopy(struct {
				Written []string `json:"written"`
			}{written}, text)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&plan.NATS, "nats-servers", []string{"nats-0", "nats-1", "nats-2"}, "the NATS servers' `names`, each with :PORT if its cluster port is not 6222")
	flags.BoolVar(&plan.ExistingNATS, "existing-nats", false, "write writ.conf, for NATS servers that you already run to include, in place of nats.conf")
	flags.StringSliceVar(&plan.Writ, "hosts", nil, "the `names` under which callers reach the gateway")
	flags.StringSliceVar(&plan.Database, "database-hosts", []string{"database"}, "the database server's `names`")
	cmd.MarkFlagsMutuallyExclusive("existing-nats", "nats-servers")
	fromEnvironment(flags)
	return cmd
}
