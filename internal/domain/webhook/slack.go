package webhook

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

// slackMessage is the body of a Slack incoming webhook. Slack finds mentions, links and markup in Text and in mrkdwn objects,
// so those hold only writ's own words and names from the policy. What an agent or a user wrote goes in plain_text objects.
type slackMessage struct {
	Text        string       `json:"text"`
	Markup      bool         `json:"mrkdwn"`
	UnfurlLinks bool         `json:"unfurl_links"`
	UnfurlMedia bool         `json:"unfurl_media"`
	Blocks      []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Emoji *bool  `json:"emoji,omitzero"`
}

// maxLineRunes keeps a line within Slack's 3,000 characters even if each is escaped. Slack refuses a message with a longer one.
const maxLineRunes = 500

const shownResources = 3

var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (m Message) slack() slackMessage {
	e := m.Event
	title := fmt.Sprintf("%s in %s", strings.ReplaceAll(string(e.Kind), "_", " "), m.Scope)
	message := slackMessage{Text: "writ: " + title}
	lines, label := []string{message.Text, strings.TrimSpace(string(e.AgentID) + " " + auditlog.Describe(e))}, "Open in the console"
	if e.Kind == writv1.EventApprovalRequested {
		// Only a tool or an action of the policy is ever put to a person.
		message.Text = slackEscapes.Replace(fmt.Sprintf("An agent wants to call %s in %s", subject(e), m.Scope))
		lines, label = request(e, m.Scope), "See the whole call, and answer"
	}
	for _, line := range lines {
		if line != "" {
			message.Blocks = append(message.Blocks, slackBlock{"section", slackText{"plain_text", plain(line), new(false)}})
		}
	}
	if m.Link != "" {
		link := fmt.Sprintf("<%s|%s>", slackEscapes.Replace(m.Link), label)
		message.Blocks = append(message.Blocks, slackBlock{"section", slackText{Type: "mrkdwn", Text: link}})
	}
	return message
}

func subject(e *writv1.Event) string { return cmp.Or(string(e.Tool), string(e.Action)) }

// request says who wants to do what. It leaves out the arguments: a channel has more readers than an approval has.
func request(e *writv1.Event, scope writv1.Scope) []string {
	who := fmt.Sprintf("%s wants to call %s in %s, for %s", e.AgentID, subject(e), scope, e.UserID)
	if e.ActorID != "" {
		who += fmt.Sprintf(" (with %s acting)", e.ActorID)
	}
	lines := []string{who}
	if e.Detail != "" {
		lines = append(lines, "It asks for "+e.Detail)
	}
	for _, resource := range e.Resources[:min(len(e.Resources), shownResources)] {
		lines = append(lines, "On "+string(resource))
	}
	if more := len(e.Resources) - shownResources; more > 0 {
		lines = append(lines, fmt.Sprintf("And on %d more", more))
	}
	return lines
}

// plain gives one line that hides nothing and fits in a block.
func plain(text string) string {
	line := []rune(visible.Line(text))
	if len(line) > maxLineRunes {
		line = append(line[:maxLineRunes], '…')
	}
	return slackEscapes.Replace(string(line))
}
