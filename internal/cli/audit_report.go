package cli

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func (a *app) auditReport() *cobra.Command {
	cmd := &cobra.Command{
		Use: "report", Short: "Show which data was touched, for which purpose and on which legal basis",
		Long: `Count the allowed calls by purpose, legal basis, action and data. The legal basis is the one in the policy
version that allowed each call. An allow counts whatever its outcome.` + roles(api.AuditQuery.Spec),
		Example: "  writ audit report --user-id u12\n  writ audit report --since 30d --format csv\n  writ audit report --resource order:9821",
	}
	var others []string
	for _, field := range fieldsOf(&writv1.AuditQueryRequest{}) {
		if !slices.Contains([]string{"user_id", "agent_id", "resource", "purpose", "since", "until"}, field.Name) {
			others = append(others, field.Name)
		}
	}
	form, format := a.requestForm(cmd, api.AuditQuery.Spec, others...), a.formatFlag(cmd)
	by := cmd.Flags().String("by", "", "count data by `resource|type` (default resource with --user-id or --resource, and otherwise type)")
	complete(cmd, "by", []string{"resource", "type"})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *by != "" && *by != "resource" && *by != "type" {
			return usagef("--by must be resource or type")
		}
		message, err := form.request(args)
		if err != nil {
			return err
		}
		c, err := a.connectToLog(cmd.Context())
		if err != nil {
			return err
		}
		defer c.Close()
		ctx, request := cmd.Context(), message.(*writv1.AuditQueryRequest)
		request.Kind, request.Decision = writv1.EventDecision, writv1.Allow
		narrow, events := request.UserID != "" || request.Resource != "", c.AuditRead().Events
		if narrow {
			events = c.AuditQuery().Events
		}
		usage := &auditlog.Usage{ByType: *by == "type" || *by == "" && !narrow, LegalBasis: legalBases(ctx, c)}
		progress, done := a.progress("counted"), int64(0)
		defer progress.end()
		for e, err := range events(ctx, request) {
			if err == nil {
				err = usage.Add(e)
			}
			if err != nil {
				return err
			}
			done++
			progress.update(done, 0)
		}
		progress.end()
		return a.printUsage(usage.Rows(), *format)
	}
	return cmd
}

// legalBases asks for each policy version's purposes once.
func legalBases(ctx context.Context, c *client.Client) func(writv1.PolicyVersion, writv1.Purpose) (string, error) {
	versions := map[writv1.PolicyVersion]map[writv1.Purpose]string{}
	return func(version writv1.PolicyVersion, purpose writv1.Purpose) (string, error) {
		if versions[version] == nil {
			reply, err := client.Do(ctx, c, api.AuditPurposes, &writv1.AuditPurposesRequest{PolicyVersion: version})
			if err != nil && !errors.Is(err, writv1.NotFound) {
				return "", err
			}
			versions[version] = map[writv1.Purpose]string{}
			for _, declared := range reply.GetPurposes() {
				versions[version][declared.Purpose] = declared.LegalBasis
			}
		}
		if basis, known := versions[version][purpose]; known {
			return basis, nil
		}
		return "(the policy version is no longer kept)", nil
	}
}

func (a *app) printUsage(rows []*auditlog.UsageRow, f format) error {
	switch {
	case a.json:
		return a.reportValue(map[string][]*auditlog.UsageRow{"rows": rows}, "")
	case f == formatLines:
		return writeJSONLines(a.stdout, rows)
	case f == formatTable && len(rows) == 0:
		return a.print("no allowed calls")
	}
	cells := make([][]string, len(rows))
	for i, r := range rows {
		cells[i] = []string{string(r.Purpose), r.LegalBasis, string(r.Action), r.Data, strconv.FormatInt(r.Calls, 10), r.First.String(), r.Last.String()}
	}
	out := &rowWriter{out: a.stdout, format: f, header: []string{"purpose", "legal_basis", "action", "data", "calls", "first", "last"}}
	return out.write(cells)
}
