package visible

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/bidi"
)

// CutPhrase cuts s around its first right-to-left phrase, which is empty if there is none. Left alone, such a
// phrase reorders its neighbours: one Hebrew letter before "12 34" has it drawn as "34 12".
func CutPhrase(s string) (before, phrase, after string) {
	start := indexOrEnd(s, beginsPhrase)
	end := start + phraseLength(s[start:])
	return s[:start], s[start:end], s[end:]
}

// pin is a symbol that runs left to right as a Latin letter does. Unicode's invisible marks would not do, since
// a terminal may reorder text and yet ignore them.
const pin = "⍈"

// InOrder makes whole lines fit for a terminal: each right-to-left phrase keeps its direction, but phrases,
// numbers and fields run left to right. It adds a ⍈ where they otherwise would not, and escapes the text's own.
// Apply it once, after [Line], and not to what a program will read.
func InOrder(text string) string {
	var out strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(text, pin, fmt.Sprintf(`\u%04x`, []rune(pin)[0]))) {
		for first := true; line != ""; first = false {
			before, phrase, after := CutPhrase(line)
			out.WriteString(before)
			// A terminal may take a line's direction from its first letter.
			if first && phrase != "" && !strings.ContainsFunc(before, leftToRight) {
				out.WriteString(pin)
			}
			out.WriteString(phrase)
			if pullsAhead(after) {
				out.WriteString(pin)
			}
			line = after
		}
	}
	return out.String()
}

// numberInPhrase is one number that a sentence holds: a word or the sentence's end follows it. A second number
// would be drawn on the wrong side of it.
var numberInPhrase = regexp.MustCompile(`^[ -]\p{Sc}?\p{Nd}+(?:[.,:/٫٬]\p{Nd}+)*[\p{Sc}%٪]?`)

// phraseLength measures the number in Arabic digits that s begins with, or else the right-to-left words with only
// single spaces, single numbers and a sentence's punctuation between them. Two spaces part a table's columns.
func phraseLength(s string) (n int) {
	if digits := indexOrEnd(s, func(r rune) bool { return class(r) != bidi.AN }); digits > 0 {
		return digits
	}
	for at := 0; at < len(s); {
		r, size := utf8.DecodeRuneInString(s[at:])
		switch next := at + size; {
		case rightToLeft(r) || (at == n && (class(r) == bidi.NSM || r == nonJoiner)):
			n, at = next, next
		case at == n && numberLength(s[at:]) > 0:
			at += numberLength(s[at:])
			n = at
		case r == ' ' && !strings.HasPrefix(s[next:], " "), strings.ContainsRune(",.!?،", r) && strings.HasPrefix(s[next:], " "):
			at = next
		default:
			return n
		}
	}
	return n
}

func numberLength(s string) int {
	if s[0] != ' ' && s[0] != '-' {
		return 0
	}
	number := numberInPhrase.FindString(s)
	after := strings.TrimLeft(s[len(number):], ",.!?،")
	next, _ := utf8.DecodeRuneInString(strings.TrimPrefix(after, " "))
	if after == "" || after[0] == '"' || after[0] == '\n' || rightToLeft(next) {
		return len(number)
	}
	return 0
}

func leftToRight(r rune) bool  { return class(r) == bidi.L }
func rightToLeft(r rune) bool  { c := class(r); return c == bidi.R || c == bidi.AL }
func beginsPhrase(r rune) bool { return rightToLeft(r) || class(r) == bidi.AN }

// pullsAhead reports whether the start of s would be drawn to the left of a phrase before it: whether a number
// or another phrase comes before any left-to-right letter.
func pullsAhead(s string) bool {
	for _, r := range s {
		if leftToRight(r) || beginsPhrase(r) || class(r) == bidi.EN {
			return !leftToRight(r)
		}
	}
	return false
}

func class(r rune) bidi.Class {
	properties, _ := bidi.LookupRune(r)
	return properties.Class()
}

func indexOrEnd(s string, match func(rune) bool) int {
	if i := strings.IndexFunc(s, match); i >= 0 {
		return i
	}
	return len(s)
}
