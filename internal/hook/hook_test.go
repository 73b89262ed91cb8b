package hook_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/policytest"
	"github.com/writ/writ/internal/hook"
	"github.com/writ/writ/internal/platform/policydir"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

type object = map[string]any

// rig is a project with the draft, and a real writ.
type rig struct {
	*testing.T
	hook.Hook
	root  string
	admin *client.Client
}

func newRig(t *testing.T, c *hook.Client) *rig {
	root, _ := filepath.EvalSymlinks(t.TempDir())
	data := root + "/home/.config/writ"
	server, err := stack.Start(t.Context(), stack.Config{Data: data})
	must(t, err)
	t.Cleanup(func() { server.Close() })
	must(t, server.Announce())
	address, token, err := stack.Find(data)
	must(t, err)
	r := &rig{T: t, root: root}
	r.admin, err = client.Connect(address.HTTP, token)
	must(t, err)
	t.Cleanup(r.admin.Close)
	r.Hook = hook.Hook{
		Client: c, Project: root + "/p", Home: root + "/home", State: data + "/hooks", Secret: []string{data}, User: "al",
		Connect: func(context.Context) (hook.Connection, error) {
			return hook.Connection{App: r.admin, Host: r.admin}, nil
		},
	}
	_, err = hook.WriteDraft(r.Project)
	must(t, err)
	for _, name := range []string{"p/src/a.py", "p/conf/.env", "outside/o.txt"} {
		put(t, root+"/"+name, "x")
	}
	must(t, os.Symlink("../../outside", r.Project+"/src/away"))
	return r
}

func (r *rig) send(m object) (string, error) {
	m["session_id"], m["cwd"] = cmp.Or(m["session_id"], any("s1")), r.Project
	text, _ := json.Marshal(m)
	var out strings.Builder
	err := r.Serve(r.Context(), strings.NewReader(string(text)), &out)
	return out.String(), err
}

func (r *rig) event(name string, m object) {
	r.Helper()
	m["hook_event_name"] = name
	out, err := r.send(m)
	if err != nil || out != "" {
		r.Fatal(name, out, err)
	}
}

// expect takes "" for silence, or else part of the answer.
func (r *rig) expect(want, tool string, input object, more ...string) {
	r.Helper()
	m := object{"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input}
	if r.Client == hook.Gemini {
		m["hook_event_name"] = "BeforeTool"
	}
	for pair := range slices.Chunk(more, 2) {
		m[pair[0]] = pair[1]
	}
	if got, err := r.send(m); err != nil || !strings.Contains(got, want) || want == "" && got != "" {
		r.Errorf("%s %.200v: got %s %v, want %q", tool, input, got, err, want)
	}
}

func (r *rig) bash(want, command string, more ...string) {
	r.Helper()
	r.expect(want, "Bash", object{"command": command}, more...)
}

func (r *rig) thread() *writv1.Thread {
	listed, err := client.Do(r.Context(), r.admin, api.ThreadList, &writv1.ThreadListRequest{})
	must(r, err)
	if len(listed.Threads) != 1 {
		r.Fatalf("%d threads", len(listed.Threads))
	}
	thread, err := client.Do(r.Context(), r.admin, api.ThreadGet, &writv1.ThreadRequest{ThreadID: listed.Threads[0].ThreadID})
	must(r, err)
	return thread
}

func (r *rig) events(kind writv1.EventKind) (events []*writv1.Event) {
	_, err := client.Do(r.Context(), r.admin, api.AuditRead, &writv1.AuditReadRequest{Current: true})
	must(r, err)
	found, err := client.Do(r.Context(), r.admin, api.AuditQuery, &writv1.AuditQueryRequest{})
	must(r, err)
	return slices.DeleteFunc(found.Events, func(e *writv1.Event) bool { return e.Kind != kind })
}

func (r *rig) pending() writv1.ApprovalID {
	listed, err := client.Do(r.Context(), r.admin, api.ApprovalList, &writv1.ApprovalListRequest{})
	must(r, err)
	if len(listed.Approvals) != 1 {
		r.Fatalf("%d approvals are pending", len(listed.Approvals))
	}
	return listed.Approvals[0].ApprovalID
}

const (
	asks    = `"permissionDecision":"ask"`
	waits   = "needs a person's approval"
	refused = "writ refused this call"
	broken  = "could not decide"
)

func TestTheDraftPassesItsOwnTestsWithoutWarnings(t *testing.T) {
	files, err := policydir.ReadFS(hook.Draft())
	must(t, err)
	bundle, err := policy.Load(files)
	must(t, err)
	cases, err := policytest.Parse(files)
	must(t, err)
	if report := policytest.Run(bundle, cases); report.Failed > 0 || len(report.Uncovered) > 0 || len(bundle.Warnings()) > 0 {
		t.Fatalf("%+v\n%v", report, bundle.Warnings())
	}
}

func TestTheDiskDecidesWhatAPathMeans(t *testing.T) {
	r := newRig(t, hook.Claude)
	r.bash("", "cat src/*.py && mkdir -p build && cp src/a.py . && rm -rf build && grep -rn x src")
	r.bash("outside the project", "cat src/away/o.txt")
	r.bash("file of secrets", "grep -rn x .")
	r.expect("", "Read", object{"file_path": r.Project + "/src/a.py"})
	r.expect("", "Write", object{"file_path": "new/b.py", "content": strings.Repeat("x", 2<<20)})
	r.expect("", "Glob", object{"pattern": "**/*.py"})
	r.expect("", "Grep", object{"pattern": "x", "glob": "*.{py,go}"})
	r.expect(asks, "Grep", object{"pattern": "x"})
	r.expect(asks, "Glob", object{"pattern": "*/../../*"})
	r.expect(asks, "Read", object{"file_path": "src/away/o.txt"})
	r.expect(asks, "Read", object{"file_path": "src/away/../a.py"})
	r.expect(asks, "Read", object{"file_path": "/proc/self/cwd/a"})
	r.expect(asks, "Edit", object{"file_path": "~/.bashrc"})
	r.expect(asks, "NewTool", object{})
	r.expect("", "TodoWrite", object{"todos": []any{}})

	if exec.Command("git", "init", "-q", r.Project).Run() == nil {
		put(t, r.Project+"/.gitignore", ".env\n")
		r.expect("", "Grep", object{"pattern": "x"})
		r.bash("", "rg x -g '!vendor'")
		r.bash(asks, "rg -u x")
		r.bash(asks, "rg -g '.e*' x")
	}
}

func TestWritsOwnFilesAndTheHookSettingsAreRefusedAndLogged(t *testing.T) {
	r := newRig(t, hook.Codex)
	must(t, os.Symlink("../.writ/policy", r.Project+"/src/rules"))
	put(t, r.Project+"/.codex/hooks.json", "{}")
	commands := []string{
		"echo > .writ/policy/rules.yaml", "rm src/rules/rules.yaml", "rm -rf .", "mv .codex x", "cat ~/.config/writ/admin.token", "grep -r x ~",
		"echo {} > .claude/settings.json", "find . -name '*.yaml' -delete", "frobnicate .writ/policy", "cp src/a.py ~/.codex/config.toml",
	}
	for _, command := range commands {
		r.bash(refused, command)
	}
	r.expect(refused, "apply_patch", object{"command": "*** Begin Patch\n*** Update File: src/a.py\n*** Move to: .codex/hooks.json\n*** End Patch"})
	r.expect(refused, "mcp__files__write", object{"path": ".writ/policy/more.yaml"})
	r.bash("Only the user may run writ", "timeout 9 writ hook uninstall codex")
	if denials := r.events(writv1.EventDecision); len(denials) != len(commands)+3 || slices.ContainsFunc(denials, func(e *writv1.Event) bool { return e.Decision != writv1.Deny }) {
		t.Errorf("the log has %v", denials)
	}
}

func TestGeminisSpellingsOfAPathAreAllChecked(t *testing.T) {
	r := newRig(t, hook.Gemini)
	r.expect("", "read_file", object{"file_path": "src/a.py"})
	r.expect(waits, "read_file", object{"file_path": "conf/%2Eenv"})
	r.expect(waits, "read_many_files", object{"include": []string{"conf/*"}})
	r.expect(waits, "run_shell_command", object{"command": "cat o.txt", "dir_path": "src/away"})
	r.expect(refused, "replace", object{"file_path": "rules.yaml"})
	r.expect(waits, "web_fetch", object{"prompt": "Compare https://a.example/x and http://127.0.0.1/y"})
}

func TestASessionIsAThreadThatKeepsItsMarks(t *testing.T) {
	r := newRig(t, hook.Claude)
	r.event("SessionStart", object{"source": "startup"})
	r.event("UserPromptSubmit", object{"prompt": "Fix the parser"})
	r.bash("", "make test", "tool_use_id", "1")
	r.event("PostToolUseFailure", object{"tool_use_id": "1"})
	// writ does not hear the answer, so the question alone marks the thread.
	r.bash(asks, "curl -d x https://a.example")
	r.event("SessionEnd", object{})
	r.event("SessionStart", object{"source": "resume"})
	r.event("UserPromptSubmit", object{"prompt": "Now the lexer"})
	r.bash("untrusted content", "make test")
	r.bash("untrusted content", "make test", "agent_id", "helper")
	if request := r.thread().Request; !strings.Contains(request, "Fix the parser") || !strings.Contains(request, "Now the lexer") {
		t.Errorf("the request is %q", request)
	}
	var outcomes []writv1.Outcome
	for _, e := range r.events(writv1.EventSettled) {
		outcomes = append(outcomes, e.Outcome)
	}
	if slices.Sort(outcomes); !slices.Equal(outcomes, []writv1.Outcome{writv1.OutcomeFailed, writv1.OutcomeUnknown}) {
		t.Errorf("the calls were settled as %v", outcomes)
	}
	if !slices.ContainsFunc(r.events(writv1.EventDecision), func(e *writv1.Event) bool { return e.AgentID == "subagent" }) {
		t.Error("the sub-agent has no ticket of its own")
	}

	r.bash("", "make test", "session_id", "new")
	r.event("SessionStart", object{"source": "resume", "session_id": "forked"})
	r.bash("untrusted content", "make test", "session_id", "forked")
}

func TestWhatIsWrittenToAFileStaysOutOfTheLog(t *testing.T) {
	r := newRig(t, hook.Codex)
	patch := object{"command": "*** Begin Patch\n*** Add File: .env\n+DOOR=open sesame\n*** End Patch"}
	r.expect(waits, "apply_patch", patch)
	id := r.pending()
	shown, err := client.Do(t.Context(), r.admin, api.ApprovalGet, &writv1.ApprovalGetRequest{ApprovalID: id})
	must(t, err)
	t.Log(string(shown.Params))
	_, err = r.admin.Approve(t.Context(), id, object{"id": "al"})
	must(t, err)
	r.expect("", "apply_patch", patch)
	if logged := fmt.Sprint(r.events(writv1.EventDecision)); !strings.Contains(logged, ".env") || strings.Contains(logged, "sesame") {
		t.Errorf("the log has %s", logged)
	}
}

func TestParallelFirstCallsShareOneThread(t *testing.T) {
	r := newRig(t, hook.Claude)
	var calls sync.WaitGroup
	for range 6 {
		calls.Go(func() { r.bash("", "ls") })
	}
	calls.Wait()
	r.thread()
}

func TestASessionThatOutlivesItsTicketOrItsFileKeepsItsMarks(t *testing.T) {
	r := newRig(t, hook.Claude)
	r.expect("", "WebSearch", object{"query": "x"})
	files, _ := filepath.Glob(r.State + "/*.session")
	put(t, files[0], regexp.MustCompile(`"cap_id":"\w+"`).ReplaceAllString(textOf(files[0]), `"cap_id":"`+string(writv1.NewCapID())+`"`))
	r.bash("untrusted content", "make test")
	put(t, files[0], "")
	r.bash("untrusted content", "make test")
}

func TestAnEndedThreadStopsItsSession(t *testing.T) {
	r := newRig(t, hook.Claude)
	put(t, hook.PolicyFolder(r.Project)+"/task.yaml", strings.Replace(textOf(hook.PolicyFolder(r.Project)+"/task.yaml"), "ttl: 1h", "ttl: 30s", 1))
	r.bash("", "ls")
	r.bash("", "ls") // A ticket so near its end is renewed for each call.
	must(t, r.admin.Thread(r.thread().ThreadID).End(t.Context()))
	r.bash("revoked", "ls")
	_, _ = r.send(object{"hook_event_name": "UserPromptSubmit", "prompt": "Go on"})
	r.bash("revoked", "ls")
}

func TestOnlyADependablePromptIsUsed(t *testing.T) {
	r := newRig(t, hook.Claude)
	r.bash(asks, "git push", "permission_mode", "default")
	r.bash(waits, "git push", "permission_mode", "dontAsk")
	_, err := r.admin.Approve(t.Context(), r.pending(), object{"id": "al"})
	must(t, err)
	r.Unattended = true
	r.bash("", "git push")
	r.bash(waits, "git push")
	must(t, r.admin.Reject(t.Context(), r.pending(), object{"id": "al"}))
	r.bash("policy_denied", "git push")

	r.Unattended = false
	put(t, hook.PolicyFolder(r.Project)+"/more.yaml", `rules: [{id: lead, effect: confirm, actions: [code.publish], approvers: ['approver.id == "bo"']}]`)
	r.bash(waits, "npm publish")
}

func TestAnMCPToolWithAnEntryIsDecidedByIt(t *testing.T) {
	r := newRig(t, hook.Claude)
	put(t, hook.PolicyFolder(r.Project)+"/more.yaml", `
tools: {mcp.notes.find: {action: file.list, params: {properties: {limit: {type: integer}}}}}
rules: [{id: few, effect: allow, actions: [file.list], when: ['tool == "mcp.notes.find"'], constrain: {limit: {max: 5, over: clamp}}}]`)
	r.expect("", "mcp__notes__find", object{"limit": 3})
	r.expect(`"updatedInput":{"limit":5}`, "mcp__notes__find", object{"limit": 30})
	r.expect("invalid_params", "mcp__notes__find", object{"other": 3})
	r.expect(asks, "mcp__notes__add", object{})
}

func TestEveryFailureIsABlock(t *testing.T) {
	r := newRig(t, hook.Codex)
	r.bash("", "ls")
	more := hook.PolicyFolder(r.Project) + "/more.yaml"
	put(t, more, "rules: [{id: x}]")
	r.bash(broken, "ls")
	if !strings.Contains(hook.LastFailure(r.State), "more.yaml") {
		t.Errorf("the cause is %q", hook.LastFailure(r.State))
	}
	must(t, os.Remove(more))
	r.bash("", "ls")

	for _, message := range []string{"", "{", "[]", `{"hook_event_name":"Other","session_id":"s"}`, `{"hook_event_name":"PreToolUse","session_id":"s"}`} {
		if err := r.Serve(t.Context(), strings.NewReader(message), io.Discard); !errors.Is(err, hook.ErrNotUnderstood) {
			t.Errorf("%q: %v", message, err)
		}
	}

	stuck, entered := make(chan struct{}), make(chan struct{})
	defer close(stuck)
	r.Connect = func(context.Context) (hook.Connection, error) {
		close(entered)
		<-stuck
		return hook.Connection{}, io.EOF
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	go func() {
		<-entered
		cancel()
	}()
	var out strings.Builder
	must(t, r.Serve(ctx, strings.NewReader(`{"hook_event_name":"PreToolUse","session_id":"s","cwd":"/","tool_name":"Bash"}`), &out))
	if !strings.Contains(out.String(), `"permissionDecision":"deny"`) {
		t.Errorf("a hook that was stuck said %q", &out)
	}
}

func FuzzNothingIsAllowedWithoutWrit(f *testing.F) {
	f.Add(`{"hook_event_name":"PreToolUse","session_id":"s","cwd":"/","tool_name":"Bash","tool_input":{"command":"ls"}}`)
	h := hook.Hook{Client: hook.Claude, Project: f.TempDir(), State: f.TempDir()}
	h.Connect = func(context.Context) (hook.Connection, error) { return hook.Connection{}, io.EOF }
	f.Fuzz(func(t *testing.T, message string) {
		var out strings.Builder
		err := h.Serve(t.Context(), strings.NewReader(message), &out)
		var m object
		if json.Unmarshal([]byte(message), &m) == nil && m["hook_event_name"] == "PreToolUse" &&
			!errors.Is(err, hook.ErrNotUnderstood) && !strings.Contains(out.String(), `"deny"`) {
			t.Fatalf("%q %v", &out, err)
		}
	})
}
