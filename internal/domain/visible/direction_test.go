package visible_test

import (
	"slices"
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
		`a "העבר 100 אל 200"`:    `a "העבר 100 אל 200"`,
		"a ادفع 49.90 دولار":     "a ادفع 49.90 دولار",
		"a ادفع ١٢ دولار":        "a ادفع ١٢ دولار",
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
		var phrases []string
		for rest := text; rest != ""; {
			_, phrase, after := visible.CutPhrase(rest)
			phrases, rest = append(phrases, phrase), after
		}
		for _, run := range turned(t, shown) {
			if !slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(phrase, run) }) {
				t.Fatalf("%q of %q is turned", run, shown)
			}
		}
	})
}

func TestASentenceFromTheRightKeepsItsNumbersAndAddressesWhole(t *testing.T) {
	for line, want := range map[string][]string{
		"שלח $49.90 אל lee@corp.example היום.": {"שלח ", "$49.90", " אל ", "lee@corp.example", " היום."},
		"התקשר ל-050 123 4567.":                {"התקשר ל-", "050 123 4567", "."},
		"35 دولار":                             {"", "35", " دولار"},
		"א 12 34":                              nil,
		"/בית/7/גן/8":                          nil,
		"pay שלום עולם":                        nil,
	} {
		if got := visible.SplitSentence(line); !slices.Equal(got, want) {
			t.Errorf("%s is split as %q", line, got)
		}
	}
}
