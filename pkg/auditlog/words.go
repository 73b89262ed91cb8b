package auditlog

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/writ/writ/proto/writv1"
)

// The limits on a query's search.
const (
	MaxSearchWords = 8
	MaxSearchBytes = 4096
)

// word is one word of a search, folded and split at its wildcards.
type word []string

var (
	searchWord = regexp.MustCompile(`["“„]([^"“”]*)["“”]|([^\s\pZ]+)`)
	plainRun   = regexp.MustCompile(`[a-z0-9_.:@/-]+`)
)

// searchWords splits a search at spaces outside quotation marks.
func searchWords(search string) (words []word) {
	for _, found := range searchWord.FindAllStringSubmatch(fold(search), -1) {
		// People write "#9821", and paste from lists.
		text := found[1] + strings.TrimRight(found[2], ",;")
		if len(found[2]) > 1 && found[2][0] == '#' && '0' <= found[2][1] && found[2][1] <= '9' {
			text = text[1:]
		}
		if text != "" {
			words = append(words, strings.Split(text, "*"))
		}
	}
	return words
}

// CheckSearch refuses a search that is past the limits.
func CheckSearch(search string) error {
	if len(search) > MaxSearchBytes || len(searchWords(search)) > MaxSearchWords {
		return writv1.TooLarge.Errorf("a search may have %d words and %d bytes", MaxSearchWords, MaxSearchBytes)
	}
	return nil
}

// fold gives the spelling under which text is searched. Stored keys depend on it.
func fold(text string) string {
	for i := range len(text) {
		if c := text[i]; c >= utf8.RuneSelf || 'A' <= c && c <= 'Z' {
			return strings.ToLower(norm.NFC.String(text))
		}
	}
	return text
}

// eachWord visits the other spellings by which a search finds a term: in lower case, an address's "@domain" and,
// for "type:value", the type, the value and the last segment of a path.
func (t term) eachWord(visit func(string)) {
	if t.field <= byThread || t.field == byAlert || t.field >= byOutcome {
		return // writ makes these up, in lower case.
	}
	folded := fold(t.value)
	if folded != t.value {
		visit(folded)
	}
	if at := strings.LastIndexByte(folded, '@'); at >= 0 {
		visit(folded[at:])
	}
	if name, value, typed := strings.Cut(folded, ":"); typed {
		visit(folded[:len(name)+1])
		visit(value)
		if slash := strings.LastIndexByte(value, '/'); slash >= 0 {
			visit(value[slash+1:])
		}
	}
}

func (w word) foundIn(e *writv1.Event) (found bool) {
	eachTerm(e, func(t term) {
		found = found || w.matches(t.value)
		t.eachWord(func(text string) { found = found || w.matches(text) })
	})
	return found
}

func (w word) matches(text string) bool {
	if len(w) == 1 {
		return text == w[0]
	}
	text, found := strings.CutPrefix(text, w[0])
	for _, middle := range w[1 : len(w)-1] {
		if found {
			_, text, found = strings.Cut(text, middle)
		}
	}
	return found && strings.HasSuffix(text, w[len(w)-1])
}

// keys lists keys of which an event with the word has at least one. It is nil if the index cannot help.
func (w word) keys() (keys []uint32) {
	if len(w) > 1 {
		if end := w[len(w)-1]; strings.Contains(end, "@") {
			return []uint32{term{byWord, end[strings.LastIndexByte(end, '@'):]}.key()}
		}
		if name, _, typed := strings.Cut(w[0], ":"); typed {
			return []uint32{term{byWord, name + ":"}.key()}
		}
		return nil
	}
	for f := range byWord + 1 {
		keys = append(keys, term{f, w[0]}.key())
	}
	return keys
}

// lower gives a line as needles are spelt, in buffer if it is ASCII and fits.
func lower(line, buffer []byte) []byte {
	buffer = append(buffer[:0], line...)
	var all byte
	for i, c := range buffer {
		all |= c
		buffer[i] = lowerASCII[c]
	}
	if all >= utf8.RuneSelf {
		return []byte(fold(string(line)))
	}
	return buffer
}

var lowerASCII = func() (table [256]byte) {
	for c := range byte(utf8.RuneSelf) {
		table[c] = byte(unicode.ToLower(rune(c)))
	}
	return table
}()

// needle is text that a line with the word has, once it is in lower case.
func (w word) needle() []byte {
	runs := append(plainRun.FindAllString(strings.Join(w, " "), -1), "")
	return []byte(slices.MaxFunc(runs, func(a, b string) int { return len(a) - len(b) }))
}
