package cli

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

// format is how a command prints rows.
type format string

const (
	formatTable format = "table"
	formatLines format = "jsonl"
	formatCSV   format = "csv"
)

// formatFlag declares --format, which wins over --json.
func (a *app) formatFlag(cmd *cobra.Command) *format {
	f := formatTable
	cmd.PreRun = func(*cobra.Command, []string) { a.json = a.json && !cmd.Flags().Changed("format") }
	cmd.Flags().Var(&f, "format", "print a table, JSON Lines or CSV")
	complete(cmd, "format", strings.Split(f.Type(), "|"))
	return &f
}

func (*format) Type() string     { return "table|jsonl|csv" }
func (f *format) String() string { return string(*f) }

func (f *format) Set(text string) error {
	*f = format(text)
	if !slices.Contains(strings.Split(f.Type(), "|"), text) {
		return fmt.Errorf("it must be %s", f.Type())
	}
	return nil
}

// rowWriter prints rows as they come. A table's columns only ever widen, so that later rows line up with earlier ones.
type rowWriter struct {
	out    io.Writer
	format format
	header []string
	widths []int
	begun  bool
}

func (w *rowWriter) write(rows [][]string) error {
	if !w.begun && (len(rows) > 0 || w.format == formatCSV) {
		header := slices.Clone(w.header)
		for i := 0; w.format == formatTable && i < len(header); i++ {
			header[i] = strings.ToUpper(header[i])
		}
		rows, w.begun = append([][]string{header}, rows...), true
		w.widths = append(w.widths, make([]int, len(header))...)
	}
	for _, row := range rows {
		for i, text := range row {
			if w.format == formatCSV {
				row[i] = visible.Cell(text)
				continue
			}
			row[i] = cmp.Or(visible.Line(text), "-")
			w.widths[i] = max(w.widths[i], min(utf8.RuneCountInString(row[i]), 48))
		}
	}
	if w.format == formatCSV {
		return csv.NewWriter(w.out).WriteAll(rows)
	}
	out := bufio.NewWriter(w.out)
	for _, row := range rows {
		var line strings.Builder
		for i, text := range row[:len(row)-1] {
			fmt.Fprintf(&line, "%-*s  ", w.widths[i], text)
		}
		fmt.Fprintln(out, visible.InOrder(line.String()+row[len(row)-1]))
	}
	return out.Flush()
}

// eventWriter prints events as they come.
type eventWriter struct{ rowWriter }

func (a *app) eventWriter(f format) *eventWriter {
	w := &eventWriter{rowWriter{out: a.stdout, format: f, header: []string{"index", "time", "kind", "user", "agent", "cap_id", "what"}}}
	if f == formatCSV {
		w.header = auditlog.Columns()
	}
	return w
}

func (w *eventWriter) events(events []*writv1.Event) error {
	if w.format == formatLines {
		return writeJSONLines(w.out, events)
	}
	rows := make([][]string, len(events))
	for i, e := range events {
		if w.format == formatCSV {
			rows[i] = auditlog.Cells(e)
			continue
		}
		rows[i] = []string{strconv.FormatInt(e.Index, 10), e.Time.String(), string(e.Kind), string(e.UserID), string(e.AgentID), string(e.CapID), auditlog.Describe(e)}
	}
	return w.write(rows)
}

func writeJSONLines[T any](w io.Writer, values []T) error {
	out := bufio.NewWriter(w)
	for _, value := range values {
		line, err := jsonLine(value)
		if err != nil {
			return err
		}
		fmt.Fprintln(out, line)
	}
	return out.Flush()
}
