package yamldoc

import (
	"encoding"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/proto/writv1"
)

type file struct {
	name   string
	report *Report
}

func (f *file) node(n *yaml.Node) Node {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	return Node{n, f}
}

// Node is a value in a file. The zero Node is absent: it reads as empty and reports nothing. A method that finds
// another type than it wants reports that, and gives an empty result.
type Node struct {
	yaml *yaml.Node
	file *file
}

// Present reports whether the value was written.
func (n Node) Present() bool { return n.yaml != nil }

// Null reports whether the value was written as null or left blank.
func (n Node) Null() bool { return n.is(yaml.ScalarNode) && n.yaml.ShortTag() == "!!null" }

// IsMapping reports whether the value has keys.
func (n Node) IsMapping() bool { return n.is(yaml.MappingNode) }

// IsList reports whether the value has items.
func (n Node) IsList() bool { return n.is(yaml.SequenceNode) }

func (n Node) is(kind yaml.Kind) bool { return n.Present() && n.yaml.Kind == kind }

// Position is where a present value begins.
func (n Node) Position() Position { return Position{n.file.name, n.yaml.Line, n.yaml.Column} }

// Within is the position of a line and column of the value's own text, as nearly as YAML's folding lets it be known.
func (n Node) Within(line, column int) Position {
	at := n.Position()
	switch {
	case n.yaml.Style&yaml.LiteralStyle != 0:
		at.Line, at.Column = at.Line+line, 1
	case n.yaml.Style&yaml.FoldedStyle != 0:
	case n.yaml.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		at.Column += column
	default:
		at.Column += column - 1
	}
	return at
}

// Errorf records an error at the value.
func (n Node) Errorf(format string, args ...any) {
	if n.Present() {
		n.file.report.Errorf(n.Position(), format, args...)
	}
}

// Misleadingf records that the value does not do what it seems to.
func (n Node) Misleadingf(format string, args ...any) {
	if n.Present() && len(n.file.report.Misleading) < MaxErrors {
		n.file.report.Misleading = append(n.file.report.Misleading, Problem{n.Position(), fmt.Sprintf(format, args...)})
	}
}

// Warnf records a warning at the value.
func (n Node) Warnf(format string, args ...any) {
	if n.Present() {
		n.file.report.Warnf(n.Position(), format, args...)
	}
}

// Unknown records that the value names nothing of its sort, with the nearest name that is known.
func Unknown[T ~string](n Node, sort string, name T, known iter.Seq[T]) {
	if n.Present() && !n.file.report.Full() {
		n.Errorf("unknown %s %.80q%s", sort, string(name), Suggest(name, known))
	}
}

func (n Node) expected(what string) {
	switch {
	case !n.Present():
	case n.IsMapping():
		n.Errorf("expected %s, found a mapping (text that holds \": \" or begins with { needs quotes)", what)
	case n.IsList():
		n.Errorf("expected %s, found a list", what)
	case n.Null():
		n.Errorf("expected %s, found nothing", what)
	case n.yaml.Style == 0 && strings.ContainsAny(n.yaml.Value, oddSpaces):
		n.Errorf("expected %s, found %.40q: %s", what, n.yaml.Value, oddSpaceAdvice)
	default:
		n.Errorf("expected %s, found %.40q", what, n.yaml.Value)
	}
}

// Text is a scalar as it was written.
func (n Node) Text() string {
	if !n.is(yaml.ScalarNode) || n.Null() {
		n.expected("text")
		return ""
	}
	return n.yaml.Value
}

// Choice is a text that must be one of a few, or "".
func (n Node) Choice(sort string, choices ...string) string {
	if n.is(yaml.ScalarNode) && slices.Contains(choices, n.yaml.Value) {
		return n.yaml.Value
	}
	if n.Present() {
		n.Errorf("unknown %s %.40q%s", sort, n.yaml.Value, suggestOrList(n.yaml.Value, choices))
	}
	return ""
}

func suggestOrList(wrong string, choices []string) string {
	if suggestion := Suggest(wrong, slices.Values(choices)); suggestion != "" {
		return suggestion
	}
	return "; expected one of " + strings.Join(choices, ", ")
}

// Bool is true or false.
func (n Node) Bool() bool {
	if !n.is(yaml.ScalarNode) || n.yaml.ShortTag() != "!!bool" {
		n.expected("true or false")
		return false
	}
	return strings.EqualFold(n.yaml.Value, "true")
}

// Into reads a text through the target's own parser.
func (n Node) Into(target encoding.TextUnmarshaler) {
	if !n.is(yaml.ScalarNode) {
		n.expected("text")
	} else if err := target.UnmarshalText([]byte(n.yaml.Value)); err != nil {
		n.Errorf("%v", err)
	}
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)

// Quoted reports whether a scalar was written in quotes or as a block, and so can only be text.
func (n Node) Quoted() bool { return n.is(yaml.ScalarNode) && n.yaml.Style != 0 }

// IsNumber reports whether YAML or JSON reads the value as a number.
func (n Node) IsNumber() bool {
	if !n.is(yaml.ScalarNode) {
		return false
	}
	tag := n.yaml.ShortTag()
	return tag == "!!int" || tag == "!!float" || n.yaml.Style == 0 && jsonNumber.MatchString(n.yaml.Value)
}

// Number is a number digit for digit, or "". Only JSON's spellings are taken: YAML versions disagree on the rest.
func (n Node) Number() jsonvalue.Number {
	if !n.IsNumber() || !jsonNumber.MatchString(n.yaml.Value) {
		n.expected("a number such as 12, -3 or 0.5")
		return ""
	}
	if err := writv1.Amount(strings.TrimPrefix(n.yaml.Value, "-")).Validate(); err != nil {
		n.Errorf("a number may have %d digits and an exponent up to %d", writv1.MaxDigits, writv1.MaxExponent)
		return ""
	}
	return jsonvalue.Number(n.yaml.Value)
}

// Items is a list's values.
func (n Node) Items() []Node {
	if !n.IsList() {
		n.expected("a list")
		return nil
	}
	items := make([]Node, len(n.yaml.Content))
	for i, item := range n.yaml.Content {
		items[i] = n.file.node(item)
	}
	return items
}

// SomeItems is Items for a list that would mean something else, or nothing, if it were empty.
func (n Node) SomeItems() []Node {
	if n.IsList() && len(n.yaml.Content) == 0 {
		n.Errorf("this list may not be empty")
	}
	return n.Items()
}

// Texts is the text of each item.
func Texts[T ~string](items []Node) (texts []T) {
	for _, item := range items {
		texts = append(texts, T(item.Text()))
	}
	return texts
}

// Entry is a key of a mapping and its value.
type Entry struct {
	Name       string
	Key, Value Node
}

// Entries is a mapping's keys in order, followed by those that a merge key (<<) adds.
func (n Node) Entries() []Entry {
	if !n.IsMapping() {
		n.expected("a mapping")
		return nil
	}
	entries := make([]Entry, 0, len(n.yaml.Content)/2)
	lines := map[string]int{}
	var merged []Node
	for pair := range slices.Chunk(n.yaml.Content, 2) {
		key, value := n.file.node(pair[0]), n.file.node(pair[1])
		name := key.yaml.Value
		if !key.is(yaml.ScalarNode) {
			key.expected("a key")
			continue
		}
		if line, repeated := lines[name]; repeated {
			key.Errorf("the key %.80q is repeated; it is first on line %d", name, line)
			continue
		}
		lines[name] = key.yaml.Line
		switch {
		case name != "<<" || key.yaml.Style != 0:
			entries = append(entries, Entry{name, key, value})
		case value.IsList():
			merged = value.Items()
		default:
			merged = []Node{value}
		}
	}
	for _, source := range merged {
		for _, entry := range source.Entries() {
			if _, overridden := lines[entry.Name]; !overridden {
				lines[entry.Name] = entry.Key.yaml.Line
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

// Fields is a mapping whose keys are fixed.
type Fields struct {
	of      Node
	entries []Entry
}

// Fields reads a mapping and refuses every key but the known ones.
func (n Node) Fields(known ...string) Fields {
	entries := n.Entries()
	for _, entry := range entries {
		if !slices.Contains(known, entry.Name) {
			entry.Key.Errorf("unknown key %.80q%s", entry.Name, suggestOrList(entry.Name, known))
		}
	}
	return Fields{n, entries}
}

// proseKeys hold text for people, which may be left blank.
var proseKeys = []string{"description", "hint", "warning", "legal_basis"}

// Get is a key's value, which may be absent.
func (f Fields) Get(key string) Node {
	for _, entry := range f.entries {
		if entry.Name == key && (!entry.Value.Null() || !slices.Contains(proseKeys, key)) {
			return entry.Value
		}
	}
	return Node{}
}

// Need is Get for a key that must be there.
func (f Fields) Need(key string) Node {
	value := f.Get(key)
	if !value.Present() && f.of.IsMapping() {
		f.of.Errorf("the key %q is missing", key)
	}
	return value
}

// JSON is the value in the form that package jsonvalue uses.
func (n Node) JSON() any {
	switch {
	case !n.Present() || n.Null():
		return nil
	case n.IsMapping():
		object := jsonvalue.Object{}
		for _, entry := range n.Entries() {
			object[entry.Name] = entry.Value.JSON()
		}
		return object
	case n.IsList():
		list := make([]any, len(n.yaml.Content))
		for i, item := range n.Items() {
			list[i] = item.JSON()
		}
		return list
	case n.IsNumber():
		if number := n.Number(); number != "" {
			return number
		}
		return jsonvalue.Number("0")
	case n.yaml.ShortTag() == "!!bool":
		return n.Bool()
	}
	return n.yaml.Value
}
