package learn_test

import (
	"strings"
	"testing"

	"github.com/writ/writ/internal/cli/learn"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

const office = `
purposes: {filing: {}, sales: {}}
resources: {doc: id, file: path}
actions:
  read: {}
  send: {}
  login: {}
  open: {}
  prepare: {}
  burn: {risk: high, requires: prepare}
agents:
  lead: {may_delegate: [read, send]}
  clerk: {may_call: &all [read, send, login, open, prepare, burn]} # Trusted.
  temp: {may_call: *all}
tools:
  read: {action: read, resources: ["doc:{id}"], params: &doc {type: object, properties: {id: {type: string}}}}
  burn: {action: burn, resources: ["doc:{id}"], params: *doc}
  open: {action: open, resources: ["file:{path}"], params: {type: object, properties: {path: {type: string}}}}
  send: {action: send, spends: {eur: n}, params: {type: object, properties: {n: {type: number}, text: {type: string}}}}
  login: {action: login, params: {type: object, properties: {password: {type: string}, site: {type: string}}}}
rules:
  - {id: open, effect: allow, actions: [read, send, login, open, burn]}
`

type object = client.Object

type scope struct {
	*writtest.Writ
	t testing.TB
}

func start(t testing.TB, yaml string) scope {
	return scope{writtest.Start(t, writtest.Policy(yaml)), t}
}

func (s scope) task(user object, purposes ...writv1.Purpose) client.Ticket {
	return s.Issue(user, client.Terms{Agent: "clerk", Purposes: purposes, Grants: client.Grants{
		client.Allow("read", "doc:1", "doc:2"), client.Allow("send"), client.Allow("login"), client.Allow("prepare", "doc:1"), client.Allow("open", "file:/a/**"),
	}})
}

func (s scope) call(agent writv1.AgentName, ticket client.Ticket, tool writv1.ToolName, params object, want writv1.Reason) *writv1.VerifyReply {
	s.t.Helper()
	reply := s.Verify(agent, ticket, client.Call{Tool: tool, Params: params})
	if reply.Reason != want {
		s.t.Fatalf("%s %v: got %v, want %s", tool, params, reply, want)
	}
	return reply
}

func (s scope) burn(ticket client.Ticket, approver string) *writv1.VerifyReply {
	s.t.Helper()
	asked := s.call("clerk", ticket, "burn", object{"id": "1"}, writv1.ReasonApprovalRequired)
	if _, err := s.App().Approve(s.t.Context(), asked.ApprovalID, object{"id": approver}); err != nil {
		s.t.Fatal(err)
	}
	return s.call("clerk", ticket, "burn", object{"id": "1"}, writv1.ReasonOK)
}

// past waits until the log has all that has happened.
func (s scope) past() learn.Past {
	s.t.Helper()
	last := s.Open(client.Task{User: object{"id": "last"}})
	writtest.Do(s.Writ, s.App(), api.ThreadEnd, &writv1.ThreadRequest{ThreadID: last.ID})
	s.Events(2, &writv1.AuditQueryRequest{ThreadID: last.ID})
	return learn.Past{Client: s.Admin()}
}

// edited loads a policy after replacements, given in pairs.
func edited(t testing.TB, yaml string, pairs ...string) *policy.Bundle {
	t.Helper()
	bundle, err := policy.Load(map[string]string{"policy.yaml": strings.NewReplacer(pairs...).Replace(yaml)})
	if err != nil {
		t.Fatal(err)
	}
	return bundle
}
