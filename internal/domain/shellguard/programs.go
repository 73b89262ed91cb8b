package shellguard

import (
	"path"
	"slices"
	"strings"

	"github.com/writ/writ/proto/writv1"
)

// invocation is one start of a program.
type invocation struct {
	*inspection
	// name is the program and its subcommands.
	name  string
	state state
	pipe  *pipe

	// The rest is what its options have said.
	changes []map[role]role
	// filter narrows what it reads below a folder.
	filter Question
	// unfiltered is set once an option has made the filter unreliable.
	unfiltered bool
	// included is set once a pattern has named files to read, which ripgrep then reads even if git ignores them.
	included bool
	// sources is the names that it copies or moves.
	sources []string
	runs    bool
	// pending is the values of its options, which are judged once all options are known.
	pending []argument
}

type argument struct {
	role role
	word word
}

// systemFolders hold the programs that the catalog describes.
var systemFolders = []string{"/bin/", "/usr/bin/", "/usr/local/bin/", "/opt/homebrew/bin/"}

// start judges a program and its arguments.
func (in *inspection) start(args []word, s state, p *pipe) {
	in.depth++
	defer func() { in.depth-- }()
	if !in.step() {
		return
	}
	if args[0].kind != literal || args[0].text == "" {
		in.unknown("the name of a program is computed")
		return
	}
	folder, name := path.Split(args[0].text)
	v := &invocation{inspection: in, name: name, state: s, pipe: p}
	entry := in.catalog.program(name)
	if folder != "" && !slices.Contains(systemFolders, folder) {
		v.runFile(args[0].text)
		if entry == nil {
			entry = ownProgram
		}
	}
	switch {
	case entry != nil:
		v.interpret(entry, args[1:])
		if entry.usesDirectory {
			v.apply(roleList, word{text: "."})
		}
	case name == "find":
		v.does(Exec)
		v.find(args[1:])
	case name == "xargs":
		v.does(Exec)
		v.xargs(args[1:])
	default:
		v.does(Exec)
		in.unknown("the program %.60q is not in the catalog", name)
		v.mention(args[1:])
	}
	if s.unlisted != "" && !v.runs && (entry == nil || !entry.wraps() && !entry.inert) {
		in.unknown("the catalog does not say what the variable %s does to %.60s", s.unlisted, name)
	}
}

// ownProgram describes a program that is named by its path.
var ownProgram = &program{operands: []operand{{role: roleArgument, repeats: true}}, otherOptions: true}

func (v *invocation) does(action writv1.Action) {
	v.add(Access{Action: action, Type: ProgramType, Value: v.name})
	if action == Unknown {
		v.unknown("the effect of %s cannot be known", v.name)
	}
	if action == Run && !v.runs {
		v.runs = true
		v.apply(roleList, word{text: "."})
	}
}

// mention counts the arguments of something unknown as paths where they could be, so that what is refused stays refused.
func (v *invocation) mention(args []word) {
	for _, arg := range args {
		if arg.kind == literal {
			v.apply(roleArgument, arg)
		}
	}
}

// interpret reads arguments as a catalog entry describes them.
func (v *invocation) interpret(entry *program, args []word) {
	expected := entry.operands
	var operands []word
	for optionsEnded := entry.noOptions; len(args) > 0; {
		arg := args[0]
		args = args[1:]
		if sub := entry.commands[arg.text]; sub != nil && arg.kind == literal && len(operands) == 0 && !optionsEnded {
			v.name += " " + arg.text
			v.interpret(sub, args)
			return
		}
		switch {
		case optionsEnded:
			operands = append(operands, arg)
		case arg.kind == literal && arg.text == "--":
			optionsEnded = true
			if o := entry.options["--"]; o != nil {
				expected = v.option(o, "--", expected)
			}
		case arg.kind == literal && len(arg.text) > 1 && arg.text[0] == '-':
			args, expected = v.options(entry, arg.text, args, expected, len(operands) > 0)
		case arg.kind == computed && strings.HasPrefix(arg.text, "--") && entry.takesText(arg.text):
			args, expected = v.options(entry, arg.text, args, expected, false)
		default:
			if arg.mayBeOption() || arg.kind != literal && len(entry.commands) > 0 && len(operands) == 0 {
				v.unknown("an argument of %s is computed, and could be an option", v.name)
			}
			operands = append(operands, arg)
			optionsEnded = slices.ContainsFunc(expected, operand.startsCode)
		}
	}
	v.does(Exec)
	for _, action := range entry.does {
		v.does(action)
	}
	for _, value := range v.pending {
		v.apply(value.role, value.word)
	}
	if len(expected) == 0 && len(operands) > 0 && len(entry.commands) > 0 {
		v.unknown("the catalog does not have %.60q", v.name+" "+operands[0].text)
		v.mention(operands[1:])
		return
	}
	v.operands(expected, operands, entry.fallback)
}

// options reads one argument that begins with a dash, and any value after it.
func (v *invocation) options(entry *program, text string, rest []word, expected []operand, late bool) ([]word, []operand) {
	for _, given := range entry.split(text) {
		o := given.option
		switch {
		case o == nil && entry.otherOptions:
			v.pending = append(v.pending, argument{roleArgument, word{text: text}})
			continue
		case o == nil || given.attached && o.value == "":
			v.unknown("the catalog does not have the option %.40q of %s", given.name, v.name)
			v.mention([]word{{text: text}})
			continue
		}
		expected = v.option(o, given.name, expected)
		value := word{text: given.value}
		switch {
		case given.attached:
		case o.value == "" || o.attachedOnly || len(rest) == 0:
			continue
		default:
			value, rest = rest[0], rest[1:]
			if value.several() {
				v.unknown("the value of %s %s may be several words", v.name, given.name)
			}
			if late && o.value == roleText && value.kind == literal {
				// BSD's programs take options only before operands, and would open this as a file.
				v.pending = append(v.pending, argument{roleArgument, value})
			}
		}
		if slices.Contains([]role{roleDirectory, roleInclude, roleExclude, roleSkip}, o.value) {
			v.apply(o.value, value)
		} else {
			v.pending = append(v.pending, argument{o.value, value})
		}
	}
	return rest, expected
}

func (v *invocation) option(o *option, name string, expected []operand) []operand {
	if o.unknown {
		v.unknown("the effect of %s %s cannot be known", v.name, name)
	}
	for _, action := range o.does {
		v.does(action)
	}
	if o.changes != nil {
		v.changes = append(v.changes, o.changes)
	}
	if o.operands != nil {
		return o.operands
	}
	return expected
}

// operands gives each its role. The one role that repeats takes those that the others leave.
func (v *invocation) operands(expected []operand, given []word, fallback string) {
	for i, each := range expected {
		r := v.changed(each.role)
		switch {
		case (r == roleCommand || r == roleAssignments) && len(given) > 0:
			v.wrapped(r, given)
			return
		case each.repeats:
			count := max(len(given)-len(expected[i+1:]), 0)
			if count == 0 && fallback != "" && r != roleRead {
				v.apply(r, word{text: fallback})
			}
			for _, w := range given[:count] {
				v.apply(r, w)
			}
			given = given[count:]
		case len(given) > 0:
			if given[0].several() {
				v.unknown("an operand of %s may be several words", v.name)
			}
			v.apply(r, given[0])
			if r == roleSed && given[0].text == "" && len(given) > 1 {
				v.apply(r, given[1]) // For BSD's sed -i, the empty word is a suffix and this is the script.
			}
			given = given[1:]
		case each.startsCode():
			v.unknown("%s has no program to run, so it reads one from its input or prints its environment", v.name)
		case i == 0 && fallback != "":
			v.apply(r, word{text: fallback})
		}
	}
	if len(given) > 0 {
		v.unknown("%s has more operands than the catalog describes", v.name)
		v.mention(given)
	}
}

// changed is a role after the options that change it, in whatever order they came.
func (v *invocation) changed(r role) role {
	for range 2 {
		for _, change := range v.changes {
			if to, ok := change[r]; ok {
				r = to
			}
		}
	}
	return r
}

// wrapped judges the command that a program such as timeout starts.
func (v *invocation) wrapped(r role, args []word) {
	s := v.state
	for r == roleAssignments && len(args) > 0 && !args[0].several() && strings.Contains(args[0].text, "=") {
		name, value, _ := strings.Cut(args[0].text, "=")
		if !variableName.MatchString(name) {
			v.unknown("%s sets a variable with the odd name %.40q", v.name, name)
		}
		s, args = v.export(s, name, word{kind: args[0].kind, text: value}), args[1:]
	}
	if len(args) == 0 {
		v.unknown("%s prints the environment", v.name)
		return
	}
	v.start(args, s, &pipe{})
}
