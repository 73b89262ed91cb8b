package learn_test

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/writ/writ/internal/cli/learn"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

func suggest(t *testing.T, past learn.Past, files map[string]string) (*learn.Suggestion, *policy.Bundle) {
	t.Helper()
	s, err := past.Suggest(t.Context(), files)
	if err != nil {
		t.Fatal(err)
	}
	draft, err := policy.Load(s.Files)
	if err != nil {
		t.Fatal(err)
	}
	return s, draft
}

func TestASuggestionKeepsEveryAllowAndAddsNone(t *testing.T) {
	t.Parallel()
	s := start(t, busy)
	s.traffic(3, true)
	s.burn(s.task(object{"id": "kim"}), "kim")
	past := s.past()
	suggestion, draft := suggest(t, past, map[string]string{"policy.yaml": busy})
	if got, _ := replay(t, past, draft); len(got) > 0 {
		t.Errorf("the draft changes %v:\n%s", got, suggestion.Files["policy.yaml"])
	}
	if got := fmt.Sprint(draft.Agent("temp").Calls(), draft.Agent("clerk").Calls(), draft.Agent("lead").Delegates()); got != "[] [burn login open prepare read send] [read send]" {
		t.Errorf("the ceilings are %s", got)
	}
	if got := fmt.Sprint(suggestion.UnusedRules); got != "[{spare allow policy.yaml:28 true} {never deny policy.yaml:29 false}]" {
		t.Errorf("the unused rules are %s", got)
	}
	if !strings.Contains(suggestion.Files["policy.yaml"], "# Trusted.") || len(draft.Rules()) != 6 {
		t.Errorf("a comment or a restriction was lost:\n%s", suggestion.Files["policy.yaml"])
	}
	if list := writtest.Do(s.Writ, s.Admin(), api.PolicyList, &writv1.PolicyListRequest{}); len(list.Versions) != 1 {
		t.Errorf("a version was stored: %v", list)
	}
	for _, ticket := range suggestion.Tickets {
		ticket.Terms.ThreadID = s.Open(client.Task{User: object{"id": "kim"}}).ID
		if _, err := client.Do(t.Context(), s.App(), api.TicketIssue, ticket.Terms); err != nil && !strings.Contains(err.Error(), "file:{task}") {
			t.Errorf("%v: %v", ticket.Terms, err)
		}
	}
}

func TestASuggestionTakesNothingFromDenialsOrFromAgentsText(t *testing.T) {
	t.Parallel()
	s := start(t, office)
	const odd = `doc:"]}, {id #x`
	for _, own := range []string{"7", "8"} {
		ticket := s.Issue(object{"id": "kim"}, client.Terms{Agent: "clerk", Purposes: []writv1.Purpose{"filing"}, Grants: client.Grants{
			client.Allow("read", "doc:*"), client.Allow("send"), client.Allow("open", "file:/a/**"), client.Allow("login"), client.Allow("prepare", "doc:*"),
		}})
		s.call("clerk", ticket, "read", object{"id": strings.Replace(odd, "doc:", "", 1)}, writv1.ReasonOK)
		s.call("clerk", ticket, "open", object{"path": "/a/**"}, writv1.ReasonOK)
		s.call("clerk", ticket, "send", object{"n": 1.25}, writv1.ReasonOK)
		s.call("clerk", ticket, "send", object{"n": 2}, writv1.ReasonOK)
		s.call("clerk", ticket, "login", object{"unknown": 1}, writv1.ReasonInvalidParams)
		s.call("clerk", ticket, "burn", object{"id": own}, writv1.ReasonApprovalRequired)
	}
	suggestion, draft := suggest(t, s.past(), map[string]string{"policy.yaml": office})
	if got := fmt.Sprint(draft.Agent("clerk").Calls(), suggestion.UsedRules, suggestion.UnusedRights[:2]); got !=
		"[open read send] [{open [open read send] [clerk] [filing]}] [{clerk may_call [burn login prepare]} {clerk tickets [login prepare]}]" {
		t.Errorf("got %s", got)
	}
	want := &writv1.TicketIssueRequest{
		Agent: "clerk", Purposes: []writv1.Purpose{"filing"}, TTL: writv1.Minute, Uses: client.Uses(4), Budgets: writv1.Budgets{"eur": "3.25"},
		Grants: client.Grants{client.Allow("open", `file:/a/\*\*`), client.Allow("read", odd), client.Allow("send")},
	}
	if len(suggestion.Tickets) != 1 || suggestion.Tickets[0].Terms.String() != want.String() {
		t.Errorf("got %d, first %v, want %v", len(suggestion.Tickets), suggestion.Tickets[0].Terms, want)
	}
	if text := suggestion.Files[suggestion.TasksFile]; strings.Contains(text, "#x") || strings.Contains(text, "/a/") {
		t.Errorf("an agent's text reached the policy:\n%s", text)
	}
}

func TestASuggestedTaskCoversTheCallsThatItCameFrom(t *testing.T) {
	t.Parallel()
	s := start(t, office)
	work := func(ticket client.Ticket) {
		s.call("clerk", ticket, "read", object{"id": "1"}, writv1.ReasonOK)
		s.call("clerk", ticket, "read", object{"id": "2"}, writv1.ReasonOK)
		s.call("clerk", ticket, "open", object{"path": "/a/b.txt"}, writv1.ReasonOK)
		s.call("clerk", ticket, "send", object{"n": 2}, writv1.ReasonOK)
		s.burn(ticket, "kim")
	}
	work(s.task(kim, "filing"))
	first, _ := suggest(t, s.past(), map[string]string{"policy.yaml": office})
	writtest.Do(s.Writ, s.Admin(), api.PolicyPush, &writv1.PolicyPushRequest{Files: first.Files})

	since := writv1.Now()
	task := client.Task{Name: "clerk_filing", Params: object{"doc": []string{"1", "2"}}, User: kim, Request: "File /a/b.txt."}
	_, ticket := s.StartTask(task)
	s.call("clerk", ticket, "read", object{"id": "3"}, writv1.ReasonResourceDenied)
	s.call("clerk", ticket, "open", object{"path": "/a/c.txt"}, writv1.ReasonResourceDenied)
	work(ticket)

	past := s.past()
	past.Since = since
	if second, _ := suggest(t, past, first.Files); len(second.Tasks) > 0 || len(second.Tickets) != 1 {
		t.Errorf("a task's own tickets gave the tasks %v", second.Tasks)
	}
}

func TestASuggestionKeepsWhatOfflineCallsNeed(t *testing.T) {
	t.Parallel()
	offline := strings.Replace(office, "  read: {}", "  read: {offline: true}", 1)
	s := start(t, offline)
	s.call("clerk", s.task(kim), "login", nil, writv1.ReasonOK)
	_, draft := suggest(t, s.past(), map[string]string{"policy.yaml": offline})
	if got := fmt.Sprint(draft.Agent("temp").Calls(), draft.Agent("lead").Delegates(), draft.Rules()[0].Covers("read")); got != "[read] [read] true" {
		t.Errorf("got %s", got)
	}
}

func TestADraftStaysInItsFolderAndItsNamesStayText(t *testing.T) {
	t.Parallel()
	names := []writv1.Purpose{"null", "1e3", "#a", "a:", "[x],", `"'`, "~", "<<", "yes", "&a", "日本"}
	files := map[string]string{
		"rules.json":         `{"include": ["../base"], "rules": [{"id": "a: b", "effect": "allow", "actions": ["true"]}]}`,
		"../base/tools.yaml": "\ufeffactions: {'true': {}, idle: {}}\r\ntools: {t: {action: 'true'}}\r\ntests: [{name: broken}]",
		"/etc/../../agents":  "agents: {'007': &a {may_call: ['true', idle]}, b: {<<: *a}}",
		".hidden.yaml":       fmt.Sprintf("purposes: {%s}", strings.Trim(strings.ReplaceAll(fmt.Sprintf("%q ", names), " ", ": {}, "), "[ ,")),
	}
	files[".hidden.yaml"] = strings.Replace(files[".hidden.yaml"], `"]:`, `":`, 1)
	s := scope{writtest.Start(t, nil), t}
	writtest.Do(s.Writ, s.Admin(), api.PolicyPush, &writv1.PolicyPushRequest{Files: files})
	for _, purpose := range names {
		s.call("007", s.Issue(object{"id": "kim"}, client.Terms{Agent: "007", Purposes: []writv1.Purpose{purpose}, Grants: client.Grants{client.Allow("true")}}), "t", nil, writv1.ReasonOK)
	}
	past := s.past()
	suggestion, draft := suggest(t, past, files)
	got := slices.Sorted(maps.Keys(suggestion.Files))
	if fmt.Sprint(got) != "[etc/agents.yaml hidden.yaml included/base/tools.yaml rules.json.yaml suggested-tasks.yaml]" || slices.ContainsFunc(got, func(name string) bool { return !fs.ValidPath(name) }) {
		t.Errorf("the files are %q", got)
	}
	if changed, _ := replay(t, past, draft); len(changed) > 0 || len(draft.Agent("b").Calls()) > 0 || len(draft.Agent("007").Calls()) != 1 {
		t.Errorf("the draft changes %v: %q", changed, suggestion.Files)
	}
}

func TestADraftDiffersOnlyWhereItIsNarrower(t *testing.T) {
	t.Parallel()
	const yaml = `# The policy.

actions: {read: {}, idle: {}}

# Who.
agents:
  clerk:
    description: |
      One.

      Two.

    may_call: [read, idle]

tools:
  read: {action: read}

rules:
  - {id: a, effect: deny, actions: [idle]}

  # Why.
  - {id: b, effect: allow, actions: [read], agents: [clerk]}
`
	s := start(t, yaml)
	s.call("clerk", s.Issue(kim, client.Terms{Agent: "clerk", Grants: client.Grants{client.Allow("read")}}), "read", nil, writv1.ReasonOK)
	if suggestion, _ := suggest(t, s.past(), map[string]string{"p.yaml": yaml}); suggestion.Files["p.yaml"] != strings.Replace(yaml, "[read, idle]", "[read]", 1) {
		t.Errorf("got %q", suggestion.Files["p.yaml"])
	}
}
