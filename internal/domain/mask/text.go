package mask

import (
	"strings"
	"unicode/utf8"
)

const (
	cutEnd = "[cut]"
	// minToken is the shortest run of characters that is taken for a token by its shape alone.
	minToken = 20
)

// Text gives free text without passwords in URLs, secret-looking parameters and tokens. The result is valid UTF-8;
// past [MaxBytes] it is cut between characters and ends in "[cut]".
func Text(s string) string {
	s = strings.ToValidUTF8(maskText(s), "\uFFFD")
	if len(s) > MaxBytes {
		return truncate(s, MaxBytes-len(cutEnd)) + cutEnd
	}
	return s
}

func truncate(s string, n int) string {
	for n > 0 && n < len(s) && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

// A finder looks at a marker that ends at s[at]. It gives the secret there as s[start:end], with start == end if there
// is none. The search goes on from end, so a finder that skips what it has read keeps the whole linear.
type finder func(s string, at int) (start, end int)

func maskText(s string) string {
	if len(s) >= minToken {
		s = hide(s, "wct_", capToken)
		s = hide(s, "writ1.", credentialToken)
		s = hide(s, "eyJ", signedToken)
		s = hide(s, "Bearer ", bearerToken)
	}
	if strings.IndexByte(s, ':') < 0 && strings.IndexByte(s, '=') < 0 { // Each marker below has one.
		return s
	}
	s = hide(hide(s, `":`, memberValue), " = ", assignedValue)
	return hide(hide(s, "://", urlPassword), "=", parameterValue)
}

func hide(s, marker string, find finder) string {
	var out []byte
	copied := 0
	for at := 0; ; {
		i := strings.Index(s[at:], marker)
		if i < 0 {
			break
		}
		start, end := find(s, at+i+len(marker))
		if start < end {
			out = append(append(out, s[copied:start]...), Hidden...)
			copied = end
		}
		at = end
	}
	if out == nil {
		return s
	}
	return string(append(out, s[copied:]...))
}

func isNameByte(c byte) bool {
	return isLower(c) || isUpper(c) || isDigit(c) || c == '_' || c == '-' || c == '.'
}

// tokenEnd finds the end of a run of name bytes and extra ones, leaving out a sentence's full stop.
func tokenEnd(s string, at int, extra string) int {
	end := at
	for end < len(s) && (isNameByte(s[end]) || strings.IndexByte(extra, s[end]) >= 0) {
		end++
	}
	return at + len(strings.TrimRight(s[at:end], "."))
}

func dottedToken(s string, at int, marker string, dots int) (start, end int) {
	end = tokenEnd(s, at, "")
	if end-at < minToken || strings.Count(s[at:end], ".") < dots {
		return end, end
	}
	return at - len(marker), end
}

func capToken(s string, at int) (start, end int)        { return dottedToken(s, at, "wct_", 0) }
func credentialToken(s string, at int) (start, end int) { return dottedToken(s, at, "writ1.", 4) }
func signedToken(s string, at int) (start, end int)     { return dottedToken(s, at, "eyJ", 2) }

func bearerToken(s string, at int) (start, end int) {
	end = tokenEnd(s, at, "~+/=")
	if end-at < minToken {
		return end, end
	}
	return at, end
}

func urlPassword(s string, at int) (start, end int) {
	url, _, _ := strings.Cut(s[at:], "://")
	url = url[:indexOrEnd(url, " \t\r\n")]
	authority := url[:indexOrEnd(url, "/?#")]
	colon, sign := strings.IndexByte(authority, ':'), strings.LastIndexByte(authority, '@')
	if sign < 0 && colon >= 0 && authority[0] != '[' {
		// A password may hold a /, ? or # that should have been escaped. Only on the web is a number taken for a port.
		web := strings.HasSuffix(s[:at], "http://") || strings.HasSuffix(s[:at], "https://")
		if !web || strings.Trim(authority[colon+1:], "0123456789") != "" {
			sign = strings.LastIndexByte(url, '@')
		}
	}
	switch {
	case 0 <= colon && colon < sign:
		return at + colon + 1, at + sign
	case sign >= minToken: // A token in the user's place.
		return at, at + sign
	}
	return at, at
}

// nameBefore gives the name that ends at s[end].
func nameBefore(s string, end int) (name string, start int) {
	start = end
	for start > 0 && (isNameByte(s[start-1]) || strings.IndexByte("[]%", s[start-1]) >= 0) {
		start--
	}
	return s[start:end], start
}

// quotedText finds what stands between the quote at s[at], if there is one, and the next that is not escaped.
func quotedText(s string, at int) (start, end int) {
	if at == len(s) || s[at] != '"' && s[at] != '\'' {
		return at, at
	}
	for end = at + 1; end < len(s); end++ {
		doubled := s[end] == s[at] && end+1 < len(s) && s[end+1] == s[at]
		if doubled || s[end] == '\\' {
			end++
		} else if s[end] == s[at] {
			break
		}
	}
	return at + 1, min(end, len(s))
}

// memberValue finds the text in "name": "text", for JSON that travels inside a string.
func memberValue(s string, at int) (start, end int) {
	if name, _ := nameBefore(s, at-len(`":`)); !secretName(name, false) {
		return at, at
	}
	return quotedText(s, len(s)-len(strings.TrimLeft(s[at:], " ")))
}

// assignedValue finds the text in name = 'text', as SQL and programs write it.
func assignedValue(s string, at int) (start, end int) {
	if name, _ := nameBefore(s, at-len(" = ")); !secretName(name, false) {
		return at, at
	}
	return quotedText(s, at)
}

// parameterValue finds the value in name=value, as queries, connection strings and shells write it.
func parameterValue(s string, at int) (start, end int) {
	name, first := nameBefore(s, at-1)
	inQuery := first > 0 && (s[first-1] == '?' || s[first-1] == '&')
	isNumber := at < len(s) && isDigit(s[at])
	if at == len(s) || !secretName(name, isNumber) && (!inQuery || !secretInQuery(name)) {
		return at, at
	}
	if start, end = quotedText(s, at); start > at {
		return start, end
	}
	if inQuery {
		return at, at + indexOrEnd(s[at:], "&#\" \t\r\n")
	}
	return at, at + indexOrEnd(s[at:], "&; \t\r\n")
}

// secretInQuery knows the names that are harmless as keys of an object but sign or unlock a URL.
func secretInQuery(name string) bool {
	name = strings.ToLower(name)
	return name == "key" || name == "sig" || name == "code" || strings.HasSuffix(name, "signature")
}

func indexOrEnd(s, chars string) int {
	if i := strings.IndexAny(s, chars); i >= 0 {
		return i
	}
	return len(s)
}
