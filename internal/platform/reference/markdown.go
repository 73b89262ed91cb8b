package reference

import (
	"bytes"
	_ "embed"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"text/template"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

//go:embed api.md.tmpl
var page string

// Markdown is the manual page.
func Markdown() []byte {
	call, answer := reflect.TypeFor[writv1.CallRequest](), reflect.TypeFor[writv1.CallReply]()
	named, described := namedMessages(call, answer), map[reflect.Type]writv1.OpName{}
	var out bytes.Buffer
	err := template.Must(template.New("").Funcs(template.FuncMap{
		"operations": api.All,
		"failures":   api.FailureKinds,
		"reasons":    writv1.Reason("").Values,
		"reason":     func(r string) string { return reasons[writv1.Reason(r)] },
		"decision":   func(r string) writv1.Decision { return writv1.Reason(r).Decision() },
		"limits":     limits,
		"subjects":   subjectRows,
		"anchor":     anchor,
		"messages":   func() []reflect.Type { return named },
		"fields":     func(message reflect.Type) string { return fieldTable("Field", message) },
		"request":    func(op *api.Spec) string { return fieldTable("Request", typeOf(op.NewRequest())) },
		"reply": func(op *api.Spec) string {
			reply := typeOf(op.NewReply())
			if slices.Contains(named, reply) {
				return "\nReply: " + link(reply.Name()) + ".\n"
			}
			if first, seen := described[reply]; seen && len(api.Fields(reply)) > 1 {
				return fmt.Sprintf("\nReply: as for [`%s`](%s).\n", first, anchor(first))
			}
			described[reply] = op.Name
			return fieldTable("Reply", reply)
		},
		"callRequest": func() string { return fieldTable("Request", call) },
		"callReply":   func() string { return fieldTable("Reply", answer) },
	}).Parse(page)).Execute(&out, nil)
	if err != nil {
		panic(err)
	}
	return out.Bytes()
}

// namedMessages have a section of their own, because a field or a subject refers to them.
func namedMessages(more ...reflect.Type) []reflect.Type {
	requests, replies := requestsAndReplies()
	var held []reflect.Type
	for _, message := range slices.Concat(requests, replies, more) {
		for _, field := range api.Fields(message) {
			held = append(held, messageIn(field.Type))
		}
	}
	for _, f := range feeds {
		held = append(held, f.message)
	}
	return slices.SortedFunc(slices.Values(reachable(held...)), func(a, b reflect.Type) int { return strings.Compare(a.Name(), b.Name()) })
}

func anchor(heading writv1.OpName) string {
	return "#" + strings.ToLower(strings.ReplaceAll(string(heading), ".", ""))
}

func link(name string) string { return fmt.Sprintf("[%s](%s)", name, anchor(writv1.OpName(name))) }

var markup = strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`)

// fieldTable begins with a blank line, and is empty for a message without fields.
func fieldTable(title string, message reflect.Type) string {
	fields := api.Fields(message)
	if len(fields) == 0 {
		return ""
	}
	table := "\n| " + title + " | Type | Meaning |\n|---|---|---|"
	for _, field := range fields {
		kind, doc := writv1.TypeName(field.Type), markup.Replace(field.Doc)
		if inner := messageIn(field.Type); inner != nil {
			kind = strings.Replace(kind, inner.Name(), link(inner.Name()), 1)
		}
		if field.Required {
			kind += ", required"
		}
		if field.Type == reflect.TypeFor[writv1.Reason]() {
			doc += " See " + link("Reasons") + "."
		} else if slices.ContainsFunc(field.Values, func(v string) bool { return !strings.Contains(field.Doc, v) }) {
			doc += " One of `" + strings.Join(field.Values, "`, `") + "`."
		}
		table += fmt.Sprintf("\n| `%s` | %s | %s |", field.Name, kind, doc)
	}
	return table + "\n"
}

func subjectRows() [][]string {
	rows := [][]string{
		{api.OpSubject(anyCaller, "{operation}"), "Requests for the operations below."},
		{api.InboxPrefix(anyCaller) + ".>", "The caller's replies. A request whose reply subject is elsewhere is dropped."},
		{toolCalls, "[Tool calls](#tool-calls), from an agent to a tool host."},
	}
	for _, f := range feeds {
		if f.message != nil {
			f.summary += " Each is an " + link(f.message.Name()) + "."
		}
		rows = append(rows, []string{f.subject, f.summary})
	}
	return rows
}
