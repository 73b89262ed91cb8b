package resource_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/proto/writv1"
)

var windows = resource.Types{"any": {Kind: resource.Path}, "doc": {Kind: resource.Path, Base: `C:\Users\Al`}}

func TestWindowsPathsAreNormalised(t *testing.T) {
	for value, want := range map[string]string{
		`C:\Users\Al\A.txt`: "c:/users/al/a.txt", `c:/USERS\\al/./a.txt`: "c:/users/al/a.txt", `Docs\É.txt`: "c:/users/al/docs/é.txt",
		`.`: "c:/users/al", `D:\`: "d:/", `\\Srv\Share\a\`: `\\srv/share/a`, `//srv/share`: `\\srv/share`,
		`console.txt`: "c:/users/al/console.txt", `a~b`: "c:/users/al/a~b",
	} {
		if got, err := windows.Resource("doc", value); err != nil || string(got) != "doc:"+want {
			t.Errorf("%s: %s, %v", value, got, err)
		}
	}
}

func TestWindowsPathsWithAnotherMeaningAreRefused(t *testing.T) {
	for _, value := range []string{
		`..\x`, `a/..`, `C:x`, `C:`, `\x`, `/x`, `~\x`, `a.txt:hidden`, `a.txt::$DATA`, `.env.`, `.env `, `.. \x`, `...`, `NUL`, `a\con.txt`,
		`COM1 .txt`, `lpt¹`, `CONIN$`, `C:\PROGRA~1\x`, `ENV~1.TXT`, `\\?\C:\x`, `\\.\pipe\x`, `//?/C:/x`, `\??\C:\x`, `\\srv`, `\\srv\.\x`, `a*`, `a<`, "a\x00",
	} {
		if got, err := windows.Resource("doc", value); err == nil {
			t.Errorf("%s gave %s", value, got)
		}
	}
}

func TestWindowsPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, value string
		want           bool
	}{
		{`C:\Work\**`, `c:/WORK/a/b`, true}, {`C:\Work\**`, `C:\Work`, true}, {`C:\Work\**`, `C:\Work2`, false}, {`C:\Work\**`, `D:\Work\a`, false},
		{`C:\Work\*`, `C:\work\a`, true}, {`C:\Work\*`, `C:\work\a\b`, false}, {`C:\**`, `C:\`, true}, {`C:\*`, `C:\a`, true},
		{`\\srv\share\**`, `\\SRV\share\a`, true}, {`/**`, `C:\a`, false}, {`/**`, `\\srv\share\a`, false},
	} {
		pattern, err := windows.Pattern(writv1.Pattern("any:" + c.pattern))
		value, refused := windows.Resource("any", c.value)
		if err != nil || refused != nil || windows.Matches(pattern, value) != c.want {
			t.Errorf("%+v: %s, %v; %s, %v", c, pattern, err, value, refused)
		}
	}
}

func TestAWindowsPathIsItsOwnPatternInEverySpelling(t *testing.T) {
	pieces := rapid.SampledFrom([]string{`C:`, `\`, `\`, `/`, `a`, `B`, `É`, `.`, `*`, ` `, `:`, `nul`, `~1`})
	rapid.Check(t, func(t *rapid.T) {
		value := strings.Join(rapid.SliceOfN(pieces, 1, 7).Draw(t, "pieces"), "")
		normal, err := windows.Resource("doc", value)
		other, _ := windows.Resource("doc", strings.ToUpper(strings.ReplaceAll(value, `\`, "/")))
		if other != normal {
			t.Fatalf("%s and %s", normal, other)
		}
		if pattern, _ := windows.Pattern(writv1.Pattern(normal)); err == nil && (string(pattern) != string(normal) || !windows.Exact(pattern)) {
			t.Fatalf("%s as a pattern is %s", normal, pattern)
		}
	})
}

func TestFoldJoinsSpellings(t *testing.T) {
	for a, b := range map[string]string{
		".ENV": ".env", "prive\u0301": "PRIV\u00c9", `a\b`: "a/b", "x@xn--bcher-kva.example": "x@Bücher.example", ".g\u200cit": ".git", "\u212a": "k",
	} {
		if resource.Fold(a) != resource.Fold(b) {
			t.Errorf("%q and %q", resource.Fold(a), resource.Fold(b))
		}
	}
}
