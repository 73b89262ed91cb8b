package review

import (
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/writ/writ/proto/writv1"
)

// Target is something that a call or a plan touches, with the tool host's name for it.
type Target struct {
	Resource writv1.Resource
	Label    string
}

// Targets lists what the approval touches. A plan's may be patterns.
func Targets(a *writv1.Approval) (targets []Target) {
	resources := slices.Clone(a.Resources)
	for _, grant := range a.Plan.GetGrants() {
		for _, pattern := range grant.Resources {
			resources = append(resources, writv1.Resource(pattern))
		}
	}
	seen := map[writv1.Resource]bool{}
	for _, resource := range resources {
		if !seen[resource] {
			targets = append(targets, Target{resource, a.Labels[resource]})
		}
		seen[resource] = true
	}
	return targets
}

func (t Target) said() Sentence {
	if t.Label == "" {
		return Say("{}", t.Resource)
	}
	return Say("{} ({})", t.Label, t.Resource)
}

// request is the user's words, in the spelling in which they are compared.
type request string

func fold(text string) string { return strings.ToLower(norm.NFC.String(text)) }

// namesValue reports whether the words hold the target's value. A file's name alone is not enough, since a file of
// the same name in another folder is another file.
func (r request) namesValue(t Target) bool {
	_, value, _ := strings.Cut(fold(string(t.Resource)), ":")
	withoutScheme := strings.TrimPrefix(strings.TrimPrefix(value, "https://"), "http://")
	return r.holds(value) || r.holds(strings.TrimSuffix(withoutScheme, "/"))
}

// namesLoosely reports whether the words hold the target's label, with or without an extension, or a path's last segment.
func (r request) namesLoosely(t Target) bool {
	label := fold(t.Label)
	_, value, _ := strings.Cut(fold(string(t.Resource)), ":")
	stem := label
	if !strings.Contains(label, "@") {
		stem = strings.TrimSuffix(label, path.Ext(label))
	}
	return r.holds(label) || r.holds(stem) || strings.HasPrefix(value, "/") && r.holds(path.Base(value))
}

// holds finds text only whole: al@x.example holds neither l@x.example nor al@x.
func (r request) holds(text string) bool {
	for from := 0; text != ""; {
		at := strings.Index(string(r[from:]), text)
		if at < 0 {
			break
		}
		before, after := string(r[:from+at]), string(r[from+at+len(text):])
		last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(before, joiners))
		next, _ := utf8.DecodeRuneInString(strings.TrimLeft(after, joiners))
		if !continuesWord(last) && !continuesWord(next) {
			return true
		}
		from += at + 1
	}
	return false
}

// joiners join letters and digits into one address, path or number.
const joiners = ".@-_/+"

// continuesWord leaves out the scripts that write no spaces between words.
func continuesWord(r rune) bool {
	return (unicode.IsLetter(r) || unicode.IsNumber(r)) && !unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}
