package hook

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// settings is a client's settings file. Its comments, order and layout survive an edit.
type settings struct {
	byteOrderMark []byte
	document      hujson.Value
	// indent is one level of indentation, and newline the file's line ending.
	indent, newline string
}

func parseSettings(text []byte) (*settings, error) {
	body := bytes.TrimPrefix(text, []byte("\ufeff"))
	s := &settings{byteOrderMark: text[:len(text)-len(body)], indent: "  ", newline: "\n"}
	if len(bytes.TrimSpace(body)) == 0 {
		body = []byte("{}\n")
	}
	if bytes.Contains(body, []byte("\r\n")) {
		s.newline = "\r\n"
	}
	var err error
	if s.document, err = hujson.Parse(body); err != nil {
		return nil, err
	}
	root, ok := s.document.Value.(*hujson.Object)
	if !ok {
		return nil, errors.New("it does not hold a JSON object")
	}
	if len(root.Members) > 0 {
		before := string(root.Members[0].Name.BeforeExtra)
		if i := strings.LastIndexByte(before, '\n'); i >= 0 && strings.TrimSpace(before[i:]) == "" {
			s.indent = before[i+1:]
		}
	}
	return s, nil
}

func (s *settings) text() []byte { return slices.Concat(s.byteOrderMark, s.document.Pack()) }

func (s *settings) lineAt(depth int) hujson.Extra {
	return hujson.Extra(s.newline + strings.Repeat(s.indent, depth))
}

// member finds a key's value. Of a repeated key, the clients take the last.
func member(object *hujson.Object, name string) hujson.ValueTrimmed {
	for _, m := range slices.Backward(object.Members) {
		if m.Name.Value.(hujson.Literal).String() == name {
			return m.Value.Value
		}
	}
	return nil
}

// ensure gives a key's value, and first adds the key with an empty one if it is missing.
func ensure[T hujson.ValueTrimmed](s *settings, object *hujson.Object, depth int, name string, empty T) (T, error) {
	if member(object, name) == nil {
		if len(object.Members) == 0 && len(object.AfterExtra) == 0 {
			object.AfterExtra = s.lineAt(depth - 1)
		}
		object.Members = append(object.Members, hujson.ObjectMember{
			Name:  hujson.Value{BeforeExtra: s.lineAt(depth), Value: hujson.String(name)},
			Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: empty},
		})
	}
	value, ok := member(object, name).(T)
	if !ok {
		return value, fmt.Errorf("%q does not have the form that the client documents", name)
	}
	return value, nil
}

// entry is one hook in a client's settings.
type entry struct {
	Type      string `json:"type"`
	Command   string `json:"command"`
	Timeout   int64  `json:"timeout,omitzero"`
	OnFailure string `json:"onFailure,omitempty"`
	Status    string `json:"statusMessage,omitempty"`
}

// orBlock turns a crash, a kill or a missing program into a block. Gemini CLI and Codex need the message as well as the code.
const orBlock = ` || { echo "writ's hook failed, so the call is blocked" >&2; exit 2; }`

func (c *Client) entry(e event, command string, wait time.Duration) entry {
	hook := entry{Type: "command", Command: command}
	if e.moment != beforeCall {
		// Exit code 2 would discard a prompt or hide a result.
		hook.Command += " || exit 1"
		return hook
	}
	hook.Command += orBlock
	hook.Timeout = int64((wait + 2*patience) / c.timeUnit)
	if c != Gemini {
		hook.OnFailure, hook.Status = "block", "Checking with writ (to answer a question: writ approval watch)"
	}
	return hook
}

// add puts the client's hooks after any that are there.
func (s *settings) add(c *Client, command string, wait time.Duration) error {
	hooks, err := ensure(s, s.document.Value.(*hujson.Object), 1, "hooks", &hujson.Object{})
	if err != nil {
		return err
	}
	for _, e := range c.events {
		groups, err := ensure(s, hooks, 2, e.name, &hujson.Array{})
		if err != nil {
			return err
		}
		text, encodeErr := json.Marshal(map[string][]entry{"hooks": {c.entry(e, command, wait)}},
			jsontext.WithIndentPrefix(strings.Repeat(s.indent, 3)), jsontext.WithIndent(s.indent))
		group, parseErr := hujson.Parse(bytes.ReplaceAll(text, []byte("\n"), []byte(s.newline)))
		if err := cmp.Or(encodeErr, parseErr); err != nil {
			return err
		}
		if len(groups.Elements) == 0 && len(groups.AfterExtra) == 0 {
			groups.AfterExtra = s.lineAt(2)
		}
		group.BeforeExtra = s.lineAt(3)
		groups.Elements = append(groups.Elements, group)
	}
	return nil
}

// remove takes out writ's hooks, and whatever they leave empty. It reports whether there were any.
func (s *settings) remove(c *Client) (removed bool) {
	var prune func(v hujson.ValueTrimmed, depth int) (emptied bool)
	prune = func(v hujson.ValueTrimmed, depth int) bool {
		switch v := v.(type) {
		case *hujson.Array:
			before := len(v.Elements)
			v.Elements = slices.DeleteFunc(v.Elements, func(item hujson.Value) bool { return prune(item.Value, depth+1) })
			return before > 0 && len(v.Elements) == 0
		case *hujson.Object:
			if command, ok := member(v, "command").(hujson.Literal); ok && strings.Contains(command.String(), runWords(c)) {
				removed = true
				return true
			}
			if depth > 1 { // A group, which is nothing without its hooks.
				return prune(member(v, "hooks"), depth+1)
			}
			before := len(v.Members)
			v.Members = slices.DeleteFunc(v.Members, func(m hujson.ObjectMember) bool {
				return (depth == 1 || m.Name.Value.(hujson.Literal).String() == "hooks") && prune(m.Value.Value, depth+1)
			})
			return before > 0 && len(v.Members) == 0
		}
		return false
	}
	prune(s.document.Value, 0)
	return removed
}

// runWords are in the command of each of writ's hooks for the client.
func runWords(c *Client) string { return " hook run " + c.Name + " " }

// turnsHooksOff reports whether the file has a client's switch for all hooks.
func (s *settings) turnsHooksOff() bool {
	is := func(pointer string, value hujson.Kind) bool {
		found := s.document.Find(pointer)
		return found != nil && found.Value.Kind() == value
	}
	return is("/disableAllHooks", 't') || is("/hooksConfig/enabled", 'f')
}
