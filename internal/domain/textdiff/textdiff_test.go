package textdiff_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/textdiff"
)

func TestTheChangedWordsOfALineAreMarked(t *testing.T) {
	want := []textdiff.Line{{" ", "Dear Lee,", "", ""}, {"-", "pay ", "100", " é"}, {"+", "pay ", "1000", " é"}}
	if got := textdiff.Lines("Dear Lee,\npay 100 é", "Dear Lee,\npay 1000 é"); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestShortTextsCanBeReadBackFromTheirDifference(t *testing.T) {
	line := rapid.StringOfN(rapid.RuneFrom([]rune("aé -+@\\\r")), 1, 4, -1)
	rapid.Check(t, func(t *rapid.T) {
		before, after := rapid.SliceOfN(line, 0, 3).Draw(t, "before"), rapid.SliceOfN(line, 0, 3).Draw(t, "after")
		lines := textdiff.Lines(strings.Join(before, "\n"), strings.Join(after, "\n"))
		var gotBefore, gotAfter []string
		for _, l := range lines {
			if l.Op != textdiff.Added {
				gotBefore = append(gotBefore, l.Text())
			}
			if l.Op != textdiff.Removed {
				gotAfter = append(gotAfter, l.Text())
			}
		}
		if same := slices.Equal(before, after); same != (lines == nil) || !same && (!slices.Equal(gotBefore, before) || !slices.Equal(gotAfter, after)) {
			t.Fatalf("got %q", lines)
		}
	})
}
