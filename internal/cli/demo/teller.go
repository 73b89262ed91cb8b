package demo

import (
	"fmt"
	"io"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/proto/writv1"
)

// teller prints the story. Once err is set it prints no more, since what follows would describe what did not happen.
type teller struct {
	out      io.Writer
	json     bool
	chapters int
	err      error
}

// step is one request and writ's answer.
type step struct {
	Who    string `json:"who"`
	Asked  string `json:"asked"`
	Answer string `json:"answer"`
	Reason string `json:"reason,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// line is one line of the JSON form.
type line struct {
	Chapter string        `json:"chapter,omitempty"`
	Say     string        `json:"say,omitempty"`
	Step    *step         `json:"step,omitempty"`
	Event   *writv1.Event `json:"event,omitempty"`
}

func (t *teller) print(l line, text ...string) {
	if t.json {
		text = []string{jsonvalue.Encode(l).String()}
	}
	for _, row := range text {
		if t.err == nil {
			_, t.err = fmt.Fprintln(t.out, visible.Line(strings.TrimRight(row, " ")))
		}
	}
}

func (t *teller) chapter(title string) {
	t.chapters++
	t.print(line{Chapter: title}, "", fmt.Sprintf("%2d. %s", t.chapters, title))
}

// aside is said outside any chapter.
func (t *teller) aside(text ...string) {
	t.print(line{Say: strings.TrimSpace(strings.Join(text, " "))}, text...)
}

func (t *teller) say(text string) { t.print(line{Say: text}, "    "+text) }

func (t *teller) step(s step) {
	answer := strings.ToUpper(s.Answer)
	if s.Reason != "" {
		answer += " (" + s.Reason + ")"
	}
	t.print(line{Step: &s}, fmt.Sprintf("    %-10s  %s", s.Who, s.Asked), fmt.Sprintf("    %10s  %s  %s", "->", answer, s.Detail))
}

func (t *teller) event(e *writv1.Event) {
	t.print(line{Event: e}, fmt.Sprintf("    %-18s  %s", e.Kind, summary(e)))
}
