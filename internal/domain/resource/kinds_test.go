package resource_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/proto/writv1"
)

var types = resource.Types{
	"order":   {Kind: resource.ID},
	"refund":  {Kind: resource.ID},
	"arn":     {Kind: resource.Text},
	"file":    {Kind: resource.Path},
	"doc":     {Kind: resource.Path, Base: "/srv//docs/"},
	"mailbox": {Kind: resource.Email},
	"site":    {Kind: resource.Host},
	"web":     {Kind: resource.Host, DefaultScheme: "https"},
}

func resourceOf(text string) (writv1.Resource, error) {
	typeName, value, _ := strings.Cut(text, ":")
	return types.Resource(typeName, value)
}

func TestValuesAreNormalised(t *testing.T) {
	for text, want := range map[string]writv1.Resource{
		"order:Ab 1":                                "order:Ab 1",
		"file://a/./b//":                            "file:/a/b",
		"file:/a/v1..2/~b":                          "file:/a/v1..2/~b",
		"file:/a/**":                                `file:/a/\*\*`,
		"doc:./q1/plan.md":                          "doc:/srv/docs/q1/plan.md",
		"doc:.":                                     "doc:/srv/docs",
		"doc:/etc/passwd":                           "doc:/etc/passwd",
		"mailbox:Kim.O'Neil+x@CORP.example":         "mailbox:kim.o'neil+x@corp.example",
		"mailbox:Ünal@München.example":              "mailbox:ünal@xn--mnchen-3ya.example",
		"mailbox:\u212aim@corp.example":             "mailbox:\u212aim@corp.example",
		"site:HTTPS://Wiki.corp.example:443/a?b=@c": "site:wiki.corp.example",
		"site:http://wiki.corp.example:0443":        "site:wiki.corp.example:443",
		"site:https://a.example#@b.example":         "site:a.example",
		"site:http://[2001:DB8:0::1]:8080/":         "site:[2001:db8::1]:8080",
		"site:http://[::ffff:192.0.2.1]/":           "site:192.0.2.1",
		"web:a.example/go/https://b.example":        "web:a.example",
		"web:a.example:8443":                        "web:a.example:8443",
	} {
		if got, err := resourceOf(text); got != want {
			t.Errorf("%s: got %q, %v, want %s", text, got, err, want)
		}
	}
}

func TestAmbiguousValuesAreRefused(t *testing.T) {
	for typeName, values := range map[string][]string{
		"nothing": {"1"},
		"order":   {"", "*", "\xff"},
		"arn":     {"", "*"},
		"file":    {"", "a/b", "/a/../b", "/a/..", `/a\..\b`, "/a\x00.txt", "/a\n", "/a\u0085"},
		"doc":     {"", "..", "../x", "~/x", "~root"},
		"mailbox": {
			"kim", "@corp.example", "kim@", "*@corp.example", "Kim <kim@corp.example>", "<kim@corp.example>",
			"a@other.test,b@corp.example", "a,b@corp.example", "a@other.test b@corp.example", "a@other.test@corp.example",
			`"a@other.test"@corp.example`, "a%other.test@corp.example", "other.test!a@corp.example", "a(b)@corp.example",
			"=?utf-8?q?a=40other.test=3e?=@corp.example", "a@corp.example.", "a@corp.example\r\nBcc: b", " a@corp.example",
			"a@wor\u212a.example", "a\uff20other.test@corp.example", "a@[192.0.2.1]", "a@192.0.2.1", "a..b@corp.example",
		},
		"site": {
			"a.example", "ftp://a.example", "https://", "https:///a.example", "https:a.example", "https://u@a.example",
			"https://a.example:x@b.example", `https://a.example\@b.example`, `https://b.example\.a.example`, `https:\\a.example`,
			"https://a.example./", "https://a..example", "https://.a.example", "https://a%2eexample", "https://*.a.example",
			"https://wi\u212ai.example", "https://\uff41.example", "https://b.example\u3002a.example", "https://a.exa\tmple",
			" https://a.example", "https://b.example .a.example", "https://a.example:", "https://a.example:65536", "https://a.example:+1",
			"http://3221225985", "http://0xc0.0.2.1", "http://192.0.2.01", "http://192.0.513", "http://[fe80::1%25eth0]", "http://[192.0.2.1]",
		},
		"web": {"//a.example", "/a", "mailto:kim@a.example", "javascript:alert(1)", "file:///etc", "http:/a.example"},
	} {
		for _, value := range values {
			if got, err := types.Resource(typeName, value); err == nil {
				t.Errorf("%s %q was read as %s", typeName, value, got)
			}
		}
	}
}

func TestPatternsMatch(t *testing.T) {
	for _, c := range []struct {
		pattern writv1.Pattern
		yes, no []string
	}{
		{"order:9821", []string{"order:9821"}, []string{"order:98210", "refund:9821"}},
		{"order:*", []string{"order:1"}, []string{"order:1:items", "refund:1"}},
		{"order:9*", []string{"order:9*"}, []string{"order:98"}},
		{"arn:*", []string{"arn:aws:s3:::b/*"}, []string{"order:1"}},
		{"file:/a/*", []string{"file:/a/b", "file:/a/**"}, []string{"file:/a", "file:/a/b/c", "file:/ab"}},
		{"file:/a//./**", []string{"file:/a", "file:/a/b/c"}, []string{"file:/a2", "file:/a2/b", "file:/", "file:/A/b"}},
		{"file:/**", []string{"file:/", "file:/a/b"}, []string{"doc:/a"}},
		{"file:/*", []string{"file:/a"}, []string{"file:/", "file:/a/b"}},
		{`file:/a/\*`, []string{"file:/a/*"}, []string{"file:/a/b"}},
		{"doc:**", []string{"doc:a/b", "doc:/srv/docs/c"}, []string{"doc:/srv/docs2"}},
		{"mailbox:KIM@corp.example", []string{"mailbox:kim@Corp.example"}, []string{"mailbox:\u212aim@corp.example", "mailbox:akim@corp.example"}},
		{"mailbox:*@corp.example", []string{"mailbox:a@corp.example"}, []string{
			"mailbox:a@notcorp.example", "mailbox:a@x.corp.example", "mailbox:a@corp.example.other.test", "mailbox:a@\u0441\u043e\u0440.example",
		}},
		{"site:*.Corp.example", []string{"site:https://a.corp.example", "site:http://a.b.corp.example"}, []string{
			"site:https://corp.example", "site:https://notcorp.example", "site:https://a.corp.example:8443", "site:https://other.test/.corp.example",
		}},
		{"site:*.corp.example:8443", []string{"site:https://a.corp.example:8443"}, []string{"site:https://a.corp.example"}},
		{"site:*", []string{"site:http://[::1]:81"}, []string{"web:a.example"}},
	} {
		pattern, err := types.Pattern(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		for i, text := range append(c.yes, c.no...) {
			r, err := resourceOf(text)
			if want := i < len(c.yes); err != nil || types.Matches(pattern, r) != want {
				t.Errorf("%s on %s: want %v (%v)", pattern, text, want, err)
			}
			if n := testing.AllocsPerRun(1, func() { types.Matches(pattern, r) }); n != 0 {
				t.Errorf("%s on %s allocates", pattern, text)
			}
		}
	}
}

func TestBadPatternsNameTheCause(t *testing.T) {
	for pattern, cause := range map[writv1.Pattern]string{
		"*": "type:value", "ordr:1": `"ordr" is not declared`, "order:": "empty", "file:*": "absolute",
		"file:/a/*.txt": "last segment", "file:/a/**/b": "last segment", "file:/a/../**": "..", `file:/a\b`: "backslash",
		"mailbox:sales-*@corp.example": "wildcards", "mailbox:*@*.example": "domain name", "site:*corp.example": "wildcards",
		"site:https://a.example": "without a scheme", "site:*.192.0.2.1": "IP address", "site:*.": "domain name",
	} {
		if _, err := types.Pattern(pattern); !errors.Is(err, writv1.InvalidRequest) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want an error about %s", pattern, err, cause)
		}
	}
}

func TestOptionsMustSuitTheKind(t *testing.T) {
	for name, valid := range types {
		if err := valid.Validate(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, bad := range []resource.Type{
		{}, {Kind: "url"}, {Kind: resource.ID, Base: "/a"}, {Kind: resource.Path, Base: "a"}, {Kind: resource.Path, Base: "/a/.."},
		{Kind: resource.Email, DefaultScheme: "https"}, {Kind: resource.Host, DefaultScheme: "ftp"},
	} {
		if bad.Validate() == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
}
