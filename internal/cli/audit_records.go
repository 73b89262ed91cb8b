package cli

import (
	"cmp"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func (a *app) auditRecords() *cobra.Command {
	cmd := a.operation(api.AuditRecords.Spec)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reply, err := call(cmd.Context(), a, api.AuditRecords, &writv1.Empty{})
		if err != nil {
			return err
		}
		records := reply.Records
		if a.json || len(records) == 0 {
			return a.report(reply)
		}
		table := &rowWriter{out: a.stdout, format: formatTable, header: []string{"agent", "action"}}
		for _, field := range fieldsOf(&writv1.TrackRecord{}) {
			table.header = append(table.header, field.Name)
		}
		rows := make([][]string, len(records))
		for i, r := range records {
			rows[i] = []string{string(r.Agent), cmp.Or(string(r.Action), "(any other)")}
			for _, name := range table.header[2:] {
				rows[i] = append(rows[i], strconv.FormatInt(*policy.RecordCounts(r.Record)[name], 10))
			}
		}
		return table.write(rows)
	}
	return cmd
}
