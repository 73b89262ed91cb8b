// Package shellguard reads a bash command and says what it would do: which programs it starts, which files they list,
// read and write, and which hosts they contact. It runs nothing and does no I/O.
//
// One law holds: whatever the command does is among its accesses, or the command is reported as unknown. The law stops
// at the project's own code, which is one access (Run) and can do anything.
package shellguard

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"github.com/writ/writ/proto/writv1"
)

// The actions that the guard itself gives. A catalog may name any other.
const (
	// Exec is taken by every command, on each program that it starts.
	Exec writv1.Action = "shell.exec"
	// Run is running code that the guard cannot see into, such as a script or a test suite.
	Run writv1.Action = "shell.run"
	// Unknown is taken by a command that has a part whose effect cannot be known before it runs.
	Unknown writv1.Action = "shell.unknown"
	List    writv1.Action = "file.list"
	Read    writv1.Action = "file.read"
	Write   writv1.Action = "file.write"
	// Secret comes with a Read or a Write of one of the policy's secret files.
	Secret  writv1.Action = "file.secret"
	Fetch   writv1.Action = "net.fetch"
	Send    writv1.Action = "net.send"
	Rewrite writv1.Action = "git.rewrite"
	Publish writv1.Action = "code.publish"
	Install writv1.Action = "package.install"
)

// Type is a resource type.
type Type string

// The types of an access's value.
const (
	ProgramType Type = "program"
	FileType    Type = "file"
	// HostType has a URL as its value.
	HostType Type = "host"
)

// Limits. A command past any of them is unknown.
const (
	MaxCommandBytes = 256 << 10
	// MaxPaths bounds the accesses of a command, and the words that one word expands to.
	MaxPaths = 1000
	maxSteps = 50_000
	maxDepth = 64
	// maxBrackets bounds the parser's recursion.
	maxBrackets = 10_000
	maxReasons  = 8
)

// Command is a command and what is known of where it runs.
type Command struct {
	Text string
	// Directory and Home are absolute, or empty if they are not known.
	Directory, Home string
	// Disk is nil where nobody can look at the files. Paths are then taken as they are written.
	Disk Disk
}

// Access is one thing that a command does.
type Access struct {
	Action writv1.Action
	Type   Type
	// Value is a program with its subcommand, an absolute path or a URL.
	Value string
	// Tree is set if the access extends to what is below the path.
	Tree bool
}

// Effects is all that a command may do, on any of its branches.
type Effects struct {
	Accesses []Access
	// Unknown says which parts cannot be known before the command runs. It may quote the command.
	Unknown []string
}

// Inspect reads a command. Text that does not parse is unknown, since another shell may still run it.
func (c *Catalog) Inspect(command Command) Effects {
	in := &inspection{catalog: c, command: command, seen: map[Access]bool{}}
	start := state{}
	if path.IsAbs(command.Directory) {
		start.dir = command.Directory
	}
	in.script(command.Text, start)
	return in.Effects
}

// inspection is the reading of one command.
type inspection struct {
	Effects
	catalog *Catalog
	command Command
	seen    map[Access]bool
	// source is the text that the current syntax tree came from.
	source       string
	steps, depth int
	// jumps is the states at each break and continue so far.
	jumps []state
}

func (in *inspection) script(text string, s state) {
	file, err := parse(text)
	if err != nil {
		in.unknown("it cannot be read as bash: %v", err)
		return
	}
	outer := in.source
	in.source = text
	in.list(file.Stmts, []state{s})
	in.source = outer
}

func parse(text string) (*syntax.File, error) {
	switch {
	case len(text) > MaxCommandBytes:
		return nil, fmt.Errorf("it is longer than %d KiB", MaxCommandBytes>>10)
	case strings.Count(text, "(")+strings.Count(text, "{") > maxBrackets:
		return nil, fmt.Errorf("it has more than %d brackets", maxBrackets)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' }):
		// The parser drops a carriage return or a NUL where bash keeps it or stops.
		return nil, fmt.Errorf("it holds a control character, such as a carriage return, or is not UTF-8")
	}
	return syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(text), "")
}

func (in *inspection) add(access Access) {
	switch {
	case in.seen[access]:
	case len(in.Accesses) >= MaxPaths:
		in.unknown("it touches more than %d files and programs", MaxPaths)
	default:
		in.seen[access] = true
		in.Accesses = append(in.Accesses, access)
	}
}

func (in *inspection) unknown(format string, args ...any) {
	if len(in.Unknown) >= maxReasons {
		return
	}
	if reason := fmt.Sprintf(format, args...); !slices.Contains(in.Unknown, reason) {
		in.Unknown = append(in.Unknown, reason)
	}
}

// step counts work, and reports whether there is room for more.
func (in *inspection) step() bool {
	in.steps++
	if in.steps > maxSteps || in.depth > maxDepth {
		in.unknown("it is too long or too deeply nested to follow")
		return false
	}
	return true
}

// bytesPerStep makes text count as work, since a loop can go through a long word many times.
const bytesPerStep = 64

// textOf is a node as it was written.
func (in *inspection) textOf(node syntax.Node) string {
	from, to := int(node.Pos().Offset()), int(node.End().Offset())
	if from > to || to > len(in.source) {
		return ""
	}
	return in.source[from:to]
}
