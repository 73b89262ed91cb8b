package visible_test

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/visible"
)

func TestWhatCannotBeSeenIsSpeltOut(t *testing.T) {
	for text, want := range map[string]string{
		"plain, 周, café, שלום, 😀": "plain, 周, café, שלום, 😀",
		"a\r\nb\tc":               `a\r\nb\tc`,
		"\x1b[2J\u009b\x7f":       `\u001b[2J\u009b\u007f`,
		"pay\u202e01\u2066\u200f": `pay\u202e01\u2066\u200f`,
		"a\u200bb\u00a0c\u2028":   `a\u200bb\u00a0c\u2028`,
		"\u3164\ufe0f\u2800":      `\u3164\ufe0f\u2800`,
		"tag\U000e0041":           `tag\udb40\udc41`,
		"می\u200cخواهم क्\u200dष": "می\u200cخواهم क्\u200dष",
		"❤\ufe0f 👩\u200d💻 🏳\ufe0f\u200d🌈 1\ufe0f\u20e3": "❤\ufe0f 👩\u200d💻 🏳\ufe0f\u200d🌈 1\ufe0f\u20e3",
		"山田\u3000太郎":                     "山田\u3000太郎",
		"a\u200cb د\u200cر a\u200db":     `a\u200cb د\u200cر a\u200db`,
		"❤\ufe0f\ufe0f 1\ufe0f a\u3000b": "❤\ufe0f" + `\ufe0f 1\ufe0f a\u3000b`,
		"\x9b31m":                        "\ufffd31m",
	} {
		if got := visible.Line(text); got != want {
			t.Errorf("Line(%q) = %q, not %q", text, got, want)
		}
	}
	if got := visible.Lines("a\nb\r"); got != "a\n"+`b\r` {
		t.Errorf("Lines gave %q", got)
	}
}

func TestNothingStaysHiddenAndJSONKeepsItsValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if shown := visible.Line(string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))); !utf8.ValidString(shown) {
			t.Fatalf("%q is not UTF-8", shown)
		}
		text := rapid.String().Draw(t, "text")
		encoded, _ := json.Marshal(text)
		var back string
		if err := json.Unmarshal([]byte(visible.Line(string(encoded))), &back); err != nil || back != text {
			t.Fatalf("%q came back as %q: %v", text, back, err)
		}
		if _, hidden, _ := visible.Cut(visible.Line(text)); hidden != "" {
			t.Fatalf("%q still hides %q", text, hidden)
		}
	})
}
