package pathguard

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/writ/writ/internal/domain/resource"
)

// lstat is os.Lstat, or in tests a disk that ignores case.
type lstat func(path string) (fs.FileInfo, error)

// find gives a name in a folder as the disk stores it. A name that is missing stands for one that differs only in
// its Unicode form, as it does for some servers. The path is set even if there is no such file.
func (stat lstat) find(folder, name string) (string, fs.FileInfo, error) {
	path := filepath.Join(folder, name)
	info, err := stat(path)
	var fits func(entry string) bool
	switch {
	case errors.Is(err, fs.ErrNotExist) && hasOtherForm(name):
		normal := norm.NFC.String(name)
		fits = func(entry string) bool { return norm.NFC.String(entry) == normal }
	case err == nil && stat.answersToOtherSpelling(folder, name, info):
		folded := resource.Fold(name)
		fits = func(entry string) bool { return resource.Fold(entry) == folded && stat.is(folder, entry, info) }
	default:
		return path, info, err
	}
	entries, _ := os.ReadDir(folder) // Where the folder cannot be listed, the name stays as it was given.
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !fits(e.Name()) })
	switch {
	case len(entries) == 0, slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name }):
		return path, info, err
	case len(entries) > 1:
		return "", nil, errUnclear
	}
	path = filepath.Join(folder, entries[0].Name())
	info, err = stat(path)
	return path, info, err
}

// hasOtherForm knows that three ASCII characters have a second form: K, ; and `.
func hasOtherForm(name string) bool {
	return strings.ContainsFunc(name, func(r rune) bool { return r > 127 || r == 'K' || r == ';' || r == '`' })
}

// answersToOtherSpelling spares most disks a listing of the folder.
func (stat lstat) answersToOtherSpelling(folder, name string, info fs.FileInfo) bool {
	others := []string{strings.ToUpper(name), strings.ToLower(name), norm.NFC.String(name), norm.NFD.String(name)}
	return slices.ContainsFunc(others, func(other string) bool { return other != name && stat.is(folder, other, info) })
}

func (stat lstat) is(folder, name string, info fs.FileInfo) bool {
	other, err := stat(filepath.Join(folder, name))
	return err == nil && os.SameFile(info, other)
}
