package cli

import (
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

func TestThePolicyToolsPrintWhatTheirPageShows(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the page's commands need sh")
	}
	page, err := os.ReadFile("../../docs/policy-tools.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```console(\n.*?)\n```").FindAllStringSubmatch(string(page), -1)
	if len(blocks) == 0 {
		t.Fatal("the page has no console blocks")
	}
	dir := t.TempDir()
	for _, block := range blocks {
		for _, step := range strings.Split(strings.ReplaceAll(block[1], "\\\n", ""), "\n$ ")[1:] {
			command, want, _ := strings.Cut(step, "\n")
			cmd := exec.CommandContext(t.Context(), "sh", "-c", command) // TestMain has put writ on the path.
			cmd.Dir = dir
			if got, _ := cmd.CombinedOutput(); strings.TrimSpace(string(got)) != want {
				t.Errorf("%s printed\n%s", command, got)
			}
		}
	}
}
