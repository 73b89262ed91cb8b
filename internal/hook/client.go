// Package hook governs coding agents through their hooks. It is the tool host for a client's tools, and the application
// that starts a task for each of its sessions.
//
// The clients run a call when its hook fails. So a call that has not been allowed always gets an explicit block, and an
// allow is silence, which leaves the client's own permission check in place.
package hook

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Client is a coding agent.
type Client struct {
	Name, Title string
	// Settings is the file in a project that gets the hooks.
	Settings string
	// Trust says what a person must do before the client runs a project's hooks.
	Trust string

	events []event
	// timeUnit is that of a hook's timeout.
	timeUnit time.Duration
}

// event is a client's name for a moment in a session.
type event struct {
	name   string
	moment moment
}

type moment int

const (
	beforeCall moment = iota
	afterCall
	afterFailedCall
	prompted
	sessionStarted
	sessionEnded
)

// The clients.
var (
	Claude = &Client{
		Name: "claude", Title: "Claude Code", Settings: ".claude/settings.local.json", timeUnit: time.Second,
		Trust: "Start Claude Code again in this folder, and trust the folder if it asks.",
		events: []event{
			{"PreToolUse", beforeCall}, {"PostToolUse", afterCall}, {"PostToolUseFailure", afterFailedCall},
			{"UserPromptSubmit", prompted}, {"SessionStart", sessionStarted}, {"SessionEnd", sessionEnded},
		},
	}
	Codex = &Client{
		Name: "codex", Title: "Codex", Settings: ".codex/hooks.json", timeUnit: time.Second,
		Trust: "Start Codex in this folder, trust the folder, and trust writ's hooks under /hooks. Until then Codex skips them, and nothing is checked.",
		events: []event{
			{"PreToolUse", beforeCall}, {"PostToolUse", afterCall},
			{"UserPromptSubmit", prompted}, {"SessionStart", sessionStarted}, {"SessionEnd", sessionEnded},
		},
	}
	Gemini = &Client{
		Name: "gemini", Title: "Gemini CLI", Settings: ".gemini/settings.json", timeUnit: time.Millisecond,
		Trust: "Start Gemini CLI again in this folder, and trust the folder. In an untrusted folder it skips the hooks, and nothing is checked.",
		events: []event{
			{"BeforeTool", beforeCall}, {"AfterTool", afterCall},
			{"BeforeAgent", prompted}, {"SessionStart", sessionStarted}, {"SessionEnd", sessionEnded},
		},
	}
)

// ClientNames is what ClientNamed takes.
var ClientNames = []string{Claude.Name, Codex.Name, Gemini.Name}

// ClientNamed finds a client.
func ClientNamed(name string) (*Client, error) {
	if i := slices.Index(ClientNames, name); i >= 0 {
		return []*Client{Claude, Codex, Gemini}[i], nil
	}
	return nil, fmt.Errorf("unknown client %.40q: use one of %s", name, strings.Join(ClientNames, ", "))
}
