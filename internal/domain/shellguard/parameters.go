package shellguard

import (
	"regexp"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// plainOperand is the text after an operator, as in ${name%.txt}, that expands to nothing else.
var plainOperand = regexp.MustCompile(`^[\w./*?=,+-]*$`)

func (in *inspection) parameter(p *syntax.ParamExp, s state) word {
	if p.Param == nil || p.Excl || p.Index != nil || p.Slice != nil || p.Repl != nil || p.Names != 0 || p.Exp != nil && !harmless(p.Exp) {
		in.opaque(p, s) // These can assign, or evaluate a variable's text as code.
		return word{kind: split}
	}
	value := in.variable(p.Param.Value, s)
	switch {
	case p.Length:
		return word{kind: number}
	case p.Exp == nil || value.kind == split:
		return value
	case value.kind == literal:
		config := &expand.Config{Env: expand.ListEnviron(p.Param.Value + "=" + value.text)}
		if text, err := expand.Literal(config, &syntax.Word{Parts: []syntax.WordPart{p}}); err == nil && len(value.text) < MaxPaths {
			return word{text: text}
		}
	}
	return word{kind: computed}
}

func harmless(e *syntax.Expansion) bool {
	switch e.Op {
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AlternateUnset, syntax.AlternateUnsetOrNull,
		syntax.RemSmallPrefix, syntax.RemLargePrefix, syntax.RemSmallSuffix, syntax.RemLargeSuffix:
		return e.Word == nil || e.Word.Lit() != "" && plainOperand.MatchString(e.Word.Lit())
	}
	return false
}

func (in *inspection) variable(name string, s state) word {
	if value, set := s.variables[name]; set {
		return value
	}
	switch {
	case name == "HOME" && in.command.Home != "":
		return word{text: in.command.Home}
	case name == "PWD" && s.dir != "":
		return word{text: s.dir}
	case name == "?" || name == "#" || name == "$":
		return word{kind: number}
	case name == "@":
		return word{kind: split}
	}
	return word{kind: computed}
}
