package pathguard

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"
)

// lenient finds a name in either case and either Unicode form, as the disks of macOS do.
func lenient(path string) (fs.FileInfo, error) {
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		if strings.EqualFold(norm.NFC.String(entry.Name()), norm.NFC.String(filepath.Base(path))) {
			return entry.Info()
		}
	}
	return nil, fs.ErrNotExist
}

func TestAPathResolvesToTheSpellingThatTheDiskStores(t *testing.T) {
	root, _ := filepath.EvalSymlinks(t.TempDir())
	if err := os.MkdirAll(root+"/Prive\u0301/.env", 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("priv\u00e9", root+"/short"); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"Prive\u0301/.env", "PRIV\u00c9/.ENV", "Priv\u00e9/.Env", "SHORT/.enV"} {
		if got, err := lstat(lenient).resolve(root + "/" + path + "/New"); got != root+"/Prive\u0301/.env/New" {
			t.Errorf("%+q gave %+q, %v", path, got, err)
		}
	}
}
