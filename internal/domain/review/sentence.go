// Package review says what a person needs in order to judge an approval, and afterwards what became of it.
// The console's page and the terminal both draw what it gives, so they cannot disagree.
package review

import (
	"fmt"
	"strings"

	"github.com/writ/writ/proto/writv1"
)

// Sentence keeps writ's own words apart from the users', agents' and tools' text within them.
type Sentence []Part

// Part is writ's own words, or a Value that must be escaped and set off from them.
type Part struct {
	Text  string
	Value bool
}

// Say fills each {} of the wording. Numbers, times and sentences become part of the wording, and all else a value.
func Say(wording string, fills ...any) (s Sentence) {
	for _, fill := range fills {
		var before string
		before, wording, _ = strings.Cut(wording, "{}")
		s = append(s, Part{Text: before})
		switch fill := fill.(type) {
		case Sentence:
			s = append(s, fill...)
		case writv1.Time:
			s = append(s, Part{Text: fill.Std().Format("Jan 2, 15:04 UTC")})
		case int, int64, writv1.Duration, writv1.Amount:
			s = append(s, Part{Text: fmt.Sprint(fill)})
		default:
			s = append(s, Part{Text: fmt.Sprint(fill), Value: true})
		}
	}
	return append(s, Part{Text: wording})
}

// Join writes the sentence with each value as quote gives it.
func (s Sentence) Join(quote func(string) string) string {
	var out strings.Builder
	for _, part := range s {
		if part.Value {
			out.WriteString(quote(part.Text))
		} else {
			out.WriteString(part.Text)
		}
	}
	return out.String()
}

// mostListed bounds a list within a sentence.
const mostListed = 5

// list words "a", "a and b" or "a, b, c, d, e and 2 more".
func list[T any](items []T) (s Sentence) {
	for i, item := range items {
		switch {
		case i == mostListed:
			return Say("{} and {} more", s, len(items)-mostListed)
		case i == 0:
			s = Say("{}", item)
		case i == len(items)-1:
			s = Say("{} and {}", s, item)
		default:
			s = Say("{}, {}", s, item)
		}
	}
	return s
}

func times(n int64) Sentence {
	if n == 1 {
		return Say("once")
	}
	return Say("{} times", n)
}

func counted(n int64, one, many string) Sentence {
	if n == 1 {
		return Say("1 " + one)
	}
	return Say("{} "+many, n)
}
