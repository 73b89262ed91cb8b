package ticket_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/proto/writv1"
)

const now = writv1.Time(1_800_000_000_000_000)

func load(t *testing.T) *policy.Bundle {
	bundle, err := policy.Load(map[string]string{"p.yaml": `
purposes: {p: {description: p}, q: {description: q}}
resources: {order: id, file: path, box: email}
actions: {read: {}, write: {}, send: {}, pay: {risk: high, requires: write}}
agents:
  boss: {may_delegate: [read, write]}
  a: {may_call: [read, write, send, pay], may_delegate: [read]}
  b: {may_call: [read, send]}
tools:
  pay: {action: pay, spends: {usd: n, eur: n}, params: {type: object, required: [n], properties: {n: {type: number}}}}
`})
	if err != nil {
		t.Fatal(err)
	}
	return bundle
}

var (
	actions   = []writv1.Action{"read", "write", "send"}
	agents    = []writv1.AgentName{"boss", "a", "b"}
	patterns  = []writv1.Pattern{"order:*", "order:1", "order:2", "file:/a/**", "file:/a/*", "file:/a/b", "file:/ab/**", "box:*", "box:*@x.example", "box:k@x.example"}
	resources = []writv1.Resource{"", "order:1", "order:2", "order:3", "file:/a", "file:/a/b", "file:/a/b/c", "file:/ab/c", "box:k@x.example", "box:j@x.example", "box:k@y.example"}
)

func some[T any](t *rapid.T, from []T, most int) []T {
	if items := rapid.SliceOfN(rapid.SampledFrom(from), 0, most).Draw(t, "some"); len(items) > 0 {
		return items
	}
	return nil
}

func drawTerms(t *rapid.T, grants int) ticket.Terms {
	terms := ticket.Terms{
		Agent:    rapid.SampledFrom(append([]writv1.AgentName{"", "", "*"}, agents...)).Draw(t, "agent"),
		Holder:   rapid.SampledFrom(append([]writv1.AgentName{"", "", "", ""}, agents...)).Draw(t, "holder"),
		Purposes: some(t, []writv1.Purpose{"p", "q"}, 2),
		TTL:      writv1.Duration(rapid.IntRange(0, 20).Draw(t, "ttl")) * writv1.Minute,
	}
	for range grants {
		terms.Grants = append(terms.Grants, &writv1.Grant{
			Actions: rapid.SliceOfN(rapid.SampledFrom(actions), 1, 3).Draw(t, "actions"), Resources: some(t, patterns, 2), Ask: some(t, patterns, 1),
		})
	}
	if uses := rapid.Int64Range(0, 5).Draw(t, "uses"); uses > 0 {
		terms.Uses = &uses
	}
	for _, name := range some(t, []writv1.BudgetName{"usd", "eur"}, 1) {
		terms.Budgets = writv1.Budgets{name: writv1.Amount(fmt.Sprint(rapid.IntRange(0, 5).Draw(t, "budget")))}
	}
	return terms
}

func TestDerivationNeverWidens(t *testing.T) {
	bundle, derived := load(t), 0
	rapid.Check(t, func(t *rapid.T) {
		thread, terms := &writv1.Thread{ThreadID: "thr", ExpiresAt: now.Add(writv1.Hour)}, drawTerms(t, 4)
		terms.Agent = writv1.AnyAgent
		root, err := ticket.Issue(bundle, thread, terms, now)
		if err != nil {
			t.Fatal(err)
		}
		chains := []ticket.Chain{{Thread: thread, Records: []*writv1.TicketRecord{root}}}
		for range 60 {
			parent, by := rapid.SampledFrom(chains).Draw(t, "parent"), rapid.SampledFrom(agents).Draw(t, "by")
			record, err := ticket.Derive(bundle, parent, by, drawTerms(t, rapid.IntRange(0, 2).Draw(t, "grants")), now)
			if err != nil {
				continue
			}
			derived++
			child := ticket.Chain{Thread: thread, Records: append(slices.Clone(parent.Records), record)}
			if problem := wider(bundle, parent, child, by); problem != "" {
				t.Fatalf("%s derived %v from %v: %s", by, child.Ticket(), parent.Ticket(), problem)
			}
			chains = append(chains, child)
		}
	})
	if derived < 100 {
		t.Errorf("only %d derivations succeeded", derived)
	}
}

func wider(bundle *policy.Bundle, parent, child ticket.Chain, by writv1.AgentName) string {
	from, to := parent.Ticket(), child.Ticket()
	if !ticket.Serves(from, by) || to.ExpiresAt > from.ExpiresAt || slices.ContainsFunc(to.Purposes, func(p writv1.Purpose) bool { return !slices.Contains(from.Purposes, p) }) {
		return "the deriver, the expiry or a purpose"
	}
	if len(from.Purposes) > 0 && len(to.Purposes) == 0 {
		return "it has shed its purposes"
	}
	for _, action := range actions {
		for _, res := range resources {
			if ticket.Cover(bundle.Types(), to.Grants, action, res) > ticket.Cover(bundle.Types(), from.Grants, action, res) {
				return fmt.Sprintf("%s on %q", action, res)
			}
		}
		for _, agent := range agents {
			gained := ticket.Serves(to, agent) && !ticket.Serves(from, agent) && ticket.Holds(to.Grants, action)
			if gained && (from.Agent != writv1.AnyAgent || !bundle.Agent(by).MayDelegate(action)) {
				return fmt.Sprintf("%s gained %s", agent, action)
			}
		}
	}
	if before, after := parent.Account().UsesLeft(), child.Account().UsesLeft(); before != nil && (after == nil || *after > *before || !child.Leaf().Counted) {
		return "the uses"
	}
	for _, spends := range []writv1.Budgets{{"usd": "1"}, {"usd": "4"}, {"eur": "1"}, {"eur": "4"}} {
		if !parent.Account().Affords(spends) && (child.Account().Affords(spends) || !child.Leaf().Budgeted) {
			return fmt.Sprint("it affords ", spends)
		}
	}
	return ""
}

func TestIssuingKeepsToCeilingsAndRisk(t *testing.T) {
	bundle, thread := load(t), &writv1.Thread{ExpiresAt: now.Add(writv1.Hour)}
	order := []writv1.Pattern{"order:1"}
	for _, c := range []struct {
		agent writv1.AgentName
		grant *writv1.Grant
		want  error
		kept  []writv1.Action
	}{
		{"b", &writv1.Grant{Actions: actions}, nil, []writv1.Action{"read", "send"}},
		{"*", &writv1.Grant{Actions: actions}, nil, actions},
		{"boss", &writv1.Grant{Actions: actions}, writv1.AboveCeiling, nil},
		{"nobody", &writv1.Grant{Actions: actions}, writv1.InvalidRequest, nil},
		{"a", &writv1.Grant{Actions: []writv1.Action{"pay"}}, writv1.NeedsApproval, nil},
		{"*", &writv1.Grant{Actions: []writv1.Action{"pay"}, Resources: order, Ask: order}, writv1.NeedsApproval, nil},
		{"a", &writv1.Grant{Actions: []writv1.Action{"pay"}, Ask: order}, nil, []writv1.Action{"pay"}},
	} {
		record, err := ticket.Issue(bundle, thread, ticket.Terms{Agent: c.agent, Grants: []*writv1.Grant{c.grant}}, now)
		if !errors.Is(err, c.want) || (err == nil && !slices.Equal(record.Ticket.Grants[0].Actions, c.kept)) {
			t.Errorf("%s with %v: got %v, %v", c.agent, c.grant, record, err)
		}
	}
	thread.TicketCount = ticket.MaxInThread
	if _, err := ticket.Issue(bundle, thread, ticket.Terms{Agent: "a", Grants: []*writv1.Grant{{Actions: actions}}}, now); !errors.Is(err, writv1.TooLarge) {
		t.Errorf("a full thread gave %v", err)
	}
}
