// Package policydir reads a policy bundle's files from a folder.
package policydir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/writ/writ/pkg/api"
)

const maxDepth = 16

// Read is ReadFS for a folder on disk.
func Read(dir string) (map[string]string, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return nil, fmt.Errorf("the policy folder %s: %w", dir, errors.Unwrap(err))
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("%s is a file: give the folder that holds the policy", dir)
	}
	files, err := ReadFS(os.DirFS(dir))
	if err != nil {
		return nil, fmt.Errorf("the policy folder %s: %w", dir, err)
	}
	return files, nil
}

// ReadFS gives the text of every YAML and JSON file in a folder and below it, by its name with slashes.
// Names that begin with a dot are left out. Links are followed, and what cannot be read is an error:
// a file that was skipped might have held a deny rule.
func ReadFS(folder fs.FS) (map[string]string, error) {
	r := reader{folder: folder, files: map[string]string{}, room: api.MaxBundleRequestBytes}
	if err := r.walk(".", 0); err != nil {
		return nil, err
	}
	if len(r.files) == 0 {
		return nil, errors.New("it holds no .yaml, .yml or .json file")
	}
	return r.files, nil
}

type reader struct {
	folder fs.FS
	files  map[string]string
	room   int64
}

func (r *reader) walk(dir string, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("%s is more than %d folders deep: is a link going in a circle?", dir, maxDepth)
	}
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
			err = r.read(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) read(name string) error {
	file, err := r.folder.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	// Windows tools save UTF-16, with a byte-order mark.
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), r.room+1))
	switch r.room -= int64(len(text)); {
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case r.room < 0:
		return fmt.Errorf("%s takes the bundle far past its limit on size", name)
	case !utf8.Valid(text):
		return fmt.Errorf("%s is not UTF-8: save it in that encoding", name)
	}
	r.files[name] = string(text)
	return nil
}
