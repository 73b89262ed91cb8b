package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/writ/writ/internal/stack"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestTheReadmesSessionRunsOnTheRealBinaryAndSurvivesAKill(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("this test needs sh")
	}
	bin, data := t.TempDir(), t.TempDir()
	command := func(name string, args ...string) *exec.Cmd {
		c := exec.CommandContext(t.Context(), name, args...)
		c.Dir, c.Env = "..", []string{"PATH=" + bin, "WRIT_DATA=" + data, "WRIT_HTTP=127.0.0.1:0", "WRIT_NATS=127.0.0.1:0"}
		return c
	}
	if output, err := exec.Command("go", "build", "-o", bin, "../cmd/writ").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	_, section, _ := strings.Cut(readFile(t, "../README.md"), "## A first denial")
	upArgs := strings.Fields(regexp.MustCompile("`writ (up [^`]*)`").FindStringSubmatch(section)[1])
	up := func() *exec.Cmd {
		server := command(filepath.Join(bin, "writ"), upArgs...)
		if err := server.Start(); err != nil {
			t.Fatal(err)
		}
		for _, _, err := stack.Find(data); err != nil; _, _, err = stack.Find(data) {
			if server.Process.Signal(syscall.Signal(0)) != nil {
				t.Fatal("writ up has stopped")
			}
			time.Sleep(10 * time.Millisecond)
		}
		return server
	}
	server := up()
	output, _ := command("sh", "-c", strings.Split(strings.Split(section, "```sh\n")[1], "```")[0]).CombinedOutput()
	if !regexp.MustCompile(`(?s)allow.*resource_denied.*thread_opened`).Match(output) {
		t.Fatalf("the session printed:\n%s", output)
	}
	if output, err := command(filepath.Join(bin, "writ"), "up").CombinedOutput(); err == nil || !strings.Contains(string(output), stack.ErrInUse.Error()) {
		t.Fatalf("a second writ up gave %v: %s", err, output)
	}

	_ = server.Process.Kill()
	_ = server.Wait()
	if _, _, err := stack.Find(data); err == nil {
		t.Fatal("a killed server is still found")
	}
	if err := os.Remove(filepath.Join(data, stack.AddressFile)); err != nil {
		t.Fatal(err)
	}
	server = up()
	for decisions := 0; decisions != 2; time.Sleep(50 * time.Millisecond) {
		output, err := command(filepath.Join(bin, "writ"), "audit", "query", "--kind", "decision", "--json").Output()
		if decisions = strings.Count(string(output), `"decision_id"`); err != nil || decisions > 2 {
			t.Fatalf("after the kill the log gave %v: %s", err, output)
		}
	}
	_ = server.Process.Signal(syscall.SIGTERM)
	if err := server.Wait(); err != nil {
		t.Fatalf("after a signal it ended with %v", err)
	}
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	link, heading, punctuation := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`(?m)^#+ (.*)$`), regexp.MustCompile(`[^\pL\pN _-]`)
	code := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	err := filepath.WalkDir("..", func(page string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "node_modules" {
			return fs.SkipDir
		}
		if err != nil || filepath.Ext(page) != ".md" {
			return err
		}
		for _, m := range link.FindAllStringSubmatch(code.ReplaceAllString(readFile(t, page), ""), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			_, err := os.Stat(target)
			found := err == nil && m[2] == ""
			if err == nil && m[2] != "" {
				for _, h := range heading.FindAllStringSubmatch(readFile(t, target), -1) {
					found = found || strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == m[2]
				}
			}
			if !found {
				t.Errorf("%s links to %s", page, m[0][2:len(m[0])-1])
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
