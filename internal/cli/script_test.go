package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/writ/writ/internal/server/stack"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"writ": func() { os.Exit(Main()) }})
}

// TestScripts runs testdata/script. There $POLICY is the support desk's folder, $REPOSITORY is the root, and
// $WRIT_DATA is a new folder. Besides testscript's own commands there are:
//
//	ready  waits for `exec writ up &`, and sets $HTTP_URL, $NATS_URL and $ADMIN_TOKEN
//	keep   sets the variables that a command with --shell printed
//	receiver  starts a server on loopback that answers 404, and sets $RECEIVER_URL
//	expand  replaces the variables in a file
func TestScripts(t *testing.T) {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("REPOSITORY", root)
			env.Setenv("POLICY", filepath.Join(root, "examples", "support-desk", "policy"))
			env.Setenv("WRIT_DATA", filepath.Join(env.WorkDir, "data"))
			env.Setenv("WRIT_HTTP", "127.0.0.1:0")
			env.Setenv("WRIT_NATS", "127.0.0.1:0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"ready": awaitServer, "keep": keepVariables, "receiver": startReceiver, "expand": expandFile},
	})
}

func awaitServer(ts *testscript.TestScript, _ bool, _ []string) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		address, token, err := stack.Find(ts.Getenv("WRIT_DATA"))
		if err == nil || time.Now().After(deadline) {
			ts.Check(err)
			ts.Setenv("HTTP_URL", address.HTTP)
			ts.Setenv("NATS_URL", address.NATS)
			ts.Setenv("ADMIN_TOKEN", token.Reveal())
			return
		}
	}
}

func keepVariables(ts *testscript.TestScript, _ bool, _ []string) {
	for _, pair := range regexp.MustCompile(`(?m)^(\w+)='?([^'\n]*)'?$`).FindAllStringSubmatch(ts.ReadFile("stdout"), -1) {
		ts.Setenv(pair[1], pair[2])
	}
}

func startReceiver(ts *testscript.TestScript, _ bool, _ []string) {
	server := httptest.NewServer(http.NotFoundHandler())
	ts.Defer(server.Close)
	ts.Setenv("RECEIVER_URL", server.URL)
}

func expandFile(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}
