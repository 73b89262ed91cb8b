package yamldoc

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// What people type or paste, and YAML reads as something else or blames on another line.

const (
	// oddSpaces look like a space, or like nothing, and are letters to YAML.
	oddSpaces      = "\u00a0\u2002\u2003\u2007\u2009\u200b\u202f\u3000"
	oddSpaceAdvice = "there is a no-break space, or another character that only looks like a space; type a plain one"
)

var (
	// structuralSpace is in the indentation, or after a dash, a key or its colon.
	structuralSpace = regexp.MustCompile(`^[ \t-]*([^\s:#]+:?)?[` + oddSpaces + `]`)
	textOrComment   = regexp.MustCompile(`"(?:\\.|[^"\\])*"|(?:^|[\s,{}\[\]])/[/*]|\b//\s`)
)

func hasOddSpace(key string) bool {
	return strings.ContainsAny(key, oddSpaces) && (strings.Trim(key, oddSpaces) != key || strings.Contains(key, ":"))
}

// oddSpaceNear finds the cause of a syntax error on its line or above it, or else just below.
func oddSpaceNear(at Position, text string) (Position, bool) {
	if !strings.ContainsAny(text, oddSpaces) {
		return at, false
	}
	lines := strings.Split(text, "\n")
	for i := min(at.Line, len(lines)-1); i >= 0; i-- {
		if start := structuralSpace.FindString(lines[i]); start != "" {
			return Position{at.File, i + 1, utf8.RuneCountInString(start)}, true
		}
	}
	return at, false
}

// jsonComment finds // or /* in a .json file, which YAML could read as part of a value.
func jsonComment(name, text string) (Position, bool) {
	if !strings.HasSuffix(strings.ToLower(name), ".json") || !strings.Contains(text, "//") && !strings.Contains(text, "/*") {
		return Position{}, false
	}
	text = strings.TrimPrefix(text, "\ufeff")
	for start := 0; ; {
		match := textOrComment.FindStringIndex(text[start:])
		if match == nil {
			return Position{}, false
		}
		if text[start+match[0]] != '"' {
			before := text[:start+match[0]+strings.IndexByte(text[start+match[0]:], '/')]
			line := before[strings.LastIndexByte(before, '\n')+1:]
			return Position{name, strings.Count(before, "\n") + 1, utf8.RuneCountInString(line) + 1}, true
		}
		start += match[1]
	}
}
