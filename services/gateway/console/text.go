package console

import (
	"fmt"
	"html/template"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/writ/writ/internal/domain/review"
	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/proto/writv1"
)

func plain(value any) string { return fmt.Sprint(value) }

// text is how a user's or an agent's text reaches a page. Each hidden character is shown as its escape, in a mark
// that typed text cannot imitate, and the text's direction cannot reorder what is around it.
func text(value any) template.HTML { return lines(plain(value), `<mark>\n</mark>`, sentenceLine) }

// prose is text whose lines stay lines.
func prose(value string) template.HTML {
	return lines(strings.ReplaceAll(value, "\r\n", "\n"), "\n", sentenceLine)
}

// say draws one of writ's own sentences, with its values set off.
func say(s review.Sentence) template.HTML {
	var out strings.Builder
	for _, part := range s {
		if part.Value {
			out.WriteString("<b>" + string(text(part.Text)) + "</b>")
		} else {
			out.WriteString(template.HTMLEscapeString(part.Text))
		}
	}
	return template.HTML(out.String())
}

// lines draws each line of s, with the given HTML for a line feed.
func lines(s, lineFeed string, draw func(*strings.Builder, string)) template.HTML {
	if !utf8.ValidString(s) {
		s = string([]rune(s))
	}
	var out strings.Builder
	out.WriteString(`<bdi dir="ltr">`)
	for {
		line, rest, broken := strings.Cut(s, "\n")
		draw(&out, line)
		if !broken {
			return template.HTML(out.String() + "</bdi>")
		}
		// Only the last of several breaks the line, so that blank lines cannot push the rest out of sight.
		s = strings.TrimLeft(rest, "\n")
		if blank := len(rest) - len(s); blank > 0 {
			out.WriteString("<mark>" + strings.Repeat(`\n`, blank) + "</mark>")
		}
		out.WriteString(lineFeed)
	}
}

// sentenceLine draws a line that is written from the right as its readers expect, and any other as a fieldLine.
func sentenceLine(out *strings.Builder, line string) {
	parts := visible.SplitSentence(line)
	if parts == nil {
		fieldLine(out, line)
		return
	}
	out.WriteString(`<bdi dir="rtl">`)
	for i, part := range parts {
		if i%2 == 0 {
			marked(out, part, escaped)
			continue
		}
		out.WriteString(`<bdi dir="ltr">`)
		fieldLine(out, part)
		out.WriteString("</bdi>")
	}
	out.WriteString("</bdi>")
}

// fieldLine keeps a line's parts in the order sent, from the left. Each right-to-left phrase keeps its own direction.
func fieldLine(out *strings.Builder, line string) {
	marked(out, line, func(out *strings.Builder, s string) {
		for s != "" {
			before, phrase, after := visible.CutPhrase(s)
			escaped(out, before)
			if phrase != "" {
				out.WriteString("<bdi>" + template.HTMLEscapeString(phrase) + "</bdi>")
			}
			s = after
		}
	})
}

func marked(out *strings.Builder, s string, draw func(*strings.Builder, string)) {
	for s != "" {
		shown, hidden, rest := visible.Cut(s)
		draw(out, shown)
		if hidden != "" {
			out.WriteString("<mark>" + visible.Line(hidden) + "</mark>")
		}
		s = rest
	}
}

func escaped(out *strings.Builder, s string) { out.WriteString(template.HTMLEscapeString(s)) }

// short cuts text for a list. The page that the list leads to has all of it.
func short(most int, value any) string {
	whole := plain(value)
	if cut := fmt.Sprintf("%.*s", most, whole); cut != whole {
		return cut + "…"
	}
	return whole
}

// words turns a code such as action_denied into words.
func words(code any) string { return strings.ReplaceAll(plain(code), "_", " ") }

// sentence turns one of writ's own messages into a sentence.
func sentence(message string) string {
	if sentenceCase(message) == message {
		return message
	}
	return strings.TrimSuffix(sentenceCase(message), ".") + "."
}

func sentenceCase(s string) string {
	if s == "" || s[0] < 'a' || s[0] > 'z' {
		return s
	}
	return strings.ToUpper(s[:1]) + s[1:]
}

// when leaves out the present year.
func when(t writv1.Time) string {
	if t.Std().Year() != writv1.Now().Std().Year() {
		return t.Std().Format("Jan 2 2006, 15:04:05")
	}
	return t.Std().Format("Jan 2, 15:04:05")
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

// atLeast is a count that may have stopped early.
func atLeast(n int, more bool) string {
	if more {
		return count(int64(n)) + "+"
	}
	return count(int64(n))
}

// plural gives "1 call" or "2 calls".
func plural(n any, noun string) string {
	if plain(n) == "1" {
		return "1 " + noun
	}
	return english.Sprintf("%v %ss", n, noun)
}
