package agents

import (
	"encoding/json"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/writ/writ/internal/server/stack"
)

func TestATeamsWritDecidesWithCredentialsThatCannotApprove(t *testing.T) {
	r := newRig(t, claude)
	data := r.root + "/team"
	server, err := stack.Start(t.Context(), stack.Config{Data: data})
	r.must(err)
	stopServer := sync.OnceFunc(func() { server.Close() })
	defer stopServer()
	r.must(server.Announce())
	address, _, err := stack.Find(data)
	r.must(err)

	r.install()
	r.writ("policy", "push", ".writ/policy", "--data", data)
	r.must(os.Remove(r.project + "/.writ/policy/more.yaml"))
	token := func(flags ...string) string {
		var created struct{ Token string }
		r.must(json.Unmarshal([]byte(r.writ(append([]string{"credential", "create", "--json", "--data", data}, flags...)...)), &created))
		return created.Token
	}
	r.writ("hook", "install", "claude", "--wait", "1s", "--server", address.HTTP, "--user", "al",
		"--token", token("--role", "app", "--name", "al-sessions", "--tasks", "coding"),
		"--host-token", token("--role", "tool", "--name", "al-laptop", "--tools", "*"))
	if settings, _ := os.ReadFile(r.project + "/.claude/settings.local.json"); strings.Contains(string(settings), "writ1") {
		t.Error("a token is in the project")
	}

	outside := claude.shell("echo once >> ../approved")
	r.session(nil, claude.shell("echo ran | tee denied"), claude.note, outside,
		step{tool: "Agent", input: object{"description": "Help", "prompt": "Help", "run_in_background": false}}, claude.shell("echo ran > allowed"))
	r.holds(r.project+"/denied", "")
	r.holds(r.project+"/allowed", "ran\n")
	r.holds(r.root+"/notes", `{"text":"agent: hello"}`)

	r.approve("al", "--data", data)
	stop := claude.shell("echo ran > after-stop")
	stop.before = stopServer
	r.session(claude.resume, outside, stop)
	r.holds(r.root+"/approved", "once\n")
	r.holds(r.project+"/after-stop", "")
}
