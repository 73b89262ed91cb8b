package cli

import (
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// report prints a message as text, with --json as it travels, or with --shell as variables. Each shows the tokens in it.
func (a *app) report(m proto.Message) error {
	if a.shell {
		return a.reportToShell(m)
	}
	if a.json {
		text, err := writv1.EncodeJSON(m)
		if err != nil {
			return err
		}
		return a.print(visible.Line(string(text)))
	}
	var text strings.Builder
	writeMessage(&text, reflect.ValueOf(m), "")
	if text.Len() == 0 {
		return a.print("ok")
	}
	return a.print(visible.InOrder(strings.TrimSuffix(text.String(), "\n")))
}

// reportValue prints text, or with --json the value. Put users' and agents' parts of the text through visible.Line.
func (a *app) reportValue(value any, text string) error {
	return a.reportToCopy(value, visible.InOrder(visible.Lines(text)))
}

// reportToCopy is reportValue for the operator's own files and paths, which a pin would spoil for pasting.
func (a *app) reportToCopy(value any, text string) error {
	if !a.json {
		return a.print(visible.Lines(text))
	}
	line, err := jsonLine(value)
	if err != nil {
		return err
	}
	return a.print(line)
}

// reportCheck is reportValue for a command whose exit code says whether the check passed.
func (a *app) reportCheck(value any, text string, passed bool) error {
	if err := a.reportValue(value, text); err != nil || passed {
		return err
	}
	return exitFailed
}

// page builds a report in which no value can begin a line of its own.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) {
	p.WriteString(visible.Line(fmt.Sprintf(format, args...)) + "\n")
}

func jsonLine(value any) (string, error) {
	encoded, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return visible.Line(string(encoded)), err
}

func (a *app) print(line string) error {
	_, err := fmt.Fprintln(a.stdout, line)
	return err
}

func (a *app) shellFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.shell, "shell", false, "print the reply's ids and tokens as shell variables, for eval")
}

// shellVariables are a reply's ids and tokens. Other fields would overwrite variables such as USER, and
// a cap_id without its secret would leave CAP_ID and CAP_TOKEN naming different tickets.
func shellVariables(reply proto.Message) []api.Field {
	_, issued := reply.(interface{ GetCapToken() writv1.Token })
	return slices.DeleteFunc(slices.Clone(fieldsOf(reply)), func(f api.Field) bool {
		return (f.Name == "cap_id" && !issued) || (f.Type != reflect.TypeFor[writv1.Token]() && !strings.HasSuffix(f.Name, "_id"))
	})
}

// reportToShell also sets the variables that are empty, so that none keeps a value from an earlier command.
func (a *app) reportToShell(reply proto.Message) error {
	var lines []string
	for _, field := range shellVariables(reply) {
		value := reflect.ValueOf(reply).Elem().Field(field.Index).String()
		lines = append(lines, strings.ToUpper(field.Name)+"="+shellWord(visible.Line(value)))
	}
	return a.print(strings.Join(lines, "\n"))
}

// columns are what a table shows of each message in a list. A list of any other message is shown in full.
var columns = map[reflect.Type][]string{
	reflect.TypeFor[*writv1.PolicyVersionInfo](): {"version", "active", "shadow", "created_at", "caller", "digest"},
	reflect.TypeFor[*writv1.Approval]():          {"approval_id", "agent", "tool", "resources", "risk", "expires_at"},
	reflect.TypeFor[*writv1.Credential]():        {"credential_id", "role", "name", "tools", "tasks", "provider", "expires_at", "last_used_at", "revoked"},
	reflect.TypeFor[*writv1.Suspension]():        {"suspension_id", "agent", "tool", "action", "user_id", "expires_at", "reason"},
	reflect.TypeFor[*writv1.Webhook]():           {"webhook_id", "name", "host", "format", "kinds", "behind", "missed", "failing_since", "last_error"},
	reflect.TypeFor[*writv1.Thread]():            {"thread_id", "user_id", "actor_id", "task", "marks", "opened_at", "expires_at"},
	reflect.TypeFor[*writv1.AuditInterval]():     {"start", "allows", "denials", "confirms", "alerts"},
	reflect.TypeFor[*writv1.DeclaredPurpose]():   {"purpose", "legal_basis", "description"},
	reflect.TypeFor[*writv1.Ticket]():            {"cap_id", "state", "origin", "agent", "uses_left", "expires_at", "grants"},
}

func isMessage(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[proto.Message]()) && t != reflect.TypeFor[*writv1.Grant]()
}

// shown leaves out what the JSON form leaves out.
func shown(message reflect.Value, field api.Field) bool {
	return !message.Field(field.Index).IsZero() || !strings.Contains(message.Type().Field(field.Index).Tag.Get("json"), ",omit")
}

func writeMessage(out io.Writer, pointer reflect.Value, indent string) {
	aligned := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer aligned.Flush()
	writeFields(aligned, pointer.Elem(), indent, "")
}

// writeFields names a field of an inner message by its path, such as intent.description.
func writeFields(aligned io.Writer, message reflect.Value, indent, path string) {
	for _, field := range api.Fields(message.Type()) {
		field.Name = path + field.Name
		switch value := message.Field(field.Index); {
		case !shown(message, field):
		case isMessage(field.Type):
			writeFields(aligned, value.Elem(), indent, field.Name+".")
		case field.Type.Kind() != reflect.Slice || !isMessage(field.Type.Elem()):
			fmt.Fprintf(aligned, "%s%s\t%s\n", indent, field.Name, cell(value))
		case value.Len() == 0:
			fmt.Fprintf(aligned, "%sno %s\n", indent, field.Name)
		case columns[field.Type.Elem()] != nil:
			writeTable(aligned, value, indent)
		default:
			for i := range value.Len() {
				fmt.Fprintf(aligned, "%s%s %d:\n", indent, field.Name, i+1)
				writeMessage(aligned, value.Index(i), indent+"  ")
			}
		}
	}
}

// writeTable leaves out a column that no row fills.
func writeTable(out io.Writer, list reflect.Value, indent string) {
	fields := api.Fields(list.Type().Elem().Elem())
	rows := make([][]string, list.Len()+1)
	for _, name := range columns[list.Type().Elem()] {
		field := fields[slices.IndexFunc(fields, func(f api.Field) bool { return f.Name == name })]
		cells, filled := []string{strings.ToUpper(name)}, false
		for _, item := range list.Seq2() {
			text := "-"
			if shown(item.Elem(), field) {
				text, filled = cell(item.Elem().Field(field.Index)), true
			}
			cells = append(cells, text)
		}
		for i := 0; filled && i < len(rows); i++ {
			rows[i] = append(rows[i], cells[i])
		}
	}
	aligned := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer aligned.Flush()
	for _, row := range rows {
		fmt.Fprintln(aligned, indent+strings.Join(row, "\t"))
	}
}

// cell gives a value on one line.
func cell(v reflect.Value) string {
	switch value := v.Interface().(type) {
	case writv1.Token:
		return visible.Line(value.Reveal())
	case *writv1.Grant:
		return visible.Line(formatGrant(value))
	case []byte:
		return fmt.Sprintf("(%d bytes)", len(value))
	case writv1.JSON:
		text := jsontext.Value(slices.Clone(value))
		_ = text.Compact() // What is not JSON is shown as it is.
		return visible.Line(string(text))
	case fmt.Stringer:
		return visible.Line(value.String())
	}
	var items []string
	switch v.Kind() {
	case reflect.Pointer:
		return cell(v.Elem())
	case reflect.Slice:
		for _, item := range v.Seq2() {
			items = append(items, cell(item))
		}
	case reflect.Map:
		for key, item := range v.Seq2() {
			items = append(items, cell(key)+"="+cell(item))
		}
		slices.Sort(items)
	default:
		return visible.Line(fmt.Sprint(v.Interface()))
	}
	return strings.Join(items, ", ")
}
