package resource

import (
	"errors"
	"regexp"
	"strings"
	"unicode"
)

// A Windows path is normalised to lower case and forward slashes: c:/users/al, or \\server/share/a on a share. Neither
// begins with a slash, so no pattern for POSIX paths covers one.

const sharePrefix = `\\`

var (
	// Windows opens a device for these names in any folder, with any extension.
	reservedName = regexp.MustCompile(`^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)`)
	// A short name, such as PROGRA~1, is another name for a long one that only the disk knows.
	shortName = regexp.MustCompile(`^[^.~ ]{1,6}~[0-9]{1,6}(\.[^. ]{1,3})?$`)
)

func hasDrive(s string) bool {
	return len(s) >= 2 && s[1] == ':' && 'a' <= s[0]|0x20 && s[0]|0x20 <= 'z'
}

func isSeparator(r rune) bool { return r == '/' || r == '\\' }

// IsWindowsPath reports whether a path is read as Windows reads it: under a base that is a Windows path, or without a
// base if it begins with a drive or a share itself.
func IsWindowsPath(s, base string) bool {
	if base != "" {
		s = base
	}
	return hasDrive(s) || strings.HasPrefix(s, sharePrefix)
}

func windowsPath(s, base string) (string, error) {
	root, rest, err := windowsRoot(lower(s), base)
	if err != nil {
		return "", err
	}
	names := strings.FieldsFunc(rest, isSeparator)
	if root == sharePrefix && (len(names) < 2 || names[0] == "." || names[0] == "?" || names[1] == ".") {
		return "", errors.New(`a path on a share begins \\server\share, and device paths are not accepted`)
	}
	kept := names[:0]
	for _, name := range names {
		if name == "." {
			continue
		}
		if err := checkWindowsName(name); err != nil {
			return "", err
		}
		kept = append(kept, name)
	}
	if len(kept) > 0 && root != sharePrefix && !strings.HasSuffix(root, "/") {
		root += "/"
	}
	return root + strings.Join(kept, "/"), nil
}

// windowsRoot splits off the drive, the mark of a share, or else gives the base.
func windowsRoot(s, base string) (root, rest string, err error) {
	switch {
	case hasDrive(s) && len(s) > 2 && isSeparator(rune(s[2])):
		return s[:2] + "/", s[3:], nil
	case len(s) > 2 && isSeparator(rune(s[0])) && isSeparator(rune(s[1])) && !isSeparator(rune(s[2])):
		return sharePrefix, s[2:], nil
	case hasDrive(s), s != "" && isSeparator(rune(s[0])), base == "":
		return "", "", errors.New(`a Windows path is relative, or begins with a drive and a separator, as in C:\, or with \\server\share`)
	case strings.HasPrefix(s, "~"):
		return "", "", errHome
	}
	root, err = windowsPath(base, "")
	return root, s, err
}

func checkWindowsName(name string) error {
	switch {
	case name == "..":
		return errParent
	case strings.ContainsFunc(name, unicode.IsControl):
		return errControl
	case strings.Contains(name, ":"):
		return errors.New("a Windows path may not name a stream: a colon stands only after the drive")
	case strings.ContainsAny(name, `<>"|?*`):
		return errors.New(`a name in a Windows path may not hold any of < > " | ? *`)
	case strings.HasSuffix(name, "."), strings.HasSuffix(name, " "):
		return errors.New("a name in a Windows path may not end in a dot or a space, which Windows drops")
	case reservedName.MatchString(name):
		return errors.New("a Windows path may not hold the name of a device, such as NUL or COM1")
	case shortName.MatchString(name):
		return errors.New("a Windows path may not hold a short name with ~ and a number; give the long name")
	}
	return nil
}

func windowsPattern(s, base string) (string, error) {
	folder, wildcard := cutWildcard(strings.ReplaceAll(s, `\`, "/"))
	normal, err := windowsPath(folder, base)
	if err != nil || wildcard == "" {
		return normal, err
	}
	return strings.TrimSuffix(normal, "/") + "/" + wildcard, nil
}
