package policydir_test

import (
	"io/fs"
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/writ/writ/internal/platform/policydir"
)

func file(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }

func link(to string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(to), Mode: fs.ModeSymlink} }

func TestAFolderIsReadAsPeopleAndKubernetesSaveIt(t *testing.T) {
	got, err := policydir.ReadFS(fstest.MapFS{
		"bom.yaml": file("\ufeffa: 1"), "UTF16.YML": file("\xff\xfea\x00:\x00"), "team/rules.json": file("{}"),
		"README.md": file("no"), ".rules.yaml.swp": file("no"), ".git/config.yaml": file("no"),
		"..data/mounted.yaml": file("b: 2"), "mounted.yaml": link("..data/mounted.yaml"), "shared": link("..data"),
	})
	want := map[string]string{"bom.yaml": "a: 1", "UTF16.YML": "a:", "team/rules.json": "{}", "mounted.yaml": "b: 2", "shared/mounted.yaml": "b: 2"}
	if err != nil || !maps.Equal(got, want) {
		t.Fatal(got, err)
	}
}

func TestWhatCannotBeReadIsNamedAndNotSkipped(t *testing.T) {
	for want, folder := range map[string]fstest.MapFS{
		"deny.yaml":                       {"ok.yaml": file("{}"), "deny.yaml": link("gone")},
		"latin.yaml is not UTF-8":         {"latin.yaml": file("caf\xe9")},
		"pipe.yaml is not a regular file": {"pipe.yaml": {Mode: fs.ModeNamedPipe}},
		"holds no .yaml":                  {"notes.txt": file("")},
		"circle":                          {"a/ok.yaml": file("{}"), "a/again": link("../a")},
	} {
		if _, err := policydir.ReadFS(folder); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("wanted an error with %q, got %v", want, err)
		}
	}
}
