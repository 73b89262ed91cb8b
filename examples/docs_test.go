package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	supportdesk "github.com/writ/writ/examples/support-desk"
	"github.com/writ/writ/pkg/writtest"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestTheGuidesQuoteOnlyCodeThatRuns(t *testing.T) {
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	source := words(read(t, "go/main.go") + read(t, "go/main_test.go") + read(t, "multi_agent_test.go"))
	for _, page := range []string{"../docs/go-client.md", "../docs/multi-agent.md"} {
		blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read(t, page), -1)
		if len(blocks) == 0 {
			t.Errorf("%s has no Go", page)
		}
		for _, block := range blocks {
			if !strings.Contains(source, words(block[1])) {
				t.Errorf("%s has code that is not in the examples:\n%s", page, block[1])
			}
		}
	}
}

func TestTheGoProgramRunsAsAModuleOfItsOwn(t *testing.T) {
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	w, dir := writtest.Start(t, supportdesk.Policy()), t.TempDir()
	// The clone's checksums spare a look-up that a test should not need.
	for name, text := range map[string]string{"main.go": read(t, "go/main.go"), "go.sum": read(t, "../go.sum")} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const module = "github.com/writ/writ"
	var output []byte
	for _, args := range [][]string{
		{"mod", "init", "shop.example/desk"},
		{"mod", "edit", "-require", module + "@v0.0.0", "-replace", module + "=" + root},
		{"run", "-mod=mod", "."},
	} {
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env, cmd.Stderr = dir, append(append(os.Environ(), "GOWORK=off"), settings(w, w.NATSURL)...), &stderr
		if output, err = cmd.Output(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
		}
	}
	if !strings.Contains(read(t, "../docs/go-client.md"), "```text\n"+string(output)+"```") {
		t.Errorf("docs/go-client.md does not show this output:\n%s", output)
	}
}
