package console

import (
	"html/template"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/bidi"
)

// inOrder escapes s, and isolates each right-to-left phrase in it. Left alone, one Hebrew letter before "12 34"
// would have it drawn as "34 12".
func inOrder(s string) string {
	var out strings.Builder
	for s != "" {
		start := indexOrEnd(s, func(r rune) bool { return rightToLeft(r) || class(r) == bidi.AN })
		end := start + phraseLength(s[start:])
		if out.WriteString(template.HTMLEscapeString(s[:start])); end > start {
			out.WriteString("<bdi>" + template.HTMLEscapeString(s[start:end]) + "</bdi>")
		}
		s = s[end:]
	}
	return out.String()
}

// phraseLength measures the number in Arabic digits that s begins with, or else the right-to-left words with
// only spaces and a sentence's punctuation between them.
func phraseLength(s string) (n int) {
	if digits := indexOrEnd(s, func(r rune) bool { return class(r) != bidi.AN }); digits > 0 {
		return digits
	}
	for i, r := range s {
		switch next := i + utf8.RuneLen(r); {
		case rightToLeft(r) || (i == n && class(r) == bidi.NSM):
			n = next
		case r != ' ' && (!strings.ContainsRune(",.!?،", r) || !strings.HasPrefix(s[next:], " ")):
			return n
		}
	}
	return n
}

func rightToLeft(r rune) bool { c := class(r); return c == bidi.R || c == bidi.AL }

func class(r rune) bidi.Class {
	properties, _ := bidi.LookupRune(r)
	return properties.Class()
}
