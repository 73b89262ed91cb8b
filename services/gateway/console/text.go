package console

import (
	"bytes"
	"fmt"
	"html/template"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/proto/writv1"
)

// text is how a user's or an agent's text reaches a page. Each hidden character is shown as its escape, in a mark
// that typed text cannot imitate, and the text's direction cannot reorder what is around it.
func text(value any) template.HTML { return marked(fmt.Sprint(value), "<mark>\\n</mark>") }

// marked is text with a choice of the HTML for a line feed.
func marked(s, lineFeed string) template.HTML {
	var out strings.Builder
	out.WriteString("<bdi>")
	for s != "" {
		plain := indexOrEnd(s, visible.Hidden)
		out.WriteString(inOrder(visible.Line(s[:plain])))
		s = s[plain:]
		if run := indexOrEnd(s, func(r rune) bool { return r == '\n' || !visible.Hidden(r) }); run > 0 {
			out.WriteString("<mark>" + visible.Line(s[:run]) + "</mark>")
			s = s[run:]
		}
		// Only the last of several breaks the line, so that blank lines cannot push the rest out of sight.
		if feeds := indexOrEnd(s, func(r rune) bool { return r != '\n' }); feeds > 0 {
			if feeds > 1 {
				out.WriteString("<mark>" + visible.Line(s[:feeds-1]) + "</mark>")
			}
			out.WriteString(lineFeed)
			s = s[feeds:]
		}
	}
	return template.HTML(out.String() + "</bdi>")
}

// inOrder escapes s, and isolates each right-to-left phrase in it.
func inOrder(s string) string {
	var out strings.Builder
	for s != "" {
		before, phrase, after := visible.CutPhrase(s)
		if out.WriteString(template.HTMLEscapeString(before)); phrase != "" {
			out.WriteString("<bdi>" + template.HTMLEscapeString(phrase) + "</bdi>")
		}
		s = after
	}
	return out.String()
}

func indexOrEnd(s string, match func(rune) bool) int {
	if i := strings.IndexFunc(s, match); i >= 0 {
		return i
	}
	return len(s)
}

// argument is one member of a call's arguments.
type argument struct {
	Name, Kind string
	Value      template.HTML
	// Mixed is set if a word mixes alphabets whose letters look alike.
	Mixed bool
	// Phrased is set if a reader who starts at the right would meet the value's parts in the wrong order.
	Phrased bool
}

var kindNames = map[jsontext.Kind]string{'"': "text", '0': "number", 't': "boolean", 'f': "boolean", 'n': "null", '[': "list", '{': "object"}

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
		shown, lineFeed := "", "<mark>\\n</mark>\n"
		if value.Kind() != '"' {
			shown, lineFeed = visible.Layout(value), "\n"
		} else if err := json.Unmarshal(value, &shown); err != nil {
			return nil, err
		}
		a.Kind, a.Value, a.Mixed = kindNames[value.Kind()], marked(shown, lineFeed), mixesAlphabets(a.Name) || mixesAlphabets(shown)
		a.Phrased = inPhrases(shown)
		all = append(all, a)
	}
	return all, nil
}

// maxArgumentRows is where a row each would only slow the page. Past it the arguments are one block, still in full.
const maxArgumentRows = 1000

func whole(params writv1.JSON) []argument {
	shown := visible.Layout(params)
	return []argument{{Name: "(all)", Kind: "JSON", Value: marked(shown, "\n"), Mixed: mixesAlphabets(shown), Phrased: inPhrases(shown)}}
}

// inPhrases reports whether s has a right-to-left phrase, and words or numbers outside it.
func inPhrases(s string) bool {
	before, phrase, after := visible.CutPhrase(s)
	return phrase != "" && strings.ContainsFunc(before+after, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) })
}

func mixesAlphabets(s string) bool {
	var latin, other bool
	for _, r := range s {
		if !unicode.IsLetter(r) {
			latin, other = false, false
		}
		latin, other = latin || unicode.Is(unicode.Latin, r), other || (r > unicode.MaxLatin1 && unicode.In(r, unicode.Cyrillic, unicode.Greek))
		if latin && other {
			return true
		}
	}
	return false
}

// person shows an id and a name. Other attributes are the policy's business, and may be private.
func person(attributes writv1.JSON) template.HTML {
	var p struct {
		ID   string `json:"id"`
		Name any    `json:"name"`
	}
	_ = json.Unmarshal(attributes, &p) // The issuer has checked that it is an object with an id.
	if name, _ := p.Name.(string); name != "" {
		return text(p.ID) + " (" + text(name) + ")"
	}
	return text(p.ID)
}

// words turns a code such as action_denied into words.
func words(code any) string { return strings.ReplaceAll(fmt.Sprint(code), "_", " ") }

// sentence turns one of writ's own messages into a sentence.
func sentence(message string) string {
	if message == "" || message[0] < 'a' || message[0] > 'z' {
		return message
	}
	return strings.ToUpper(message[:1]) + strings.TrimSuffix(message[1:], ".") + "."
}

// timeLeft is coarse, so that a live page does not change every second. The page's script counts the seconds.
func timeLeft(until writv1.Time) string {
	left := writv1.Duration(until - writv1.Now())
	if left < writv1.Minute {
		return "under a minute"
	}
	return (left - left%writv1.Minute).String()
}

var english = message.NewPrinter(language.English)

func count(n int64) string { return english.Sprintf("%d", n) }
