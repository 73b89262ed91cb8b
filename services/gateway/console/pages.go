package console

import (
	"embed"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/writ/writ/internal/domain/review"
)

//go:embed templates static
var files embed.FS

// pages holds each file of templates/pages by its name, with the layout and the parts that pages share.
type pages map[string]*template.Template

func parsePages() pages {
	shared := template.Must(template.New("").Funcs(template.FuncMap{
		"text": text, "prose": prose, "say": say, "arguments": arguments, "person": review.PersonOf, "words": words, "sentence": sentence,
		"timeLeft": timeLeft, "when": when, "describe": describe, "tone": tone, "count": count, "plural": plural, "short": short,
		"targets": review.Targets, "outcome": review.OutcomeOf, "left": review.Left, "stoppable": stoppable,
	}).ParseFS(files, "templates/*.html"))
	all := pages{}
	names, _ := fs.Glob(files, "templates/pages/*.html") // The pattern is valid.
	for _, name := range names {
		all[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return all
}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	// The machine's own table of types may be wrong, and browsers are told not to guess.
	name := path.Base(r.PathValue("file"))
	w.Header().Set("Content-Type", map[string]string{
		".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml",
	}[path.Ext(name)])
	content, err := files.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	_, _ = w.Write(content) // The browser has gone.
}
