package draft

import (
	"bytes"
	"embed"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	textual "text/template"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/proto/writv1"
)

//go:embed *.yaml.tmpl
var texts embed.FS

var forms = sync.OnceValue(func() *textual.Template {
	functions := textual.FuncMap{"yaml": flow, "comment": comment, "object": object, "condition": condition}
	return textual.Must(textual.New("").Funcs(functions).ParseFS(texts, "*.tmpl"))
})

func (s *sheet) write(file string) string {
	var text bytes.Buffer
	if err := forms().ExecuteTemplate(&text, file+".tmpl", s); err != nil {
		panic(err)
	}
	return text.String()
}

// condition quotes CEL, which is full of double quotes.
func condition(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

var (
	plainText = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]*$`)
	keywords  = strings.Fields("true false null yes no on off y n")
)

// flow writes a value as YAML on one line.
func flow(v any) string {
	var parts []string
	switch v := v.(type) {
	case jsonvalue.Object:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, flow(key)+": "+flow(v[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case []any:
		return list(v)
	case []string:
		return list(v)
	case []writv1.Action:
		return list(v)
	case []writv1.Mark:
		return list(v)
	case writv1.Mark:
		return flow(string(v))
	case writv1.AgentName:
		return flow(string(v))
	case writv1.Action:
		return flow(string(v))
	case string:
		if plainText.MatchString(v) && !slices.Contains(keywords, strings.ToLower(v)) {
			return v
		}
		return strconv.Quote(v) // YAML has every escape that Go writes for valid UTF-8.
	}
	return string(jsonvalue.Encode(v))
}

func list[T any](items []T) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = flow(item)
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// comment is the start of a text, on one line.
func comment(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	if short := fmt.Sprintf("%.110s", text); short != text {
		text = short + "..."
	}
	return strings.Map(func(r rune) rune {
		if visible.Hidden(r) || !strconv.IsPrint(r) {
			return '?'
		}
		return r
	}, text)
}
