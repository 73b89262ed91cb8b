package resource

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/writ/writ/proto/writv1"
)

var punycodeLabel = regexp.MustCompile(`\bxn--[a-z0-9-]{1,59}`)

// Fold gives one text for all the spellings that some disk or resolver takes for one name: either case, composed or
// decomposed accents, either separator, Punycode, and the invisible characters that HFS+ skips. It is only for
// deciding what to refuse, since elsewhere these are different names.
func Fold(s string) string {
	s = strings.ReplaceAll(s, `\`, "/")
	if isASCII(s) {
		s = strings.ToLower(s)
		if !strings.Contains(s, "xn--") {
			return s
		}
	}
	s = punycodeLabel.ReplaceAllStringFunc(s, func(label string) string {
		if decoded, err := idna.Punycode.ToUnicode(label); err == nil {
			return decoded
		}
		return label
	})
	s = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToUpper(r) // As Windows compares, which joins the dotless i with i.
	}, norm.NFD.String(s))
	return norm.NFC.String(cases.Fold().String(s))
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// HasSpellings reports whether a resource is of a kind whose names [Fold] applies to. Ids and texts are exact.
func (ts Types) HasSpellings(r writv1.Resource) bool {
	typeName, _, _ := strings.Cut(string(r), ":")
	kind := ts[typeName].Kind
	return kind == Path || kind == Email || kind == Host
}
