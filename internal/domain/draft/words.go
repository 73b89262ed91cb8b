package draft

import (
	"slices"
	"strings"
	"unicode"
)

// Words splits a name such as read_file, get-sum, sourcePath or getAPIKey, in lower case.
func Words(name string) []string {
	var spaced strings.Builder
	letters := []rune(name)
	for i, letter := range letters {
		if i > 0 && unicode.IsUpper(letter) {
			endsInitials := unicode.IsUpper(letters[i-1]) && i+2 < len(letters) && unicode.IsLower(letters[i+1]) && unicode.IsLower(letters[i+2])
			if unicode.IsLower(letters[i-1]) || endsInitials {
				spaced.WriteByte(' ')
			}
		}
		spaced.WriteRune(unicode.ToLower(letter))
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// vocabulary is a set of words in lower case.
type vocabulary map[string]bool

func listOf(words string) vocabulary {
	v := vocabulary{}
	for word := range strings.FieldsSeq(words) {
		v[word] = true
	}
	return v
}

// has also takes a plural, and a verb in the third person.
func (v vocabulary) has(word string) bool {
	return v[word] || v[strings.TrimSuffix(word, "s")] || v[strings.TrimSuffix(word, "es")] ||
		strings.HasSuffix(word, "ies") && v[strings.TrimSuffix(word, "ies")+"y"]
}

func (v vocabulary) among(words []string) bool { return slices.ContainsFunc(words, v.has) }

func (v vocabulary) in(text string) bool { return v.among(Words(text)) }

// exactlyAmong is for verbs in names, where a final s makes a noun: list_updates changes nothing.
func (v vocabulary) exactlyAmong(words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return v[word] })
}

// firstSentence gives the words of the start of a description, which says what a tool does. The rest often names other tools.
func firstSentence(description string) []string {
	sentence, _, _ := strings.Cut(strings.TrimSpace(description), "\n")
	sentence, _, _ = strings.Cut(sentence, ". ")
	return Words(sentence)
}

func last(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[len(words)-1]
}
