package named

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	openers = "\"'`“‘„«([{<¿¡"
	closers = "\"'`”’“»)]}>"
	stops   = ".,;:!?…"
	// wideMarks part words in scripts that are written without spaces.
	wideMarks = "、。，；：！？（）「」『』【】"

	// maxPhrase bounds a quoted phrase, in bytes.
	maxPhrase = 256
)

// word is what stands between spaces.
type word struct {
	// raw has the punctuation around the word, and text does not.
	raw, text string
	// start is where raw begins in the request, and gap is what stands between it and the word before.
	start int
	gap   string
}

func partsWords(r rune) bool {
	return unicode.IsSpace(r) || r >= utf8.RuneSelf && strings.ContainsRune(wideMarks, r)
}

func words(request string) iter.Seq[word] {
	return func(yield func(word) bool) {
		for end := 0; ; {
			skip := strings.IndexFunc(request[end:], func(r rune) bool { return !partsWords(r) })
			if skip < 0 {
				return
			}
			w := word{start: end + skip, gap: request[end : end+skip]}
			w.raw = request[w.start:]
			if length := strings.IndexFunc(w.raw, partsWords); length >= 0 {
				w.raw = w.raw[:length]
			}
			w.text, end = bare(w.raw), w.start+len(w.raw)
			if !yield(w) {
				return
			}
		}
	}
}

// bare takes off the quotes, brackets, emphasis, stops and possessive around a word.
func bare(raw string) string {
	text := strings.TrimLeft(raw, openers+"*")
	after := closers + stops
	if strings.Contains(raw[:len(raw)-len(text)], "*") {
		after += "*"
	}
	return strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(text, after), "'s"), "’s")
}

// phrase is text between quotes, and where it stands in the request.
type phrase struct {
	text       string
	start, end int
}

// closingQuote is zero for a character that opens no quotation.
func closingQuote(opening rune) rune {
	switch opening {
	case '"', '\'', '`':
		return opening
	case '“':
		return '”'
	case '‘':
		return '’'
	case '„':
		return '“'
	case '«':
		return '»'
	case '「':
		return '」'
	}
	return 0
}

// phrases finds quotations within one line. A plain quote beside a letter on its outer side is an apostrophe.
func phrases(request string) (found []phrase) {
	closed := 0
	for at, r := range request {
		closing := closingQuote(r)
		if closing == 0 || at < closed {
			continue
		}
		if before, _ := utf8.DecodeLastRuneInString(request[:at]); r == closing && inWord(before) {
			continue
		}
		start := at + utf8.RuneLen(r)
		if length := quotedLength(request[start:], closing); length > 0 {
			found = append(found, phrase{strings.TrimSpace(request[start : start+length]), start, start + length})
			closed = start + length + 1
		}
	}
	return found
}

// quotedLength is how far the closing quote is, or zero.
func quotedLength(rest string, closing rune) int {
	width := utf8.RuneLen(closing)
	line, _, _ := strings.Cut(rest[:min(len(rest), maxPhrase+width)], "\n")
	for at := 0; ; at += width {
		further := strings.IndexRune(line[at:], closing)
		if further < 0 {
			return 0
		}
		at += further
		after, _ := utf8.DecodeRuneInString(rest[at+width:])
		if apostrophe := (closing == '\'' || closing == '’') && inWord(after); !apostrophe {
			return at
		}
	}
}

func inWord(r rune) bool { return unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) }
