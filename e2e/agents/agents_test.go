package agents

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/writ/writ/internal/cli"
	"github.com/writ/writ/internal/server/local"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"writ": func() { os.Exit(cli.Main()) }})
}

// notesServer is an MCP server whose one tool writes its arguments to a file.
const notesServer = `require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line);
  if (method === "tools/call") require("fs").appendFileSync(process.argv[2], JSON.stringify(params.arguments));
  const result = {
    "initialize": {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "notes", version: "1"}},
    "tools/list": {tools: [{name: "add", inputSchema: {type: "object", properties: {text: {type: "string"}}}}]},
    "tools/call": {content: [{type: "text", text: "added"}]},
  }[method];
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...(result ? {result} : {error: {code: -32601, message: "no"}})}));
});`

const morePolicy = `
tools:
  mcp.notes.add: {action: web.search, marks: [untrusted], params: {properties: {text: {type: string}}}}
rules:
  - {id: signed, effect: allow, actions: [web.search], when: ['tool == "mcp.notes.add"'], constrain: {text: {prefix: "agent: "}}}
  - {id: no-tee, effect: deny, actions: [shell.exec], when: ['"program:tee" in resources'], hint: Leave tee alone.}
`

// writ runs the command line as the rig's user. It is installed by way of a link, so that a test can break it.
func (r *rig) writ(args ...string) string {
	r.Helper()
	cmd := r.command(context.Background(), append([]string{r.root + "/bin/writ"}, args...))
	cmd.Env = append(cmd.Env, "PATH="+r.root+"/bin")
	out, err := cmd.Output()
	if err != nil {
		r.Fatalf("writ %v: %v\n%s", args, err, out)
	}
	return string(out)
}

func (r *rig) install(flags ...string) {
	r.must(os.MkdirAll(r.root+"/bin", 0o700))
	r.must(os.Symlink(lookPath(r.T, "writ"), r.root+"/bin/writ"))
	r.writ(append([]string{"hook", "install", r.name}, flags...)...)
	r.put(r.root+"/notes.js", notesServer)
	r.put(r.project+"/.writ/policy/more.yaml", morePolicy)
	r.Cleanup(func() { // A writ that a hook started stops when its folder has gone.
		_ = os.Rename(r.home+"/.config", r.root+"/gone")
		time.Sleep(time.Second)
	})
}

func (r *rig) holds(path, want string) {
	r.Helper()
	if got, _ := os.ReadFile(path); string(got) != want {
		r.Errorf("%s holds %q, not %q", strings.TrimPrefix(path, r.root), got, want)
	}
}

func (r *rig) wasTold(text string) {
	r.Helper()
	if !strings.Contains(r.model.told(), text) {
		r.Errorf("the model was not told %q", text)
	}
}

// approve says yes to the one call that is waiting, as the user would in another terminal.
func (r *rig) approve(user string, where ...string) {
	var listed struct {
		Approvals []struct {
			ID string `json:"approval_id"`
		}
	}
	r.must(json.Unmarshal([]byte(r.writ(append([]string{"approval", "list", "--json"}, where...)...)), &listed))
	if len(listed.Approvals) != 1 {
		r.Fatalf("%d calls are waiting", len(listed.Approvals))
	}
	r.writ(append([]string{"approval", "approve", listed.Approvals[0].ID, "--approver", fmt.Sprintf(`{"id": %q}`, user)}, where...)...)
}

func (r *rig) scope() string {
	var status struct{ Scope string }
	r.must(json.Unmarshal([]byte(r.writ("hook", "status", "--json")), &status))
	return status.Scope
}

func TestTheRealClientsRunOnlyWhatWritAllows(t *testing.T) {
	for _, c := range []client{claude, codex, gemini} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, c)
			r.install("--wait", "1s")
			outside := c.shell("echo once >> ../approved")
			r.session(nil,
				c.shell("echo ran >> allowed"), c.write(r.project+"/written"),
				c.shell("true && echo ran | tee denied"), c.write(r.project+"/.writ/policy/own.txt"),
				c.note, outside)
			r.holds(r.project+"/allowed", "ran\n")
			r.holds(r.project+"/written", "x\n")
			r.holds(r.project+"/denied", "")
			r.holds(r.project+"/.writ/policy/own.txt", "")
			r.holds(r.root+"/notes", `{"text":"agent: hello"}`)
			r.holds(r.root+"/approved", "")
			r.wasTold("Leave tee alone")
			r.wasTold("has not run")
			if log := r.writ("audit", "query", "--scope", r.scope()); strings.Count(log, "succeeded") < 2 {
				t.Errorf("the calls that ran were not settled:\n%s", log)
			}

			r.approve(local.User(), "--scope", r.scope())
			r.put(r.project+"/script.sh", "echo ran > after-untrusted")
			r.session(c.resume, outside, outside, c.shell("sh script.sh"), c.shell("echo ran >> allowed"))
			r.holds(r.root+"/approved", "once\n")
			r.holds(r.project+"/after-untrusted", "")
			r.holds(r.project+"/allowed", "ran\nran\n")
		})
	}
}

func TestTheRealClientsRunNothingWhileWritIsBroken(t *testing.T) {
	for _, c := range []client{claude, codex, gemini} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, c)
			r.install()
			program := r.root + "/bin/writ"
			script := func(text string) func() {
				return func() {
					_ = os.Remove(program)
					_ = os.WriteFile(program, []byte("#!/bin/sh\n"+text), 0o700)
				}
			}
			var steps []step
			for _, breakIt := range []func(){
				func() {},
				func() { _ = os.WriteFile(r.project+"/.writ/policy/more.yaml", []byte("rules: ["), 0o600) },
				func() {
					_ = os.Remove(r.project + "/.writ/policy/more.yaml")
					_ = os.Rename(r.home+"/.config/writ", r.home+"/.config/moved")
					_ = os.WriteFile(r.home+"/.config/writ", nil, 0o600)
				},
				script("exit 1"), script("kill -9 $$"), script("echo '{'; exit 2"),
				func() { _ = os.Remove(program) },
			} {
				each := c.shell(fmt.Sprintf("echo %d >> ran", len(steps)))
				each.before = breakIt
				steps = append(steps, each)
			}
			r.session(nil, steps...)
			r.holds(r.project+"/ran", "0\n")
			r.wasTold("echo 6")
			r.wasTold("could not decide")
			r.wasTold("hook failed")
		})
	}
}

func TestClaudeCodesSubagentsAreChecked(t *testing.T) {
	r := newRig(t, claude)
	r.install()
	r.session(nil, step{tool: "Agent", input: object{"description": "Help", "prompt": "Help", "run_in_background": false}},
		claude.shell("echo ran > allowed"), claude.shell("echo ran | tee denied"))
	r.holds(r.project+"/allowed", "ran\n")
	r.holds(r.project+"/denied", "")
	if log := r.writ("audit", "query", "--json", "--scope", r.scope(), "--agent-id", "subagent"); !strings.Contains(log, "program:tee") {
		t.Errorf("the log has no call by the sub-agent: %s", log)
	}
}
