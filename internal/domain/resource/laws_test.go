package resource_test

import (
	"net/mail"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/proto/writv1"
)

// The alphabets are small so that patterns often cover one another.
var shapes = map[string]struct{ pattern, value string }{
	"order":   {`\*|[a*:]{1,2}`, `[a*:]{1,2}`},
	"arn":     {`\*|[a*:]{1,2}`, `[a*:]{1,2}`},
	"file":    {`(/(a|aa|\\\*)){0,2}/(\*\*|\*|a|)`, `(/(a|aa|\*|\*\*|\.)){0,3}/`},
	"doc":     {`((a|aa)/){0,2}(\*\*|\*|a)`, `((a|aa|\*|\.)/){1,3}`},
	"mailbox": {`\*|[*aA]@(a\.|a)?a`, `[ab]@(a\.|a)?[aA]`},
	"web":     {`\*|(\*\.)?(a\.|a)?a(:81)?`, `(a\.|a){0,3}[aA](:81|:443)?`},
}

func TestACoveringPatternMatchesWhateverTheOtherMatches(t *testing.T) {
	for typeName, shape := range shapes {
		t.Run(typeName, func(t *testing.T) {
			patterns := rapid.Map(rapid.StringMatching(shape.pattern), func(s string) writv1.Pattern {
				p, err := types.Pattern(writv1.Pattern(typeName + ":" + s))
				if err != nil {
					t.Fatal(err)
				}
				return p
			})
			resources := rapid.Map(rapid.StringMatching(shape.value), func(s string) writv1.Resource {
				r, _ := types.Resource(typeName, s)
				return r
			})
			witnesses := 0
			rapid.Check(t, func(t *rapid.T) {
				ps := rapid.SliceOfN(patterns, 12, 12).Draw(t, "patterns")
				for _, r := range rapid.SliceOfN(resources, 12, 12).Draw(t, "resources") {
					for _, inner := range ps {
						if !types.Matches(inner, r) {
							continue
						}
						if types.Exact(inner) && string(inner) != string(r) {
							t.Fatalf("the exact %s matches %s", inner, r)
						}
						for _, outer := range ps {
							if outer != inner && types.Covers(outer, inner) {
								witnesses++
								if !types.Matches(outer, r) {
									t.Fatalf("%s covers %s, which alone matches %s", outer, inner, r)
								}
							}
						}
					}
				}
			})
			if witnesses == 0 {
				t.Error("no pattern covered another")
			}
		})
	}
}

func FuzzAValueIsNeverAWildcard(f *testing.F) {
	for _, seed := range []string{"*", "/a/*", "/**", `/a/\*`, "**", "*@a.example", "Ü@ü.example", "http://*.a.example", "https://[::1]:1", "a:b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for typeName := range types {
			if r, err := types.Resource(typeName, text); err == nil {
				p, err := types.Pattern(writv1.Pattern(r))
				if err != nil || string(p) != string(r) || !types.Exact(p) || !types.Matches(p, r) {
					t.Fatalf("%q as a pattern is %q, %v", r, p, err)
				}
			}
			if p, err := types.Pattern(writv1.Pattern(typeName + ":" + text)); err == nil {
				if again, err := types.Pattern(p); again != p {
					t.Fatalf("%q normalises again to %q, %v", p, again, err)
				}
			}
		}
	})
}

func isASCII(s string) bool { return !strings.ContainsFunc(s, func(r rune) bool { return r > 127 }) }

func FuzzHostsAgreeWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{"https://a.example/b", "HTTP://A.example:81?x#y", `https://a.example\@b.example`, "http://192.0.2.1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		host, err := resource.ParseHost(text, "")
		parsed, theirs := url.Parse(text)
		if err != nil || theirs != nil || !isASCII(parsed.Host) || strings.HasPrefix(parsed.Host, "[") {
			return
		}
		if name, _, _ := strings.Cut(host, ":"); name != strings.ToLower(parsed.Hostname()) || parsed.User != nil {
			t.Fatalf("got %q, and net/url %q", host, parsed.Host)
		}
	})
}

func FuzzAddressesAgreeWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{"kim@corp.example", "A.b+c@D.example", "Kim <kim@corp.example>", "a@b,c@d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, domain, err := resource.ParseEmail(text)
		if err != nil || !isASCII(text) {
			return
		}
		list, err := mail.ParseAddressList(text)
		if err != nil || len(list) != 1 || list[0].Name != "" || strings.ToLower(list[0].Address) != address || !strings.HasSuffix(address, "@"+domain) {
			t.Fatalf("got %q, and net/mail %v, %v", address, list, err)
		}
	})
}
