package pathguard_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/mcp/mcptool"
	"github.com/writ/writ/internal/platform/pathguard"
	"github.com/writ/writ/proto/writv1"
)

// disk makes files, and a link for each entry that is written "name>target".
func disk(t *testing.T, entries ...string) string {
	root, err := filepath.EvalSymlinks(t.TempDir())
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, ">")
		path := filepath.Join(root, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700))
		if isLink {
			err = errors.Join(err, os.Symlink(strings.ReplaceAll(target, "ROOT", root), path))
		} else {
			err = errors.Join(err, os.WriteFile(path, nil, 0o600))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestCheck(t *testing.T) {
	root := disk(t, "home/data/token", "work/policy/a.yaml", "work/task.yaml", "work/notes/a", "work/notes/sub/b",
		"work/notes/own>ROOT/home/data", "work/notes/later>../policy/new.yaml", "work/notes/loop>loop",
		"work/notes/short>sub", "work/notes/Key>../task.yaml", "work/notes/deep>ROOT/work/policy/x")
	if err := os.Link(root+"/work/task.yaml", root+"/work/notes/twin"); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", root+"/home")
	guard := &pathguard.Guard{Secret: []string{root + "/home/data"}, Fixed: []string{root + "/work/policy", root + "/work/task.yaml", root + "/work/later.yaml"}, Roots: []string{root + "/work"}}
	bundle, err := policy.Load(map[string]string{"p.yaml": `
resources: {file: {kind: path, base: "` + root + `/work/notes"}, box: {kind: path, base: /, local: false}}
actions: {a: {}}
tools:
  one: {action: a, resources: ["file:{p?}", "file:{items[].p?}"], params: {additionalProperties: true}}
  away: {action: a, resources: ["box:{p}"], params: {additionalProperties: true}}
  usual: {action: a, resources: ["file:{p?}"], params: {properties: {p: {default: short}}}}
  two: {action: a, resources: ["file:` + root + `/work/notes/{p}"], params: {additionalProperties: true}}`})
	if err != nil {
		t.Fatal(err)
	}
	const own, above = "writ's own files", "a folder that holds"
	for _, c := range []struct {
		tool         writv1.ToolName
		access       pathguard.Access
		params, want string
	}{
		{"one", pathguard.Change, `{"p":"ROOT/work/notes//a"}`, "unchanged"},
		{"one", pathguard.Change, `{"p":"ROOT/work/policy-2/*"}`, "unchanged"},
		{"one", pathguard.Change, `{"n":1.0,"p":"a"}`, `{"n":1.0,"p":"ROOT/work/notes/a"}`},
		{"one", pathguard.Change, `{"items":[{"p":["short/new/c"]}]}`, `{"items":[{"p":["ROOT/work/notes/sub/new/c"]}]}`},
		{"one", pathguard.Read, `{"p":"own/token"}`, own},
		{"one", pathguard.Change, `{"p":"later"}`, own},
		{"one", pathguard.Read, `{"p":"twin"}`, own},
		{"one", pathguard.Read, `{"p":"\u212aey"}`, own},
		{"one", pathguard.Read, `{"p":"loop"}`, "cannot be followed"},
		{"one", pathguard.Read, `{"p":"ROOT/work"}`, "unchanged"},
		{"one", pathguard.Change, `{"p":"ROOT/work"}`, above},
		{"one", pathguard.List, `{"p":"ROOT/home"}`, "unchanged"},
		{"one", pathguard.Read, `{"p":"ROOT/home"}`, above},
		{"away", pathguard.Change, `{"p":"Bills/2026"}`, "unchanged"},
		{"usual", pathguard.Read, `{}`, `{"p":"ROOT/work/notes/sub"}`},
		{"", pathguard.Change, `{"path":"ROOT/WORK/Later.yaml"}`, own},
		{"two", pathguard.Read, `{"p":"sub/b"}`, "unchanged"},
		{"two", pathguard.Read, `{"p":"short/b"}`, "passes through a link"},
		{"", pathguard.Change, `{"text":"/","note":"task.yaml"}`, "unchanged"},
		{"", pathguard.Read, `{"fileName":"task.yaml"}`, own},
		{"", pathguard.Change, `{"source":"."}`, above},
		{"", pathguard.Read, `{"x":"ROOT/work/task.yaml\u0000.png"}`, own},
		{"", pathguard.Read, `{"x":["~/data/token"]}`, own},
		{"", pathguard.Read, `{"x":{"ROOT/work/task.yaml":1}}`, own},
		{"", pathguard.Read, `{"x":" 'FILE://ROOT/home/d%61ta/token'"}`, own},
		{"", pathguard.Read, `{"x":"notes/own/../data/token"}`, own},
		{"", pathguard.Read, `{"x":"notes/short/../../../work/task.yaml"}`, own},
		{"", pathguard.Read, `{"x":"` + strings.Repeat("./", 5000) + `task.yaml"}`, own},
	} {
		params, err := jsonvalue.ParseObject([]byte(strings.ReplaceAll(c.params, "ROOT", root)))
		if err != nil {
			t.Fatal(err)
		}
		got := "unchanged"
		if params, changed, err := guard.Check(bundle.Tool(c.tool), params, c.access); err != nil {
			got = err.Error()
		} else if changed {
			got = strings.ReplaceAll(string(jsonvalue.Encode(params)), root, "ROOT")
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%.100s gave %s, not %s", c.params, got, c.want)
		}
	}
}

func TestResolveAgreesWithTheSystem(t *testing.T) {
	root := disk(t, "a/b/c", "b/a/c", "a/up>..", "a/b/over>../../b", "b/abs>ROOT/a/b", "b/a/chain>../abs/over", "c>a/up/b/a")
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfN(rapid.SampledFrom(strings.Fields("a a b b c up over abs chain . ..")), 1, 5).Draw(t, "names")
		path := root + "/" + strings.Join(names, "/")
		got, err := pathguard.Resolve(path)
		if want, missing := filepath.EvalSymlinks(path); missing == nil && (err != nil || got != want) {
			t.Fatalf("got %s, %v; want %s", got, err, want)
		}
		if again, _ := pathguard.Resolve(got); err == nil && again != got {
			t.Fatalf("%s still leads on, to %s", got, again)
		}
	})
}

func TestPolicyPlacesFollowIncludesAndLinks(t *testing.T) {
	root := disk(t, "policy/a.yaml", "policy/sub/b.yaml", "base/c.yaml", "elsewhere/d.yaml", "policy/d.yaml>../elsewhere/d.yaml")
	places := pathguard.PolicyPlaces(root+"/policy", map[string]string{"a.yaml": "", "sub/b.yaml": "", "../base/c.yaml": "", "d.yaml": ""})
	if got := strings.ReplaceAll(fmt.Sprint(places), root, ""); got != "[/base /base/c.yaml /policy /policy/d.yaml]" {
		t.Errorf("the places are %s", got)
	}
}

func TestOnlyTheServersOwnArgumentsNameFoldersToServe(t *testing.T) {
	root := disk(t, "src/a", "notes/a", "run/a")
	t.Setenv("HOME", root)
	for command, want := range map[string]string{
		"npx -y files notes":                           "[/notes]",
		"files ~/notes --repository src":               "[/notes /src]",
		"uv --directory src run mail":                  "[]",
		"uv run --project src --with src files notes":  "[/notes]",
		"mail --directory src":                         "[]",
		"/usr/bin/python3.12 -m files notes":           "[/notes]",
		"node src notes":                               "[/notes]",
		"env A=1 go run . notes":                       "[/notes]",
		"npx browser --user-data-dir src":              "[]",
		"docker run -v notes:/n --workdir src files .": "[]",
	} {
		if got := strings.ReplaceAll(fmt.Sprint(pathguard.Served(root, strings.Fields(command))), root, ""); got != want {
			t.Errorf("%s gave %s", command, got)
		}
	}
}

func TestAccessOf(t *testing.T) {
	for entry, want := range map[string]pathguard.Access{
		`{"name":"list_directory"}`: pathguard.List,
		`{"name":"search_files"}`:   pathguard.Read,
		`{"name":"delete_tree"}`:    pathguard.Change,
		`{"name":"get_file_contents","inputSchema":{"properties":{"owner":{},"repo":{}}}}`: pathguard.List,
	} {
		if got := pathguard.AccessOf(mcptool.Read([]byte(entry)).Tool); got != want {
			t.Errorf("%s gave %d", entry, got)
		}
	}
}
