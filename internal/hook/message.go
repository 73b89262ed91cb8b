package hook

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/proto/writv1"
)

// message is what a client writes to its hook. The three share these names.
type message struct {
	Event     string `json:"hook_event_name"`
	SessionID string `json:"session_id"`
	// AgentID is set if a sub-agent is calling.
	AgentID        string `json:"agent_id"`
	Directory      string `json:"cwd"`
	PermissionMode string `json:"permission_mode"`
	Prompt         string `json:"prompt"`
	// Source is why a session has started.
	Source string `json:"source"`

	Tool     string         `json:"tool_name"`
	Input    jsontext.Value `json:"tool_input"`
	CallID   string         `json:"tool_use_id"`
	Response jsontext.Value `json:"tool_response"`
	// Remote is set if the tool works on another machine's files.
	Remote bool `json:"tool_target_is_remote"`
	MCP    *struct {
		Server string `json:"server_name"`
		Tool   string `json:"tool_name"`
	} `json:"mcp_context"`

	moment moment
}

// MaxMessageBytes bounds what a client may write to the hook.
const MaxMessageBytes = 64 << 20

func (c *Client) read(input io.Reader) (*message, error) {
	text, err := io.ReadAll(io.LimitReader(input, MaxMessageBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxMessageBytes {
		return nil, fmt.Errorf("the client's message is larger than %d MiB", MaxMessageBytes>>20)
	}
	m := &message{}
	// A tool's output may have been cut in the middle of a character.
	if err := json.Unmarshal(text, m, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, fmt.Errorf("the client's message: %w", err)
	}
	i := slices.IndexFunc(c.events, func(e event) bool { return e.name == m.Event })
	switch {
	case i < 0:
		return nil, fmt.Errorf("%.40q is not an event of %s that writ handles", m.Event, c.Title)
	case m.SessionID == "":
		return nil, errors.New("the client's message has no session_id")
	case c.events[i].moment == beforeCall && (m.Tool == "" || !filepath.IsAbs(m.Directory)):
		return nil, errors.New("the client's message has no tool_name, or no absolute cwd")
	}
	m.moment = c.events[i].moment
	return m, nil
}

// callKey pairs the messages before and after a call. Gemini CLI gives no id.
func (m *message) callKey() string {
	if m.CallID != "" {
		return m.CallID
	}
	input, _ := jsonvalue.ParseObject(m.Input) // Input that does not parse was never allowed.
	return string(jsonvalue.Digest(m.Tool, input))
}

func (m *message) outcome() writv1.Outcome {
	var response struct {
		Error any `json:"error"`
	}
	_ = json.Unmarshal(m.Response, &response, jsontext.AllowInvalidUTF8(true)) // Most responses are not objects.
	if m.moment == afterFailedCall || response.Error != nil {
		return writv1.OutcomeFailed
	}
	return writv1.OutcomeSucceeded
}

// answer is what the hook says about a call. The zero answer lets the client go on.
type answer struct {
	// block is for the model, and ask and notice are for the user.
	block, ask, notice string
	// input replaces the call's arguments.
	input jsontext.Value
}

func (c *Client) write(output io.Writer, a answer) error {
	reply, specific := map[string]any{}, map[string]any{}
	if a.notice != "" {
		reply["systemMessage"] = a.notice
	}
	switch {
	case c == Gemini && a.block != "":
		reply["decision"], reply["reason"] = "deny", a.block
	case c == Gemini && a.input != nil:
		specific["tool_input"] = a.input
	case a.block != "":
		specific["permissionDecision"], specific["permissionDecisionReason"] = "deny", a.block
	case a.ask != "":
		specific["permissionDecision"], specific["permissionDecisionReason"] = "ask", a.ask
	case c == Codex && a.input != nil:
		specific["permissionDecision"] = "allow" // Codex takes new arguments only with this.
	}
	if c != Gemini && a.input != nil {
		specific["updatedInput"] = a.input
	}
	if len(specific) > 0 {
		specific["hookEventName"], reply["hookSpecificOutput"] = c.events[beforeCall].name, specific
	}
	if len(reply) == 0 {
		return nil
	}
	text, err := json.Marshal(reply, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	_, writeErr := output.Write(append(text, '\n'))
	return cmp.Or(err, writeErr)
}
