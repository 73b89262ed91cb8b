package yamldoc

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Position is a place in a file. Lines and columns count from 1.
type Position struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Problem is something wrong at a position.
type Problem struct {
	Position
	Message string `json:"message"`
}

func (p Problem) String() string { return fmt.Sprintf("%s:%d: %s", p.Position, p.Column, p.Message) }

// Problems is everything that is wrong with some files.
type Problems []Problem

// Error gives each problem a line that begins with FILE:LINE.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Sorted orders the problems by position and drops repeats.
func (ps Problems) Sorted() Problems {
	slices.SortFunc(ps, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line),
			cmp.Compare(a.Column, b.Column), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(ps)
}

// Report collects errors and warnings, so that a reader can go on after each and show them all at once.
type Report struct {
	Errors, Warnings Problems
	// Misleading is what can be read, but does not do what it seems to. The reader decides whether that is an error.
	Misleading Problems

	// aliased is the weight that aliases have added to the files parsed so far.
	aliased int
}

// MaxErrors is where a report stops growing.
const MaxErrors = 1000

// Errorf records an error.
func (r *Report) Errorf(at Position, format string, args ...any) {
	if r.Full() {
		return
	}
	r.Errors = append(r.Errors, Problem{at, fmt.Sprintf(format, args...)})
	if r.Full() {
		r.Errors = append(r.Errors, Problem{at, fmt.Sprintf("stopped counting after %d errors", MaxErrors)})
	}
}

// Warnf records a warning.
func (r *Report) Warnf(at Position, format string, args ...any) {
	r.Warnings = append(r.Warnings, Problem{at, fmt.Sprintf(format, args...)})
}

// Full reports whether further errors would be dropped.
func (r *Report) Full() bool { return len(r.Errors) >= MaxErrors }

// Err is the sorted errors, or nil.
func (r *Report) Err() error {
	if len(r.Errors) == 0 {
		return nil
	}
	return r.Errors.Sorted()
}
