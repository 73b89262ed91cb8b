// Package textdiff compares two texts line by line, for a person to read.
package textdiff

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
)

// Op is a line's sign in a unified diff.
type Op string

// The signs. A Gap stands for unchanged lines that are left out.
const (
	Same    Op = " "
	Removed Op = "-"
	Added   Op = "+"
	Gap     Op = "@"
)

// Line is one line of a difference. Where a line was changed in part, Changed is that part.
type Line struct {
	Op                     Op
	Before, Changed, After string
}

// Text is the whole line.
func (l Line) Text() string { return l.Before + l.Changed + l.After }

// Lines gives the changed lines with a few around them. It is empty if the texts are the same.
func Lines(before, after string) (lines []Line) {
	if !strings.HasSuffix(before, "\n") || !strings.HasSuffix(after, "\n") {
		before, after = terminated(before), terminated(after)
	}
	const header = 3
	n := 0
	for text := range strings.Lines(string(diff.Diff("old", []byte(before), "new", []byte(after)))) {
		n++
		op := Op(text[:1])
		switch {
		case n <= header, op == Gap && len(lines) == 0:
		case op == Gap:
			lines = append(lines, Line{Op: Gap})
		default:
			lines = append(lines, Line{Op: op, Before: strings.TrimSuffix(text[1:], "\n")})
		}
	}
	markChanges(lines)
	return lines
}

// terminated makes a missing line feed at the end show as a missing empty line.
func terminated(text string) string {
	if text == "" {
		return ""
	}
	return text + "\n"
}

// markChanges pairs the lines of each run of removals with those of as many additions after it.
func markChanges(lines []Line) {
	for len(lines) > 0 {
		removed := leading(lines, Removed)
		added := leading(lines[removed:], Added)
		for i := 0; i < removed && removed == added; i++ {
			markPair(&lines[i], &lines[removed+i])
		}
		lines = lines[max(1, removed+added):]
	}
}

func leading(lines []Line, op Op) (n int) {
	for n < len(lines) && lines[n].Op == op {
		n++
	}
	return n
}

// markPair marks whole words, so that no character or number is cut in two.
func markPair(removed, added *Line) {
	a, b := removed.Before, added.Before
	start, end := 0, 0
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	start = strings.LastIndexFunc(a[:start], partsWords) + 1
	for start+end < min(len(a), len(b)) && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	for end > 0 && !partsWords(rune(a[len(a)-end])) {
		end--
	}
	if start+end == 0 {
		return
	}
	for _, line := range []*Line{removed, added} {
		text := line.Before
		line.Before, line.Changed, line.After = text[:start], text[start:len(text)-end], text[len(text)-end:]
	}
}

func partsWords(r rune) bool { return r < utf8.RuneSelf && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
