package mcpconfig

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// document is a JSON file as people save it, with comments and trailing commas. What is not edited stays byte for byte.
type document struct {
	saved    []byte
	encoding encoding.Encoding
	root     hujson.Value
}

func readDocument(path string) (*document, error) {
	saved, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	doc, err := parseDocument(saved)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return doc, nil
}

var byteOrderMarks = map[string]encoding.Encoding{
	"\xef\xbb\xbf": unicode.UTF8BOM,
	"\xff\xfe":     unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
	"\xfe\xff":     unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
}

func parseDocument(saved []byte) (*document, error) {
	doc := &document{saved: saved, encoding: encoding.Nop}
	for mark, marked := range byteOrderMarks {
		if bytes.HasPrefix(saved, []byte(mark)) {
			doc.encoding = marked
		}
	}
	text, err := doc.encoding.NewDecoder().Bytes(saved)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}")
	}
	if doc.root, err = hujson.Parse(text); err != nil && !bytes.HasSuffix(text, []byte("\n")) {
		doc.root, err = hujson.Parse(append(text, '\n')) // It may end in a comment.
	}
	if err != nil {
		return nil, fmt.Errorf("not valid JSON: %s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	return doc, nil
}

func (d *document) bytes() ([]byte, error) { return d.encoding.NewEncoder().Bytes(d.root.Pack()) }

// standard is a value as plain JSON.
func standard(value hujson.Value) jsontext.Value {
	value = value.Clone()
	value.Minimize()
	return value.Pack()
}

// decode takes the last of a repeated key, as the clients do.
func decode(value hujson.Value, into any) error {
	return json.Unmarshal(standard(value), into, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// list is an object of servers in a document.
type list struct {
	*hujson.Object
	// newline and step are how the document breaks lines and indents, and depth the level of the list's members.
	newline, step string
	depth         int
}

func nameOf(member hujson.ObjectMember) string { return member.Name.Value.(hujson.Literal).String() }

// list is nil if the keys lead to no object.
func (d *document) list(keys []string) *list {
	at, _ := d.root.Value.(*hujson.Object)
	l := &list{newline: "\n", step: "  ", depth: len(keys) + 1}
	if at != nil && len(at.Members) > 0 {
		before := string(at.Members[0].Name.BeforeExtra)
		if end := strings.LastIndexByte(before, '\n'); end >= 0 && strings.TrimSpace(before[end:]) == "" {
			l.step = before[end+1:]
		}
		if strings.Contains(before, "\r\n") {
			l.newline = "\r\n"
		}
	}
	for _, key := range keys {
		if at == nil {
			return nil
		}
		at, _ = (&list{Object: at}).get(key).Value.(*hujson.Object)
	}
	l.Object = at
	if at == nil {
		return nil
	}
	return l
}

// get has no Value if there is no such member.
func (l *list) get(name string) (found hujson.Value) {
	for _, member := range l.Members {
		if nameOf(member) == name {
			found = member.Value
		}
	}
	return found
}

func (l *list) names() (names []string) {
	for _, member := range l.Members {
		if !slices.Contains(names, nameOf(member)) {
			names = append(names, nameOf(member))
		}
	}
	return names
}

// remove keeps the comments before a member, which are often another entry that is turned off.
func (l *list) remove(name string) {
	for i := len(l.Members) - 1; i >= 0; i-- {
		if nameOf(l.Members[i]) != name {
			continue
		}
		comments, next := slices.Clone(l.Members[i].Name.BeforeExtra), &l.AfterExtra
		if i+1 < len(l.Members) {
			next = &l.Members[i+1].Name.BeforeExtra
		}
		if len(bytes.TrimSpace(comments)) > 0 {
			*next = slices.Concat(bytes.TrimRight(comments, " \t"), bytes.TrimLeft(*next, "\r\n"))
		}
		l.Members = slices.Delete(l.Members, i, i+1)
	}
	l.dropTrailingComma()
}

// dropTrailingComma keeps a file plain JSON: hujson writes one where the last value has anything after it.
func (l *list) dropTrailingComma() {
	if n := len(l.Members); n > 0 {
		l.AfterExtra = slices.Concat(l.Members[n-1].Value.AfterExtra, l.AfterExtra)
		l.Members[n-1].Value.AfterExtra = nil
	}
}

// set replaces a member's value, or adds the member at the end.
func (l *list) set(name string, value jsontext.Value) error {
	indent := strings.Repeat(l.step, l.depth)
	value = value.Clone()
	if err := value.Indent(jsontext.WithIndentPrefix(indent), jsontext.WithIndent(l.step)); err != nil {
		return err
	}
	parsed, err := hujson.Parse(bytes.ReplaceAll(value, []byte("\n"), []byte(l.newline)))
	if err != nil {
		return err
	}
	for i := len(l.Members) - 1; i >= 0; i-- {
		if nameOf(l.Members[i]) == name {
			l.Members[i].Value.Value = parsed.Value
			return nil
		}
	}
	parsed.BeforeExtra = hujson.Extra(" ")
	key := hujson.Value{BeforeExtra: hujson.Extra(l.newline + indent), Value: hujson.String(name)}
	l.Members = append(l.Members, hujson.ObjectMember{Name: key, Value: parsed})
	if len(l.AfterExtra) == 0 {
		l.AfterExtra = hujson.Extra(l.newline + strings.Repeat(l.step, l.depth-1))
	}
	return nil
}
