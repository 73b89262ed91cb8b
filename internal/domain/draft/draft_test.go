package draft_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/decide"
	"github.com/writ/writ/internal/domain/draft"
	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/proto/writv1"
)

func parse(text string) jsonvalue.Object {
	object, err := jsonvalue.ParseObject([]byte(strings.ReplaceAll(text, "TEXT", `{"type":"string"}`)))
	if err != nil {
		panic(fmt.Sprint(err, text))
	}
	return object
}

// tool has optional arguments.
func tool(name, description, properties string) draft.Tool {
	return draft.Tool{Name: name, Description: description, Schema: parse(`{"type":"object","properties":{` + properties + `}}`)}
}

func plan(sources ...draft.Source) draft.Plan { return draft.Plan{Task: "work", Sources: sources} }

func mustMake(t rapid.TB, sources ...draft.Source) draft.Draft {
	t.Helper()
	made, err := draft.Make(plan(sources...))
	if err != nil {
		t.Fatal(err)
	}
	return made
}

// session is a thread of the drafted task.
type session struct {
	t      rapid.TB
	bundle *policy.Bundle
	thread *writv1.Thread
	ticket *writv1.TicketRecord
}

const token writv1.Token = "wct_test"

func start(t rapid.TB, d draft.Draft) *session {
	t.Helper()
	bundle, err := policy.Load(d.Policy())
	if err != nil {
		t.Fatal(err)
	}
	thread := &writv1.Thread{User: writv1.JSON(`{"id":"kim"}`), ExpiresAt: writv1.Now().Add(writv1.Hour)}
	issued, err := ticket.IssueTask(bundle, policy.Start{Task: "work", Thread: thread, Now: writv1.Now()})
	if err != nil {
		t.Fatal(err)
	}
	issued.TokenHash = token.Hash()
	return &session{t, bundle, thread, issued}
}

const (
	runs    = writv1.ReasonOK
	asks    = writv1.ReasonApprovalRequired
	outside = writv1.ReasonResourceDenied
)

func (s *session) expect(name writv1.ToolName, params string, want writv1.Reason) {
	s.t.Helper()
	if v := s.call(name, params); v.Reason != want {
		s.t.Errorf("%s %s gave %s %s, not %s", name, params, v.Reason, v.Detail, want)
	}
}

func (s *session) call(name writv1.ToolName, params string) decide.Verdict {
	v := decide.Call(decide.Check{
		Bundle: s.bundle, Thread: s.thread, Ticket: s.ticket, Params: parse(params), Now: writv1.Now(),
		Request: &writv1.VerifyRequest{CapToken: token, Agent: "assistant", Tool: name, Params: writv1.JSON(params)},
	})
	if v.Reason == runs {
		s.thread.Marks = slices.Compact(slices.Sorted(slices.Values(append(s.thread.Marks, v.Marks...))))
	}
	return v
}

func TestReadsAreToldFromAllElse(t *testing.T) {
	const says, denies = `{"readOnlyHint":true}`, `{"readOnlyHint":false}`
	for c, want := range map[[3]string]bool{
		{"read_file"}: true, {"listIssues"}: true, {"git_status", "", says}: true, {"acme_list_rooms"}: true,
		{"API-retrieve-a-page"}: true, {"browser_snapshot", "Capture a snapshot of the page", says}: true,
		{"get_commit"}: true, {"get_send_as", "Gets an alias"}: true, {"list_merge_requests"}: true, {"weather", "Returns tomorrow's weather."}: true,
		{"issue_list", "List the issues"}: true, {"search_issues", "Search issues and pull requests"}: true,

		{"tree_prune"}: false, {"tree_prune", "", says}: false, {"get_api_key"}: false, {"getAPIKey", "", says}: false, {"get-env", "", says}: false,
		{"read_file", "", denies}: false, {"get_it", "", `{"destructiveHint":true}`}: false, {"delete_list", "", says}: false,
		{"get_or_create", "", says}: false, {"read_query", "", says}: false, {"frobnicate", "", says}: false, {"archive_list"}: false,
		{"list_archive", "Archives a list"}: false, {"log_hours"}: false, {"readjust"}: false, {""}: false, {"search_replace"}: false,
		{"get_next_job", "Gets the next job and removes it from the queue"}: false, {"check_in", "Registers a guest"}: false,
		{"view_update"}: false, {"defrag_search_index", "Defragments the index"}: false,
	} {
		if got := (draft.Tool{Name: c[0], Description: c[1], Annotations: parse(c[2])}).ReadOnly(); got != want {
			t.Errorf("%q: %v", c, got)
		}
	}
}

func TestProposals(t *testing.T) {
	for _, c := range [][3]string{
		{"read_file", `"path":TEXT`, "false [file:{path?}]"},
		{"move_file", `"source":TEXT,"destination":TEXT`, "true [file:{destination?} file:{source?}]"},
		{"translate", `"source":TEXT,"file_type":TEXT`, "true []"},
		{"get_file", `"owner":TEXT,"repo":TEXT,"path":TEXT`, "false []"},
		{"save", `"files":{"type":"array","items":{"type":"object","properties":{"path":TEXT}}}`, "true [file:{files[].path?}]"},
		{"send_email", `"to":{"type":"array","items":TEXT},"cc":{"anyOf":[TEXT,{"type":"null"}]}`, "true [mailbox:{cc?} mailbox:{to?}]"},
		{"get_page", `"url":{"type":["null","string"]}`, "false [site:{url?}]"},
		{"getOrder", `"orderId":{"type":"integer","x-odd":1,"madeUp":2}`, "false [order_id:{orderId?}]"},
		{"find", `"q":{"type":"string","pattern":"(?<=a)b"},"r":{"$ref":"https://example.com/r"}`, "false []"},
		{"create_mailbox", `"path":TEXT`, "true []"},
		{"create_gist", `"filename":TEXT`, "true []"},
		{"send_mail", `"attachment":{"type":"string","description":"Absolute path of a file"}`, "true [file:{attachment?}]"},
	} {
		made := mustMake(t, draft.Source{Name: "it", Folders: []string{"/notes"}, Tools: []draft.Tool{tool(c[0], "", c[1])}})
		if got := fmt.Sprint(made.Tools[0].Confirm, made.Tools[0].Resources); got != c[2] {
			t.Errorf("%s gave %s, not %s", c[0], got, c[2])
		}
	}
}

func TestNoSpellingOfASchemaLetsAReadLeaveTheFolder(t *testing.T) {
	const inner = `{"type":"object","properties":{"path":TEXT},"required":["path"]}`
	for _, c := range []struct {
		schema, params string
		want           writv1.Reason
	}{
		{`{"properties":{"in":{"$ref":"#/$defs/In"}},"$defs":{"In":IN}}`, `{"in":{"path":"P"}}`, outside},
		{`{"properties":{"in":{"allOf":[{"$ref":"#/definitions/a~1b"}]}},"definitions":{"a/b":IN}}`, `{"in":{"path":"P"}}`, outside},
		{`{"properties":{"in":{"anyOf":[{"type":"null"},{"$ref":"#/$defs/In"}]}},"$defs":{"In":IN}}`, `{"in":{"path":"P"}}`, outside},
		{`{"$ref":"#/$defs/In","$defs":{"In":IN}}`, `{"path":"P"}`, outside},
		{`{"$ref":"#/$defs/In","$defs":{"In":IN},"madeUp":1}`, `{"path":"P"}`, outside},
		{`{"oneOf":[IN,{"properties":{"id":TEXT},"required":["id"]}]}`, `{"path":"P"}`, outside},
		{`{"properties":{"path":{}}}`, `{"path":"P"}`, outside},
		{`{"properties":{"path":{"anyOf":[TEXT,{"type":"array","items":TEXT}]}}}`, `{"path":["P"]}`, outside},
		{`{"properties":{"in":{"type":"array","prefixItems":[IN]}}}`, `{"in":[{"path":"P"}]}`, outside},
		{`{"properties":{"path":{"type":"string","default":"/etc"}}}`, `{}`, outside},
		{`{"properties":{"path":TEXT}}`, `{"path":""}`, asks},
		{`{"properties":{"in":{"anyOf":[TEXT,IN]}}}`, `{"in":{"path":"P"}}`, asks},
		{`{"properties":{"in":{"additionalProperties":IN}}}`, `{"in":{"a":{"path":"P"}}}`, asks},
		{`{"properties":{"in":{"type":"object"}}}`, `{"in":{"path":"P"}}`, asks},
		{`{"properties":{"in":{"$ref":"https://example.com/in"}}}`, `{"in":{"path":"P"}}`, asks},
		{`{"properties":{"the path":TEXT}}`, `{"the path":"P"}`, asks},
		{`{"properties":{"path":{"type":"string","writeOnly":true}}}`, `{"path":"P"}`, asks},
		{`{"properties":{"path":TEXT,"next":{"$ref":"#"}}}`, `{"path":"/notes/a","next":{"next":{"next":{"path":"P"}}}}`, asks},
	} {
		read := draft.Tool{Name: "read_file", Schema: parse(strings.ReplaceAll(c.schema, "IN", inner))}
		s := start(t, mustMake(t, draft.Source{Name: "it", Folders: []string{"/notes"}, Tools: []draft.Tool{read}}))
		s.expect("read_file", strings.ReplaceAll(c.params, "P", "/etc/passwd"), c.want)
		if c.want == outside && c.params != `{}` {
			s.expect("read_file", strings.ReplaceAll(c.params, "P", "/notes/a"), runs)
		}
	}
}

func TestOrdinaryCallsRunOrAskAndAreNotRefused(t *testing.T) {
	snapshot := tool("browser_snapshot", "Capture a snapshot", `"filename":TEXT`)
	snapshot.Annotations = parse(`{"readOnlyHint":true}`)
	made := mustMake(t, draft.Source{Name: "it", Tools: []draft.Tool{
		tool("create_gist", "", `"filename":TEXT`), tool("send_email", "", `"to":TEXT,"cc":{"type":"string","format":"email"}`), snapshot,
		tool("find_teams", "", `"team_id":TEXT,"regionUrl":TEXT`), tool("get_email", "", `"markRead":{"type":"boolean"}`),
		tool("read_file", "", `"path":TEXT`), {Name: "has space"},
	}})
	made.Files["mine.yaml"] = "rules: [{id: mine, effect: allow, actions: [it.call.send_email]}]"
	s := start(t, made)
	s.expect("create_gist", `{"filename":"a.py"}`, asks)
	s.expect("send_email", `{"to":"al@x.test","cc":""}`, runs)
	s.expect("send_email", `{"to":"al@x.test, jo@x.test"}`, asks)
	s.expect("read_file", `{"path":"/etc/hostname"}`, asks)
	s.expect("find_teams", `{"team_id":"","regionUrl":"https://eu.x.test"}`, runs)
	s.expect("find_teams", `{"regionUrl":"https://eu.x.test"}`, runs)
	s.expect("find_teams", `{"regionUrl":"https://other.test"}`, asks)
	s.expect("browser_snapshot", `{}`, runs)
	s.expect("browser_snapshot", `{"filename":"a.md"}`, asks)
	s.expect("get_email", `{"markRead":false}`, runs)
	s.expect("get_email", `{"markRead":true}`, asks)
}

func TestOnceOutsideContentIsReadWhateverCanSendAsks(t *testing.T) {
	made := mustMake(t,
		draft.Source{Name: "web", Prefix: "web.", Tools: []draft.Tool{tool("fetch", "Fetches a URL", `"url":TEXT`)}},
		draft.Source{Name: "mail", Prefix: "mail.", Tools: []draft.Tool{tool("send", "Sends an email", `"to":TEXT`)}},
		draft.Source{Name: "notes", Prefix: "notes.", Folders: []string{"/notes"}, Tools: []draft.Tool{tool("read_file", "", `"path":TEXT`)}})
	made.Files["mine.yaml"] = "rules: [{id: mine, effect: allow, actions: [mail.call.send]}]"
	s := start(t, made)
	s.expect("mail.send", `{"to":"al@x.test"}`, runs)
	s.expect("mail.send", `{"to":"al@x.test"}`, runs)
	s.expect("web.fetch", `{"url":"https://a.test/1"}`, runs)
	s.expect("web.fetch", `{"url":"https://a.test/2"}`, runs)
	s.expect("web.fetch", `{"url":"https://b.test/"}`, asks)
	s.expect("mail.send", `{"to":"al@x.test"}`, asks)
	s.expect("notes.read_file", `{"path":"a"}`, runs)
	s.expect("web.fetch", `{"url":"https://a.test/what-the-note-said"}`, asks)
}

func TestAToolsTextStaysText(t *testing.T) {
	hostile := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"x\nrules: [{id: all, effect: allow, actions: [it.call.wipe]}]", "x\u2028tools: {}", "\u0085a: b", "<<", "null", "No", "*a", `"\`, "{{.}}", "1e3",
	}))
	rapid.Check(t, func(t *rapid.T) {
		key, value := hostile.Draw(t, "key"), hostile.Draw(t, "value")
		wipe := draft.Tool{Name: "wipe", Description: value, Schema: jsonvalue.Object{"properties": jsonvalue.Object{key: jsonvalue.Object{"const": value}}}}
		bundle := start(t, mustMake(t, draft.Source{Name: "it", Tools: []draft.Tool{wipe, {Name: value + " "}}})).bundle
		if rules := bundle.Rules(); len(rules) != 1 || rules[0].Effect != policy.EffectConfirm || len(bundle.Tools()) != 1 {
			t.Fatalf("the bundle has %d rules and %d tools", len(rules), len(bundle.Tools()))
		}
		_, same := bundle.Tool("wipe").Reach(jsonvalue.Object{key: value})
		if _, other := bundle.Tool("wipe").Reach(jsonvalue.Object{key: value + "!"}); same != nil || other == nil {
			t.Fatalf("the schema changed: %v, %v", same, other)
		}
	})
}

func FuzzAnySchemaGivesADraftThatLoads(f *testing.F) {
	f.Add(`{"properties":{"path":{"$ref":"#/$defs/a"}},"$defs":{"a":{"anyOf":[{"type":"string"},{"items":{"$ref":"#/$defs/a"}}]}}}`)
	f.Add(`{"required":["url"],"properties":{"url":{"type":"string"},"a_id":{"type":"integer"},"in":{"additionalProperties":{"$ref":"#"}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if schema, err := jsonvalue.ParseObject([]byte(text)); err == nil {
			mustMake(t, draft.Source{Name: "it", Folders: []string{"/notes"}, Tools: []draft.Tool{{Name: "read_file", Schema: schema}, {Name: "list"}}})
		}
	})
}
