// Package sdk tests the Python and TypeScript packages. All its tests share one writ binary and one server.
package sdk

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/internal/testing/scripttest"
)

var (
	server *stack.Stack
	// scratch is a folder that lasts for all the tests.
	scratch string
)

func TestMain(m *testing.M) {
	if err := withServer(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withServer(m *testing.M) (err error) {
	// A developer's own settings would send the packages to another server.
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "WRIT_") && name != "WRIT_PYTHON_ENV" {
			_ = os.Unsetenv(name)
		}
	}
	if scratch, err = os.MkdirTemp("", "writ-sdk-"); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	log := zerolog.New(os.Stderr).Level(zerolog.ErrorLevel)
	if server, err = stack.Start(context.Background(), stack.Config{Data: filepath.Join(scratch, "data"), Log: log}); err != nil {
		return err
	}
	defer server.Close()
	m.Run()
	return nil
}

// quiet keeps the frameworks from sending traces, and Python from writing in the checkout.
var quiet = []string{"OPENAI_AGENTS_DISABLE_TRACING=1", "LANGSMITH_TRACING=false", "LANGCHAIN_TRACING_V2=false", "PYTHONDONTWRITEBYTECODE=1"}

var buildBinary = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-ldflags=-s -w", "-o", filepath.Join(scratch, "bin")+string(filepath.Separator), "../cmd/writ").CombinedOutput()
})

// binaryFolder holds the writ command.
func binaryFolder(t *testing.T) string {
	t.Helper()
	if out, err := buildBinary(); err != nil {
		t.Fatalf("building writ: %v\n%s", err, out)
	}
	return filepath.Join(scratch, "bin")
}

func pathWith(folders ...string) string {
	return "PATH=" + strings.Join(append(folders, os.Getenv("PATH")), string(filepath.ListSeparator))
}

// fixtureEnv points the packages' test fixtures at the shared server.
func fixtureEnv(t *testing.T) []string {
	t.Helper()
	return slices.Concat(quiet, []string{pathWith(binaryFolder(t)), "WRIT_TEST_SERVER=" + server.HTTPURL, "WRIT_TEST_TOKEN=" + server.AdminToken.Reveal()})
}

func python(t *testing.T) scripttest.Project {
	t.Helper()
	sources(t)
	return scripttest.PythonWith(t, "python", "httpx", "langgraph", "langchain", "agents", "jwt", "pytest", "hatchling")
}

var compiled = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("node", "typescript/node_modules/typescript/bin/tsc", "--noCheck", "--project", "typescript").CombinedOutput()
})

// typeScript installs and compiles the package. Call it before t.Parallel, so that two tests do not install at once.
func typeScript(t *testing.T) scripttest.Project {
	t.Helper()
	sources(t)
	node := scripttest.Node(t, "typescript")
	if out, err := compiled(); err != nil {
		t.Fatalf("compiling the TypeScript package: %v\n%s", err, out)
	}
	return node
}

// sources lists the packages' own files. Looking at them also tells the test cache what the other programs read.
func sources(t *testing.T) (names []string) {
	t.Helper()
	made := []string{"node_modules", "dist", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
	must(t, filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case slices.Contains(made, entry.Name()):
			return fs.SkipDir
		case !entry.IsDir():
			names = append(names, name)
			_, err = os.Stat(name)
		}
		return err
	}))
	return names
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestThePythonPackage(t *testing.T) {
	project := python(t)
	t.Parallel()
	t.Log(project.Run(fixtureEnv(t), "-m", "pytest", "-q", "-p", "no:cacheprovider"))
}

func TestTheTypeScriptPackage(t *testing.T) {
	project := typeScript(t)
	t.Parallel()
	files, err := fs.Glob(os.DirFS("typescript"), "test/*.test.js")
	must(t, err)
	t.Log(project.Run(fixtureEnv(t), append([]string{"--test", "--test-reporter=spec"}, files...)...))
}
