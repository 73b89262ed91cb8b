package resource

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxAddress = 320

var errNotOneAddress = errors.New("it must be exactly one plain mail address, such as kim@corp.example")

// ParseEmail gives one plain address and its domain in lower case, with a domain in other scripts as Punycode.
// It refuses whatever mail software might deliver elsewhere: display names, lists, quotes, comments, encoded
// words and the routes written with % and !.
func ParseEmail(s string) (address, domain string, err error) {
	local, domain, ok := strings.Cut(s, "@")
	if !ok || len(s) > maxAddress || strings.Contains(local, "=?") {
		return "", "", errNotOneAddress
	}
	for atom := range strings.SplitSeq(local, ".") {
		if atom == "" || strings.ContainsFunc(atom, notInMailbox) {
			return "", "", errNotOneAddress
		}
	}
	if domain, err = parseDomain(domain); err != nil {
		return "", "", err
	}
	return lower(local) + "@" + domain, domain, nil
}

func notInMailbox(r rune) bool {
	if r >= utf8.RuneSelf {
		return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit)
	}
	return !isAlphanumeric(r) && !strings.ContainsRune("#$&'+-/=?^_`{|}~", r)
}

func emailPattern(s string) (string, error) {
	if domain, ok := strings.CutPrefix(s, "*@"); ok {
		domain, err := parseDomain(domain)
		return "*@" + domain, err
	}
	if strings.Contains(s, "*") {
		return "", errors.New("the wildcards for mail are * and *@domain")
	}
	address, _, err := ParseEmail(s)
	return address, err
}
