package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// progress tells standard error how a long job is going, and says nothing about a short one.
type progress struct {
	out    io.Writer
	verb   string
	next   time.Time
	onLine bool
}

func (a *app) progress(verb string) *progress {
	return &progress{out: a.stderr, verb: verb, next: time.Now().Add(time.Second)}
}

// update takes a total of zero as unknown.
func (p *progress) update(done, total int64) {
	now := time.Now()
	if now.Before(p.next) {
		return
	}
	text := fmt.Sprintf("%s %d events", p.verb, done)
	if total > 0 {
		text = fmt.Sprintf("%s %d of %d events (%d%%)", p.verb, done, total, 100*done/total)
	}
	p.onLine = isTerminal(p.out)
	if p.onLine {
		p.next = now.Add(200 * time.Millisecond)
		fmt.Fprint(p.out, "\r", text)
	} else {
		p.next = now.Add(5 * time.Second)
		fmt.Fprintln(p.out, text)
	}
}

func (p *progress) end() {
	if p.onLine {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
	p.onLine = false
}
