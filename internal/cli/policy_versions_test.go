package cli

import "testing"

func TestLineEndingsDoNotFillADiff(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\nb: 2\n":           "",
		"\ufeffa: 1\r\nb: 2\r\n": "old and new differ only in line endings or a byte-order mark\n",
		"\ufeffa: 1\r\nb: 3\r\n": "--- old\n+++ new\n@@ -1,2 +1,2 @@\n a: 1\n-b: 2\n+b: 3\n",
	} {
		if got := diffFile("old", "a: 1\nb: 2\n", "new", text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
