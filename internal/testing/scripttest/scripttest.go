// Package scripttest runs programs in other languages from tests. Where an interpreter is missing the test is
// skipped, unless the CI variable is set.
package scripttest

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Project is a folder of scripts and their interpreter.
type Project struct {
	t            testing.TB
	program, dir string
}

// Python is for a folder that needs only the standard library.
func Python(t testing.TB, dir string) Project { return find(t, "python3", dir) }

// Node installs what the folder's package-lock.json lists, unless that has been done since it changed.
func Node(t testing.TB, dir string) Project {
	t.Helper()
	node := find(t, "node", dir)
	lock, err := os.ReadFile(filepath.Join(dir, "package-lock.json"))
	if err != nil {
		t.Fatal(err)
	}
	stamp := filepath.Join(dir, "node_modules", ".installed-from")
	if installed, _ := os.ReadFile(stamp); !bytes.Equal(installed, lock) {
		find(t, "npm", dir).Run(nil, "ci", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund")
		if err := os.WriteFile(stamp, lock, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return node
}

func find(t testing.TB, program, dir string) Project {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "" {
		t.Fatalf("this test needs %s: %v", program, err)
	} else if err != nil {
		t.Skipf("this test needs %s: %v", program, err)
	}
	return Project{t, program, dir}
}

// Run gives the interpreter's standard output, and fails the test if it fails. env is added to the test's own.
func (p Project) Run(env []string, args ...string) string {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, p.program, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = p.dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}
