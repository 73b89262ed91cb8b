package mcpproxy_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/testing/scripttest"
	"github.com/writ/writ/proto/writv1"
)

// step is a call and the start of its answer.
type step struct {
	Tool      string         `json:"tool"`
	Arguments map[string]any `json:"arguments"`
	// Cancel gives up at the first progress.
	Cancel bool `json:"cancel"`
	want   string
}

var installing sync.Mutex

// nodeProject keeps parallel tests from installing the packages at once.
func nodeProject(t *testing.T) scripttest.Project {
	installing.Lock()
	defer installing.Unlock()
	return scripttest.Node(t, "testdata/node")
}

func realServer(name string, args ...string) []string {
	return append([]string{"node", must(filepath.Abs("testdata/node/node_modules/@modelcontextprotocol/" + name + "/dist/index.js"))}, args...)
}

// initialise runs `writ mcp init`, and gives the command that it tells a client to run.
func (r *rig) initialise(server []string) []string {
	var setup struct {
		Scope   writv1.Scope
		Servers map[string]struct {
			Command string
			Args    []string
		} `json:"mcpServers"`
	}
	out := r.writ(append([]string{"mcp", "init", "--json", "--name", "it", "--policy", r.path("policy"), "--"}, server...)...)
	if err := json.Unmarshal([]byte(out), &setup); err != nil {
		r.t.Fatal(err, out)
	}
	r.scope = setup.Scope
	return append([]string{setup.Servers["it"].Command}, setup.Servers["it"].Args...)
}

func (r *rig) edit(name, old, replacement string) {
	before := string(must(os.ReadFile(r.path(name))))
	if !strings.Contains(before, old) {
		r.t.Fatalf("%s lacks %s:\n%s", name, old, before)
	}
	r.write(name, strings.Replace(before, old, replacement, 1))
}

// drive sets a real server up as its user would, and takes both official clients through the steps, on a desktop
// and through the gateway, in every revision.
func drive(t *testing.T, prepare func(r *rig) (server []string), edit func(r *rig), listed string, steps func(r *rig) []step) {
	node := nodeProject(t)
	for _, place := range []string{"desktop", "gateway"} {
		r := newRig(t)
		server := prepare(r)
		command := r.initialise(server)
		edit(r)
		plan := map[string]any{"steps": steps(r)}
		if place == "desktop" {
			r.up()
			r.command = append([]string{command[0], "mcp", "run", "--wait", "50ms"}, command[3:]...)
			plan["command"] = r.command
		} else {
			r.serve("wait: 50ms, command: " + string(must(json.Marshal(server))))
			plan["url"], plan["headers"] = r.url, map[string]string{
				"Authorization": r.header.Get("Authorization"), "Writ-Cap-Id": r.header.Get("Writ-Cap-Id"), "Writ-Cap-Token": r.header.Get("Writ-Cap-Token"),
			}
		}
		for _, revision := range revisions {
			check := func(client string, got []string) {
				want := []string{revision, listed}
				for _, s := range steps(r) {
					want = append(want, s.want)
				}
				for i := range want {
					if i >= len(got) || !strings.Contains(got[i], want[i]) || strings.HasPrefix(strings.TrimPrefix(got[i], `"`), "!") != strings.HasPrefix(want[i], "!") {
						t.Fatalf("%s, %s, %s: answer %d should have %s: %.300q", place, client, revision, i, want[i], got)
					}
				}
			}
			plan["revision"] = revision
			check("TypeScript", strings.Split(node.Run(append(r.environment(), "PLAN="+string(must(json.Marshal(plan)))), "drive.js"), "\n"))
			check("Go", driveInGo(r, revision, steps(r)))
		}
	}
}

func driveInGo(r *rig, revision string, steps []step) []string {
	cancellable, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	s := r.connect(revision, &mcp.ClientOptions{ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { cancel() }})
	defer s.Close()
	got := []string{revision, s.tools()}
	for _, step := range steps {
		ctx, params := r.t.Context(), &mcp.CallToolParams{Name: step.Tool, Arguments: step.Arguments}
		if step.Cancel {
			ctx, params.Meta = cancellable, mcp.Meta{"progressToken": 1}
		}
		answer := text(s.CallTool(ctx, params))
		if ctx.Err() != nil {
			answer = "cancelled after progress"
		}
		got = append(got, answer)
	}
	return got
}

type arguments = map[string]any

func TestTheFilesystemServerWithBothOfficialClients(t *testing.T) {
	t.Parallel()
	drive(t, func(r *rig) []string {
		r.write("notes/a.txt", "hello")
		r.write("private/key", "secret")
		for link, target := range map[string]string{"notes/link": "../private", "notes/caf\u00e9": "../private", "notes/own": "../data"} {
			if err := os.Symlink(target, r.path(link)); err != nil {
				t.Fatal(err)
			}
		}
		return realServer("server-filesystem", r.root)
	}, func(r *rig) {
		// The server would serve the whole root, so every refusal below is writ's.
		r.edit("task.yaml", r.root+"/**", r.root+`/notes/**", "file:`+r.root)
		r.edit("task.yaml", "      - it.call.edit_file\n", "")
	}, "write_file create_directory", func(r *rig) []step {
		const own = "!resource_denied: the path leads into writ's own files"
		return []step{
			{Tool: "read_text_file", Arguments: arguments{"path": r.path("notes/a.txt")}, want: "hello"},
			{Tool: "read_text_file", Arguments: arguments{"path": "notes/a.txt"}, want: "hello"},
			{Tool: "list_directory", Arguments: arguments{"path": r.root}, want: "[DIR] notes"},
			{Tool: "read_text_file", Arguments: arguments{"path": r.path("notes/link/key")}, want: "!resource_denied"},
			{Tool: "read_text_file", Arguments: arguments{"path": r.path("notes/cafe\u0301/key")}, want: "!resource_denied"},
			{Tool: "read_multiple_files", Arguments: arguments{"paths": []string{"notes/a.txt", "notes/own/admin.token"}}, want: own},
			{Tool: "write_file", Arguments: arguments{"path": r.path("policy/more.yaml"), "content": ""}, want: own},
			{Tool: "move_file", Arguments: arguments{"source": r.root, "destination": "notes/b"}, want: "!resource_denied: the path is a folder that holds"},
			{Tool: "write_file", Arguments: arguments{"path": "notes/a.txt", "content": "changed"}, want: "!approval_required"},
			{Tool: "edit_file", Arguments: arguments{"path": "notes/a.txt", "edits": []any{}}, want: "!action_denied"},
		}
	})
}

func TestTheEverythingServerWithBothOfficialClients(t *testing.T) {
	t.Parallel()
	drive(t, func(*rig) []string { return realServer("server-everything") }, func(r *rig) {
		r.edit("policy/rules.yaml", "actions: [it.read]", "actions: [it.read, it.call.trigger-long-running-operation]")
	}, "echo get-annotated-message get-env", func(*rig) []step {
		return []step{
			{Tool: "get-sum", Arguments: arguments{"a": 2, "b": 0.5}, want: "2.5"},
			{Tool: "get-structured-content", Arguments: arguments{"location": "Chicago"}, want: "temperature"},
			{Tool: "get-tiny-image", Arguments: arguments{}, want: "image"},
			{Tool: "get-env", Arguments: arguments{}, want: "!approval_required"},
			{Tool: "get-sum", Arguments: arguments{"a": "two", "b": 1}, want: "!invalid_params"},
			{Tool: "trigger-long-running-operation", Arguments: arguments{"duration": 0.6, "steps": 6}, Cancel: true, want: "cancelled after progress"},
			{Tool: "echo", Arguments: arguments{"message": "still here"}, want: "still here"},
		}
	})
}

//nolint:staticcheck // Earlier revisions have sampling and logging.
func TestTheEverythingServersOwnRequestsReachADesktopClientOnceOpened(t *testing.T) {
	t.Parallel()
	nodeProject(t)
	r := newRig(t)
	r.command = r.initialise(realServer("server-everything"))
	r.edit("policy/rules.yaml", "# mcp: [resources, prompts]", "mcp: [resources, prompts, completions, logging, sampling]")
	r.write("policy/more.yaml", "tools: {trigger-sampling-request: {action: it.read, params: {additionalProperties: true}}}")
	r.up()
	logged := make(chan any, 100)
	s := r.connect(revisions[1], &mcp.ClientOptions{
		CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			return &mcp.CreateMessageResult{Role: "assistant", Model: "scripted", Content: &mcp.TextContent{Text: "forty-two"}}, nil
		},
		LoggingMessageHandler: func(_ context.Context, note *mcp.LoggingMessageRequest) { logged <- note.Params.Data },
	})
	eventually(t, "the server offers sampling", func() bool { return strings.Contains(s.tools(), "trigger-sampling-request") })
	if got := s.call("trigger-sampling-request", `{"prompt":"?"}`); !strings.Contains(got, "forty-two") {
		t.Errorf("sampling gave %s", got)
	}
	uri := must(s.ListResources(t.Context(), nil)).Resources[0].URI
	if len(must(s.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: uri})).Contents) == 0 {
		t.Error("the resource is empty")
	}
	// The server logs each subscription.
	if err := errors.Join(s.SetLoggingLevel(t.Context(), &mcp.SetLoggingLevelParams{Level: "debug"}), s.Subscribe(t.Context(), &mcp.SubscribeParams{URI: uri})); err != nil {
		t.Fatal(err)
	}
	eventually(t, "a log message arrives", func() bool { return len(logged) > 0 })
}
