package pathguard

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const maxLinks = 40

// Resolve follows the links in an absolute path, even one whose end does not exist yet, and spells each name as the
// disk stores it.
func Resolve(path string) (string, error) { return lstat(os.Lstat).resolve(path) }

func (stat lstat) resolve(path string) (string, error) {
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
		next, info, err := stat.find(done, name)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
			absent = 1
		case err != nil:
			return "", err
		case info.Mode()&fs.ModeSymlink != 0:
			target, err := os.Readlink(next)
			links++
			if err != nil || links > maxLinks {
				return "", errors.Join(err, syscall.ELOOP)
			}
			root, names := split(target)
			rest = append(names, rest...)
			if filepath.IsAbs(target) {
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
