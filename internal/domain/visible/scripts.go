package visible

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const (
	nonJoiner        = '\u200c'
	joiner           = '\u200d'
	ideographicSpace = '\u3000'
	textStyle        = '\ufe0e'
	emojiStyle       = '\ufe0f'
	keycap           = '\u20e3'
	// neverJoinOn are the Arabic letters after which a non-joiner changes nothing that can be seen.
	neverJoinOn = "ءآأؤإاةدذرزوٱڈڑژۀۆۇۈۋۍےۓە"
	viramaClass = 9
)

// ordinary reports whether r, with which text begins, is part of normal writing after previous.
func ordinary(previous, r rune, text string) bool {
	if r < nonJoiner {
		return false
	}
	next, _ := utf8.DecodeRuneInString(text[utf8.RuneLen(r):])
	switch r {
	case nonJoiner:
		return virama(previous) || arabicLetter(previous) && !strings.ContainsRune(neverJoinOn, previous) && arabicLetter(next)
	case joiner:
		return virama(previous) || (pictograph(previous) || previous == emojiStyle) && pictograph(next)
	case textStyle, emojiStyle:
		return pictograph(previous) || next == keycap && strings.ContainsRune("0123456789#*", previous)
	case ideographicSpace:
		return eastAsian(previous) || eastAsian(next)
	}
	return false
}

func arabicLetter(r rune) bool { return unicode.IsLetter(r) && unicode.Is(unicode.Arabic, r) }

func virama(r rune) bool { return norm.NFC.PropertiesString(string(r)).CCC() == viramaClass }

// pictograph takes in every emoji, with the skin tones, and some other symbols.
func pictograph(r rune) bool {
	symbol := r >= '©' && r != utf8.RuneError && unicode.In(r, unicode.So, unicode.Sk) && !Hidden(r)
	return symbol || strings.ContainsRune("‼⁉ℹ↔⤴⤵◻◼◽◾〰〽", r)
}

func eastAsian(r rune) bool {
	punctuation, fullWidth := '\u3001' <= r && r <= '\u303f' || r == 'ー', '\uff01' <= r && r <= '\uff5e'
	return punctuation || fullWidth || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul) && !Hidden(r)
}

// MixesAlphabets reports whether a word has both Latin and Cyrillic or Greek letters, which can look alike.
func MixesAlphabets(s string) bool {
	var latin, other bool
	for _, r := range s {
		if !unicode.IsLetter(r) {
			latin, other = false, false
		}
		latin = latin || unicode.Is(unicode.Latin, r)
		other = other || r > unicode.MaxLatin1 && unicode.In(r, unicode.Cyrillic, unicode.Greek)
		if latin && other {
			return true
		}
	}
	return false
}
