package policy

import (
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// pattern is a regular expression that knows what a match can cost. Matching is linear in the text, but each byte may
// advance many states: about 255 in an unanchored [a-z]{1,255}.
type pattern struct {
	*regexp.Regexp
	// width bounds the states that are live at once, and reach the bytes that are read.
	width, reach int
	// maxLength is that of the schema which has the pattern, or nil. A longer text has failed already.
	maxLength *int
}

// statesPerStep is how many states advance in about the time of one of a schema's steps.
const statesPerStep = 50

func compilePattern(text string) (*pattern, error) {
	compiled, err := regexp.Compile(text)
	if err != nil {
		return nil, err
	}
	tree, _ := syntax.Parse(text, syntax.Perl) // It has just compiled.
	program, _ := syntax.Compile(tree.Simplify())
	p := &pattern{Regexp: compiled}
	p.width, p.reach = measure(program)
	return p, nil
}

// measure runs a program as if every character matched.
func measure(program *syntax.Prog) (width, reach int) {
	const maxWork = 100_000
	anchored := program.StartCond()&syntax.EmptyBeginText != 0
	entered := make([]int, len(program.Inst))
	var live, previous []uint32
	var enter func(state uint32, position int)
	enter = func(state uint32, position int) {
		if entered[state] == position {
			return
		}
		entered[state] = position
		switch instruction := program.Inst[state]; instruction.Op {
		case syntax.InstAlt, syntax.InstAltMatch:
			enter(instruction.Out, position)
			enter(instruction.Arg, position)
		case syntax.InstCapture, syntax.InstEmptyWidth, syntax.InstNop:
			enter(instruction.Out, position)
		case syntax.InstMatch, syntax.InstFail:
		default:
			live = append(live, state)
		}
	}
	for position, work := 1, 0; work < maxWork; position++ {
		if position == 1 || !anchored {
			enter(uint32(program.Start), position)
		}
		for _, state := range previous {
			enter(program.Inst[state].Out, position)
		}
		slices.Sort(live)
		width, work = max(width, len(live)), work+len(live)
		if len(live) == 0 {
			return width, position * utf8.UTFMax
		}
		if slices.Equal(live, previous) {
			return width, math.MaxInt
		}
		live, previous = previous[:0], live
	}
	if anchored && width < len(program.Inst)/4 { // A cycle of a few states, such as ^(ab)*$, never settles.
		return 2 * width, math.MaxInt
	}
	return len(program.Inst), math.MaxInt
}

func (p *pattern) tooLong(text string) bool {
	return p.maxLength != nil && len(text) > *p.maxLength && utf8.RuneCountInString(text) > *p.maxLength
}

// MatchString leaves a text that is too long to maxLength.
func (p *pattern) MatchString(text string) bool { return p.tooLong(text) || p.Regexp.MatchString(text) }

// cost is the steps that MatchString may take.
func (p *pattern) cost(text string) int {
	if p.tooLong(text) {
		return 0
	}
	read := min(len(text), p.reach)
	return read * p.width / statesPerStep
}
