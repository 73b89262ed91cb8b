package pathguard

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/text/unicode/norm"
)

const maxLinks = 40

// Resolve follows the links in an absolute path, even one whose end does not exist yet. A name that is missing
// stands for one that differs only in its Unicode form, as it does for some servers and disks.
func Resolve(path string) (string, error) {
	done, rest := split(path)
	// absent counts the last names of done that do not exist, below which there is nothing to follow.
	for links, absent := 0, 0; len(rest) > 0; {
		name := rest[0]
		rest = rest[1:]
		next := filepath.Join(done, name)
		if len(next) > maxPathBytes {
			return "", syscall.ENAMETOOLONG
		}
		switch {
		case name == ".":
			continue
		case name == "..":
			done, absent = next, max(absent-1, 0)
			continue
		case absent > 0:
			done, absent = next, absent+1
			continue
		}
		info, err := os.Lstat(next)
		if errors.Is(err, fs.ErrNotExist) {
			if next, err = equivalent(done, name); err == nil {
				info, err = os.Lstat(next)
			}
		}
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
			absent = 1
		case err != nil:
			return "", err
		case info.Mode()&fs.ModeSymlink != 0:
			target, err := os.Readlink(next)
			if links++; err != nil || links > maxLinks {
				return "", errors.Join(err, syscall.ELOOP)
			}
			root, names := split(target)
			if rest = append(names, rest...); filepath.IsAbs(target) {
				done = root
			}
			continue
		}
		done = next
	}
	return done, nil
}

func split(path string) (root string, names []string) {
	volume := filepath.VolumeName(path)
	return volume + string(filepath.Separator), strings.FieldsFunc(path[len(volume):], func(r rune) bool { return r == '/' || r == filepath.Separator })
}

// equivalent is the path of the folder's one entry with the same NFC form as name, or of name if it has none.
func equivalent(folder, name string) (string, error) {
	path, normal := filepath.Join(folder, name), norm.NFC.String(name)
	// Three ASCII characters have a second form: K, ; and `.
	if !strings.ContainsFunc(name, func(r rune) bool { return r > 127 || r == 'K' || r == ';' || r == '`' }) {
		return path, nil
	}
	entries, _ := os.ReadDir(folder) // A tool that cannot list the folder cannot match in it either.
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return norm.NFC.String(e.Name()) != normal })
	switch len(entries) {
	case 0:
		return path, nil
	case 1:
		return filepath.Join(folder, entries[0].Name()), nil
	}
	return "", errUnclear
}

// PolicyPlaces lists a policy folder, and the folders and files outside it that its includes and links lead to.
func PolicyPlaces(dir string, files map[string]string) []string {
	places := []string{dir}
	home, _ := Resolve(dir)
	for name := range files {
		for _, path := range []string{filepath.Join(home, name), filepath.Dir(filepath.Join(home, name))} {
			if resolved, _ := Resolve(path); resolved != home && !strings.HasPrefix(resolved, home+string(filepath.Separator)) {
				places = append(places, path)
			}
		}
	}
	slices.Sort(places)
	return slices.Compact(places)
}
