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
		Use: "show INDEX|EVENT_ID|DECISION_ID", Short: "Show every field of one event", Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		Long:    `Show every field of one event. Its index is the first column of "writ audit query", "tail" and "trace".` + roles(api.AuditQuery.Spec),
		Example: "  writ audit show 42\n" + `  eval "$(writ audit show 42 --shell)" && writ policy explain "$DECISION_ID"`,
	}
	a.shellFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := &writv1.AuditQueryRequest{Limit: 1}
		index, err := strconv.ParseInt(args[0], 10, 64)
		byIndex := err == nil && index >= 0
		switch {
		case byIndex:
			request.FromIndex = index
		case strings.HasPrefix(args[0], "evt_"):
			request.EventID = writv1.EventID(args[0])
		case strings.HasPrefix(args[0], "dec_"):
			request.DecisionID, request.Kind = writv1.DecisionID(args[0]), writv1.EventDecision
		default:
			return usagef("give an event's index, or an id that begins with evt_ or dec_")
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
			if !byIndex || e.Index == index {
				return a.report(e)
			}
		}
		return writv1.NotFound.Errorf("the audit log has no event %.100q", args[0])
	}
	return cmd
}
