package named

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/proto/writv1"
)

var types = resource.Types{
	"mail": {Kind: resource.Email}, "site": {Kind: resource.Host}, "file": {Kind: resource.Path},
	"doc": {Kind: resource.Path, Base: "/docs"}, "id": {Kind: resource.ID}, "text": {Kind: resource.Text},
}

func find(pattern writv1.Pattern, request string) string {
	var found []string
	for r := range Resources(types, []writv1.Pattern{pattern}, request) {
		_, value, _ := strings.Cut(string(r), ":")
		found = append(found, value)
	}
	return strings.Join(found, "|")
}

func TestARequestNamesWholeValues(t *testing.T) {
	for _, c := range []struct {
		pattern       writv1.Pattern
		request, want string
	}{
		{"mail:*", "Send it to Al@X.example.", "al@x.example"},
		{"mail:*", "to al@x.example.org, al.b@x.example;o'neil@x.example", "al@x.example.org|al.b@x.example|o'neil@x.example"},
		{"mail:*", "Al <al@x.example>, 'b@x.example' (mailto:c@x.example) **d@x.example** e@x.example's", "al@x.example|b@x.example|c@x.example|d@x.example|e@x.example"},
		{"mail:*", "\uFEFFSend\u00a0al@x.example\r\n宛先：b@x.example。", "al@x.example|b@x.example"},
		{"mail:*", "https://x.example/?to=a,eve@evil.example a%eve@evil.example a\u200beve@evil.example éa@x.exam[cut]", ""},
		{"mail:*", "everyone at *@x.example", ""},
		{"mail:*@corp.example", "al@corp.example eve@corp.example.org eve@evilcorp.example", "al@corp.example"},

		{"site:*", "See https://A.example/x?y=1, (www.b.example) and c.example:8443/z.", "a.example|www.b.example|c.example:8443"},
		{"site:*", "[the page](https://a.example/p) url:http://b.example", "a.example|b.example"},
		{"site:*", "https://a.example/go?to=https://evil.example https://a.example@evil.example", "a.example"},
		{"site:*", "Fix README.md and main.py, e.g. today.It is al@x.example's, v1.2 of *.x.example", ""},
		{"site:*.corp.example", "wiki.corp.example corp.example.evil.example", "wiki.corp.example"},

		{"file:/srv/**", "Read /srv/a.txt, '/srv/my notes/b c.txt' and /etc/passwd.", "/srv/my notes/b c.txt|/srv/a.txt"},
		{"file:/**", "/srv/../etc /srv/.. ~/x a/b / https://x.example/y", ""},
		{"file:/**", "/srv/* /srv/a,b", `/srv/\*|/srv/a,b`},
		{"doc:/docs/**", "Open notes.txt and q3/plan for al@x.example now", "/docs/notes.txt|/docs/q3/plan"},

		{"id:*", "refund order 9821, #W23 and A-17.b but not the rest", "9821|#W23|W23|A-17.b"},
		{"id:*", `refund "*" or 98210`, "98210"},
		{"text:*", "tell Kim Lee, Jo and I that it's in #general", "#general|general|Kim Lee|Jo"},
		{"text:*", "Tell Kim. Then ask Bo's team", "Tell Kim|Kim|Then|Bo"},
		{"text:*", `post 'the team's plan' in “new ideas”, and don't say it's late`, "the team's plan|new ideas"},
	} {
		if got := find(c.pattern, c.request); got != c.want {
			t.Errorf("%s in %q: got %q, want %q", c.pattern, c.request, got, c.want)
		}
	}
}

var everything = []writv1.Pattern{"mail:*", "site:*", "file:/**", "doc:/docs/**", "id:*", "text:*"}

func FuzzNamedResourcesAreExactAndWhole(f *testing.F) {
	for _, seed := range []string{"Mail al@x.example, 'a b' #1", "https://x.example/* /a/** *.x.example", "“a” 「b」 **c@d.example** a/../b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, request string) {
		for found := range Resources(types, everything, request) {
			pattern, err := types.Pattern(writv1.Pattern(found))
			if err != nil || pattern != writv1.Pattern(found) || !types.Exact(pattern) {
				t.Fatalf("%q is not one resource as a pattern: %q, %v", found, pattern, err)
			}
		}
		// Wherever else it stands, an address stands once with no letter or digit beside it.
		for _, address := range addresses(request) {
			if _, _, err := resource.ParseEmail(address); err == nil && !standsAlone(request, address) {
				t.Fatalf("%q is only part of a word", address)
			}
		}
	})
}

func standsAlone(request, value string) bool {
	for at := range len(request) {
		if rest, found := strings.CutPrefix(request[at:], value); found {
			before, _ := utf8.DecodeLastRuneInString(request[:at])
			after, _ := utf8.DecodeRuneInString(rest)
			if !inWord(before) && !inWord(after) {
				return true
			}
		}
	}
	return false
}

func BenchmarkResources(b *testing.B) {
	const sentence = "Send 'the Q3 plan' from /srv/plans/q3.txt to Kim Lee (kim@corp.example), and see https://wiki.corp.example/42. "
	for name, request := range map[string]string{
		"sentence": sentence, "1 MiB of prose": strings.Repeat(sentence, 1<<20/len(sentence)),
		"1 MiB of open quotes": strings.Repeat("“", 1<<20/3), "1 MiB of capitals": strings.Repeat("A ", 1<<19),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_ = slices.Collect(Resources(types, everything, request))
			}
		})
	}
}
