package named

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/writ/writ/internal/domain/resource"
)

// addresses finds mail addresses, also in lists and after a display name. One inside a URL or a path is part of that.
func addresses(request string) (found []string) {
	for w := range words(request) {
		if !strings.Contains(w.text, "@") || strings.Contains(w.text, "/") {
			continue
		}
		for part := range strings.FieldsFuncSeq(w.text, func(r rune) bool { return strings.ContainsRune("<>,;:", r) }) {
			found = append(found, bare(part))
		}
	}
	return found
}

var (
	// withScheme allows a label or a Markdown link's text in front, but not another URL.
	withScheme = regexp.MustCompile(`^(?:[^/]*[(<:])?((?i:https?)://.*)`)
	// withoutScheme wants a last label in one case, since "done.It" is two sentences.
	withoutScheme = regexp.MustCompile(`^(?:[^./:@]+\.)+([a-z]{2,}|[A-Z]{2,})(?::[0-9]+)?(?:/|$)`)
	// fileEndings are also top-level domains, so anyone can register readme.md.
	fileEndings = strings.Fields("ac ai am cab cc in java md mk ml mm mo mov one pl pm ps pub py rs run sc sh so tf zip")
)

// urls finds web addresses. A URL inside another, as in a redirect's query, is part of that one.
func urls(request string) (found []string) {
	for w := range words(request) {
		if !strings.ContainsAny(w.text, "./") {
			continue
		}
		if match := withScheme.FindStringSubmatch(w.text); match != nil {
			found = append(found, match[1])
			continue
		}
		match := withoutScheme.FindStringSubmatch(w.text)
		if match != nil && (strings.HasPrefix(w.text, "www.") || !slices.Contains(fileEndings, strings.ToLower(match[1]))) {
			found = append(found, "https://"+w.text)
		}
	}
	return found
}

// paths finds absolute paths and, if they can be resolved, relative ones that have a folder or a file's ending.
func paths(request string, relative bool) (found []string) {
	isPath := func(text string) bool {
		if strings.HasPrefix(text, "/") || resource.IsWindowsPath(text, "") {
			return strings.Trim(text, "/") != ""
		}
		return relative && !strings.ContainsAny(text, ":@") && (strings.Contains(text, "/") || len(path.Ext(text)) > 1)
	}
	quoted := slices.DeleteFunc(phrases(request), func(p phrase) bool { return !isPath(p.text) })
	for _, p := range quoted {
		found = append(found, p.text)
	}
	for w := range words(request) {
		for len(quoted) > 0 && quoted[0].end <= w.start {
			quoted = quoted[1:]
		}
		partOfQuoted := len(quoted) > 0 && quoted[0].start < w.start+len(w.raw)
		// The dots of a last ".." are no full stop.
		if !partOfQuoted && isPath(w.text) && !strings.Contains(w.raw, "/..") && !strings.Contains(w.raw, `\..`) {
			found = append(found, w.text)
		}
	}
	return found
}

// labels finds ids and text: quoted phrases, words that hold a digit, #channels and @handles, and names.
func labels(request string) (found []string) {
	for _, p := range phrases(request) {
		found = append(found, p.text)
	}
	for w := range words(request) {
		switch {
		case strings.HasPrefix(w.text, "#"), strings.HasPrefix(w.text, "@"):
			if plain := w.text[1:]; strings.ContainsFunc(plain, inWord) {
				found = append(found, w.text, plain)
			}
		case strings.ContainsFunc(w.text, unicode.IsDigit):
			found = append(found, w.text)
		}
	}
	return append(found, names(request)...)
}

// names finds runs of capitalised words. A sentence's first word has a capital anyway, so "Tell Kim Lee" also names Kim Lee.
func names(request string) (found []string) {
	var run []string
	var before word
	opensSentence := false
	endRun := func() {
		if len(run) > 0 {
			found = append(found, strings.Join(run, " "))
		}
		if len(run) > 1 && opensSentence {
			found = append(found, strings.Join(run[1:], " "))
		}
		run = run[:0]
	}
	for w := range words(request) {
		joined := w.gap == " " && strings.HasSuffix(before.raw, before.text) && strings.HasPrefix(w.raw, w.text)
		if !joined || !capitalised(w.text) {
			endRun()
		}
		if capitalised(w.text) {
			if len(run) == 0 {
				opensSentence = before.text == "" || strings.Contains(w.gap, "\n") || endsSentence(before)
			}
			run = append(run, w.text)
		}
		before = w
	}
	endRun()
	return found
}

func capitalised(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	pronoun := text == "I" || strings.HasPrefix(text, "I'") || strings.HasPrefix(text, "I’")
	return unicode.IsUpper(first) && !pronoun && !strings.ContainsFunc(text, unicode.IsDigit)
}

func endsSentence(w word) bool {
	last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(w.raw, closers))
	return strings.ContainsRune(".!?:", last)
}
