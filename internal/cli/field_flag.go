package cli

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// fieldFlag is the flag for one field of a request.
type fieldFlag struct {
	api.Field
	name  string
	given []string
}

// takenFlags are the names that every generated command has for itself.
var takenFlags = []string{"data", "server", "token", "scope", "tls-ca", "tls-cert", "tls-key", "json", "body", "shell", "help"}

func newFieldFlag(field api.Field) *fieldFlag {
	name := strings.ReplaceAll(field.Name, "_", "-")
	if slices.Contains(takenFlags, name) {
		name = "request-" + name
	}
	return &fieldFlag{Field: field, name: name}
}

func is[T any](f *fieldFlag) bool { return f.Field.Type == reflect.TypeFor[T]() }

func (f *fieldFlag) secret() bool { return is[writv1.Token](f) }

func (f *fieldFlag) person() bool {
	return is[writv1.JSON](f) && (f.Name == "user" || f.Name == "actor" || f.Name == "approver")
}

func (f *fieldFlag) list() bool { return f.Field.Type.Kind() == reflect.Slice && !is[writv1.JSON](f) }

func (f *fieldFlag) repeats() bool { return f.list() || is[writv1.Budgets](f) }

// structured reports whether the flag takes JSON.
func (f *fieldFlag) structured() bool {
	t := f.Field.Type
	return t.Kind() == reflect.Slice || t.Kind() == reflect.Map || (t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct)
}

// readsFiles is false for plain text, which may be a user's and begin with "@".
func (f *fieldFlag) readsFiles() bool { return f.structured() || f.secret() }

func (f *fieldFlag) String() string { return "" }

func (f *fieldFlag) Set(text string) error {
	if len(f.given) > 0 && !f.repeats() && !f.secret() { // The error would show the value.
		return errors.New("it was given twice")
	}
	f.given = append(f.given, text)
	return nil
}

// Type is what help shows after the flag's name.
func (f *fieldFlag) Type() string {
	switch {
	case f.secret():
		return "token"
	case f.person():
		return "id|JSON"
	case is[[]*writv1.Grant](f):
		return "grant"
	case is[writv1.Budgets](f):
		return "name=amount"
	case f.list():
		return "list"
	case f.structured():
		return "JSON"
	case is[bool](f):
		return "bool"
	}
	return writv1.TypeName(f.Field.Type)
}

func (f *fieldFlag) usage() string {
	usage := strings.ReplaceAll(f.Doc, "`", "")
	if f.Required {
		usage += " Required."
	}
	switch t := f.Field.Type; {
	case f.secret():
		usage += " Also @FILE or -."
	case is[[]*writv1.Grant](f):
		usage += "\nEach is '" + grantSyntax + "'. Repeat the flag, or give JSON, @FILE or -."
	case f.repeats():
		usage += " Repeat the flag for more."
	case is[writv1.Time](f):
		usage += " RFC 3339, or a duration ago."
	case f.structured() && t.Kind() == reflect.Pointer:
		var names []string
		for _, inner := range api.Fields(t.Elem()) {
			names = append(names, inner.Name)
		}
		usage += "\nIts fields: " + strings.Join(names, ", ") + "."
	case f.structured():
		usage += " Also @FILE or -."
	}
	return usage
}

// json gives the field's JSON form.
func (f *fieldFlag) json(expand func(string) (string, error)) (jsontext.Value, error) {
	if len(f.given) > 1 && !f.repeats() {
		return nil, errors.New("it was given twice")
	}
	var parts []string
	for _, text := range f.given {
		if strings.TrimSpace(text) == "" {
			// An unset shell variable would otherwise drop a filter, or inherit what was meant to be narrowed.
			return nil, errors.New("it is empty")
		}
		var err error
		if f.readsFiles() {
			if text, err = expand(text); err != nil {
				return nil, err
			}
		}
		part, err := f.part(text)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	value := jsontext.Value(strings.Join(parts, ","))
	if f.list() {
		value = slices.Concat([]byte("["), value, []byte("]"))
	} else if f.repeats() {
		value = slices.Concat([]byte("{"), value, []byte("}"))
	}
	if err := value.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)); err != nil {
		return nil, fmt.Errorf("it is not valid JSON: %w", jsonProblem(err))
	}
	return value, nil
}

// part is the JSON for one use of the flag. For a flag that repeats, it lacks the outer brackets.
func (f *fieldFlag) part(text string) (string, error) {
	trimmed := strings.TrimSpace(text)
	first, last := trimmed[0], trimmed[len(trimmed)-1]
	switch kind := writv1.TypeName(f.Field.Type); {
	case f.list() && first == '[' && last == ']', is[writv1.Budgets](f) && first == '{' && last == '}':
		return trimmed[1 : len(trimmed)-1], nil
	case f.structured() && (first == '{' || first == '['):
		return trimmed, nil
	case f.person():
		return encodeText(map[string]string{"id": text})
	case is[[]*writv1.Grant](f):
		grant, err := parseGrant(text)
		if err != nil {
			return "", err
		}
		return encodeText(grant)
	case is[writv1.Budgets](f):
		name, amount, _ := strings.Cut(trimmed, "=")
		if writv1.Amount(amount).Validate() != nil {
			return "", fmt.Errorf("%q is not like usd=50", text)
		}
		quoted, err := encodeText(name)
		return quoted + ":" + amount, err
	case kind == "list of string":
		items := []string{text}
		if !is[[]string](f) && !is[[]writv1.Pattern](f) && !is[[]writv1.Resource](f) { // Those may hold commas.
			items = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
		}
		list, err := encodeText(items)
		return strings.TrimSuffix(strings.TrimPrefix(list, "["), "]"), err
	case f.structured():
		return "", errors.New(`it must be JSON such as '{"name": "value"}', @FILE or -`)
	case kind == "integer":
		n, err := strconv.ParseInt(trimmed, 10, 64)
		if err != nil {
			return "", fmt.Errorf("%q is not a whole number", text)
		}
		return strconv.FormatInt(n, 10), nil
	case kind == "boolean", kind == "number":
		return trimmed, nil
	case kind == "time":
		var when moment
		if err := when.Set(trimmed); err != nil {
			return "", err
		}
		return encodeText(when.at)
	}
	return encodeText(text)
}

func encodeText[T any](value T) (string, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return "", errors.New("it is not UTF-8")
	}
	return string(text), nil
}

// shortForms is how a person would give a value: one text for each use of the flag.
func (f *fieldFlag) shortForms(value jsontext.Value) []string {
	var (
		text   string
		list   []string
		object map[string]string
		grants []*writv1.Grant
	)
	switch {
	case json.Unmarshal(value, &text) == nil:
		return []string{text}
	case json.Unmarshal(value, &list) == nil:
		return list
	case f.person() && json.Unmarshal(value, &object) == nil && len(object) == 1:
		return []string{object["id"]}
	case is[[]*writv1.Grant](f) && json.Unmarshal(value, &grants) == nil:
		list = nil
		for _, grant := range grants {
			list = append(list, formatGrant(grant))
		}
		return list
	}
	return []string{string(value)}
}
