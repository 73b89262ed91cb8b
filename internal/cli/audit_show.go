package cli

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func (a *app) auditShow() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show INDEX|EVENT_ID", Short: "Show every field of one event", Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		Long:    `Show every field of one event. Its index is the first column of "writ audit query", "tail" and "trace".` + roles(api.AuditQuery.Spec),
		Example: "  writ audit show 42\n" + `  eval "$(writ audit show 42 --shell)" && writ policy explain "$DECISION_ID"`,
	}
	a.shellFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := &writv1.AuditQueryRequest{Limit: 1}
		if index, err := strconv.ParseInt(args[0], 10, 64); err == nil && index >= 0 {
			request.FromIndex = index
		} else if request.EventID = writv1.EventID(args[0]); !strings.HasPrefix(args[0], "evt_") {
			return usagef("give an event's index, or its id, which begins with evt_")
		}
		c, err := a.connectToLog(cmd.Context())
		if err != nil {
			return err
		}
		defer c.Close()
		for e, err := range c.AuditQuery().Events(cmd.Context(), request) {
			if err != nil {
				return err
			}
			// Where retention has dropped the event, the query gives the first that is left.
			if request.EventID != "" || e.Index == request.FromIndex {
				return a.report(e)
			}
		}
		return writv1.NotFound.Errorf("the audit log has no event %.100q", args[0])
	}
	return cmd
}
