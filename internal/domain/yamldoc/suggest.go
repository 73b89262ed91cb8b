package yamldoc

import (
	"fmt"
	"iter"
	"strings"
)

// longestSuggested keeps the quadratic comparison to words that someone might have mistyped.
const longestSuggested = 64

// Suggest gives `; did you mean "x"?` for the known name nearest to a wrong one, or "" if none is near.
func Suggest[T ~string](wrong T, known iter.Seq[T]) string {
	if len(wrong) > longestSuggested {
		return ""
	}
	typed := []rune(strings.ToLower(string(wrong)))
	var best T
	nearest := min(3, 1+len(typed)/4) + 1
	for name := range known {
		if gap := len(name) - len(wrong); gap > 3 || gap < -3 {
			continue
		}
		if d := distance(typed, []rune(strings.ToLower(string(name)))); d < nearest || d == nearest && name < best {
			best, nearest = name, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", string(best))
}

// distance counts insertions, deletions, substitutions and swaps of neighbours.
func distance(a, b []rune) int {
	n := len(b) + 1
	rows := make([]int, 3*n)
	older, last, row := rows[:n], rows[n:2*n], rows[2*n:]
	for j := range last {
		last[j] = j
	}
	for i := range a {
		row[0] = i + 1
		for j := range b {
			substitute := last[j]
			if a[i] != b[j] {
				substitute++
			}
			row[j+1] = min(substitute, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}
