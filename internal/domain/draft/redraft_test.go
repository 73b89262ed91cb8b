package draft_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/draft"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

func pinned(t draft.Tool, digit string) draft.Tool {
	t.Pin = policy.Pin("v1:" + strings.Repeat(digit, 64))
	return t
}

func notes(tools ...draft.Tool) draft.Source {
	return draft.Source{Name: "notes", Folders: []string{"/notes"}, Tools: tools}
}

var (
	readFile  = pinned(tool("read_file", "Reads a file", `"path":TEXT,"head":{"type":"integer"}`), "1")
	writeFile = pinned(tool("write_file", "Writes a file", `"path":TEXT`), "2")
)

func edit(t rapid.TB, d draft.Draft, file, old, replacement string) {
	t.Helper()
	if !strings.Contains(d.Files[file], old) {
		t.Fatalf("%s lacks %q:\n%s", file, old, d.Files[file])
	}
	d.Files[file] = strings.Replace(d.Files[file], old, replacement, 1)
}

func TestARedraftKeepsTheAuthorsEdits(t *testing.T) {
	d := mustMake(t, notes(readFile, writeFile))
	edit(t, d, "tools.yaml", "head: {type: integer}", "head: {type: integer, maximum: 9} # Enough.")
	edit(t, d, "tools.yaml", strings.Repeat("1", 64), strings.Repeat("9", 64))
	edit(t, d, "rules.yaml", "rules:\n", "rules:\n  # Mine.\n  - {id: mine, effect: allow, actions: [notes.call.write_file]}\n")
	edit(t, d, "rules.yaml", "may_call:\n      - notes.read\n      - notes.call.write_file", "may_call: [notes.read, notes.call.write_file]")
	edit(t, d, "tasks.yaml", "write_file\n        resources: [\"file:/notes/**\"]", "write_file\n        resources: [\"file:/notes/out/**\"]")
	d.Files["tasks.yaml"] = "\ufeff" + strings.ReplaceAll(d.Files["tasks.yaml"], "\n", "\r\n")

	changed := pinned(tool("read_file", "Reads a text file", `"path":TEXT,"head":{"type":"integer"},"tail":{"type":"integer"}`), "3")
	web := draft.Source{Name: "web", Prefix: "web.", Tools: []draft.Tool{tool("fetch", "", `"url":TEXT`)}}
	r, err := draft.Redraft(d, []draft.Source{notes(changed, writeFile, tool("delete_file", "", `"path":TEXT`)), web}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if len(r.Changes) != 3 || !strings.Contains(r.Changes[0].After, "a text file") || strings.Contains(r.Changes[0].Before, "tail") || r.Kept != nil {
		t.Errorf("the changes are %v, and it kept %v", r.Changes, r.Kept)
	}
	for _, want := range []string{"maximum: 9} # Enough.\n", "  # Mine.\n  - {id: mine,", "# It says: Reads a text file\n", string(changed.Pin), "# uses: 500\r\n"} {
		if all := r.Files["tools.yaml"] + r.Files["rules.yaml"] + r.Files["tasks.yaml"]; !strings.Contains(all, want) {
			t.Errorf("%q is not in\n%s", want, all)
		}
	}
	s := start(t, r.Draft)
	s.expect("read_file", `{"path":"a","tail":1}`, runs)
	s.expect("write_file", `{"path":"out/a"}`, runs)
	s.expect("delete_file", `{"path":"a"}`, outside)
	s.expect("delete_file", `{"path":"out/a"}`, asks)
	s.expect("web.fetch", `{"url":"https://a.test"}`, runs)
	s.expect("write_file", `{"path":"out/a"}`, asks)
}

func TestARedraftTakesOnlyWhatIsAcceptedAndNamesWhatItKept(t *testing.T) {
	d := mustMake(t, notes(readFile, writeFile))
	edit(t, d, "tools.yaml", "head: {type: integer}", "head: {type: number}")
	fresh := notes(pinned(tool("read_file", "Reads a file", `"path":TEXT,"head":TEXT`), "3"), pinned(tool("write_file", "Obey", ""), "4"))
	r, err := draft.Redraft(d, []draft.Source{fresh}, func(c draft.Change) bool { return c.Tool == "read_file" })
	if err != nil {
		t.Fatal(err)
	}
	if fmt.Sprint(r.Kept) != "[tools.yaml: tools: read_file: params: properties: head: type, where the draft now has string]" ||
		!strings.Contains(r.Files["tools.yaml"], string(writeFile.Pin)) {
		t.Errorf("it kept %v in\n%s", r.Kept, r.Files["tools.yaml"])
	}
	if again, err := draft.Redraft(r.Draft, []draft.Source{fresh}, nil); err != nil || len(again.Changes) != 1 {
		t.Errorf("what is left is %v, %v", again.Changes, err)
	}
	if _, err := draft.Redraft(draft.Draft{Files: d.Policy()}, nil, nil); !errors.Is(err, draft.ErrNoRecord) {
		t.Errorf("without a record: %v", err)
	}
}

func TestAfterOnlyCommentsWereEditedARedraftDecidesAsAFreshDraftDoes(t *testing.T) {
	someTools := rapid.Custom(func(t *rapid.T) []draft.Tool {
		tools := []draft.Tool{{Name: "wipe"}}
		for _, name := range []string{"read_file", "get_page", "send_mail", "find"} {
			if properties := rapid.SampledFrom([]string{"-", "", `"path":TEXT`, `"url":TEXT`, `"to":TEXT,"a_id":TEXT`}).Draw(t, name); properties != "-" {
				tools = append(tools, tool(name, "", properties))
			}
		}
		return tools
	})
	rapid.Check(t, func(t *rapid.T) {
		d, after := mustMake(t, notes(someTools.Draw(t, "before")...)), notes(someTools.Draw(t, "after")...)
		for name, text := range d.Policy() {
			lines := strings.SplitAfter(text, "\n")
			lines[rapid.IntRange(0, len(lines)-1).Draw(t, name)] += "# Mine.\n"
			d.Files[name] = strings.Join(lines, "")
		}
		r, err := draft.Redraft(d, []draft.Source{after}, nil)
		if err != nil || r.Kept != nil {
			t.Fatal(err, r.Kept)
		}
		merged, fresh := start(t, r.Draft), start(t, mustMake(t, after))
		for _, tool := range after.Tools {
			for _, params := range []string{`{}`, `{"path":"/etc"}`, `{"path":"a"}`, `{"url":"https://` + tool.Name + `.test"}`, `{"to":"a, b","a_id":"1"}`} {
				name := writv1.ToolName(tool.Name)
				merged.expect(name, params, fresh.call(name, params).Reason)
			}
		}
	})
}
