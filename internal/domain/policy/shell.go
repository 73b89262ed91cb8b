package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/internal/domain/shellguard"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// shellArguments is the arguments of a tool that hold a shell command and say where it runs. All but command may be nil.
type shellArguments struct {
	command, directory, home, disk argument
	catalog                        *shellguard.Catalog
	// marks is what an allow sets for each action that the command takes.
	marks map[writv1.Action][]writv1.Mark
}

// ShellCatalog reads only the shell sections of a bundle's files, for a tool host that looks at the disk for a command.
func ShellCatalog(files map[string]string) (*shellguard.Catalog, error) {
	var report yamldoc.Report
	var roots []yamldoc.Node
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.Contains(files[name], "shell") {
			roots = append(roots, report.Parse(name, files[name]))
		}
	}
	catalog := loadShellCatalog(roots)
	return catalog, report.Err()
}

func loadShellCatalog(roots []yamldoc.Node) *shellguard.Catalog {
	catalog := &shellguard.Catalog{}
	for _, root := range roots {
		if !root.IsMapping() {
			continue
		}
		for _, entry := range root.Entries() {
			if entry.Name == "shell" {
				catalog.Load(orAbsent(entry.Value))
			}
		}
	}
	return catalog
}

func (l *loader) loadShell(t *Tool, n yamldoc.Node) {
	fields := n.Fields("argument", "directory", "home", "disk", "marks")
	t.shell = &shellArguments{
		command: t.oneArgument(fields.Need("argument"), "string"), directory: t.oneArgument(fields.Get("directory"), "string"),
		home: t.oneArgument(fields.Get("home"), "string"), disk: t.oneArgument(fields.Get("disk"), "object"),
		catalog: l.shell, marks: map[writv1.Action][]writv1.Mark{},
	}
	t.Action, t.Templated = shellguard.Exec, true
	t.own = slices.DeleteFunc(l.shell.Actions(), func(name writv1.Action) bool { return l.actions[name] == nil })
	if l.actions[shellguard.Exec] == nil {
		n.Errorf("declare the action shell.exec, and any of these that a command may take: %s", joined(l.shell.Actions()[1:]))
	}
	for name, kind := range map[shellguard.Type]resource.Kind{
		shellguard.ProgramType: resource.Text, shellguard.FileType: resource.Path, shellguard.HostType: resource.Host,
	} {
		if l.types[string(name)].Kind != kind {
			n.Errorf(`a tool with shell needs "%s: %s" under resources`, name, kind)
		}
	}
	for _, entry := range fields.Get("marks").Entries() {
		action, _ := declared(entry.Key, "action", l.actions)
		for _, item := range entry.Value.Items() {
			plainName.check(item, "mark", item.Text())
			t.shell.marks[action] = append(t.shell.marks[action], writv1.Mark(item.Text()))
		}
	}
}

func joined(actions []writv1.Action) string {
	return strings.Trim(strings.ReplaceAll(fmt.Sprint(actions), " ", ", "), "[]")
}

// oneArgument reads the path of an argument that holds one value of a JSON type.
func (t *Tool) oneArgument(at yamldoc.Node, jsonType string) argument {
	if !at.Present() {
		return nil
	}
	path, err := parseArgument(at.Text())
	if err != nil {
		at.Errorf("%v", err)
	} else if problem := useOf(path, []*Tool{t}).problem; problem != "" {
		at.Errorf("%s", problem)
	} else if found := t.schema.find(path); slices.Contains(path, eachItem) || !found.mayBe(jsonType) || found.writeOnly {
		at.Errorf("%s must be one %s that is not writeOnly", path, jsonType)
	}
	t.noteRead(path)
	return path
}

// valueAt is the zero value for an argument that the tool or the call does not have.
func valueAt[T any](path argument, params jsonvalue.Object) (value T, err error) {
	if path == nil {
		return value, nil
	}
	values, err := (&collection{path: path, whole: true, optional: true}).from(nil, params)
	if err != nil || len(values) == 0 {
		return value, err
	}
	value, ok := values[0].(T)
	if !ok {
		return value, fmt.Errorf("%s has the wrong type", path)
	}
	return value, nil
}

func (s *shellArguments) read(params jsonvalue.Object, base string) (shellguard.Command, error) {
	text, textErr := valueAt[string](s.command, params)
	directory, directoryErr := valueAt[string](s.directory, params)
	home, homeErr := valueAt[string](s.home, params)
	seen, diskErr := valueAt[jsonvalue.Object](s.disk, params)
	if err := cmp.Or(textErr, directoryErr, homeErr, diskErr); err != nil {
		return shellguard.Command{}, err
	}
	if text == "" {
		return shellguard.Command{}, fmt.Errorf("%s must be a command", s.command)
	}
	command := shellguard.Command{Text: text, Directory: cmp.Or(directory, base), Home: home}
	if seen == nil {
		return command, nil
	}
	answers := make(shellguard.Answers, len(seen))
	for question, value := range seen {
		items, isList := value.([]any)
		answers[question] = make([]string, len(items))
		for i, item := range items {
			answers[question][i], _ = item.(string)
		}
		if !isList || slices.Contains(answers[question], "") {
			return shellguard.Command{}, fmt.Errorf("each answer in %s must be a list of text", s.disk)
		}
	}
	command.Disk = answers
	return command, nil
}

// reach inspects the call's command and gives its actions and resources.
func (s *shellArguments) reach(params jsonvalue.Object, types resource.Types) (Reach, error) {
	command, err := s.read(params, types[string(shellguard.FileType)].Base)
	if err != nil {
		return Reach{}, err
	}
	effects := s.catalog.Inspect(command)
	reach := Reach{Own: []writv1.Action{shellguard.Exec}, Unknown: effects.Unknown}
	for _, access := range effects.Accesses {
		touched, err := types.Resource(string(access.Type), access.Value)
		if err != nil {
			reach.Unknown = append(reach.Unknown, "no resource can name one of its files or programs: "+err.Error())
			continue
		}
		reach.Own = append(reach.Own, access.Action)
		reach.Needs = append(reach.Needs, Need{access.Action, touched})
	}
	reach.Unknown = distinct(reach.Unknown)
	if len(reach.Unknown) > 0 {
		reach.Own = append(reach.Own, shellguard.Unknown)
		reach.Needs = append(reach.Needs, Need{Action: shellguard.Unknown})
	}
	reach.Own = distinct(reach.Own)
	return reach, nil
}

// marksOf is the marks of a command's actions.
func (s *shellArguments) marksOf(actions []writv1.Action) (marks []writv1.Mark) {
	for _, action := range actions {
		marks = append(marks, s.marks[action]...)
	}
	return marks
}

// shellType is the type of the resources on which a command takes an action.
func shellType(action writv1.Action) shellguard.Type {
	switch action {
	case shellguard.List, shellguard.Read, shellguard.Write:
		return shellguard.FileType
	case shellguard.Fetch, shellguard.Send:
		return shellguard.HostType
	}
	return shellguard.ProgramType
}

// checkCommands lets no constraint change a command, since its allow rules were chosen by what it did as it was sent.
func (c *constraint) checkCommands(at yamldoc.Node, t *Tool) {
	if t.shell == nil || c.set == nil && c.prefix == "" && !c.clamp {
		return
	}
	for _, path := range []argument{t.shell.command, t.shell.directory, t.shell.home, t.shell.disk} {
		if shared := min(len(path), len(c.path)); path != nil && slices.Equal(path[:shared], c.path[:shared]) {
			at.Errorf("%s is part of the command of %s, which no constraint may change", c.path, t.Name)
		}
	}
}

// watchSecrets makes any tool that reads or writes files need file.secret for the secret ones.
func (l *loader) watchSecrets(t *Tool, at yamldoc.Node) {
	if len(l.shell.Secrets) == 0 || !slices.Contains(t.Actions, shellguard.Read) && !slices.Contains(t.Actions, shellguard.Write) {
		return
	}
	if l.actions[shellguard.Secret] == nil {
		at.Errorf("the bundle has secret_files, so declare the action %s", shellguard.Secret)
	}
	t.secrets, t.Actions = l.shell.Secrets, distinct(append(t.Actions, shellguard.Secret))
}

func (t *Tool) secretNeeds(needs []Need) (secret []Need) {
	for _, need := range needs {
		_, path, _ := strings.Cut(string(need.Resource), ":")
		if (need.Action == shellguard.Read || need.Action == shellguard.Write) && t.secrets.Match(path) {
			secret = append(secret, Need{shellguard.Secret, need.Resource})
		}
	}
	return secret
}
