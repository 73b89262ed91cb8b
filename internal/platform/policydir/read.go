// Package policydir reads a policy bundle's files from a folder, and follows changes to it.
package policydir

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/pkg/api"
)

const maxDepth = 16

// Read is ReadFS for a folder on disk, whose includes may lie outside it.
func Read(dir string) (map[string]string, error) {
	r, err := readFolder(dir)
	if err != nil {
		return nil, err
	}
	return r.files, nil
}

func readFolder(dir string) (*reader, error) {
	// Resolving links first keeps one that is swapped meanwhile from mixing two bundles.
	resolved, err := filepath.EvalSymlinks(dir)
	var info fs.FileInfo
	if err == nil {
		info, err = os.Stat(resolved)
	}
	if err != nil {
		return nil, fmt.Errorf("the policy folder %s: %w", dir, cmp.Or(errors.Unwrap(err), err))
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("%s is a file: give the folder that holds the policy", dir)
	}
	r, err := read(disk(resolved))
	if err != nil {
		return nil, fmt.Errorf("the policy folder %s: %w", dir, err)
	}
	return r, nil
}

// disk is os.DirFS, except that a name may begin with "..".
type disk string

func (d disk) path(name string) string { return filepath.Join(string(d), filepath.FromSlash(name)) }

func (d disk) Open(name string) (fs.File, error) { return os.Open(d.path(name)) }

func (d disk) Stat(name string) (fs.FileInfo, error) { return os.Stat(d.path(name)) }

// ReadFS gives the text of every YAML and JSON file in a folder, below it and in the folders that they include,
// by its name with slashes. Names that begin with a dot are left out. Links are followed, and what cannot be read
// is an error: a file that was skipped might have held a deny rule.
func ReadFS(folder fs.FS) (map[string]string, error) {
	r, err := read(folder)
	if err != nil {
		return nil, err
	}
	return r.files, nil
}

type reader struct {
	folder fs.FS
	files  map[string]string
	// seen is every folder and file as it was just before it was read.
	seen map[string]fs.FileInfo
	room int64
}

func read(folder fs.FS) (*reader, error) {
	r := &reader{folder: folder, files: map[string]string{}, seen: map[string]fs.FileInfo{}, room: api.MaxBundleRequestBytes}
	if err := r.walk(".", 0); err != nil {
		return nil, err
	}
	if len(r.files) == 0 {
		return nil, errors.New("it holds no .yaml, .yml or .json file")
	}
	return r, nil
}

func (r *reader) walk(dir string, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("%s is more than %d folders deep: is a link going in a circle?", dir, maxDepth)
	}
	if r.seen[dir] != nil {
		return nil
	}
	info, err := fs.Stat(r.folder, dir)
	if err != nil {
		return err
	}
	r.seen[dir] = info
	entries, err := fs.ReadDir(r.folder, dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		name := path.Join(dir, entry.Name())
		info, err := fs.Stat(r.folder, name)
		switch extension := strings.ToLower(path.Ext(name)); {
		case err != nil:
		case info.IsDir():
			err = r.walk(name, depth+1)
		case extension != ".yaml" && extension != ".yml" && extension != ".json":
		case !info.Mode().IsRegular():
			err = fmt.Errorf("%s is not a regular file", name)
		default:
			r.seen[name] = info
			err = r.read(name, depth)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) read(name string, depth int) error {
	file, err := r.folder.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	// Windows tools save UTF-16, with a byte-order mark.
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), r.room+1))
	r.room -= int64(len(text))
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case r.room < 0:
		return fmt.Errorf("%s takes the bundle far past its limit on size", name)
	case !utf8.Valid(text):
		return fmt.Errorf("%s is not UTF-8: save it in that encoding", name)
	}
	r.files[name] = string(text)
	for _, included := range policy.Includes(name, r.files[name]) {
		if err := r.walk(included, depth+1); err != nil {
			return fmt.Errorf("%s includes %s: %w", name, included, err)
		}
	}
	return nil
}
