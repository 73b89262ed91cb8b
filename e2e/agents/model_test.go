package agents

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

type object = map[string]any

// step is a tool call that the model makes. The zero step ends a turn.
type step struct {
	tool  string
	input object
	// text is the input of a tool that takes no JSON.
	text string
	// namespace holds the tool, for an MCP tool in Codex.
	namespace string
	// before runs just before the call is made.
	before func()
}

// model plays a script to a client, in the client's own protocol, on loopback.
type model struct {
	*httptest.Server
	mu    sync.Mutex
	steps []step
	calls int
	// last is the latest request that offered tools. It holds what the model has been told.
	last string
}

func newModel(t *testing.T) *model {
	m := &model{}
	m.Server = httptest.NewServer(m)
	t.Cleanup(m.Close)
	return m
}

func (m *model) told() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last
}

func (m *model) play(steps []step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.steps = steps
}

// next answers a side request, such as one for a title, with the end of a turn.
func (m *model) next(request []byte) (_ step, id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls++
	id = fmt.Sprint(m.calls)
	var offered struct{ Tools []any }
	if json.Unmarshal(request, &offered) != nil || len(offered.Tools) == 0 {
		return step{}, id
	}
	m.last = string(request)
	if len(m.steps) == 0 {
		return step{}, id
	}
	first := m.steps[0]
	m.steps = m.steps[1:]
	if first.before != nil {
		first.before()
	}
	return first, id
}

func encode(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, _ := io.ReadAll(r.Body)
	var events []object
	switch {
	case strings.HasSuffix(r.URL.Path, "/v1/messages"):
		events = anthropicEvents(m.next(request))
	case strings.HasSuffix(r.URL.Path, "/responses"):
		events = openAIEvents(m.next(request))
	case strings.HasSuffix(r.URL.Path, ":streamGenerateContent"):
		events = geminiEvents(m.next(request))
	default:
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if name, ok := event["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", encode(event))
	}
}

func anthropicEvents(s step, id string) []object {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": "Done."}, "end_turn"
	if s.tool != "" {
		block = object{"type": "tool_use", "id": "toolu_" + id, "name": s.tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": encode(s.input)}, "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	return []object{
		{"type": "message_start", "message": object{"id": "msg_" + id, "type": "message", "role": "assistant", "model": "scripted", "content": []any{}, "usage": usage}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		{"type": "message_stop"},
	}
}

func openAIEvents(s step, id string) []object {
	item := object{"type": "message", "role": "assistant", "id": "msg_" + id, "content": []object{{"type": "output_text", "text": "Done."}}}
	if s.text != "" {
		item = object{"type": "custom_tool_call", "call_id": "call_" + id, "name": s.tool, "input": s.text}
	} else if s.tool != "" {
		item = object{"type": "function_call", "call_id": "call_" + id, "name": s.tool, "arguments": encode(s.input)}
	}
	if s.namespace != "" {
		item["namespace"] = s.namespace
	}
	return []object{
		{"type": "response.created", "response": object{"id": "resp_" + id}},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": object{"id": "resp_" + id}},
	}
}

func geminiEvents(s step, _ string) []object {
	part := object{"text": "Done."}
	if s.tool != "" {
		part = object{"functionCall": object{"name": s.tool, "args": s.input}}
	}
	return []object{{"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}}}}
}
