package visible_test

import (
	"strings"
	"testing"

	"golang.org/x/text/unicode/bidi"
	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/visible"
)

func TestRightToLeftTextIsPinnedOnlyWhereItWouldMoveItsNeighbours(t *testing.T) {
	for text, want := range map[string]string{
		"plain 12 34":            "plain 12 34",
		`"note": "שלום, עולם",`:  `"note": "שלום, עולם",`,
		"for שלום by app\n12 34": "for שלום by app\n12 34",
		"to א 12 34":             "to א⍈ 12 34",
		"file:/ב/7/ג/8":          "file:/ב⍈/7/ג⍈/8",
		"a\n  \"ד\": \"ה\"":      "a\n  \"⍈ד⍈\": \"ה\"",
		"user  א  ב":             "user  א⍈  ב",
		"pay ١٢ ٣٤":              "pay ١٢⍈ ٣٤",
		"forged⍈":                `forged\u2348`,
	} {
		if got := visible.InOrder(text); got != want {
			t.Errorf("InOrder(%q) = %q, not %q", text, got, want)
		}
	}
}

// turned gives what Unicode's algorithm draws right to left, in a line that takes its direction from its first letter.
func turned(t rapid.TB, line string) (runs []string) {
	var paragraph bidi.Paragraph
	if _, err := paragraph.SetString(line); err != nil {
		t.Fatal(err)
	}
	order, err := paragraph.Order()
	if err != nil {
		t.Fatal(err)
	}
	for i := range order.NumRuns() {
		if run := order.Run(i); run.Direction() == bidi.RightToLeft {
			runs = append(runs, run.String())
		}
	}
	return runs
}

func TestNothingButAPhraseIsDrawnRightToLeft(t *testing.T) {
	if got := turned(t, "to א 12 34"); len(got) != 2 {
		t.Fatalf("left alone, the space between the numbers should turn too, but %q did", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.RuneFrom([]rune("aאבم١۲12  ,.:/\"()-$\u064e")), 1, 30, -1).Draw(t, "text")
		shown := visible.InOrder(text)
		if strings.ReplaceAll(shown, "⍈", "") != text {
			t.Fatalf("%q became %q", text, shown)
		}
		for _, run := range turned(t, shown) {
			if _, phrase, _ := visible.CutPhrase(run); phrase != run {
				t.Fatalf("%q of %q is turned", run, shown)
			}
		}
	})
}
