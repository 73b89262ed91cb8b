package shellguard

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// call judges a simple command.
func (in *inspection) call(c *syntax.CallExpr, s state, p *pipe) outcome {
	args := in.words(c.Args, s)
	if substitutes(c) { // The commands inside could take from the pipe, or add to it.
		p = &pipe{}
	}
	inner := s
	for _, a := range c.Assigns {
		value := in.assigned(a, inner)
		switch {
		case a.Name == nil:
		case len(args) == 0:
			inner = in.assign(inner, a.Name.Value, value)
		case a.Name.Value == "IFS" && args[0].kind == literal && args[0].text == "read":
		default:
			inner = in.export(inner, a.Name.Value, value)
		}
	}
	if len(args) == 0 {
		return either(inner)
	}
	result, isBuiltin := in.builtin(args, s)
	if !isBuiltin {
		in.start(args, inner, p)
		result = either(s)
	}
	// Whether an assignment outlasts the builtin that it precedes depends on the shell.
	if len(c.Assigns) > 0 && (isBuiltin && args[0].text != "read" || slices.Contains([]string{":", ".", "source"}, args[0].text)) {
		in.unknown("a variable is set for the builtin %s", args[0].text)
	}
	return result
}

func substitutes(c *syntax.CallExpr) bool {
	for node := range syntax.Preorder(c) {
		switch node.(type) {
		case *syntax.CmdSubst, *syntax.ProcSubst:
			return true
		}
	}
	return false
}

// builtin judges the commands that change the shell itself, or whose arguments no catalog entry can describe.
func (in *inspection) builtin(args []word, s state) (_ outcome, isBuiltin bool) {
	if args[0].kind != literal {
		return outcome{}, false
	}
	v := &invocation{inspection: in, name: args[0].text, state: s}
	result, rest := either(s), args[1:]
	switch v.name {
	case "cd":
		result = v.changeDirectory(rest)
	case "exit":
		if len(rest) == 0 || len(rest) == 1 && isNumeric(rest[0]) {
			result = outcome{}
		}
		v.numbers(rest)
	case "break", "continue":
		in.jumps = append(in.jumps, s)
		v.numbers(rest)
	case "read":
		result = either(v.read(rest))
	case "set":
		v.set(rest)
	case "[":
		v.test(rest[:max(len(rest)-1, 0)])
		if len(rest) == 0 || rest[len(rest)-1].kind != literal || rest[len(rest)-1].text != "]" {
			in.unknown("[ has no ]")
		}
		v.name = "test"
	case "test":
		v.test(rest)
	case "printf":
		// -v and %n assign, and zsh evaluates the argument of a numeric conversion.
		if len(rest) > 0 && (rest[0].kind != literal || !plainFormat.MatchString(rest[0].text)) {
			in.unknown("the format of printf is computed, or may set a variable")
		}
	default:
		return outcome{}, false
	}
	v.does(Exec)
	return result, true
}

var plainFormat = regexp.MustCompile(`^(?s)(([^%-]|%[-+ 0-9.]*[sdfxq%])([^%]|%[-+ 0-9.]*[sdfxq%])*|---[^%]*)?$`)

func (v *invocation) numbers(args []word) {
	if slices.ContainsFunc(args, func(w word) bool { return !isNumeric(w) }) {
		v.unknown("an argument of %s is not a number", v.name)
	}
}

func (v *invocation) changeDirectory(args []word) outcome {
	before, after := v.state, v.state
	if len(args) == 0 && v.command.Home != "" {
		args = []word{{text: v.command.Home}}
	}
	if len(args) != 1 || args[0].kind != literal || args[0].text == "" || strings.ContainsAny(args[0].text[:1], "-+") {
		v.unknown("cd has an option, or its folder is computed")
		after.dir = ""
		return either(before, after)
	}
	written, ok := v.absolute(args[0].text)
	if !ok {
		after.dir = ""
		return either(before, after)
	}
	// cd takes .. before links, and after them only if that fails.
	after.dir = path.Clean(written)
	result := outcome{succeeded: []state{after}}
	logical := v.touch(List, after.dir, false)
	if logical.kind == Folder && !v.hasWritten() {
		return result
	}
	if physical := v.touch(List, written, false); physical.target() != logical.target() {
		after.dir = physical.target()
		result.succeeded = append(result.succeeded, after)
	}
	result.failed = []state{before}
	return result
}

func (v *invocation) read(args []word) state {
	s := v.state
	for _, arg := range args {
		switch {
		case arg.kind == literal && arg.text == "-r":
		case arg.kind == literal && syntax.ValidName(arg.text):
			s = v.assign(s, arg.text, word{kind: computed})
		default:
			v.unknown("read has an option other than -r, or a computed name")
		}
	}
	return s
}

var (
	// These options only stop a shell early or make it talk.
	harmlessFlags    = regexp.MustCompile(`^[-+][euxv]*o?$`)
	harmlessSettings = strings.Fields("errexit nounset pipefail xtrace verbose")
)

func (v *invocation) set(args []word) {
	if len(args) == 0 {
		v.unknown("set prints the environment")
	}
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg.kind != literal || len(arg.text) < 2 || !harmlessFlags.MatchString(arg.text):
			v.unknown("set changes how the shell reads commands")
		case strings.HasSuffix(arg.text, "o") && i+1 < len(args):
			i++
			v.apply(roleSetting, args[i])
		}
	}
}
