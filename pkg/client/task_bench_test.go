package client_test

import (
	"strings"
	"testing"

	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
)

const chatPolicy = `
resources: {order: id, mailbox: email}
actions: {read: {}, send: {}}
agents: {clerk: {may_call: [read, send]}}
tasks:
  chat:
    params: {required: [id], properties: {id: {type: string}}}
    when: ['user.id != ""']
    agent: clerk
    grants:
      - {actions: [read], resources: ["order:{params.id}"]}
      - {actions: [send], named: ["mailbox:*"], when: ['request.matches(r"(?i)\bsend\b")']}
`

// BenchmarkStart times task.start beside the two calls that give the same ticket.
func BenchmarkStart(b *testing.B) {
	const request = "Send the status of my order to kim@corp.example, please. "
	w, user := writtest.Start(b, writtest.Policy(chatPolicy)), client.Object{"id": "sam"}
	start := func(app *client.Client, request string) func(*testing.B) {
		return func(b *testing.B) {
			for b.Loop() {
				if _, _, err := app.Start(b.Context(), client.Task{Name: "chat", Params: client.Object{"id": "1"}, User: user, Request: request}); err != nil {
					b.Fatal(err)
				}
			}
		}
	}
	b.Run("task", start(w.App(), request))
	b.Run("task with a limited credential", start(w.TaskApp("kiosk", "chat"), request))
	b.Run("task with a request of 100 KiB", start(w.App(), strings.Repeat(request, 100<<10/len(request))))
	b.Run("open and issue", func(b *testing.B) {
		terms := client.Terms{Agent: "clerk", Grants: client.Grants{client.Allow("read", "order:1"), client.Allow("send", "mailbox:kim@corp.example")}}
		for b.Loop() {
			w.IssueIn(w.Open(client.Task{User: user, Request: request}), terms)
		}
	})
}
