package resource

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const (
	maxDomain = 253
	maxLabel  = 63
)

var errNotDomain = errors.New("the host must be a domain name: letters, digits, - and _, with single dots between its parts and none at the end")

// ParseHost gives the host of an http or https URL in lower case, with its port unless that is the scheme's
// default. A name in other scripts comes back as Punycode. A URL without a scheme needs a defaultScheme.
// Whatever URL parsers disagree on is refused: user info, backslashes, escapes in the host, odd forms of an address.
func ParseHost(url, defaultScheme string) (string, error) {
	if strings.ContainsFunc(url, unicode.IsControl) {
		return "", errors.New("a URL may not hold a control character")
	}
	if end := strings.IndexAny(url, "?#"); end >= 0 {
		url = url[:end]
	}
	if strings.Contains(url, `\`) {
		return "", errors.New("a URL may not hold a backslash")
	}
	scheme, rest, ok := strings.Cut(url, "://")
	if !ok || strings.Contains(scheme, "/") {
		scheme, rest = defaultScheme, url
	}
	authority, _, _ := strings.Cut(rest, "/")
	switch lower(scheme) {
	case "http":
		return parseAuthority(authority, 80)
	case "https":
		return parseAuthority(authority, 443)
	}
	return "", errors.New("the URL must start with http:// or https://")
}

func parseAuthority(s string, defaultPort uint64) (string, error) {
	if strings.Contains(s, "@") {
		return "", errors.New("a URL may not hold user info")
	}
	port := ""
	if i := strings.LastIndexByte(s, ':'); i > strings.LastIndexByte(s, ']') {
		number, err := strconv.ParseUint(s[i+1:], 10, 16)
		if err != nil || number == 0 {
			return "", errors.New("the port must be a number from 1 to 65535")
		}
		if number != defaultPort {
			port = ":" + strconv.FormatUint(number, 10)
		}
		s = s[:i]
	}
	host, err := parseHostName(s)
	if err != nil {
		return "", err
	}
	return host + port, nil
}

func parseHostName(s string) (string, error) {
	if strings.HasPrefix(s, "[") && strings.HasSuffix(s, "]") {
		address, err := netip.ParseAddr(s[1 : len(s)-1])
		switch {
		case err != nil || !address.Is6() || address.Zone() != "":
			return "", errors.New("the host in brackets must be an IPv6 address without a zone")
		case address.Is4In6():
			return address.Unmap().String(), nil
		}
		return "[" + address.String() + "]", nil
	}
	if endsInNumber(s) {
		if address, err := netip.ParseAddr(s); err != nil || !address.Is4() {
			return "", errors.New("an IPv4 address must be four decimal numbers without leading zeros")
		}
		return s, nil
	}
	return parseDomain(s)
}

// endsInNumber reports whether browsers and resolvers read the name as an address, as they do 0x7f.1.
func endsInNumber(s string) bool {
	last := lower(s[strings.LastIndexByte(s, '.')+1:])
	if digits, ok := strings.CutPrefix(last, "0x"); ok {
		return strings.Trim(digits, "0123456789abcdef") == ""
	}
	return last != "" && strings.Trim(last, "0123456789") == ""
}

func parseDomain(s string) (string, error) {
	if len(s) > utf8.UTFMax*maxDomain {
		return "", errNotDomain
	}
	s = lower(s)
	if strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }) {
		// This profile maps nothing, so the Kelvin sign and full-width letters are refused, not read as ASCII.
		var err error
		if s, err = idna.Registration.ToASCII(s); err != nil {
			return "", errors.New("the host is not a valid international domain name")
		}
	}
	for label := range strings.SplitSeq(s, ".") {
		if label == "" || len(label) > maxLabel || strings.ContainsFunc(label, notInLabel) {
			return "", errNotDomain
		}
	}
	if len(s) > maxDomain || endsInNumber(s) {
		return "", errNotDomain
	}
	return s, nil
}

func notInLabel(r rune) bool { return !isAlphanumeric(r) && r != '-' && r != '_' }

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// lower leaves alone the letters, such as the Kelvin sign, whose lower case belongs to another letter.
func lower(s string) string {
	return strings.Map(func(r rune) rune {
		if small := unicode.ToLower(r); small != r && unicode.ToUpper(small) == r {
			return small
		}
		return r
	}, s)
}

func hostPattern(s string) (string, error) {
	name, wild := strings.CutPrefix(s, "*.")
	if strings.ContainsAny(name, "*/") {
		return "", errors.New("a host is written without a scheme or a path, and its wildcards are * and *.domain")
	}
	host, err := parseAuthority(name, 0)
	if err != nil || !wild {
		return host, err
	}
	if domain, _, _ := strings.Cut(host, ":"); domain[0] == '[' || endsInNumber(domain) {
		return "", errors.New("an IP address has no subdomains")
	}
	return "*." + host, nil
}
