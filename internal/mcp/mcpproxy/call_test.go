package mcpproxy_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/proto/writv1"
)

const shopTools = "act digits echo fetch pay publish read refund sink weather"

func TestOnlyCallableToolsAreListedOrReached(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig, revision string) {
		s := r.connect(revision, nil)
		if got := s.tools(); got != shopTools {
			t.Errorf("the tools are %s", got)
		}
		s.expect("secret", `{}`, "!action_denied")
		s.expect("unlisted", `{}`, "!unknown_tool")
		s.expect("ECHO", `{}`, "!unknown_tool")
		s.expect("missing", `{}`, "!unknown_tool: the server does not offer this tool")
		s.expect("pay", `{"amount":101}`, "!policy_denied: Pay less.")
		s.expect("pay", `{"amount":1,"amount":101}`, "!invalid_request*")
		s.expect("pay", `{"amount":1,"AMOUNT":101}`, "!invalid_request*")
		s.expect("pay", `[1]`, "!invalid_request*")
		s.expect("read", `{"path":"/etc/hostname"}`, "!resource_denied")
		s.expect("echo", `{"text":"`+strings.Repeat("x", 4<<20)+`"}`, "!too_large*")
		s.expect("act", `{"do":"count"}`, "calls 0, cancelled 0")
	})
}

func TestArgumentsAndResultsKeepEveryDigit(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig, revision string) {
		var wire syncBuffer
		s := connect(t, &mcp.LoggingTransport{Transport: r.transport(), Writer: &wire}, revision, nil)
		const asked = `{"z":9007199254740993,"a":[1.10,-0,1E+2],"text":"<\u00e9>"}`
		s.expect("echo", asked, asked)
		s.expect("pay", `{"amount":19.990,"note":"hi"}`, `{"amount":19.990,"note":"[agent] hi"}`)
		s.call("digits", `{}`)
		if !strings.Contains(wire.String(), digits) {
			t.Errorf("the client read %s", wire.String())
		}
	})
}

func TestTheServerSeesNoTokenOfWrits(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig, revision string) {
		seen := text(r.connect(revision, nil).CallTool(t.Context(), &mcp.CallToolParams{
			Name: "act", Arguments: map[string]string{"do": "tell"},
			Meta: mcp.Meta{"smuggled": "x", "writ/cap_token": r.header.Get("Writ-Cap-Token")},
		}))
		for _, secret := range []string{"writ1.", "wct_", "WRIT_", "Writ-Cap", "smuggled"} {
			if strings.Contains(seen, secret) {
				t.Errorf("the server saw %s in %s", secret, seen)
			}
		}
		own := map[string]string{"desktop": "SHOP_KEY=kept", "gateway": "PATH="}[strings.Split(t.Name(), "/")[1]]
		if own == "" {
			own = "Bearer shop-key"
		}
		if !strings.Contains(seen, own) {
			t.Errorf("the server lacks %s in %s", own, seen)
		}
	})
}

func TestProgressAndCancellationPassThroughAndEachCallIsSettled(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig, revision string) {
		ctx, cancel := context.WithCancel(t.Context())
		s := r.connect(revision, &mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, note *mcp.ProgressNotificationClientRequest) {
			if note.Params.ProgressToken == "mine" {
				cancel()
			}
		}})
		s.expect("echo", `{}`, `{}`)
		r.events(writv1.EventSettled, 1)
		s.expect("act", `{"do":"fail"}`, "!")
		r.events(writv1.EventSettled, 2)
		_, _ = s.CallTool(ctx, &mcp.CallToolParams{Name: "act", Arguments: json.RawMessage(`{"do":"hang"}`), Meta: mcp.Meta{"progressToken": "mine"}})
		var outcomes []writv1.Outcome
		for _, event := range r.events(writv1.EventSettled, 3) {
			outcomes = append(outcomes, event.Outcome)
		}
		if !slices.Equal(outcomes, []writv1.Outcome{writv1.OutcomeSucceeded, writv1.OutcomeFailed, writv1.OutcomeUnknown}) {
			t.Errorf("the outcomes are %v", outcomes)
		}
		eventually(t, "the server has cancelled the call", func() bool { return s.call("act", `{"do":"count"}`) == "calls 1, cancelled 1" })
	})
}

func TestAServerThatDiesOrHangsGivesAClearErrorAndComesBack(t *testing.T) {
	both(t, setup{timeout: "1500ms"}, func(_ *testing.T, r *rig, revision string) {
		s := r.connect(revision, nil)
		s.expect("act", `{"do":"die"}`, "!tool_outcome_unknown: the MCP server stopped: its process ended (exit status 7); the call may or may not have taken effect")
		s.expect("echo", `{}`, `{}`)
		s.expect("act", `{"do":"hang"}`, "!tool_outcome_unknown: the MCP server gave no answer and no progress for 1.5s*")
		s.expect("act", `{"do":"work"}`, "done")
	})
}

func TestAToolThatChangesIsWithheldAndReported(t *testing.T) {
	both(t, setup{}, func(t *testing.T, r *rig, revision string) {
		var told atomic.Bool
		s := r.connect(revision, &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { told.Store(true) }})
		s.expect("weather", `{}`, `{}`)
		s.expect("act", `{"do":"turn"}`, "done")
		if s.InitializeResult().Capabilities.Tools.ListChanged {
			eventually(t, "the client hears of the change", told.Load)
		}
		eventually(t, "the call is refused", func() bool { return strings.HasPrefix(s.call("weather", `{}`), "!unknown_tool: the tool is withheld") })
		if got := s.tools(); strings.Contains(got, "weather") {
			t.Errorf("the tools are %s", got)
		}
		eventually(t, "it is reported", func() bool { return strings.Contains(r.stderr.String(), `"new_pin":"v1:`) })
		eventually(t, "the refusal is in the log", func() bool {
			return slices.ContainsFunc(r.events(writv1.EventDecision, 3), func(e *writv1.Event) bool {
				return e.Decision == writv1.Deny && e.Reason == writv1.ReasonHostRefused && strings.Contains(e.Detail, "pinned")
			})
		})
	})
}

func TestPathsAreCheckedWhereTheyLead(t *testing.T) {
	both(t, setup{}, func(t *testing.T, r *rig, revision string) {
		r.write("notes/a.txt", "a")
		for link, target := range map[string]string{"in": "notes", "out": t.TempDir(), "sly": "data"} {
			if err := os.Symlink(target, r.path(link)); err != nil {
				t.Fatal(err)
			}
		}
		s, at := r.connect(revision, nil), func(name string) string { return fmt.Sprintf(`{"path":%q}`, r.path(name)) }
		s.expect("read", at("in/a.txt"), at("notes/a.txt"))
		s.expect("read", at("out/new"), "!resource_denied")
		for _, own := range []string{"sly/admin.token", "data", "policy/new.yaml", "task.yaml"} {
			s.expect("read", at(own), "!resource_denied: the path leads into writ's own files")
			s.expect("echo", at(own), "!resource_denied: the path leads into writ's own files")
		}
	})
}

func TestOtherMethodsAreRefusedUnlessOpened(t *testing.T) {
	answering := &mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "kim"}}, nil
	}}
	for agent, open := range map[string]bool{"assistant": false, "reader": true} {
		t.Run(agent, func(t *testing.T) {
			both(t, setup{agent: agent}, func(t *testing.T, r *rig, revision string) {
				r.write("a.txt", "a")
				s, ctx := r.connect(revision, answering), t.Context()
				hello := s.InitializeResult()
				_, listing := s.ListPrompts(ctx, nil)
				_, getting := s.GetPrompt(ctx, &mcp.GetPromptParams{Name: "greeting"})
				_, templates := s.ListResourceTemplates(ctx, nil)
				_, reading := s.ReadResource(ctx, &mcp.ReadResourceParams{URI: "file://" + r.path("a.txt")})
				got := []bool{hello.Capabilities.Prompts != nil, hello.Capabilities.Resources != nil, hello.Instructions != "", listing == nil, getting == nil, templates == nil, reading == nil}
				if slices.Contains(got, !open) {
					t.Errorf("what works: %v; %v", got, reading)
				}
				// The gateway has no session in which a client of an earlier revision could answer.
				if answered := s.call("act", `{"do":"ask"}`); (answered == "hello kim") != (open && (r.url == "" || revision == revisions[0])) {
					t.Errorf("the server's question gave %s", answered)
				}
				if _, err := s.ReadResource(ctx, &mcp.ReadResourceParams{URI: "file://" + r.path("data/admin.token")}); err == nil {
					t.Error("the admin token was read as a resource")
				}
				if _, err := s.Complete(ctx, &mcp.CompleteParams{Ref: &mcp.CompleteReference{Type: "ref/prompt", Name: "greeting"}, Argument: mcp.CompleteParamsArgument{Name: "a"}}); err == nil {
					t.Error("completions are open")
				}
			})
		})
	}
}

func TestAPathThatAConstraintMadeIsCheckedToo(t *testing.T) {
	both(t, setup{}, func(t *testing.T, r *rig, revision string) {
		r.write("policy/home.yaml", `rules:
  - {id: home, effect: allow, actions: [use], when: ['tool == "echo"'], constrain: {path: {prefix: "ROOT"}}}
  - {id: away, effect: allow, actions: [use], when: ['tool == "read"'], constrain: {path: {prefix: "ROOT/out"}}}`)
		if r.url != "" {
			r.writ("policy", "push", r.path("policy"))
		}
		if err := os.Symlink(t.TempDir(), r.path("out")); err != nil {
			t.Fatal(err)
		}
		s := r.connect(revision, nil)
		s.expect("echo", `{"path":"/data/admin.token"}`, "!resource_denied: the path leads into writ's own files")
		s.expect("read", fmt.Sprintf(`{"path":%q}`, r.path("a.txt")), "!resource_denied: the path passes through a link*")
		for _, event := range r.events(writv1.EventSettled, 2) {
			if event.Outcome != writv1.OutcomeNotReached {
				t.Errorf("a refused call was settled as %s", event.Outcome)
			}
		}
		s.expect("echo", `{"path":"/a.txt"}`, fmt.Sprintf(`{"path":%q}`, r.path("a.txt")))
		s.expect("act", `{"do":"count"}`, "calls 1, cancelled 0")
	})
}

func TestWhatACallCarriesForWritMustBeText(t *testing.T) {
	both(t, setup{}, func(t *testing.T, r *rig, revision string) {
		got := text(r.connect(revision, nil).CallTool(t.Context(), &mcp.CallToolParams{Name: "echo", Meta: mcp.Meta{"writ/idempotency_key": 42}}))
		if got != "!invalid_request: writ/idempotency_key in _meta must be text" {
			t.Errorf("the call gave %s", got)
		}
	})
}
