package webhook

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/writ/writ/proto/writv1"
)

func TestAnAgentsTextStaysTextInSlack(t *testing.T) {
	const link = "https://writ.example/console/approvals/apr_1"
	pieces := rapid.SampledFrom([]string{"<!channel>", "<@U1>", "<https://x.example|here>", "*b*", "@here", "&", "\n", "\u202e", strings.Repeat("&", 900)})
	rapid.Check(t, func(t *rapid.T) {
		text := "MARK" + strings.Join(rapid.SliceOfN(pieces, 1, 8).Draw(t, "text"), "")
		kind := writv1.EventKind(rapid.SampledFrom(writv1.AnyEventKind.Values()).Draw(t, "kind"))
		event := &writv1.Event{
			Kind: kind, AgentID: "refunds", Tool: writv1.ToolName(text), UserID: writv1.UserID(text), Detail: text, Comment: text,
			Resources: []writv1.Resource{writv1.Resource(text)},
		}
		if kind == writv1.EventApprovalRequested {
			event.Tool = "refund_order"
		}
		body, err := Message{Scope: "acme/prod", Event: event, Link: link}.Body(writv1.WebhookSlack)
		var message slackMessage
		if err != nil || json.Unmarshal(body, &message) != nil {
			t.Fatalf("%s: %v", body, err)
		}
		last := message.Blocks[len(message.Blocks)-1].Text
		if marked := message.Text + last.Text; strings.Contains(marked, "MARK") || !strings.HasPrefix(last.Text, "<"+link+"|") {
			t.Fatalf("Slack would parse %q", marked)
		}
		for _, block := range message.Blocks[:len(message.Blocks)-1] {
			if text := block.Text; text.Type != "plain_text" || strings.ContainsAny(text.Text, "<>\n\u202e") || utf8.RuneCountInString(text.Text) > 3000 {
				t.Fatalf("a block is %+v", text)
			}
		}
	})
}

func TestSlackIsToldWhoWantsWhatButNotTheArguments(t *testing.T) {
	event := &writv1.Event{
		Kind: writv1.EventApprovalRequested, AgentID: "refunds", UserID: "u12", Tool: "refund_order",
		Resources: []writv1.Resource{"order:1", "order:2", "order:3", "order:4"}, Params: writv1.JSON(`{"card":"4111"}`),
	}
	body, _ := Message{Scope: "acme/prod", Event: event}.Body(writv1.WebhookSlack)
	for text, want := range map[string]bool{"refunds wants to call refund_order in acme/prod, for u12": true, "On order:3": true, "1 more": true, "4111": false} {
		if strings.Contains(string(body), text) != want {
			t.Errorf("%q in %s should be %v", text, body, want)
		}
	}
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	for cause, request := range map[string]*writv1.WebhookCreateRequest{
		`"reminder"`:     {Kinds: []writv1.EventKind{"alert", "reminder"}},
		"name must":      {Name: "a b"},
		"needs a name":   {Replace: true},
		"secret must be": {Secret: "whsec_c2hvcnQ="},
	} {
		if _, err := Settings(request); !errors.Is(err, writv1.InvalidRequest) || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %s, got %v", cause, err)
		}
	}
	if _, err := Settings(&writv1.WebhookCreateRequest{Secret: NewSecret(), Kinds: []writv1.EventKind{"*"}}); err != nil {
		t.Error(err)
	}
}
