package cli

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// operation generates the command for an operation, with a flag for each field of its request.
func (a *app) operation(op *api.Spec) *cobra.Command {
	name := string(op.Name)
	cmd := &cobra.Command{
		Use: name[strings.LastIndex(name, ".")+1:], Short: op.Summary, Long: op.Summary + "." + roles(op), ValidArgsFunction: cobra.NoFileCompletions,
	}
	form := a.requestForm(cmd, op)
	cmd.Example = form.example()
	if len(shellVariables(op.NewReply())) > 0 {
		a.shellFlag(cmd)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request, err := form.request(args)
		if err != nil {
			return err
		}
		reply, err := a.send(cmd.Context(), op, request)
		if err != nil {
			return err
		}
		if err := a.report(reply); err != nil {
			return err
		}
		return verdict(reply)
	}
	return cmd
}

// alwaysJSON is the command for an operation whose reply is meant for a program.
func (a *app) alwaysJSON(op *api.Spec) *cobra.Command {
	cmd := a.operation(op)
	cmd.Long = strings.Replace(cmd.Long, ".\n", ". The reply is JSON.\n", 1)
	cmd.PreRun = func(*cobra.Command, []string) { a.json = true }
	return cmd
}

// roles ends the help of a command that needs the operation.
func roles(op *api.Spec) string { return "\n\nRoles: " + op.RoleNames() + "." }

// form is a request as flags.
type form struct {
	app    *app
	op     *api.Spec
	fields []*fieldFlag
	// argument is the id or the task that may be given without its flag.
	argument *fieldFlag
	body     string
}

// requestForm gives cmd a flag for each field of the operation's request, except those that it fills in itself.
func (a *app) requestForm(cmd *cobra.Command, op *api.Spec, except ...string) *form {
	f, flags := &form{app: a, op: op}, cmd.Flags()
	flags.SortFlags = false
	singular := map[string]string{}
	for _, field := range fieldsOf(op.NewRequest()) {
		if slices.Contains(except, field.Name) {
			continue
		}
		flag := newFieldFlag(field)
		f.fields = append(f.fields, flag)
		if defined := flags.VarPF(flag, flag.name, "", flag.usage()); field.Type.Kind() == reflect.Bool {
			defined.NoOptDefVal = "true"
		}
		if flag.secret() && strings.HasSuffix(flag.name, "token") { // WRIT_URL or WRIT_SECRET may be set for something else.
			fromEnvironment(flags, flag.name)
		}
		if !flag.readsFiles() {
			complete(cmd, flag.name, field.Values)
		}
		if flag.repeats() {
			singular[strings.TrimSuffix(flag.name, "s")] = flag.name
		}
	}
	if len(f.fields) == 0 {
		return f
	}
	if first := f.fields[0]; first.Required && (strings.HasSuffix(first.Name, "_id") || first.Name == "task") {
		f.argument, cmd.Args = first, cobra.MaximumNArgs(1)
		cmd.Use += " [" + strings.ToUpper(first.Name) + "]"
	}
	flags.StringVar(&f.body, "body", "", "the whole request as `JSON`, @FILE or - for standard input; flags replace its fields")
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		name = strings.ReplaceAll(name, "_", "-")
		if plural, ok := singular[name]; ok && !slices.ContainsFunc(f.fields, func(other *fieldFlag) bool { return other.name == name }) {
			name = plural
		}
		return pflag.NormalizedName(name)
	})
	return f
}

func fieldsOf(m proto.Message) []api.Field { return api.Fields(reflect.TypeOf(m).Elem()) }

// request builds the JSON form and reads it as a server would, so that the same rules and words apply.
func (f *form) request(args []string) (proto.Message, error) {
	if f.argument != nil && len(args) > 0 {
		if f.argument.Set(args[0]) != nil {
			return nil, usagef("give it as an argument or as --%s, not both", f.argument.name)
		}
	}
	members := map[string]jsontext.Value{}
	if f.body != "" {
		text, err := f.app.expand(f.body)
		if err == nil {
			err = json.Unmarshal([]byte(text), &members)
		}
		if err != nil || members == nil {
			return nil, usagef("--body must be a JSON object: %w", jsonProblem(err))
		}
	}
	var missing []string
	for _, field := range f.fields {
		if len(field.given) > 0 {
			value, err := field.json(f.app.expand)
			if err != nil {
				return nil, usagef("--%s: %w", field.name, err)
			}
			members[field.Name] = value
		} else if field.Required && members[field.Name] == nil {
			missing = append(missing, "--"+field.name)
		}
	}
	if len(missing) > 0 {
		return nil, usagef("missing %s", strings.Join(missing, ", "))
	}
	text, err := json.Marshal(members)
	if err != nil {
		return nil, usageError{err}
	}
	request := f.op.NewRequest()
	if err := writv1.DecodeRequestJSON(text, request); err != nil {
		return nil, usageError{err}
	}
	return request, nil
}

// jsonProblem words a JSON error without Go's type names.
func jsonProblem(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("%w at byte %d", syntax.Err, syntax.ByteOffset)
	}
	if _, mismatch := errors.AsType[*json.SemanticError](err); mismatch || err == nil {
		return errors.New("it is another kind of value")
	}
	return err
}

// example words the operation's example as a command.
func (f *form) example() string {
	var members map[string]jsontext.Value
	_ = json.Unmarshal([]byte(f.op.Example), &members) // A test parses every example.
	words := []string{"  writ", strings.ReplaceAll(string(f.op.Name), ".", " ")}
	for _, field := range f.fields {
		if value, ok := members[field.Name]; ok {
			for _, text := range field.shortForms(value) {
				switch {
				case field == f.argument:
					words = append(words, exampleWord(text))
				case is[bool](field) && text == "true":
					words = append(words, "--"+field.name)
				default:
					words = append(words, "--"+field.name, exampleWord(text))
				}
			}
		}
	}
	return strings.Join(words, " ")
}

var (
	placeholder = regexp.MustCompile(`^[A-Z]+_[A-Z]+$`)
	plainWord   = regexp.MustCompile(`^[\w.,:/=+-]+$`)
)

// exampleWord turns a placeholder such as CAP_ID into the variable that --shell sets.
func exampleWord(text string) string {
	if placeholder.MatchString(text) {
		return `"$` + text + `"`
	}
	return shellWord(text)
}

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
