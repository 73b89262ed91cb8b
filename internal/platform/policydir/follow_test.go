package policydir

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

// followed is a folder behind a link, and a follower that the test steps by hand.
type followed struct {
	*follower
	t           *testing.T
	root        string
	logged      bytes.Buffer
	activations int
	outage      error
}

func follow(t *testing.T) *followed {
	f := &followed{t: t, root: t.TempDir()}
	f.write("v1/a.yaml", "include: [../base]\nactions:\n  one:\n  two:\n")
	f.write("base/b.yaml", "actions: {base: {}}\n")
	f.must(os.Symlink("v1", f.path("current")))
	active, err := Read(f.path("current"))
	f.must(err)
	f.follower = &follower{dir: f.path("current"), active: active, log: zerolog.New(&f.logged), activate: func(files map[string]string) error {
		if f.outage != nil {
			return f.outage
		}
		f.activations++
		_, err := policy.Load(files)
		return err
	}}
	f.expect("base one two", "")
	return f
}

func (f *followed) path(name string) string { return filepath.Join(f.root, name) }

func (f *followed) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *followed) write(name, text string) {
	f.must(os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	f.must(os.WriteFile(f.path(name), []byte(text), 0o644))
}

// expect lets the folder settle, then checks the active bundle's actions and what was logged, once.
func (f *followed) expect(actions, logged string) {
	f.t.Helper()
	f.logged.Reset()
	for range 4 {
		f.report(f.look())
	}
	bundle, err := policy.Load(f.active)
	f.must(err)
	var got []string
	for _, name := range []string{"base", "one", "two", "three"} {
		if bundle.Action(writv1.Action(name)) != nil {
			got = append(got, name)
		}
	}
	if strings.Join(got, " ") != actions {
		f.t.Errorf("the active bundle has %v, want %s", got, actions)
	}
	if log := f.logged.String(); logged == "" && strings.Contains(log, "error") || logged != "" && strings.Count(log, logged) != 1 {
		f.t.Errorf("logged %q, want %q", log, logged)
	}
}

func TestEditsRenamesDeletionsAndSwapsAreFollowed(t *testing.T) {
	f := follow(t)
	f.write("v1/deep/c.yml", "actions: {three: {}}")
	f.expect("base one two three", "")
	f.must(os.Rename(f.path("v1/deep/c.yml"), f.path("v1/deep/c.off")))
	f.expect("base one two", "")
	f.write("base/b.yaml", "actions: {three: {}}\n")
	f.expect("one two three", "")
	f.write("v2/a.yaml", "actions: {one: {}}")
	f.write("v2/b.yaml", "actions: {two: {}}")
	f.must(os.Symlink("v2", f.path("next")))
	f.must(os.Rename(f.path("next"), f.path("current")))
	f.expect("one two", "")
	f.must(os.Remove(f.path("v2/b.yaml")))
	f.expect("one", "")
	f.write("v2/.a.yaml.swp", "x")
	f.expect("one", "")
	if f.activations != 5 {
		t.Errorf("%d activations for 5 changes", f.activations)
	}
}

func TestAFailedReloadKeepsTheOldBundleAndSaysSo(t *testing.T) {
	f := follow(t)
	for text, logged := range map[string]string{
		"actions: {one: {": "a.yaml:1", "": "become empty", "include: [../base]\nactions:\n  on": "cut off", "include: [../gone]": "includes ../gone",
	} {
		f.write("v1/a.yaml", text)
		f.expect("base one two", logged)
	}
	f.must(os.Remove(f.path("v1/a.yaml")))
	f.expect("base one two", "holds no")
	f.must(os.RemoveAll(f.path("v1")))
	f.expect("base one two", "no such file")
	f.write("v1/a.yaml", "actions: {three: {}}")
	f.outage = writv1.Unavailable.Errorf("restarting")
	f.expect("base one two", "restarting")
	f.outage = nil
	f.expect("three", "")
}

func TestAFileThatIsStillChangingIsNotTaken(t *testing.T) {
	f := follow(t)
	for i := range 5 {
		f.write("v1/a.yaml", fmt.Sprintf("actions:\n  one:\n%s", strings.Repeat("#\n", i)))
		f.must(f.look())
	}
	if f.activations != 0 {
		t.Error("it was activated")
	}
	f.expect("one", "")
}

func TestAFileThatIsOpenForWritingIsNotTaken(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells whether a file is open for writing")
	}
	f := follow(t)
	file, err := os.Create(f.path("v1/a.yaml"))
	f.must(err)
	_, err = file.WriteString("actions:\n  one:\n")
	f.must(err)
	f.expect("base one two", "open for writing")
	f.must(file.Close())
	f.expect("one", "")
}

func TestABaseThatIsIncludedTwiceIsReadOnce(t *testing.T) {
	f := follow(t)
	f.write("v1/more.yaml", "include: [../other, ../base/]")
	f.write("other/c.yaml", "include: [../base, .]\nactions: {three: {}}")
	f.expect("base one two three", "")
}
