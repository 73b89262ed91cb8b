package scripttest

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// PythonWith is for a folder that imports the given modules. It prefers the interpreter that tools/sdk-env.sh installs.
func PythonWith(t testing.TB, dir string, modules ...string) Project {
	t.Helper()
	python := find(t, PythonProgram(), dir)
	const missing = "import importlib.util, sys; print(*(m for m in sys.argv[1:] if not importlib.util.find_spec(m)), end='')"
	absent := python.Run(nil, append([]string{"-c", missing}, modules...)...)
	if absent != "" && os.Getenv("CI") != "" {
		t.Fatalf("this test needs the Python modules %s: run tools/sdk-env.sh", absent)
	} else if absent != "" {
		t.Skipf("this test needs the Python modules %s: run tools/sdk-env.sh", absent)
	}
	return python
}

// PythonProgram is the interpreter that tools/sdk-env.sh installed, or else the one on the path.
func PythonProgram() string {
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	installed := filepath.Join(cmp.Or(os.Getenv("WRIT_PYTHON_ENV"), filepath.Join(cache, "writ", "python")), "bin", "python")
	if _, err := exec.LookPath(installed); err != nil {
		return "python3"
	}
	return installed
}

// Program is any other program that a test needs, to be run in dir.
func Program(t testing.TB, program, dir string) Project {
	t.Helper()
	return find(t, program, dir)
}

// Command is for a script that runs beside the test, and is killed when that ends.
func (p Project) Command(env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(p.t.Context(), p.program, args...)
	cmd.Dir, cmd.Env = p.dir, append(os.Environ(), env...)
	return cmd
}
