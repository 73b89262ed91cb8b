package console

import (
	"bytes"
	"cmp"
	"html/template"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/proto/writv1"
)

// argument is one member of a call's arguments.
type argument struct {
	Name, Kind string
	// shown is a string's text, or else JSON.
	shown string
}

var kindNames = map[jsontext.Kind]string{'"': "text", '0': "number", 't': "boolean", 'f': "boolean", 'n': "null", '[': "list", '{': "object"}

// maxArgumentRows is where a row each would only slow the page. Past it the arguments are one block, still in full.
const maxArgumentRows = 1000

// arguments gives every member in full, in its order, with numbers as they were written.
func arguments(params writv1.JSON) (all []argument, err error) {
	if len(params) == 0 {
		return nil, nil
	}
	if !bytes.HasPrefix(bytes.TrimSpace(params), []byte("{")) { // The log may keep only the start of long arguments.
		return whole(params), nil
	}
	decoder := jsontext.NewDecoder(bytes.NewReader(params))
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	for decoder.PeekKind() != '}' {
		if len(all) == maxArgumentRows {
			return whole(params), nil
		}
		name, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		a := argument{Name: name.String()}
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		a.Kind = kindNames[value.Kind()]
		if value.Kind() != '"' {
			a.shown = visible.Layout(value)
		} else if err := json.Unmarshal(value, &a.shown); err != nil {
			return nil, err
		}
		all = append(all, a)
	}
	return all, nil
}

func whole(params writv1.JSON) []argument {
	return []argument{{Name: "(all)", Kind: "JSON", shown: visible.Layout(params)}}
}

// Value is the argument in full.
func (a argument) Value() template.HTML {
	if a.Kind == "text" {
		return lines(a.shown, "<mark>\\n</mark>\n", sentenceLine)
	}
	return lines(a.shown, "\n", fieldLine)
}

// Brief is the argument on one line.
func (a argument) Brief() template.HTML { return text(a.shown) }

// Mixed reports whether a word mixes alphabets whose letters look alike.
func (a argument) Mixed() bool {
	return visible.MixesAlphabets(a.Name) || visible.MixesAlphabets(a.shown)
}

// StartsAt tells a reader where to begin, if the argument has both right-to-left words and others or numbers.
func (a argument) StartsAt() string {
	for line := range strings.Lines(a.shown) {
		before, phrase, after := visible.CutPhrase(line)
		switch parts := visible.SplitSentence(line); {
		case phrase == "":
		case a.Kind == "text" && parts != nil:
			if len(parts) > 3 { // Two numbers, which a reader from the left would meet in the wrong order.
				return "right"
			}
		case strings.ContainsFunc(before+after, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }):
			return "left"
		}
	}
	return ""
}

const (
	previewed      = 4
	previewedRunes = 48
)

// preview picks the arguments that tell calls apart in a list: numbers first, and none that only repeats a target.
func preview(params writv1.JSON, resources []writv1.Resource) []argument {
	all, _ := arguments(params) // The approval's page reports what does not parse.
	all = slices.DeleteFunc(all, func(a argument) bool {
		return slices.ContainsFunc(resources[:min(len(resources), previewed)], func(r writv1.Resource) bool {
			_, value, _ := strings.Cut(string(r), ":")
			return value == a.shown
		})
	})
	rank := map[string]int{"number": -2, "text": -1}
	slices.SortStableFunc(all, func(a, b argument) int { return cmp.Compare(rank[a.Kind], rank[b.Kind]) })
	var brief []argument
	for _, a := range all[:min(len(all), previewed)] {
		shown := strings.Join(strings.Fields(short(4*previewedRunes, a.shown)), " ")
		brief = append(brief, argument{short(previewedRunes, a.Name), a.Kind, short(previewedRunes, shown)})
	}
	return brief
}

// sameArguments ignores the order of keys.
func sameArguments(a, b writv1.JSON) bool {
	first, firstErr := jsonvalue.ParseObject(a)
	second, secondErr := jsonvalue.ParseObject(b)
	return bytes.Equal(a, b) || firstErr == nil && secondErr == nil && jsonvalue.Digest(first) == jsonvalue.Digest(second)
}
