package shellguard

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

func (in *inspection) forLoop(c *syntax.ForClause, s state) outcome {
	loop, ok := c.Loop.(*syntax.WordIter)
	if !ok || c.Select || !loop.InPos.IsValid() {
		in.opaque(c, s)
		return either(s)
	}
	states := []state{s}
	firstJump := len(in.jumps)
	once := func(value word, from []state) []state {
		var assigned []state
		for _, each := range from {
			assigned = append(assigned, in.assign(each, loop.Name.Value, value))
		}
		after := in.list(c.Do, union(assigned)).states()
		return union(after, in.jumps[firstJump:])
	}
	for _, item := range in.words(loop.Items, s) {
		switch {
		case !in.step():
		case item.kind == literal:
			states = once(item, states)
		case item.kind == matches:
			// The shell may find fewer, or take them in another order, so each starts from wherever any may have left it.
			states = in.settle(states, func(from []state) (after []state) {
				for _, value := range literals(item.names) {
					for _, each := range once(value, from) {
						after = union(after, []state{each.with(loop.Name.Value, word{kind: computed})})
					}
				}
				return after
			})
		default:
			states = in.settle(states, func(from []state) []state { return once(word{kind: computed}, from) })
		}
	}
	if len(states) == 0 {
		return either(s)
	}
	return either(states...)
}

func (in *inspection) whileLoop(c *syntax.WhileClause, s state) outcome {
	firstJump := len(in.jumps)
	return either(in.settle([]state{s}, func(from []state) []state {
		tested := in.list(c.Cond, from).states()
		after := in.branch(c.Do, tested, from).states()
		return union(tested, after, in.jumps[firstJump:])
	})...)
}

const maxRounds = 6

// settle follows a loop's round any number of times, until it reaches no new state and writes no new file.
func (in *inspection) settle(states []state, round func([]state) []state) []state {
	for range maxRounds {
		accesses := len(in.Accesses)
		next := union(states, round(states))
		if len(in.Accesses) == accesses && slices.EqualFunc(next, states, state.equal) {
			return states
		}
		states = next
	}
	in.unknown("a loop keeps changing its folder or its variables")
	return states
}
