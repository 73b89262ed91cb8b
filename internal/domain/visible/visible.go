// Package visible makes users' and agents' text safe to show to a person, in a terminal or on a page.
//
// A character that would move the cursor, change the direction of the text or not show at all is replaced by
// its escape, such as \n or \u202e. The escapes are JSON's, so JSON text without raw line breaks or tabs stays
// JSON of the same value. It does not escape HTML.
package visible

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Hidden reports whether a person could not see r, by itself, for what it is: a control or format character, a space other
// than the plain one, a filler or variation selector that draws nothing, or an unassigned or private code point.
func Hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	const blankBraille = 0x2800
	return !unicode.IsPrint(r) || r == blankBraille || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// Cut cuts text around its first run of hidden characters. Those that their script needs where they stand, such as
// the joiner in a Persian word, are not hidden.
func Cut(text string) (shown, hidden, rest string) {
	start, previous := -1, rune(0)
	for i, r := range text {
		hides := Hidden(r) && !ordinary(previous, r, text[i:])
		switch {
		case hides && start < 0:
			start = i
		case !hides && start >= 0:
			return text[:start], text[start:i], text[i:]
		}
		previous = r
		if hides {
			previous = 0
		}
	}
	if start < 0 {
		return text, "", ""
	}
	return text[:start], text[start:], ""
}

// Line gives text that stays on one line and hides nothing.
func Line[S ~string](text S) string { return escape(string(text), `\n`) }

// Lines is Line, except that line feeds are kept.
func Lines[S ~string](text S) string { return escape(string(text), "\n") }

func escape(text, lineFeed string) string {
	if !utf8.ValidString(text) {
		text = string([]rune(text)) // Each byte that is not UTF-8 becomes U+FFFD.
	}
	var out strings.Builder
	for text != "" {
		shown, hidden, rest := Cut(text)
		if hidden == "" && out.Len() == 0 {
			return text
		}
		out.WriteString(shown)
		for _, r := range hidden {
			switch r {
			case '\n':
				out.WriteString(lineFeed)
			case '\r':
				out.WriteString(`\r`)
			case '\t':
				out.WriteString(`\t`)
			default:
				for _, unit := range utf16.AppendRune(nil, r) {
					fmt.Fprintf(&out, `\u%04x`, unit)
				}
			}
		}
		text = rest
	}
	return out.String()
}
