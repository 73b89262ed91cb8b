// Package mcpinit drafts a policy and a task from an MCP server's list of tools.
//
// All that the server says is a stranger's text: it reaches the files only quoted, or in a comment of one line.
package mcpinit

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	textual "text/template"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/internal/mcp/mcptool"
	"github.com/writ/writ/proto/writv1"
)

// Server is what a draft is made from.
type Server struct {
	// Name begins the names of the actions.
	Name, Prefix string
	// Folders are those that the server was told to serve, resolved.
	Folders []string
	Tools   []*mcptool.Tool
	User    string
}

// Draft is the proposed files, and what they say of each tool.
type Draft struct {
	Policy map[string]string
	Task   string
	Tools  []Proposal
}

// Proposal is what the draft does with one tool.
type Proposal struct {
	Name      string        `json:"name"`
	Action    writv1.Action `json:"action,omitempty"`
	Resources []string      `json:"resources,omitempty"`
	// Confirm is set if each call needs a person's approval.
	Confirm bool `json:"confirm"`
	// LeftOut says why the tool is not in the catalog.
	LeftOut string `json:"left_out,omitempty"`
}

// entry is a tool as the catalog has it.
type entry struct {
	Proposal
	Key, Description string
	Pin              policy.Pin
	Schema           jsonvalue.Object
	Outlined         bool
	templates        []template
}

type grant struct {
	Actions        []writv1.Action
	Resources, Ask []string
}

// sheet is what the files are written from.
type sheet struct {
	Server
	Entries []entry
	Types   map[string]any
	// Read is empty if no tool only reads.
	Read   writv1.Action
	Others []writv1.Action
	Grants []grant
}

//go:embed *.yaml.tmpl
var texts embed.FS

var forms = textual.Must(textual.New("").Funcs(textual.FuncMap{"yaml": yaml, "comment": comment, "object": object}).ParseFS(texts, "*.tmpl"))

var unfitForName = regexp.MustCompile(`[^a-z0-9]+`)

// Name makes a short name of what a server calls itself, such as filesystem of secure-filesystem-server.
func Name(own string) string {
	words := slices.DeleteFunc(strings.Fields(unfitForName.ReplaceAllString(strings.ToLower(own), " ")), func(word string) bool {
		return slices.Contains([]string{"mcp", "server", "servers", "secure"}, word)
	})
	if len(words) == 0 {
		return "server"
	}
	return fmt.Sprintf("%.40s", strings.Join(words, "-"))
}

// Make drafts the files. The policy is known to load.
func Make(server Server) (Draft, error) {
	var entries []entry
	var draft Draft
	for _, tool := range server.Tools {
		e := server.propose(tool)
		entries, draft.Tools = append(entries, e), append(draft.Tools, e.Proposal)
	}
	if !slices.ContainsFunc(entries, func(e entry) bool { return e.LeftOut == "" }) {
		return draft, errors.New("the MCP server offers no tool that writ can put in a catalog")
	}
	s := server.arrange(entries)
	draft.Policy, draft.Task = s.policy(), s.write("task.yaml")
	_, err := policy.Load(draft.Policy)
	return draft, err
}

// propose tries the server's own schema, then an outline of it.
func (s Server) propose(tool *mcptool.Tool) entry {
	e := entry{Proposal: Proposal{Name: tool.Name, LeftOut: tool.Unusable}, Key: s.Prefix + tool.Name, Pin: tool.Pin}
	if e.LeftOut == "" && !writv1.ToolName(e.Key).Valid() {
		e.LeftOut = "a tool's name may have only letters, digits, _, - and inner dots"
	}
	if e.LeftOut != "" {
		return e
	}
	e.Description, _ = tool.Fields["description"].(string)
	e.Action, e.Confirm, e.templates = writv1.Action(s.Name+".read"), !tool.ReadOnly(), templates(tool)
	if e.Confirm {
		e.Action = writv1.Action(s.Name + ".call." + tool.Name)
	}
	for _, t := range e.templates {
		e.Resources = append(e.Resources, t.String())
	}
	var err error
	for i, simplify := range []func(any) any{terse, outline} {
		e.Schema, _ = simplify(tool.Fields["inputSchema"]).(jsonvalue.Object)
		e.Outlined = i > 0
		if _, err = policy.Load(s.arrange([]entry{e}).policy()); err == nil {
			return e
		}
	}
	return entry{Proposal: Proposal{Name: tool.Name, LeftOut: "its schema does not load: " + err.Error()}}
}

func (s Server) arrange(entries []entry) sheet {
	out := sheet{Server: s, Entries: entries, Types: map[string]any{}}
	var reading, changing []template
	for _, e := range entries {
		switch {
		case e.LeftOut != "":
		case e.Confirm:
			out.Others, changing = append(out.Others, e.Action), append(changing, e.templates...)
		default:
			out.Read, reading = e.Action, append(reading, e.templates...)
		}
		for _, t := range e.templates {
			if out.Types[t.typeName] = string(t.kind); t.kind == resource.Path && len(s.Folders) == 1 {
				out.Types[t.typeName] = jsonvalue.Object{"kind": string(t.kind), "base": s.Folders[0]}
			}
		}
	}
	if out.Read != "" {
		out.Grants = s.grants([]writv1.Action{out.Read}, reading)
	}
	if out.Others != nil {
		out.Grants = append(out.Grants, s.grants(out.Others, changing)...)
	}
	return out
}

// grants covers the folders that the server was given. Other paths, sites and addresses need a person.
func (s Server) grants(actions []writv1.Action, templates []template) []grant {
	free, ask := map[string]bool{}, map[string]bool{}
	for _, t := range templates {
		switch {
		case t.kind == resource.Text:
			free[t.typeName+":*"] = true
		case t.kind != resource.Path:
			ask[t.typeName+":*"] = true
		case len(s.Folders) == 0:
			ask[t.typeName+":/**"] = true
		default:
			for _, folder := range s.Folders {
				free[t.typeName+":"+filepath.Join(strings.ReplaceAll(folder, "*", `\*`), "**")] = true
			}
		}
	}
	// In one grant with nothing but ask, the tools without templates would need a person too.
	grants := []grant{{Actions: actions, Resources: slices.Sorted(maps.Keys(free))}}
	if len(ask) > 0 {
		grants = append(grants, grant{Actions: actions, Ask: slices.Sorted(maps.Keys(ask))})
	}
	return grants
}

func (s sheet) policy() map[string]string {
	return map[string]string{"tools.yaml": s.write("tools.yaml"), "rules.yaml": s.write("rules.yaml")}
}

func (s sheet) write(file string) string {
	var text bytes.Buffer
	if err := forms.ExecuteTemplate(&text, file+".tmpl", s); err != nil {
		panic(err)
	}
	return text.String()
}

var (
	plainText = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]*$`)
	keywords  = strings.Fields("true false null yes no on off y n")
)

// yaml writes a value on one line.
func yaml(v any) string {
	var parts []string
	switch v := v.(type) {
	case jsonvalue.Object:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, yaml(key)+": "+yaml(v[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case []any:
		return list(v)
	case []string:
		return list(v)
	case writv1.Action:
		return yaml(string(v))
	case string:
		if plainText.MatchString(v) && !slices.Contains(keywords, strings.ToLower(v)) {
			return v
		}
		return strconv.Quote(v) // YAML has every escape that Go writes for valid UTF-8.
	}
	return string(jsonvalue.Encode(v))
}

func list[T any](items []T) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = yaml(item)
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// comment is the start of a text, on one line.
func comment(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	if short := fmt.Sprintf("%.110s", text); short != text {
		text = short + "..."
	}
	return strings.Map(func(r rune) rune {
		if visible.Hidden(r) || !strconv.IsPrint(r) {
			return '?'
		}
		return r
	}, text)
}

// object is nil for any other value.
func object(v any) jsonvalue.Object {
	o, _ := v.(jsonvalue.Object)
	return o
}
