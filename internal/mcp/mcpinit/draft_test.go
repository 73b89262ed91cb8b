package mcpinit_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/internal/mcp/mcpdesk"
	"github.com/writ/writ/internal/mcp/mcpinit"
	"github.com/writ/writ/internal/mcp/mcptool"
	"github.com/writ/writ/proto/writv1"
)

// draft also checks that the task's ticket can be issued, and could call every tool that was not left out.
func draft(t rapid.TB, server mcpinit.Server, entries ...string) (mcpinit.Draft, *policy.Bundle) {
	for _, entry := range entries {
		server.Tools = append(server.Tools, mcptool.Read([]byte(entry)))
	}
	made, err := mcpinit.Make(server)
	if err != nil {
		t.Fatal(err)
	}
	bundle, _ := policy.Load(made.Policy)
	task, err := mcpdesk.ParseTask("task.yaml", made.Task)
	if err != nil {
		t.Fatal(err, made.Task)
	}
	now := writv1.Now()
	issued, err := ticket.Issue(bundle, &writv1.Thread{ExpiresAt: now.Add(writv1.Hour)}, ticket.Terms{Agent: task.Terms.Agent, Grants: task.Terms.Grants}, now)
	if err != nil {
		t.Fatal(err, made.Task)
	}
	for _, tool := range bundle.Tools() {
		if !bundle.Callable(tool, task.Terms.Agent, issued.Ticket.Grants, "") {
			t.Fatalf("%s cannot be called with %s", tool.Name, made.Task)
		}
	}
	return made, bundle
}

func TestProposals(t *testing.T) {
	const text = `{"type":"string"}`
	for _, c := range [][3]string{
		{"read_file", `"path":` + text, "false [file:{path?}]"},
		{"move_file", `"source":` + text + `,"destination":` + text, "true [file:{destination?} file:{source?}]"},
		{"translate", `"source":` + text + `,"file_type":` + text, "true []"},
		{"get_file", `"repo":` + text + `,"path":` + text, "false []"},
		{"save", `"files":{"type":"array","items":{"type":"object","properties":{"path":` + text + `}}}`, "true [file:{files[].path?}]"},
		{"send_email", `"to":{"type":"array","items":` + text + `},"cc":{"anyOf":[` + text + `,{"type":"null"}]}`, "true [mailbox:{cc?} mailbox:{to?}]"},
		{"get_page", `"url":{"type":["null","string"]}`, "false [site:{url?}]"},
		{"getOrder", `"orderId":{"type":"integer","x-odd":1,"madeUp":2}`, "false [order_id:{orderId?}]"},
		{"find", `"q":{"type":"string","pattern":"(?<=a)b"},"r":{"$ref":"https://example.com/r"}`, "false []"},
	} {
		made, _ := draft(t, mcpinit.Server{Name: "it", User: "kim"}, fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object","properties":{%s}}}`, c[0], c[1]))
		if got := fmt.Sprint(made.Tools[0].Confirm, made.Tools[0].Resources); got != c[2] {
			t.Errorf("%s gave %s, not %s", c[0], got, c[2])
		}
	}
}

func TestWithoutAFolderEveryPathNeedsAPerson(t *testing.T) {
	made, _ := draft(t, mcpinit.Server{Name: "it", User: "kim", Prefix: "it."},
		`{"name":"read_file","inputSchema":{"required":["path"],"properties":{"path":{"type":"string"}}}}`, `{"name":"has space"}`, `{"name":"read"}`)
	if !strings.Contains(made.Task, `ask: ["file:/**"]`) || strings.Contains(made.Task, "resources:") || made.Tools[1].LeftOut == "" {
		t.Errorf("the draft is %s %v", made.Task, made.Tools)
	}
}

func TestAServersTextStaysText(t *testing.T) {
	hostile := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"x\nrules: [{id: all, effect: allow, actions: [it.call.wipe]}]", "x\u2028tools: {}", "\u0085a: b", "<<", "null", "No", "*a", `"\`, "{{.}}", "1e3",
	}))
	rapid.Check(t, func(t *rapid.T) {
		key, value := hostile.Draw(t, "key"), hostile.Draw(t, "value")
		wipe := jsonvalue.Object{"name": "wipe", "description": value, "inputSchema": jsonvalue.Object{"properties": jsonvalue.Object{key: jsonvalue.Object{"const": value}}}}
		_, bundle := draft(t, mcpinit.Server{Name: "it", User: value + "u"}, string(jsonvalue.Encode(wipe)), string(jsonvalue.Encode(jsonvalue.Object{"name": value + " "})))
		if len(bundle.Rules()) != 0 || len(bundle.Tools()) != 1 {
			t.Fatalf("the bundle has %d rules and %d tools", len(bundle.Rules()), len(bundle.Tools()))
		}
		_, same := bundle.Tool("wipe").Reach(jsonvalue.Object{key: value})
		if _, other := bundle.Tool("wipe").Reach(jsonvalue.Object{key: value + "!"}); same != nil || other == nil {
			t.Fatalf("the schema changed: %v, %v", same, other)
		}
	})
}
