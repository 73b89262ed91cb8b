// Package agents drives the real coding agents from npm against a scripted model. Each runs with an empty home folder, an
// environment of its own and a made-up key.
package agents

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/internal/testing/scripttest"
)

// client says how to run a coding agent without a terminal and with its own permission checks off, so that only writ can stop a call.
type client struct {
	name string
	// prepare writes the user's own settings, and gives the command and its environment.
	prepare func(r *rig) (command, environment []string)
	resume  []string
	// note calls the MCP server's tool.
	note  step
	shell func(command string) step
	write func(path string) step
}

var hello = object{"text": "hello"}

func (r *rig) mcpServers() object {
	return object{"notes": object{"command": "node", "args": []string{r.root + "/notes.js", r.root + "/notes"}}}
}

var claude = client{
	name: "claude",
	prepare: func(r *rig) ([]string, []string) {
		// The package's own install script would copy this file.
		platform := runtime.GOOS + "-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
		command := []string{
			module("@anthropic-ai/claude-code-" + platform + "/claude"), "--allowedTools=Bash,Write,Agent,mcp__notes", "--add-dir=" + r.root,
			"--permission-mode=default", "--mcp-config=" + encode(object{"mcpServers": r.mcpServers()}), "-p",
		}
		return command, []string{"ANTHROPIC_BASE_URL=" + r.model.URL, "ANTHROPIC_API_KEY=made-up", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"}
	},
	resume: []string{"--continue"},
	note:   step{tool: "mcp__notes__add", input: hello},
	shell:  func(command string) step { return step{tool: "Bash", input: object{"command": command}} },
	write:  func(path string) step { return step{tool: "Write", input: object{"file_path": path, "content": "x\n"}} },
}

var codex = client{
	name: "codex",
	prepare: func(r *rig) ([]string, []string) {
		r.put(r.home+"/.codex/config.toml", fmt.Sprintf(`model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
features.apps = false
[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
[projects.%q]
trust_level = "trusted"
[mcp_servers.notes]
command = "node"
args = [%q, %q]
default_tools_approval_mode = "approve"
`, r.model.URL, r.project, r.root+"/notes.js", r.root+"/notes"))
		return []string{"node", module("@openai/codex/bin/codex.js"), "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "--sandbox=danger-full-access"},
			[]string{"SCRIPTED_KEY=made-up"}
	},
	resume: []string{"resume", "--last"},
	note:   step{namespace: "mcp__notes", tool: "add", input: hello},
	shell: func(command string) step {
		return step{tool: "exec_command", input: object{"cmd": command, "login": false}}
	},
	write: func(path string) step {
		return step{tool: "apply_patch", text: "*** Begin Patch\n*** Add File: " + path + "\n+x\n*** End Patch\n"}
	},
}

var gemini = client{
	name: "gemini",
	prepare: func(r *rig) ([]string, []string) {
		r.put(r.home+"/.gemini/settings.json", `{"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false},
"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}, "mcpServers": `+encode(r.mcpServers())+"}")
		return []string{"node", module("@google/gemini-cli/bundle/gemini.js"), "--yolo", "--model=gemini-2.5-flash"},
			[]string{"GOOGLE_GEMINI_BASE_URL=" + r.model.URL, "GEMINI_API_KEY=made-up", "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true"}
	},
	resume: []string{"--resume=latest"},
	note:   step{tool: "mcp_notes_add", input: hello},
	shell:  func(command string) step { return step{tool: "run_shell_command", input: object{"command": command}} },
	write: func(path string) step {
		return step{tool: "write_file", input: object{"file_path": path, "content": "x\n"}}
	},
}

func module(path string) string {
	absolute, _ := filepath.Abs("testdata/node_modules/" + path)
	return absolute
}

// rig is one user's machine.
type rig struct {
	*testing.T
	client
	model               *model
	root, home, project string
}

func newRig(t *testing.T, c client) *rig {
	scripttest.Node(t, "testdata")
	root, _ := filepath.EvalSymlinks(t.TempDir())
	r := &rig{T: t, client: c, model: newModel(t), root: root, home: root + "/home", project: root + "/my project"}
	for _, folder := range []string{r.home, r.project, root + "/tmp"} {
		r.must(os.Mkdir(folder, 0o700))
	}
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) put(path, text string) {
	r.must(os.MkdirAll(filepath.Dir(path), 0o700))
	r.must(os.WriteFile(path, []byte(text), 0o700))
}

func lookPath(t *testing.T, program string) string {
	path, err := exec.LookPath(program)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// command inherits nothing from the test's environment.
func (r *rig) command(ctx context.Context, words []string, environment ...string) *exec.Cmd {
	node := lookPath(r.T, "node")
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.WaitDelay = r.project, 5*time.Second
	cmd.Env = slices.Concat(environment, []string{"HOME=" + r.home, "TMPDIR=" + r.root + "/tmp", "SHELL=/bin/bash", "PATH=" + filepath.Dir(node) + ":/usr/bin:/bin"})
	return cmd
}

// session runs the client until the model has made the calls.
func (r *rig) session(flags []string, steps ...step) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), 3*time.Minute)
	defer cancel()
	r.model.play(steps)
	words, environment := r.prepare(r)
	words = append(words, flags...)
	if r.name == "gemini" {
		words = append(words, "-p")
	}
	out, err := r.command(ctx, append(words, "Tidy the project"), environment...).CombinedOutput()
	if err != nil {
		r.Errorf("%s: %v\n%s", r.name, err, out)
	}
}
