package cli

import (
	"encoding/csv"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/writ/writ/proto/writv1"
)

func TestAnAgentsTextStaysTextInASpreadsheet(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "  =1": "'  =1", "-2": "'-2", "@SUM(A1)": "'@SUM(A1)", "＝1": "'＝1", "\t=1": `\t=1`, "a\r\n=1": `a\r\n=1`,
		`a;"=1`: `a;'"=1`, "a,=1": "a,=1", "kim@corp.example": "kim@corp.example",
	} {
		var out strings.Builder
		w := (&app{stdout: &out}).eventWriter(formatCSV)
		if err := w.events([]*writv1.Event{{Tool: writv1.ToolName(text)}}); err != nil {
			t.Fatal(err)
		}
		rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
		if err != nil || len(rows) != 2 || rows[1][slices.Index(rows[0], "tool")] != want {
			t.Errorf("%q: got %q, %v, want %q", text, rows[1:], err, want)
		}
	}
}

func TestAnAgentsTextCannotForgeALineOrDriveATerminal(t *testing.T) {
	for format, lines := range map[format]int{formatTable: 2, formatLines: 1, formatCSV: 2} {
		var out strings.Builder
		e := &writv1.Event{Kind: writv1.EventDecision, Tool: "x\n7 allow\x1b[2J\u202e\u009b", AgentID: "a\r"}
		if err := (&app{stdout: &out}).eventWriter(format).events([]*writv1.Event{e}); err != nil {
			t.Fatal(err)
		}
		if strings.Count(out.String(), "\n") != lines || strings.ContainsAny(out.String(), "\r\x1b\u202e\u009b") {
			t.Errorf("%s: got %q", format, out.String())
		}
	}
}

func TestRightToLeftTextIsPinnedForPeopleAndUntouchedForPrograms(t *testing.T) {
	const text, pinned = "א 12 34", "א⍈ 12 34"
	e := &writv1.Event{Kind: writv1.EventThreadOpened, UserID: text}
	rows := func(f format) func(*app) error {
		return func(a *app) error { return a.eventWriter(f).events([]*writv1.Event{e}) }
	}
	for name, c := range map[string]struct {
		print func(*app) error
		want  string
	}{
		"a table":  {rows(formatTable), pinned},
		"a reply":  {func(a *app) error { return a.report(e) }, pinned},
		"a report": {func(a *app) error { return a.reportValue(e, "for "+text) }, pinned},
		"an error": {func(a *app) error { a.started = true; a.explain(nil, errors.New(text)); return nil }, pinned},
		"a file":   {func(a *app) error { return a.reportToCopy(e, text) }, text},
		"CSV":      {rows(formatCSV), text},
		"JSONL":    {rows(formatLines), text},
		"--json":   {func(a *app) error { a.json = true; return a.report(e) }, text},
		"--shell":  {func(a *app) error { a.shell = true; return a.report(e) }, text},
	} {
		var out strings.Builder
		if err := c.print(&app{stdout: &out, stderr: &out}); err != nil || !strings.Contains(out.String(), c.want) {
			t.Errorf("%s: got %q, %v, want %q in it", name, out.String(), err, c.want)
		}
	}
}
