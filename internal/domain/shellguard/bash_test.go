package shellguard_test

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/internal/domain/shellguard"
	"github.com/writ/writ/internal/hook/disk"
)

// generator writes harmless commands. Every path is relative, and no command has enough .. to leave the test's folder.
type generator struct {
	*rand.Rand
	parents int
}

const maxParents = 3

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) path() string {
	if g.parents < maxParents && g.IntN(8) == 0 {
		g.parents++
		return g.pick("../a", "../new", "d/../b", "l/../a", "..")
	}
	return g.pick("a", "b", "new", "d", "d/a", "d/e", "e/b", "l", "l/a", "f", "'s p'", `s\ p`, `"a"`, `\b`, `d"/"a`, "./a", "~/a", `"$PWD"/b`, "$HOME/n",
		"*", "d/*", "?", "[ab]", "*/a", "n*", "'*'", "{a,b}", "d/{a,new}", "n{1..2}", "$v", `"$v"`, "${v}x", `"${v%a}b"`, "$'a'", "a#b", "a\\\nb")
}

func (g *generator) simple() string {
	p := g.path
	switch g.IntN(20) {
	case 0, 1, 2:
		return g.pick("cat", "head -n 1", "grep -h .", "sed -n p", "sort", "grep -rh .", "grep -Rh .", "awk 1", "cat <") + " " + p()
	case 3, 4:
		return g.pick("touch", "rm -f", "rm -rf", "mkdir -p", "sed -i s/t/T/", "echo x >", "echo x >>", "echo x | tee", ": &>", "true >|") + " " + p()
	case 5, 6:
		return g.pick("cp", "cp -r", "mv", "sort -o", "uniq") + " " + p() + " " + p()
	case 7, 8, 9:
		return "cd " + g.pick("d", "e", "l", "gone", "d/e", "~", `"$v"`)
	case 10, 11:
		return g.pick("", "export ") + "v=" + g.pick("a", "b", "d", "d/a", "'s p'")
	case 12:
		return g.pick("env", "timeout 5", "nice", "LANG=C", "time", "!") + " " + g.simple()
	case 13:
		return "find " + g.pick(".", "d", "l/") + g.pick("", " -type f", " -name a", " ! -name a", " -name a -o -name b") +
			g.pick(" -exec cat {} +", ` -exec rm -f {} \;`, " -delete", " | xargs cat", " -print0 | xargs -0 rm -f", " | xargs -I{} cat {}")
	case 14:
		return "cat <<" + g.pick("E", "'E'") + " >/dev/null; true\nrm b $(rm -f " + g.pick("a", "b") + ")\nE\ntrue"
	case 15:
		return "echo \"$(cat " + p() + ")\" # rm a\ntrue"
	}
	return g.pick("true", "false", "break", "continue", "exit", "[ -f a ]", "set -e")
}

func (g *generator) command(depth int) string {
	if depth == 0 {
		return g.simple()
	}
	c := func() string { return g.command(depth - 1) }
	switch g.IntN(12) {
	case 0:
		return "( " + c() + " ); " + c()
	case 1:
		return "if " + c() + "; then " + c() + "; else " + c() + "; fi"
	case 2:
		return "for v in " + g.pick("a b", "d e", "*", "d/*", "{a,d}") + "; do " + c() + "; done"
	case 3:
		return "bash -c '" + strings.ReplaceAll("v=b; "+c(), "'", `'\''`) + "'"
	case 4:
		return "{ " + c() + "; } " + g.pick("&& ", "|| ", "; ") + c()
	case 5:
		return "case $v in a) " + c() + ";; *) " + c() + ";; esac"
	}
	return c() + g.pick("; ", " && ", " || ", "\n") + c()
}

// sandbox makes files that each hold their own number, deep enough for the generator's .. to stay inside.
func sandbox(t *testing.T, root string) (project string, files []string) {
	must(t, os.RemoveAll(root+"/1"))
	project = root + "/1/2/3/4/5/p"
	for _, name := range []string{"a", "b", "s p", "d/a", "d/b", "d/e/a", "d/e/b", "e/b", "../a", "../out/a", "../out/d/a", "../home/a"} {
		file := filepath.Join(project, name)
		must(t, os.MkdirAll(filepath.Dir(file), 0o700))
		must(t, os.WriteFile(file, fmt.Appendf(nil, "text<%d>\n", len(files)), 0o600))
		must(t, os.Chtimes(file, time.Time{}, time.Unix(1e9, 0)))
		files = append(files, file)
	}
	must(t, os.Symlink(filepath.Dir(project)+"/out", project+"/l"))
	must(t, os.Symlink(filepath.Dir(project)+"/out/a", project+"/f"))
	return project, files
}

func snapshot(root string) map[string]string {
	found := map[string]string{}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			found[path] = fmt.Sprint(info.ModTime(), info.Size())
		}
		return nil
	})
	return found
}

func predicted(effects shellguard.Effects, file string, actions ...string) bool {
	return slices.ContainsFunc(effects.Accesses, func(a shellguard.Access) bool {
		return slices.Contains(actions, string(a.Action)) && (a.Value == file || a.Tree && shellguard.Within(a.Value, file))
	})
}

var fileNumber = regexp.MustCompile(`ext<(\d+)>`)

// A file was read if its number is printed, and written if it appears, goes or changes. WRIT_TEST_COMMANDS asks for a longer run.
func TestBashTouchesNothingThatWasNotPredicted(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("this test needs bash")
	}
	count, err := strconv.Atoi(os.Getenv("WRIT_TEST_COMMANDS"))
	if err != nil {
		count = 400
	}
	root, _ := filepath.EvalSymlinks(t.TempDir())
	compared, touched := 0, 0
	for seed := range uint64(count) {
		text := "v=a; " + (&generator{Rand: rand.New(rand.NewPCG(seed, 0))}).command(2)
		project, files := sandbox(t, root)
		home := filepath.Dir(project) + "/home"
		effects := (&shellguard.Catalog{}).Inspect(shellguard.Command{Text: text, Directory: project, Home: home, Disk: disk.New(nil)})
		if effects.Unknown != nil {
			continue
		}
		before := snapshot(root)
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		bash := exec.CommandContext(ctx, "bash", "--norc", "-c", "ulimit -f 100; "+text)
		bash.Dir, bash.Env = project, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home}
		printed, _ := bash.Output()
		cancel()
		after := snapshot(root)
		compared++
		for _, match := range fileNumber.FindAllSubmatch(printed, -1) {
			number, _ := strconv.Atoi(string(match[1]))
			touched++
			if !predicted(effects, files[number], "file.read") {
				t.Errorf("seed %d: %s\nread %s", seed, text, strings.TrimPrefix(files[number], project))
			}
		}
		for _, listing := range []map[string]string{before, after} {
			for file := range listing {
				if before[file] == after[file] {
					continue
				}
				touched++
				if !predicted(effects, file, "file.write") {
					t.Errorf("seed %d: %s\nwrote %s", seed, text, strings.TrimPrefix(file, project))
				}
			}
		}
	}
	t.Logf("%d of %d commands were known, and bash touched files %d times", compared, count, touched)
	if compared < count/2 || touched < count/4 {
		t.Error("too little was compared")
	}
}
