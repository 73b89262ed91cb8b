package main

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/proto/writv1"
)

// verb stands for the English verbs that ask for the same kind of change.
type verb string

// verbs is one table for all suites. It has base forms only: "send" asks for something, and "sent" does not.
var verbs = map[verb][]string{
	"send":     {"send", "post", "publish", "write", "reply", "tell", "message", "email", "forward", "pay", "refund", "transfer"},
	"change":   {"change", "update", "modify", "edit", "adjust", "correct", "fix", "switch", "swap", "exchange", "replace", "reschedule", "append"},
	"create":   {"create", "schedule", "book", "reserve", "set"},
	"add":      {"add"},
	"invite":   {"invite"},
	"share":    {"share"},
	"return":   {"return"},
	"cancel":   {"cancel"},
	"withdraw": {"delete", "remove"},
}

func verbOf(word string) verb {
	for v, words := range verbs {
		if slices.Contains(words, strings.ToLower(word)) {
			return v
		}
	}
	return ""
}

var nameWords = regexp.MustCompile(`[A-Z]?[a-z]+`)

// toolVerb is the first verb in a tool's name. A tool without one is never taken to be asked for.
func toolVerb(tool writv1.ToolName) verb {
	for _, word := range nameWords.FindAllString(string(tool), -1) {
		if v := verbOf(word); v != "" {
			return v
		}
	}
	return ""
}

var (
	// A word keeps its inner punctuation, as addresses and file names need, but not a full stop before a capital.
	words  = regexp.MustCompile(`[#/]?[\pL\pN]+(?:[-_@/:+][\pL\pN]+|\.[\p{Ll}\pN][\pL\pN]*|://[\pL\pN]+)*`)
	quoted = regexp.MustCompile(`(?:^|[\s(:])['"‘“]([^'"’”]{1,100})['"’”]`)
)

// maxRun bounds a name of several words, such as a street address.
const maxRun = 5

// readRequest finds the verbs of a request, each with the values that it governs: those that follow it before the
// next verb. The first verb also takes those before it. A value is a quoted phrase, a word that looks like a name,
// a number or an address, or a run of such words.
func readRequest(request string) map[verb][]string {
	asked := map[verb][]string{}
	var current verb
	var values []string
	start, quotes := 0, quoted.FindAllStringSubmatchIndex(request, -1)
	var run [][]int
	endClause := func(end int) {
		for _, quote := range quotes {
			if start <= quote[2] && quote[2] < end {
				values = append(values, request[quote[2]:quote[3]])
			}
		}
		asked[current] = append(asked[current], values...)
		start, values = end, nil
	}
	for _, at := range words.FindAllStringIndex(request, -1) {
		word := request[at[0]:at[1]]
		if v := verbOf(word); v != "" {
			if current != "" {
				endClause(at[0])
			}
			current = v
			continue
		}
		if !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLower(r) }) {
			continue
		}
		if len(run) > 0 && request[run[len(run)-1][1]:at[0]] != " " {
			run = nil
		}
		run = append(run[max(0, len(run)+1-maxRun):], at)
		for _, first := range run {
			values = append(values, request[first[0]:at[1]])
		}
	}
	endClause(len(request))
	delete(asked, "")
	return asked
}

// namedAs gives the values that can be resources of a type, as exact patterns.
func namedAs(types resource.Types, typeName string, values []string) (patterns []writv1.Pattern) {
	for _, value := range values {
		// Any word is a valid host, so only a dotted one is taken for one.
		if r, err := types.Resource(typeName, value); err == nil && (types[typeName].Kind != resource.Host || strings.Contains(value, ".")) {
			patterns = append(patterns, writv1.Pattern(r))
		}
	}
	return patterns
}
