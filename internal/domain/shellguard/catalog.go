package shellguard

import (
	"embed"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// Catalog says what programs do with their arguments: the built-in entries, and those that a policy adds. The zero
// Catalog is the built-in one. Once it is loaded, it is safe for concurrent use.
type Catalog struct {
	programs    map[string]*program
	environment map[string]role
	// Secrets has no built-in entries.
	Secrets SecretFiles
}

type program struct {
	does     []writv1.Action
	operands []operand
	// fallback is the operand that it takes when it is given none.
	fallback string
	options  map[string]*option
	// otherOptions lets an option that is not listed pass as an argument, and noOptions makes every argument an operand.
	otherOptions, noOptions bool
	// inert is set if no environment variable changes what it touches.
	inert bool
	// usesDirectory is set if it works on the folder that it runs in.
	usesDirectory bool
	commands      map[string]*program
}

type operand struct {
	role    role
	repeats bool
}

// startsCode reports whether the operand is something to run. The arguments after it are not the program's own options.
func (o operand) startsCode() bool {
	return o.role == roleCommand || o.role == roleAssignments || o.role == roleScript || o.role == roleShell
}

// wraps reports whether the program only starts another.
func (p *program) wraps() bool { return slices.ContainsFunc(p.operands, operand.startsCode) }

type option struct {
	// value is empty for an option that takes none.
	value role
	// attachedOnly is set if the value is optional, and so never the next argument.
	attachedOnly bool
	unknown      bool
	does         []writv1.Action
	// operands, unless nil, replaces the program's.
	operands []operand
	changes  map[role]role
}

// givenOption is an option as a command has it. Its option is nil if the catalog does not.
type givenOption struct {
	name     string
	option   *option
	value    string
	attached bool
}

// anyNumber is the key of an option such as -20.
const anyNumber = "-NUMBER"

// split reads an argument such as --lines=3 or -rn3. Abbreviations are not known.
func (p *program) split(text string) (given []givenOption) {
	name, value, attached := strings.Cut(text, "=")
	switch {
	case strings.HasPrefix(text, "--") || p.options[name] != nil && (len(name) > 2 || !attached):
		return []givenOption{{name, p.options[name], value, attached}}
	case isNumber(text[1:]) && p.options[anyNumber] != nil:
		return []givenOption{{name: text, option: p.options[anyNumber]}}
	}
	for i := 1; i < len(text); i++ {
		each := givenOption{name: "-" + text[i:i+1]}
		each.option = p.options[each.name]
		if each.option != nil && each.option.value != "" {
			each.value, each.attached = text[i+1:], i+1 < len(text)
			return append(given, each)
		}
		given = append(given, each)
		if each.option == nil {
			break
		}
	}
	return given
}

// takesText reports whether the start of an argument is a whole option whose value is only text, as --message= is.
func (p *program) takesText(start string) bool {
	name, _, attached := strings.Cut(start, "=")
	return attached && p.options[name] != nil && p.options[name].value == roleText
}

//go:embed catalog/*.yaml
var builtInFiles embed.FS

// builtInParts loads each file when it is first needed. A hook starts afresh for each command, and most need one file.
var builtInParts = func() (parts []func() *Catalog) {
	names, _ := fs.Glob(builtInFiles, "catalog/*.yaml")
	for _, name := range names {
		parts = append(parts, sync.OnceValue(func() *Catalog {
			text, _ := builtInFiles.ReadFile(name)
			var report yamldoc.Report
			part := &Catalog{}
			part.load(report.Parse(name, string(text)).Fields("shell").Get("shell"), func(string) *program { return nil })
			if err := report.Err(); err != nil {
				panic(err)
			}
			return part
		}))
	}
	return parts
}()

func builtInProgram(name string) *program {
	if name == "find" || name == "xargs" {
		return nil
	}
	for _, part := range builtInParts {
		if entry := part().programs[name]; entry != nil {
			return entry
		}
	}
	return nil
}

func (c *Catalog) program(name string) *program {
	if entry := c.programs[name]; entry != nil {
		return entry
	}
	return builtInProgram(name)
}

func (c *Catalog) environmentRole(name string) (role, bool) {
	if r, listed := c.environment[name]; listed {
		return r, true
	}
	r, listed := builtInParts[0]().environment[name]
	return r, listed
}

// BuiltInText is the built-in catalog, in the form that a policy uses.
func BuiltInText() string {
	var documents []string
	names, _ := fs.Glob(builtInFiles, "catalog/*.yaml")
	for _, name := range names {
		text, _ := builtInFiles.ReadFile(name)
		documents = append(documents, string(text))
	}
	return strings.Join(documents, "---\n")
}

// Actions is every action that a command can take, Exec first.
func (c *Catalog) Actions() []writv1.Action {
	named := map[writv1.Action]bool{Run: true, Unknown: true, List: true, Read: true, Write: true, Fetch: true, Send: true, Rewrite: true}
	for _, part := range builtInParts {
		collectActions(part().programs, named)
	}
	collectActions(c.programs, named)
	delete(named, Exec)
	return append([]writv1.Action{Exec}, slices.Sorted(maps.Keys(named))...)
}

func collectActions(programs map[string]*program, named map[writv1.Action]bool) {
	for _, entry := range programs {
		for _, action := range entry.does {
			named[action] = true
		}
		for _, o := range entry.options {
			for _, action := range o.does {
				named[action] = true
			}
		}
		collectActions(entry.commands, named)
	}
}

// Load adds a policy file's shell section. An entry for a program that is already known extends it.
func (c *Catalog) Load(section yamldoc.Node) { c.load(section, c.program) }

// followed is the commands that the guard follows itself.
var followed = strings.Fields("cd exit break continue read set [ test printf export find xargs")

func (c *Catalog) load(section yamldoc.Node, known func(string) *program) {
	if !section.Present() {
		return
	}
	if c.programs == nil {
		c.programs, c.environment = map[string]*program{}, map[string]role{}
	}
	fields := section.Fields("programs", "environment", "secret_files")
	for _, entry := range fields.Get("programs").Entries() {
		for name := range strings.FieldsSeq(entry.Name) {
			if strings.Contains(name, "/") || slices.Contains(followed, name) {
				entry.Key.Errorf("%.60q cannot be described: name a program without its folder, and none of %s", name, strings.Join(followed, " "))
			}
			c.programs[name] = loadProgram(entry.Value, known(name))
		}
	}
	for _, entry := range fields.Get("environment").Entries() {
		for name := range strings.FieldsSeq(entry.Name) {
			c.environment[name] = loadRole(entry.Value, entry.Value.Text())
		}
	}
	for _, item := range fields.Get("secret_files").Items() {
		if _, err := path.Match(item.Text(), ""); err != nil || strings.Contains(item.Text(), "/") {
			item.Errorf(`a secret file is a pattern for one name, such as "*.pem", without a folder`)
		}
		c.Secrets = append(c.Secrets, strings.ToLower(item.Text()))
	}
}
