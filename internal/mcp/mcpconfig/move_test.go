package mcpconfig_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"

	"github.com/writ/writ/internal/mcp/mcpconfig"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// machine has a home folder of its own, with a project in it.
type machine struct {
	*testing.T
	home, project string
}

func newMachine(t *testing.T) machine {
	home := t.TempDir()
	for _, name := range []string{"HOME", "USERPROFILE", "APPDATA", "XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR"} {
		t.Setenv(name, home)
	}
	return machine{t, home, filepath.Join(home, "project")}
}

func (m machine) write(file, text string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o640)); err != nil {
		m.Fatal(err)
	}
}

func read(file string) string { return string(must(os.ReadFile(file))) }

func (m machine) session(client mcpconfig.Client) *mcpconfig.Session {
	return must(mcpconfig.OpenSession(filepath.Join(m.home, "data", mcpconfig.SessionFile), client))
}

// adopt moves all that can be moved, and gives what stays.
func (m machine) adopt(client mcpconfig.Client) (stays []string) {
	s := m.session(client)
	found := slices.DeleteFunc(must(s.Find(client.Places(m.project), m.project)), func(f mcpconfig.Found) bool {
		if f.Stays != "" {
			stays = append(stays, f.Key)
		}
		return f.Stays != ""
	})
	if err := s.Apply(must(s.Plan(found, []string{"/bin/writ", "mcp", "run", "--servers", s.Path}))); err != nil {
		m.Fatal(err)
	}
	return stays
}

func TestEachClientsFileAsPeopleSaveItIsMovedAndComesBack(t *testing.T) {
	const servers = `{
		// "old": {"command": "gone"},
		"notes": {"command": "npx", "args": ["-y", "files", 8080], "env": {"KEY": "k", "DEBUG": true}},
		"off": {"command": "x", "disabled": true}, "odd": {"type": "ws", "url": "ws://x"},
		"rooms": {"type": "http", "url": "https://rooms.test/mcp"}, /* Mine. */
	}`
	crlf := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	for _, client := range mcpconfig.Clients {
		for _, save := range []func(string) string{strings.Clone, crlf, func(text string) string {
			return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))
		}} {
			m := newMachine(t)
			for _, place := range client.Places(m.project) {
				text := servers
				for _, key := range slices.Backward(place.Keys) {
					text = fmt.Sprintf("{\n\t\"thème\": 12345678901234567890,\n\t%q: %s\n}", key, text)
				}
				saved := save(text + "\n")
				m.write(place.File, saved)
				stays := m.adopt(client)
				link := must(m.session(client).Link("notes", ""))
				if fmt.Sprint(stays, link.Command, link.Env[len(link.Env)-2:]) != "[off odd] [npx -y files 8080] [DEBUG=true KEY=k]" {
					t.Errorf("%v: %v stay, and the server is %v", place, stays, link.Command)
				}
				now := strings.ReplaceAll(read(place.File), "\x00", "")
				if strings.Contains(now, "npx") || !strings.Contains(now, `// "old"`) || !strings.Contains(now, "Mine.") || now[:2] != strings.ReplaceAll(saved, "\x00", "")[:2] {
					t.Errorf("%v became %s", place, now)
				}
				if again := m.adopt(client); len(again) != 2 || len(m.session(client).Servers) != 2 {
					t.Errorf("%v: a second run left %v", place, again)
				}
				must(m.session(client).Undo())
				if read(place.File) != saved || must(os.Stat(place.File)).Mode() != 0o640 {
					t.Errorf("%v came back as %s", place, read(place.File))
				}
				_ = os.Remove(place.File)
			}
		}
	}
}

func TestUndoKeepsWhatHasChangedSinceAndPlainJSONStaysPlain(t *testing.T) {
	m := newMachine(t)
	file := mcpconfig.Cursor.Places("")[0].File
	m.write(file, `{"mcpServers":{"a":{"command":"a"} ,"writ":{"command":"w","disabled":true} , "b":{"command":"b"} }}`)
	m.adopt(mcpconfig.Cursor)
	m.write(file, strings.Replace(read(file), `{"mcpServers":{`, `{"theme":1,"mcpServers":{"A":{"command":"c"},`, 1))
	m.adopt(mcpconfig.Cursor)
	if got := fmt.Sprint(m.session(mcpconfig.Cursor).Names()); got != "[a a-2 b]" || !json.Valid([]byte(read(file))) || strings.Count(read(file), "--servers") != 1 {
		t.Errorf("the session has %s, and the file is %s", got, read(file))
	}
	must(m.session(mcpconfig.Cursor).Undo())
	var got any
	if err := json.Unmarshal([]byte(read(file)), &got); err != nil ||
		fmt.Sprint(got) != "map[mcpServers:map[A:map[command:c] a:map[command:a] b:map[command:b] writ:map[command:w disabled:true]] theme:1]" {
		t.Errorf("it came back as %s", read(file))
	}
}

func TestAProjectsServersJoinTheUsersOnlyInThatProject(t *testing.T) {
	m := newMachine(t)
	places := mcpconfig.ClaudeCode.Places(m.project)
	m.write(places[0].File, fmt.Sprintf(`{"mcpServers": {"mail": {"command": "m"}, "db": {"command": "d"}},
		"projects": {%q: {"disabledMcpjsonServers": ["unwanted"]}}}`, filepath.ToSlash(m.project)))
	m.write(places[1].File, `{"mcpServers": {"db": {"command": "${TOOL:-psql}", "args": ["${HOME}"]}, "unwanted": {"command": "u"}}}`)
	stays := m.adopt(mcpconfig.ClaudeCode)
	s := m.session(mcpconfig.ClaudeCode)
	link := must(s.Link("db-2", ""))
	if got := fmt.Sprint(stays, s.In(""), s.In(m.project), link.Command, link.Dir); got != fmt.Sprintf("[unwanted] [db mail] [db-2 mail] [psql %s]%s", m.home, m.project) {
		t.Errorf("got %s", got)
	}
	if !strings.Contains(read(places[1].File), "--project") || strings.Contains(read(places[0].File), "--project") {
		t.Errorf("the files are %s and %s", read(places[0].File), read(places[1].File))
	}
}

func TestTheClientStillFillsInWhatOnlyItKnows(t *testing.T) {
	m := newMachine(t)
	file := filepath.Join(m.project, ".vscode", "mcp.json")
	m.write(filepath.Join(m.project, ".env"), "\ufeff# Keys\r\nexport TOKEN='a b'\r\n")
	m.write(file, `{"inputs": [{"id": "key"}], "servers": {"a": {"command": "a", "args": ["${workspaceFolder}"], "envFile": ".env", "env": {"KEY": "${input:key}"}}}}`)
	m.adopt(mcpconfig.VSCode)
	var config struct{ Servers map[string]mcpconfig.Proxy }
	if err := json.Unmarshal([]byte(read(file)), &config); err != nil {
		t.Fatal(err)
	}
	for name, value := range config.Servers["writ"].Env {
		t.Setenv(name, strings.Replace(value, "${input:key}", "typed", 1))
	}
	link := must(m.session(mcpconfig.VSCode).Link("a", ""))
	if got := fmt.Sprint(link.Command, link.Env[len(link.Env)-2:]); got != fmt.Sprintf("[a %s] [KEY=typed TOKEN=a b]", m.project) {
		t.Errorf("got %s", got)
	}
}

func TestABrokenFileIsNamedAndLeftAlone(t *testing.T) {
	m := newMachine(t)
	places := mcpconfig.Cursor.Places(m.project)
	m.write(places[0].File, "{\n\"mcpServers\": {\"a\": {} \"b\": {}}}")
	if _, err := m.session(mcpconfig.Cursor).Find(places, m.project); err == nil || !strings.Contains(err.Error(), "mcp.json: not valid JSON: line 2") {
		t.Errorf("got %v", err)
	}
}

func FuzzAMovedFileIsStillValidAndComesBack(f *testing.F) {
	f.Add(`{"mcpServers": {"a": {"command": "a"}, /* x */ "b": {"url": "http://b"}, "a": {"command": "c"}}} // y`)
	f.Add("{\"mcpServers\": { // x\n\"writ\": {\"command\": \"a\"} // y\n, \"c\": 1}}")
	f.Fuzz(func(t *testing.T, text string) {
		m := newMachine(t)
		places := mcpconfig.Cursor.Places("")
		m.write(places[0].File, text)
		if _, err := m.session(mcpconfig.Cursor).Find(places, ""); err != nil {
			return
		}
		m.adopt(mcpconfig.Cursor)
		if now := read(places[0].File); now != text && text[0] == '{' {
			if _, err := hujson.Parse([]byte(now)); err != nil || json.Valid([]byte(text)) && !json.Valid([]byte(now)) {
				t.Fatalf("it became %s", now)
			}
		}
		must(m.session(mcpconfig.Cursor).Undo())
		if read(places[0].File) != text {
			t.Fatalf("it came back as %s", read(places[0].File))
		}
	})
}
