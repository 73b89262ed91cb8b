package mask

import "strings"

// This file says how far a secret may reach, once a name or a URL has shown where it starts.

const (
	// operators end one command and begin another.
	operators = ";&|"
	// maxPhrase is the longest quoted secret that may hold a space.
	maxPhrase = 128
)

// expansionAt reports whether the text begins with something that a shell runs or splits, or that leaves a folder.
func expansionAt(s string) bool {
	switch s[0] {
	case '$':
		return strings.HasPrefix(s, "$(") || strings.HasPrefix(s, "${") || strings.HasPrefix(s, "$IFS")
	case '/':
		return strings.HasPrefix(s, "/../")
	}
	return s[0] == '`'
}

func hasExpansion(s string) bool {
	for i := range len(s) {
		if expansionAt(s[i:]) {
			return true
		}
	}
	return false
}

// wordEnd finds the end of a value that has no quotes.
func wordEnd(s string, at int) int { return wordEndBefore(s, at, "") }

// wordEndBefore is wordEnd for a value that also ends at any of the given characters.
func wordEndBefore(s string, at int, stops string) int {
	for i := at; i < len(s); i++ {
		switch c := s[i]; {
		case c <= ' ' || strings.IndexByte(`"'<>`, c) >= 0 || strings.IndexByte(stops, c) >= 0 || expansionAt(s[i:]):
			return i
		case c == '\\' && i+1 < len(s) && strings.IndexByte(`"'nr`, s[i+1]) >= 0:
			return i
		case strings.IndexByte(operators, c) >= 0 && !continuesPassword(s[i+1:]):
			return i
		}
	}
	return len(s)
}

// continuesPassword tells the rest of a password such as Tr0ub4dor&3 from a command or the next parameter.
func continuesPassword(s string) bool {
	piece := s[:indexOrEnd(s, operators+" \t\r\n")]
	return piece != "" && (isDigit(piece[0]) || isUpper(piece[0]) && !isSQLVerb(piece)) && !strings.ContainsAny(piece, "/=")
}

func isSQLVerb(word string) bool {
	return len(word) > 1 && strings.Trim(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
}

// isPath tells a file from base64 that happens to begin with a slash.
func isPath(word string) bool {
	isAbsolute := strings.HasPrefix(word, "/") && (strings.ToLower(word) == word || !strings.ContainsAny(word, "0123456789+="))
	return isAbsolute || strings.HasPrefix(word, "./") || strings.HasPrefix(word, "../") || strings.HasPrefix(word, "~/")
}

// isReference reports whether a value only says where the secret is, or has been masked already.
func isReference(word string) bool {
	isVariable := len(word) > 1 && word[0] == '$' && strings.Trim(word[1:], "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == ""
	return isVariable || isPath(word) || strings.HasPrefix(word, Hidden)
}

// quoting follows a text's quotation marks from left to right, as a shell does.
type quoting struct {
	read int
	// open is the mark that is open at s[read], or 0.
	open byte
}

func (q *quoting) openAt(s string, at int) byte {
	for ; q.read < at; q.read++ {
		switch c := s[q.read]; {
		case c == '\\' && q.open != '\'':
			q.read++
		case c == q.open:
			q.open = 0
		case q.open == 0 && isQuote(c):
			q.open = c
		}
	}
	return q.open
}

func isQuote(c byte) bool { return c == '"' || c == '\'' }

// value finds the secret that begins at s[at], with or without quotes. Where the quotes may not be what they seem, it
// is only the first word.
func (q *quoting) value(s string, at int) (start, end int) {
	if strings.HasPrefix(s[at:], `\"`) {
		at += len(`\"`)
	} else if at < len(s) && isQuote(s[at]) {
		end, closed := closingQuote(s, at)
		if closed && isOneValue(s[at+1:end], s[at], q.openAt(s, at)) {
			return unlessReference(s, at+1, end)
		}
		at++
	}
	return unlessReference(s, at, wordEnd(s, at))
}

func unlessReference(s string, start, end int) (int, int) {
	if isReference(s[start:end]) {
		return end, end
	}
	return start, end
}

// closingQuote finds the mark on the same line that closes the one at s[at]. It gives up on a long text with spaces.
func closingQuote(s string, at int) (end int, found bool) {
	mark, spaces := s[at], false
	for end = at + 1; end < len(s) && s[end] != '\n' && s[end] != '\r'; end++ {
		spaces = spaces || s[end] <= ' '
		switch next := end + 1; {
		case spaces && end-at > maxPhrase || expansionAt(s[end:]):
			return end, false
		case next < len(s) && s[next] == mark && s[end] == mark:
			end++
		case next < len(s) && (s[next] == mark || s[next] == '\\') && s[end] == '\\' && mark == '"':
			end++
		case s[end] == mark:
			return end, true
		}
	}
	return end, false
}

// isOneValue reports whether what stands between two marks is a single value, given the mark that was open before them.
func isOneValue(text string, mark, open byte) bool {
	if open == mark || open != 0 && strings.IndexByte(text, open) >= 0 {
		return false
	}
	// Here-documents and comments can mislead openAt.
	return !strings.ContainsAny(text, " \t") || !strings.ContainsAny(text, operators+"<>/")
}
