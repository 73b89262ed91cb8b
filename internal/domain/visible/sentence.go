package visible

import (
	"strings"
	"unicode"
)

// SplitSentence is for a line that is written from the right: it begins with a right-to-left word and has a space.
// It gives by turns a part that runs right to left and one that must keep its own order, such as an address or the
// groups of an account number. For any other line, a path for example, it is nil.
func SplitSentence(line string) (parts []string) {
	word := line[indexOrEnd(line, unicode.IsLetter):]
	word = word[:indexOrEnd(word, func(r rune) bool { return !rightToLeft(r) && !unicode.IsMark(r) })]
	if len([]rune(word)) < 2 || !strings.Contains(line, " ") {
		return nil
	}
	done := 0
	for at := 0; at < len(line); {
		start := at + indexOrEnd(line[at:], func(r rune) bool { return !rightToLeft(r) })
		at = start + indexOrEnd(line[start:], rightToLeft)
		from, to := ownOrder(line[start:at], start > 0)
		if from < to {
			parts = append(parts, line[done:start+from], line[start+from:start+to])
			done = start + to
		}
	}
	return append(parts, line[done:])
}

// ownOrder finds, between two right-to-left words, the stretch from the first word or number to the last.
func ownOrder(gap string, afterWord bool) (from, to int) {
	counts := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }
	first, last := strings.IndexFunc(gap, counts), strings.LastIndexFunc(gap, counts)
	if first < 0 {
		return 0, 0
	}
	from = strings.LastIndexByte(gap[:first], ' ') + 1
	if from == 0 && afterWord && gap[0] == '-' { // A hyphen joins a prefix to a number, and is no minus sign.
		from = 1
	}
	to = last + indexOrEnd(gap[last:], func(r rune) bool { return r == ' ' })
	return from, len(strings.TrimRight(gap[:to], ".,:;!?،"))
}
