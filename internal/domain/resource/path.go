package resource

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode"
)

// literalStar is a * in a file's name. No POSIX path holds a backslash, and no Windows path a star, so it cannot be forged.
const literalStar = `\*`

var (
	errHome    = errors.New("a path may not start with ~")
	errControl = errors.New("a path may not hold a control character")
	errParent  = errors.New("a path may not hold a .. segment")

	// variableInPath finds $HOME, ${HOME} and %USERPROFILE%, but not names such as $Recycle.Bin or $id.tsx.
	variableInPath = regexp.MustCompile(`(^|[/\\])(\$[A-Z_][A-Z0-9_]*|\$\{\w+\}|\$env:\w+|%[A-Za-z_]{3,}%)([/\\]|$)`)
)

// CheckWritten refuses a path or a pattern in a policy that seems to hold an environment variable. Nothing expands one.
func CheckWritten(text string) error {
	if found := variableInPath.FindStringSubmatch(text); found != nil {
		return fmt.Errorf("%s is not expanded; write the folder's full path", found[2])
	}
	return nil
}

func cleanPath(s, base string) (string, error) {
	switch {
	case IsWindowsPath(s, base):
		return windowsPath(s, base)
	case strings.HasPrefix(s, "~"):
		return "", errHome
	case strings.Contains(s, `\`):
		return "", errors.New("a path may not hold a backslash")
	case strings.ContainsFunc(s, unicode.IsControl):
		return "", errControl
	}
	for segment := range strings.SplitSeq(s, "/") {
		if segment == ".." {
			return "", errParent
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
	if IsWindowsPath(s, base) {
		return windowsPattern(s, base)
	}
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
