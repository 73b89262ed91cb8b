package cli

import (
	"encoding/csv"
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
