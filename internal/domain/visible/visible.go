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

// Hidden reports whether a person could not see r for what it is: a control or format character, a space other
// than the plain one, a filler or variation selector that draws nothing, or an unassigned or private code point.
func Hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	const blankBraille = 0x2800
	return !unicode.IsPrint(r) || r == blankBraille || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// Line gives text that stays on one line and hides nothing.
func Line[S ~string](text S) string { return escape(string(text), Hidden) }

// Lines is Line, except that line feeds are kept.
func Lines[S ~string](text S) string {
	return escape(string(text), func(r rune) bool { return r != '\n' && Hidden(r) })
}

func escape(text string, hidden func(rune) bool) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, hidden) {
		return text
	}
	var out strings.Builder
	for _, r := range text { // A byte that is not UTF-8 arrives as U+FFFD.
		switch {
		case !hidden(r):
			out.WriteRune(r)
		case r == '\n':
			out.WriteString(`\n`)
		case r == '\r':
			out.WriteString(`\r`)
		case r == '\t':
			out.WriteString(`\t`)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		}
	}
	return out.String()
}
