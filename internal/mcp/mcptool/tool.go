// Package mcptool reads what an MCP server says of a tool: the digest that pins it, and what its name suggests.
package mcptool

import (
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
)

// Tool is a tool as its server describes it.
type Tool struct {
	Name string
	// Text is its entry in the list, and Fields the same, parsed.
	Text   jsontext.Value
	Fields jsonvalue.Object
	// Pin covers all that a model or a person is told about the tool.
	Pin policy.Pin
	// Unusable says why the proxy cannot offer it.
	Unusable string
}

// Read reads one entry of a list.
func Read(text jsontext.Value) *Tool {
	fields, err := jsonvalue.ParseObject(text)
	if err != nil {
		var named struct {
			Name string `json:"name"`
		}
		_ = json.Unmarshal(text, &named, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) // The name is only for the report.
		return &Tool{Name: named.Name, Unusable: "its entry cannot be read: " + err.Error()}
	}
	t := &Tool{Text: text, Fields: fields}
	t.Name, _ = fields["name"].(string)
	t.Pin = policy.Pin("v1:" + jsonvalue.Digest("writ.pin.v1",
		t.Name, fields["title"], fields["description"], fields["inputSchema"], fields["outputSchema"], fields["annotations"]))
	if execution, _ := fields["execution"].(jsonvalue.Object); execution["taskSupport"] == "required" {
		t.Unusable = "it runs only as an MCP task, which the proxy does not pass on"
	}
	return t
}

// Words splits a name such as read_file, get-sum or sourcePath, in lower case.
func Words(name string) []string {
	var spaced strings.Builder
	for before, rest := ' ', []rune(name); len(rest) > 0; before, rest = rest[0], rest[1:] {
		if unicode.IsUpper(rest[0]) && unicode.IsLower(before) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(rest[0]))
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// HasWord reports whether one of a name's words is among those given.
func HasWord(name string, words []string) bool {
	return slices.ContainsFunc(Words(name), func(word string) bool { return slices.Contains(words, word) })
}

var (
	readingWords  = strings.Fields("read get list search find show describe stat view tree status log diff echo count")
	changingWords = strings.Fields(`write edit create delete remove move rename copy set put post send update insert add run
		exec execute eval query sql shell command drop clear reset apply replace upload install kill push merge commit pay
		trigger toggle mark or and env environment secret secrets token password credentials`)
)

// ReadOnly reports whether the tool plainly only reads. Its name must say so, and nothing in its name or its
// annotations otherwise: the server's own hint is not enough.
func (t *Tool) ReadOnly() bool {
	hints, _ := t.Fields["annotations"].(jsonvalue.Object)
	words := Words(t.Name)
	if hints["readOnlyHint"] == false || hints["destructiveHint"] == true && hints["readOnlyHint"] != true || HasWord(t.Name, changingWords) {
		return false
	}
	if hints["readOnlyHint"] == true {
		return HasWord(t.Name, readingWords)
	}
	// Without a hint the verb must lead: archive_list is no listing.
	return len(words) > 0 && slices.Contains(readingWords, words[0]) && words[0] != "log"
}
