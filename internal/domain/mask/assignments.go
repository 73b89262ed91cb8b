package mask

import (
	"slices"
	"strings"
)

// nameBefore gives the name that ends at s[end].
func nameBefore(s string, end int) (name string, start int) {
	start = end
	for start > 0 && (isNameByte(s[start-1]) || strings.IndexByte("[]%", s[start-1]) >= 0) {
		start--
	}
	return s[start:end], start
}

func skipBlanks(s string, at int) int { return len(s) - len(strings.TrimLeft(s[at:], " \t")) }

func endsIn(name string, endings ...string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool {
		return len(name) >= len(ending) && strings.EqualFold(name[len(name)-len(ending):], ending)
	})
}

// afterEquals finds the value in name=value, as queries, connection strings and shells write it, and in
// name = 'value', as SQL and programs do.
func (q *quoting) afterEquals(s string, at int) (start, end int) {
	name, first := nameBefore(s, len(strings.TrimRight(s[:at-1], " \t")))
	spaced, value := first+len(name) < at-1, at
	if spaced {
		value = skipBlanks(s, at)
	}
	inQuery := first > 0 && (s[first-1] == '?' || s[first-1] == '&')
	if value == len(s) || s[value] == '=' || !secretName(name, isDigit(s[value])) && (!inQuery || !secretInQuery(name)) {
		return at, at
	}
	if inQuery && !spaced && !isQuote(s[value]) {
		return value, wordEndBefore(s, value, "#"+operators)
	}
	start, end = q.value(s, value)
	// With spaces and no quotes it is a settings file's value, or else a program's expression.
	if word := s[start:end]; spaced && start == value && (strings.ContainsAny(word, ".([$") || !strings.ContainsAny(word, "0123456789")) {
		return end, end
	}
	return start, end
}

// secretInQuery knows the names that are harmless as keys of an object but sign or unlock a URL.
func secretInQuery(name string) bool {
	return strings.EqualFold(name, "key") || strings.EqualFold(name, "sig") || strings.EqualFold(name, "code") || endsIn(name, "signature")
}

// afterColon finds the value in name: value, as headers, YAML and people write it, and in JSON that travels inside a string.
func (q *quoting) afterColon(s string, at int) (start, end int) {
	name, first := nameBefore(s, len(strings.TrimRight(s[:at-1], `"'\`)))
	quotedName, value := first+len(name) < at-1, skipBlanks(s, at)
	// Go's tests print "PASS: TestName".
	if value == len(s) || name == "PASS" || s[value] == '{' || s[value] == '[' || !secretName(name, isDigit(s[value])) {
		return at, at
	}
	certain := endsIn(name, "password", "passwd", "passphrase", "authorization")
	if value == at && !quotedName && !certain { // An id, such as secret:prod/db.
		return at, at
	}
	if endsIn(name, "authorization") {
		value = skipScheme(s, value)
	}
	start, end = q.value(s, value)
	if start != value {
		return start, end
	}
	if endsIn(name, "cookie") {
		end = cookiesEnd(s, end)
	}
	word := strings.TrimRight(s[start:end], ".,)}")
	if word == "null" || word == "true" || word == "false" || !certain && beginsSentence(s[start:]) {
		return end, end
	}
	return start, start + len(word)
}

func skipScheme(s string, at int) int {
	for _, scheme := range [...]string{"Basic ", "Bearer ", "Token ", "ApiKey ", "Key ", "Bot ", "Negotiate ", "NTLM ", "OAuth ", "SSWS "} {
		if len(s)-at > len(scheme) && strings.EqualFold(s[at:at+len(scheme)], scheme) {
			return skipBlanks(s, at+len(scheme))
		}
	}
	return at
}

// cookiesEnd passes the further name=value pairs of a Cookie header.
func cookiesEnd(s string, end int) int {
	for strings.HasPrefix(s[end:], "; ") {
		next := tokenEnd(s, end+len("; "), "")
		if !strings.HasPrefix(s[next:], "=") {
			break
		}
		end = wordEnd(s, next)
	}
	return end
}

// beginsSentence reports whether the text starts with an ordinary word and goes on, as in "auth: fix the login".
func beginsSentence(s string) bool {
	const longestWord = 15
	word, _, goesOn := strings.Cut(s[:min(len(s), longestWord+1)], " ")
	return goesOn && word != "" && !isDigit(word[0]) && strings.Trim(word[1:], "abcdefghijklmnopqrstuvwxyz,") == ""
}

// afterFlag finds the value in --password value.
func (q *quoting) afterFlag(s string, at int) (start, end int) {
	end = tokenEnd(s, at, "")
	name, value := s[at:end], skipBlanks(s, end)
	isSwitch := strings.HasPrefix(name, "no-") || strings.HasPrefix(name, "ask-") || strings.HasPrefix(name, "with-")
	if value == end || value == len(s) || s[value] == '-' || isSwitch || !endsIn(name, "password", "token", "api-key", "client-secret") {
		return end, end
	}
	return q.value(s, value)
}

// afterKeyword finds the password in SQL's PASSWORD 'text' and IDENTIFIED BY 'text'.
func (q *quoting) afterKeyword(s string, at int) (start, end int) {
	if !endsIn(s[:at], " password '", " identified by '") {
		return at, at
	}
	return q.value(s, at-1)
}

// curlPassword finds the password in curl's -u user:password.
func curlPassword(s string, at int) (start, end int) {
	if at < len(s) && isQuote(s[at]) {
		at++
	}
	end = wordEnd(s, at)
	_, password, _ := strings.Cut(s[at:end], ":")
	return unlessReference(s, end-len(password), end)
}

// urlPassword finds the password in scheme://user:password@host.
func urlPassword(s string, at int) (start, end int) {
	url, _, _ := strings.Cut(s[at:], "://")
	url = url[:indexOrEnd(url, " \t\r\n\"")]
	authority := url[:indexOrEnd(url, "/?#")]
	colon, sign := strings.IndexByte(authority, ':'), strings.LastIndexByte(authority, '@')
	if sign < 0 && colon >= 0 && authority[0] != '[' {
		// A password may hold a /, ? or # that should have been escaped. A number is a port on the web, or before a query.
		web := strings.HasSuffix(s[:at], "http://") || strings.HasSuffix(s[:at], "https://")
		last := strings.LastIndexByte(url, '@')
		if !allDigits(authority[colon+1:]) || !web && !strings.Contains(url[:last+1], "=") {
			sign = last
		}
	}
	switch {
	case 0 <= colon && colon < sign:
		start, end = at+colon+1, at+sign
	case sign >= minToken && looksRandom(url[:sign]): // A token in the user's place.
		start, end = at, at+sign
	default:
		return at, at
	}
	// A command between the two would need an operator on each side.
	if text := s[start:end]; hasExpansion(text) || strings.IndexAny(text, operators+"<>'") != strings.LastIndexAny(text, operators+"<>'") {
		end = wordEnd(s[:end], start)
	}
	return start, end
}
