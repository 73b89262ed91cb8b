package shellguard

import (
	"maps"
	"slices"
)

// state is what is known of the shell at one point of one way through a command. It is never changed in place.
type state struct {
	// dir is the working folder as the shell names it, or empty if it is not known.
	dir string
	// variables holds those that the command has set. Any other is computed.
	variables map[string]word
	// unlisted names an environment variable that the command has set and the catalog does not know.
	unlisted string
}

func (s state) with(name string, value word) state {
	variables := make(map[string]word, len(s.variables)+1)
	maps.Copy(variables, s.variables)
	variables[name] = value
	s.variables = variables
	return s
}

func (s state) equal(other state) bool {
	same := func(a, b word) bool { return a.kind == b.kind && a.text == b.text }
	return s.dir == other.dir && s.unlisted == other.unlisted && maps.EqualFunc(s.variables, other.variables, same)
}

// outcome is the states in which a command may succeed and fail.
type outcome struct{ succeeded, failed []state }

func either(states ...state) outcome { return outcome{states, states} }

const (
	maxStates    = 16
	maxVariables = 100
)

// union joins sets of states. If there are too many, they become one that keeps only what they agree on.
func union(sets ...[]state) (states []state) {
	for _, s := range slices.Concat(sets...) {
		if !slices.ContainsFunc(states, s.equal) {
			states = append(states, s)
		}
	}
	if len(states) <= maxStates {
		return states
	}
	return []state{common(states)}
}

func common(states []state) state {
	shared := states[0]
	shared.variables = maps.Clone(shared.variables)
	for _, s := range states[1:] {
		if s.dir != shared.dir {
			shared.dir = ""
		}
		shared.unlisted = max(shared.unlisted, s.unlisted)
		maps.DeleteFunc(shared.variables, func(name string, value word) bool {
			other, set := s.variables[name]
			return !set || other.kind != value.kind || other.text != value.text
		})
	}
	return shared
}

func (o outcome) states() []state { return union(o.succeeded, o.failed) }

func (o outcome) join(other outcome) outcome {
	return outcome{union(o.succeeded, other.succeeded), union(o.failed, other.failed)}
}
