package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

const (
	shownEvents = 100
	tailPause   = 250 * time.Millisecond
)

func (a *app) auditQuery() *cobra.Command {
	cmd := &cobra.Command{
		Use: "query", Short: api.AuditQuery.Summary,
		Long: api.AuditQuery.Summary + `. An event must meet every condition.

A table, or --json, stops after 100 events and gives a cursor. JSON Lines and CSV hold every match.
--limit changes either. In CSV, text that a spreadsheet would run as a formula gets a leading apostrophe.` + roles(api.AuditQuery.Spec),
		Example: `  writ audit query --decision deny --since 1h
  writ audit query --kind alert --newest-first --limit 10
  writ audit query --unsettled --until 5m
  writ audit query --user-id u12 --format csv > u12.csv`,
	}
	form, format := a.requestForm(cmd, api.AuditQuery.Spec), a.formatFlag(cmd)
	cmd.Flags().Lookup("limit").Usage = "The most events to print."
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		message, err := form.request(args)
		if err != nil {
			return err
		}
		request := message.(*writv1.AuditQueryRequest)
		if *format == formatTable {
			request.Limit = cmp.Or(request.Limit, shownEvents)
		}
		c, err := a.connectToLog(cmd.Context())
		if err != nil {
			return err
		}
		defer c.Close()
		return a.printMatches(cmd.Context(), c.AuditQuery(), request, *format)
	}
	return cmd
}

func (a *app) printMatches(ctx context.Context, query auditlog.Query, request *writv1.AuditQueryRequest, f format) error {
	out, whole, found := a.eventWriter(f), &writv1.AuditQueryReply{}, int64(0)
	progress := a.progress("found")
	defer progress.end()
	for page, err := range query.Pages(ctx, request) {
		if err == nil && !a.json {
			if isTerminal(a.stdout) {
				progress.end()
			}
			err, page.Events, found = out.events(page.Events), nil, found+int64(len(page.Events))
		}
		if err != nil {
			return err
		}
		whole.Events, whole.Cursor, whole.LogSize = append(whole.Events, page.Events...), page.Cursor, page.LogSize
		progress.update(found+int64(len(whole.Events)), 0)
	}
	progress.end()
	switch {
	case a.json:
		return a.report(whole)
	case whole.Cursor != "":
		fmt.Fprintf(a.stderr, "There may be more: raise --limit, or go on with --cursor %s\n", shellWord(whole.Cursor))
	case found == 0 && f == formatTable:
		return a.print("no events")
	}
	return nil
}

func (a *app) auditTail() *cobra.Command {
	cmd := &cobra.Command{
		Use: "tail", Short: "Follow the audit log",
		Long: `Print the latest matching events, and then each new one, until a signal. With --since or --from-index it
begins there. It waits out a server that is away, and misses nothing. --json prints JSON Lines.` + roles(api.AuditQuery.Spec),
		Example: "  writ audit tail\n  writ audit tail --kind alert --json\n  writ audit tail --agent-id refunds --decision deny --last 0",
	}
	form, format := a.requestForm(cmd, api.AuditQuery.Spec, "newest_first", "limit", "cursor", "until", "unsettled"), a.formatFlag(cmd)
	last := cmd.Flags().Uint16P("last", "n", 10, "begin with this `number` of earlier events")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		message, err := form.request(args)
		if err != nil {
			return err
		}
		if a.json {
			*format = formatLines
		}
		c, err := a.connect()
		if err != nil {
			return err
		}
		defer c.Close()
		ctx, request, out := cmd.Context(), message.(*writv1.AuditQueryRequest), a.eventWriter(*format)
		out.widths = []int{7, 20, 18, 8, 12, 28, 0} // Most rows fit these, so columns stay put.
		if request.Since == 0 && !cmd.Flags().Changed("from-index") {
			err = printLatest(ctx, c.AuditQuery(), request, int(*last), out)
		}
		if err == nil {
			err = a.follow(ctx, c.AuditQuery(), request, out)
		}
		if errors.Is(ctx.Err(), context.Canceled) {
			return nil
		}
		return err
	}
	return cmd
}

// printLatest prints the last n matches, and moves the request past them.
func printLatest(ctx context.Context, query auditlog.Query, request *writv1.AuditQueryRequest, n int, out *eventWriter) error {
	backward := proto.CloneOf(request)
	backward.NewestFirst, backward.Limit = true, int64(max(n, 1))
	var events []*writv1.Event
	for page, err := range query.Pages(ctx, backward) {
		if err != nil {
			return err
		}
		events, request.FromIndex = append(events, page.Events...), cmp.Or(request.FromIndex, page.LogSize)
	}
	events = events[:min(n, len(events))]
	slices.Reverse(events)
	return out.events(events)
}

func (a *app) follow(ctx context.Context, query auditlog.Query, request *writv1.AuditQueryRequest, out *eventWriter) error {
	for away := false; ; {
		for page, err := range query.Pages(ctx, request) {
			if ctx.Err() == nil && passing(err) {
				if !away {
					fmt.Fprintln(a.stderr, "writ: the server is not answering; waiting for it")
				}
				away = true
				break
			}
			away = false
			if err == nil {
				err = out.events(page.Events)
			}
			if err != nil {
				return err
			}
			request.Cursor = page.Cursor
			if page.Cursor == "" {
				request.FromIndex = max(request.FromIndex, page.LogSize)
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(tailPause):
		}
	}
}
