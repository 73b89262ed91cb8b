package shellguard

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// word is an argument after expansion, as far as it can be known.
type word struct {
	kind wordKind
	// text is a literal's value, or the start of a computed word.
	text  string
	names []string
	found *found
}

type wordKind int

const (
	literal wordKind = iota
	// matches is the names that a glob stands for.
	matches
	// searched is any of the paths that find gives.
	searched
	// number is one word of digits, perhaps with a sign.
	number
	// computed is one word.
	computed
	// split is any number of computed words.
	split
)

func literals(texts []string) []word {
	words := make([]word, len(texts))
	for i, text := range texts {
		words[i].text = text
	}
	return words
}

// several reports whether the word may be more or fewer than one argument.
func (w word) several() bool {
	return w.kind == split || w.kind == matches || w.kind == searched && w.found.several
}

// mayBeOption reports whether a word that is not literal could begin with a dash.
func (w word) mayBeOption() bool {
	dashed := func(text string) bool { return text == "" || text[0] == '-' }
	return w.kind == split || (w.kind == computed || w.kind == number) && dashed(w.text) || slices.ContainsFunc(w.names, dashed)
}

// field is a word in the making.
type field struct {
	kind wordKind
	// pattern is text with a backslash before each character that quoting has made plain.
	text, pattern strings.Builder
	quoted, glob  bool
}

func (f *field) write(text string, quoted bool) {
	if f.kind != literal {
		f.kind = max(f.kind, computed)
		if !quoted && strings.ContainsAny(text, "*?[") {
			f.kind = split
		}
		return
	}
	f.text.WriteString(text)
	for _, r := range text {
		if strings.ContainsRune(`*?[]\`, r) && quoted {
			f.pattern.WriteByte('\\')
		}
		f.pattern.WriteRune(r)
	}
	f.glob = f.glob || !quoted && (strings.ContainsAny(text, "*?") || strings.Contains(text, "]") && strings.Contains(f.text.String(), "["))
}

// insert adds the result of an expansion.
func (f *field) insert(value word, quoted bool) {
	switch {
	case value.kind == literal && len(value.text)+f.text.Len() > MaxCommandBytes:
		f.kind = split
	case value.kind == literal && (quoted || !strings.ContainsAny(value.text, " \t\n*?[]\\")):
		f.write(value.text, true)
	case value.kind == number && f.kind == literal && f.text.Len() == 0:
		f.kind = number
	case value.kind == number || quoted && value.kind != split:
		f.kind = max(f.kind, computed)
	default:
		f.kind = split
	}
}

// words expands arguments, and judges the commands that are substituted into them.
func (in *inspection) words(written []*syntax.Word, s state) (words []word) {
	for _, w := range written {
		if !in.step() {
			return append(words, word{kind: split})
		}
		braced := &syntax.Word{Parts: slices.Clone(w.Parts)}
		if strings.Count(in.textOf(w), "{") > maxDepth && hasUnquoted(w, "{") {
			in.opaque(w, s)
			words = append(words, word{kind: split})
			continue
		}
		if !syntax.SplitBraces(braced) {
			words = append(words, in.expand(w, s)...)
			continue
		}
		if hasUnquoted(w, `\`) || slices.ContainsFunc(w.Parts, isBareVariable) || letterRange.MatchString(in.textOf(w)) {
			in.opaque(w, s) // In $a{b,c} the braces are part of the variable's name.
		}
		for each, err := range expand.BracesSeq(nil, braced) {
			if err != nil || len(words) > MaxPaths || !in.step() {
				in.unknown("braces expand to more than %d words", MaxPaths)
				break
			}
			words = append(words, in.expand(each, s)...)
		}
	}
	return words
}

// letterRange is a sequence that runs from one case to the other, through characters that the shell then interprets.
var letterRange = regexp.MustCompile(`\{([A-Z]\.\.[a-z]|[a-z]\.\.[A-Z])`)

func isBareVariable(part syntax.WordPart) bool {
	p, ok := part.(*syntax.ParamExp)
	return ok && p.Short
}

func hasUnquoted(w *syntax.Word, text string) bool {
	return slices.ContainsFunc(w.Parts, func(part syntax.WordPart) bool {
		lit, ok := part.(*syntax.Lit)
		return ok && strings.Contains(lit.Value, text)
	})
}

func (in *inspection) expand(w *syntax.Word, s state) []word {
	f := in.field(w, s)
	switch {
	case f.kind != literal && f.glob:
		return []word{{kind: split}}
	case f.glob:
		return []word{in.glob(f.text.String(), f.pattern.String(), s)}
	case f.kind == literal && f.text.Len() == 0 && !f.quoted:
		return nil
	}
	return []word{{kind: f.kind, text: f.text.String()}}
}

// single expands a word where the shell neither splits nor globs, as in an assignment.
func (in *inspection) single(w *syntax.Word, s state) word {
	if w == nil {
		return word{}
	}
	f := in.field(w, s)
	return word{kind: min(f.kind, computed), text: f.text.String()}
}

// tildeInside finds where bash, and =name where zsh, puts a path into a word.
var tildeInside = regexp.MustCompile(`^=\w|^\w+\+?=~|:~`)

func (in *inspection) field(w *syntax.Word, s state) *field {
	f := &field{}
	// Braces leave the start of a word in several pieces.
	start, rest := "", w.Parts
	for len(rest) > 0 {
		lit, ok := rest[0].(*syntax.Lit)
		if !ok {
			break
		}
		start, rest = start+lit.Value, rest[1:]
	}
	switch {
	case in.command.Home != "" && (start == "~" && len(rest) == 0 || strings.HasPrefix(start, "~/")):
		f.write(in.command.Home, true)
		start = start[1:]
	case strings.HasPrefix(start, "~"):
		f.kind = computed
	}
	if start != "" {
		f.unquoted(start)
	}
	in.parts(f, rest, s, false)
	in.steps += 1 + f.text.Len()/bytesPerStep
	if tildeInside.MatchString(start) || hasUnquoted(w, ":~") {
		f.kind = max(f.kind, computed)
		f.text.Reset()
	}
	if zshExpansion.MatchString(in.ownText(w)) {
		f.kind = split
	}
	return f
}

// ownText is a word as it was written, without its single-quoted parts and substitutions.
func (in *inspection) ownText(w *syntax.Word) string {
	var text strings.Builder
	syntax.Walk(w, func(node syntax.Node) bool {
		switch part := node.(type) {
		case *syntax.Lit:
			text.WriteString(part.Value)
		case *syntax.ParamExp:
			text.WriteString(in.textOf(part))
		case *syntax.Word, *syntax.DblQuoted:
			return true
		}
		return false
	})
	return text.String()
}

// zshExpansion finds what zsh expands and bash leaves as text, such as $file:h and $=words.
var zshExpansion = regexp.MustCompile(`\$(\w+(:[a-zA-Z&]|\[)|[=~^+]+[\w{])`)

func (f *field) unquoted(text string) {
	for {
		plain, escaped, found := strings.Cut(text, `\`)
		f.write(plain, false)
		if !found {
			return
		}
		if escaped == "" {
			escaped = `\`
		}
		// The bytes after the first of a longer character are never special.
		if escaped[0] >= 0x80 {
			text = escaped
			continue
		}
		f.write(escaped[:1], true)
		text = escaped[1:]
	}
}

var (
	doubleQuoted = strings.NewReplacer(`\\`, `\`, `\$`, `$`, "\\`", "`", `\"`, `"`)
	dollarQuoted = strings.NewReplacer(`\n`, "\n", `\t`, "\t")
)

func (in *inspection) parts(f *field, parts []syntax.WordPart, s state, quoted bool) {
	for _, part := range parts {
		in.steps += len(in.textOf(part)) / bytesPerStep
		if !in.step() {
			f.kind = split
			return
		}
		switch p := part.(type) {
		case *syntax.Lit:
			if quoted {
				f.write(doubleQuoted.Replace(p.Value), true)
			} else {
				f.unquoted(p.Value)
			}
		case *syntax.SglQuoted:
			f.quoted = true
			value := word{text: p.Value}
			if p.Dollar {
				value.text = dollarQuoted.Replace(p.Value)
			}
			if p.Dollar && strings.Contains(value.text, `\`) {
				value.kind = computed
			}
			if p.Dollar && strings.Contains(p.Value, `\'`) {
				in.opaque(p, s) // sh ends the quotation there.
			}
			f.insert(value, true)
		case *syntax.DblQuoted:
			f.quoted = true
			in.parts(f, p.Parts, s, true)
		case *syntax.ParamExp:
			f.insert(in.parameter(p, s), quoted)
		case *syntax.CmdSubst:
			f.insert(in.substitution(p, s), quoted)
		case *syntax.ArithmExp:
			in.arithmetic(p.X, s)
			f.insert(word{kind: number}, quoted)
		case *syntax.ProcSubst:
			in.list(p.Stmts, []state{s})
			f.write(substitutedFile, true)
		default:
			in.opaque(part, s)
			f.kind = split
		}
	}
}

func (in *inspection) substitution(c *syntax.CmdSubst, s state) word {
	text := in.textOf(c)
	if c.TempFile || c.ReplyVar || c.Backquotes && strings.ContainsAny(text, `\#'"`) {
		in.opaque(c, s)
		return word{kind: computed}
	}
	in.list(c.Stmts, []state{s})
	if (text == "$(pwd)" || text == "`pwd`") && s.dir != "" {
		return word{text: s.dir}
	}
	return word{kind: computed}
}
