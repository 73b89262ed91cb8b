package shellguard

import (
	"slices"
	"strings"
)

// found is the paths that find gives.
type found struct {
	// roots are absolute.
	roots []string
	// dir is the folder in which find ran.
	dir      string
	question Question
	several  bool
	// terminated is set if a NUL follows each name.
	terminated bool
}

// The parts of find's expression that only select or print, by whether they take a value.
var (
	findFlags  = strings.Fields("-a -and -depth -empty -executable -false -mount -nogroup -nouser -prune -quit -readable -true -writable -xdev -daystart")
	findValued = strings.Fields(`-name -iname -path -ipath -wholename -regex -iregex -regextype -type -size -perm -user -group -links -maxdepth
		-mindepth -mtime -mmin -atime -amin -ctime -cmin -newermt -lname`)
)

func (v *invocation) find(args []word) {
	f := found{dir: v.state.dir, question: Question{Links: true}}
	oddRoot := false
	for len(args) > 0 && (args[0].kind != literal || args[0].text != "" && !strings.ContainsAny(args[0].text[:1], "-(!")) {
		root := args[0]
		args = args[1:]
		if root.kind != literal && root.kind != matches || root.mayBeOption() {
			v.unknown("where find looks is computed")
			continue
		}
		for _, text := range append(root.names, root.text) {
			if written, ok := v.absolute(text); ok && text != "" {
				f.roots = append(f.roots, written)
				oddRoot = oddRoot || strings.ContainsAny(text, " \t\n'\"\\")
			}
		}
	}
	if len(f.roots) == 0 {
		if here, ok := v.absolute("."); ok {
			f.roots = []string{here}
		}
	}
	for _, root := range f.roots {
		v.touch(List, root, true)
		v.require(!isStream(root), root)
	}
	if v.expression(args, &f) && (f.terminated || !oddRoot) {
		v.pipe.output = &f
	}
}

// expression judges find's tests and actions, and reports whether it prints nothing but names.
func (v *invocation) expression(args []word, f *found) (printsNames bool) {
	// A test narrows what follows it only if every test must hold.
	narrows := !slices.ContainsFunc(args, func(w word) bool { return slices.Contains([]string{"-o", "-or", ",", "("}, w.text) })
	printsNames = true
	for negated, printed := false, false; len(args) > 0; {
		arg := args[0]
		args = args[1:]
		switch name := arg.text; {
		case arg.kind != literal:
			v.unknown("an argument of find is computed, and could be an action")
		case name == "-exec":
			args, printsNames = v.exec(args, *f), false
		case name == "-delete":
			v.applyFound(roleWrite, f)
		case name == "-print" || name == "-print0":
			printsNames = printsNames && !printed
			f.terminated, printed, narrows = name == "-print0", true, false
		case name == "-ls":
			printsNames = false
		case len(args) > 0 && (slices.Contains(findValued, name) || name == "-printf" || name == "-newer"):
			value := args[0]
			args = args[1:]
			switch {
			case value.several():
				v.unknown("the value of find %s may be several words", name)
			case name == "-printf":
				printsNames = false
			case name == "-newer":
				v.apply(roleList, value)
			case !narrows || negated || value.kind != literal:
			case name == "-name" && plainGlob.MatchString(value.text):
				f.question.Names = []string{value.text}
			case name == "-type" && value.text == "f":
				f.question.Links, f.question.Regular = false, true
			}
		case !slices.Contains(findFlags, name) && !slices.Contains([]string{"-o", "-or", ",", "(", ")", "!", "-not"}, name):
			v.unknown("writ does not know %.40q in find", name)
		}
		negated = arg.text == "!" || arg.text == "-not"
	}
	return printsNames
}

// exec judges the command after -exec, and returns the arguments after it.
func (v *invocation) exec(args []word, f found) []word {
	for end, arg := range args {
		if arg.kind != literal {
			v.unknown("an argument of find -exec is computed, and could end it")
		}
		f.several = arg.text == "+" && end > 0 && args[end-1].text == "{}"
		if end > 0 && (arg.text == ";" || f.several) {
			v.start(replace(args[:end], "{}", word{kind: searched, found: &f}), v.state, &pipe{})
			return args[end+1:]
		}
	}
	v.unknown("find -exec has no end")
	return nil
}

func replace(args []word, placeholder string, value word) []word {
	args = slices.Clone(args)
	for i, arg := range args {
		switch {
		case arg.kind == literal && arg.text == placeholder:
			args[i] = value
		case arg.kind == matches:
			args[i] = word{kind: split}
		case arg.kind != split && (arg.kind != literal || strings.Contains(arg.text, placeholder)):
			args[i] = word{kind: computed}
		}
	}
	return args
}

var xargsOptions = &program{options: map[string]*option{
	"-0": {}, "--null": {}, "-r": {}, "--no-run-if-empty": {}, "-t": {},
	"-n": {value: roleText}, "-P": {value: roleText}, "-I": {value: roleText},
}}

func (v *invocation) xargs(args []word) {
	placeholder, terminated := "", false
	for len(args) > 0 && args[0].kind == literal && strings.HasPrefix(args[0].text, "-") {
		given := xargsOptions.split(args[0].text)
		args = args[1:]
		for _, each := range given {
			if each.option != nil && each.option.value != "" && !each.attached && len(args) > 0 && args[0].kind == literal {
				each.value, args = args[0].text, args[1:]
			}
			switch {
			case each.option == nil || each.option.value != "" && each.value == "" || placeholder != "" && each.name == "-n":
				v.unknown("writ does not know the option %.40q of xargs here", each.name)
			case each.name == "-I":
				placeholder = each.value
			case each.name == "-0" || each.name == "--null":
				terminated = true
			}
		}
	}
	input := word{kind: split}
	if from := v.pipe.input; from != nil && from.terminated == terminated && from.dir == v.state.dir {
		f := *from
		// Without -0, xargs splits a name at a space, and what follows it could be any path or option.
		f.several, f.question.Plain = placeholder == "", !terminated
		input = word{kind: searched, found: &f}
	}
	switch {
	case len(args) == 0: // It echoes.
	case placeholder == "":
		v.start(append(slices.Clip(args), input), v.state, &pipe{})
		if input.kind == searched { // With no input it still runs once.
			v.start(args, v.state, &pipe{})
		}
	case input.kind == split:
		v.start(replace(args, placeholder, word{kind: computed}), v.state, &pipe{})
	default:
		v.start(replace(args, placeholder, input), v.state, &pipe{})
	}
}

// applyFound judges an argument that is any of the paths that find gives.
func (v *invocation) applyFound(r role, f *found) {
	if f.dir != v.state.dir || f.question.Plain && (v.command.Disk == nil || v.hasWritten()) {
		v.unknown("the names that find gives %s could be read as other paths", v.name)
	}
	for _, root := range f.roots {
		q := f.question
		switch r {
		case roleList, roleRead, roleArgument:
			v.readTree(root, q)
		case roleReadTree, roleSearch, roleFollowTree:
			if !q.Regular {
				q.Names = nil // What is below a folder that matches has any name.
			}
			v.readTree(root, q)
			v.sources = append(v.sources, ".")
		case roleWrite, roleRemove, roleWriteTree:
			v.writeFound(r, root, q)
		default:
			v.unknown("what %s does with the files that find gives it cannot be known", v.name)
		}
	}
}

func (v *invocation) writeFound(r role, root string, q Question) {
	p := v.locate(root)
	if p.kind != Folder {
		v.touch(Write, root, true)
		return
	}
	q.Kind, q.Path = Every, p.target()
	// Whatever else find could meet there, the command has written first, so that is already among its accesses.
	for _, each := range v.look(q) {
		v.touch(Write, each, r == roleWriteTree)
	}
}
