package resource

import (
	"errors"
	"path"
	"strings"
	"unicode"
)

// literalStar is a * in a file's name. No value holds a backslash, so it cannot be forged.
const literalStar = `\*`

func cleanPath(s, base string) (string, error) {
	switch {
	case strings.HasPrefix(s, "~"):
		return "", errors.New("a path may not start with ~")
	case strings.Contains(s, `\`):
		return "", errors.New("a path may not hold a backslash")
	case strings.ContainsFunc(s, unicode.IsControl):
		return "", errors.New("a path may not hold a control character")
	}
	for segment := range strings.SplitSeq(s, "/") {
		if segment == ".." {
			return "", errors.New("a path may not hold a .. segment")
		}
	}
	if strings.HasPrefix(s, "/") {
		return path.Clean(s), nil
	}
	if base == "" {
		return "", errors.New("the path must be absolute")
	}
	return path.Join(base, s), nil
}

func pathValue(s, base string) (string, error) {
	s, err := cleanPath(s, base)
	return strings.ReplaceAll(s, "*", literalStar), err
}

// cutWildcard splits a last segment of * or ** from its folder, which keeps its closing slash.
func cutWildcard(s string) (rest, wildcard string) {
	i := strings.LastIndexByte(s, '/') + 1
	if s[i:] == "*" || s[i:] == "**" {
		return s[:i], s[i:]
	}
	return s, ""
}

func pathPattern(s, base string) (string, error) {
	s, wildcard := cutWildcard(s)
	if strings.Count(s, "*") != strings.Count(s, literalStar) {
		return "", errors.New(`* and ** stand only as the whole last segment; write \* for a star in a name`)
	}
	s, err := pathValue(strings.ReplaceAll(s, literalStar, "*"), base)
	if err != nil || wildcard == "" {
		return s, err
	}
	return strings.TrimSuffix(s, "/") + "/" + wildcard, nil
}

func pathCovers(wide, narrow string) bool {
	folder, wildcard := cutWildcard(wide)
	name, below := strings.CutPrefix(narrow, folder)
	switch wildcard {
	case "**":
		return below || folder != "" && narrow == folder[:len(folder)-1]
	case "*":
		return below && name != "" && name != "**" && !strings.Contains(name, "/")
	}
	return false
}
