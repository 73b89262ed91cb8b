package mcpproxy_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

const (
	briefLife = 2 * time.Second
	briefTask = "agent: assistant\nttl: 2s\n"
)

func TestARenewedTicketKeepsUsesBudgetsMarksAndPendingApprovals(t *testing.T) {
	t.Parallel()
	r := newRig(t).plan(briefTask+"uses: 5\nbudgets: {usd: 10.5}"+shopGrants, "--wait", "50ms")
	r.up()
	s := r.connect(revisions[0], nil)
	s.expect("pay", `{"amount":10,"note":""}`, `{"amount":10*`)
	s.expect("fetch", `{}`, `{}`)
	s.expect("refund", `{"order":"1"}`, stillPending)
	time.Sleep(briefLife)
	s.expect("pay", `{"amount":1,"note":""}`, "!budget_exceeded")
	s.expect("digits", `{}`, "!policy_denied")
	must(r.admin().Approve(t.Context(), r.pending(), kim))
	s.expect("refund", `{"order":"1"}`, `{"order":"1"}`)
	s.expect("echo", `{}`, `{}`)
	s.expect("echo", `{}`, `{}`)
	s.expect("echo", `{}`, "!exhausted")
	time.Sleep(briefLife)
	s.expect("echo", `{}`, "!exhausted")
	r.events(writv1.EventTicketRenewed, 1)
}

func TestUsesAreCountedExactlyWhileCallsRaceWithRenewals(t *testing.T) {
	t.Parallel()
	r := newRig(t).plan(briefTask + "uses: 120" + shopGrants)
	r.up()
	s := r.connect(revisions[1], nil)
	var allowed atomic.Int64
	var callers sync.WaitGroup
	for range 6 {
		callers.Go(func() {
			for range 25 {
				if time.Sleep(150 * time.Millisecond); s.call("echo", `{}`) == `{}` {
					allowed.Add(1)
				}
			}
		})
	}
	if callers.Wait(); allowed.Load() != 120 {
		t.Errorf("%d calls were allowed", allowed.Load())
	}
	r.events(writv1.EventTicketRenewed, 2)
}

func TestARevokedTicketIsNotRenewed(t *testing.T) {
	t.Parallel()
	r := newRig(t).plan(briefTask + shopGrants)
	r.up()
	s := r.connect(revisions[0], nil)
	must(client.Do(t.Context(), r.admin(), api.TicketRevoke, &writv1.TicketRevokeRequest{CapID: r.events(writv1.EventTicketIssued, 1)[0].CapID}))
	time.Sleep(briefLife)
	s.expect("echo", `{}`, "!revoked")
	if got := s.tools(); got != "" {
		t.Errorf("the tools are %s", got)
	}
}

func TestProxiesShareAWritThatOutlivesTheFirstAndStopsAfterTheLast(t *testing.T) {
	t.Parallel()
	first := newRig(t).plan("agent: assistant" + shopGrants)
	second := newRig(t).plan("agent: assistant"+shopGrants, "--data", first.path("data"))
	second.edit("policy/policy.yaml", "rules:", "rules:\n  - {id: none, effect: deny, actions: [use], when: ['tool == \"echo\"']}")
	var a, b session
	var starting sync.WaitGroup
	starting.Go(func() { a = first.connect(revisions[0], nil) })
	starting.Go(func() { b = second.connect(revisions[1], nil) })
	if starting.Wait(); t.Failed() {
		return
	}
	a.expect("echo", `{}`, `{}`)
	b.expect("echo", `{}`, "!policy_denied")
	if first.writ("audit", "query"); !strings.Contains(first.stderr.String(), "--scope "+string(second.scope)) {
		t.Error("a command without a scope does not name the proxies'")
	}
	before, _, _ := stack.Find(first.path("data"))
	if err := a.Close(); err != nil {
		t.Error(err)
	}
	first.events(writv1.EventThreadEnded, 1)
	time.Sleep(6 * time.Second) // Longer than an unused writ lingers.
	b.expect("fetch", `{}`, `{}`)
	if after, _, _ := stack.Find(first.path("data")); after != before {
		t.Errorf("writ moved from %v to %v", before, after)
	}
	_ = b.Close()
	awaitStop(first)
}

func awaitStop(r *rig) {
	eventually(r.t, "writ has stopped", func() bool {
		_, _, err := stack.Find(r.path("data"))
		return errors.Is(err, stack.ErrNotRunning)
	})
}

func TestATaskGoesOnWhenItsWritIsStopped(t *testing.T) {
	t.Parallel()
	r := newRig(t).plan("agent: assistant\nuses: 2" + shopGrants)
	server := r.up()
	s := r.connect(revisions[1], nil)
	s.expect("echo", `{}`, `{}`)
	r.events(writv1.EventSettled, 1)
	server.Close()
	// A request that is already on its way when the proxy learns of the loss fails.
	eventually(t, "the proxy has another writ", func() bool { return s.tools() == shopTools })
	s.expect("echo", `{}`, `{}`)
	s.expect("echo", `{}`, "!exhausted")
	_ = s.Close()
	awaitStop(r)
}

func TestAChangeToThePolicyReachesARunningProxy(t *testing.T) {
	t.Parallel()
	r, told := desktop(t, setup{}), atomic.Bool{}
	s := r.connect(revisions[1], &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { told.Store(true) }})
	r.write("policy/stop.yaml", "rules: [{id: stop, effect: deny, actions: [use]}]\n")
	eventually(t, "the client hears of it", told.Load)
	if got := s.tools(); got != "publish refund" {
		t.Errorf("the tools are %s", got)
	}
	s.expect("echo", `{}`, "!policy_denied")
}

func TestBadLinesAreAnsweredAndReachNothing(t *testing.T) {
	t.Parallel()
	r := desktop(t, setup{})
	cmd := r.transport().(*mcp.CommandTransport).Command
	in, out := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	const secret = `{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"secret"}}`
	for _, exchange := range [][2]string{
		{"\ufeff" + `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-03-26"}}` + "\r\n", `"protocolVersion":"2025-03-26"`},
		{"hello", `"code":-32700`},
		{"[" + secret + "]", "a batch is not taken"},
		{strings.Replace(secret, `"name"`, `"name":"echo","name"`, 1), "action_denied"},
		{strings.Replace(secret, "tools/call", "Tools/Call", 1), `"code":-32601`},
		{strings.Replace(secret, `"id":3,`, "", 1) + "\n" + strings.Replace(secret, "tools/call", "tasks/get", 1), `"code":-32601`},
		{`{"jsonrpc":"2.0","method":"tools/call","params":{"text":"` + strings.Repeat("x", 9<<20) + `"},"id":4}`, `"id":4,"error":{"code":-32600,"message":"the message is too long`},
		{`{"jsonrpc":"2.0","id":5,"method":"tools/call","params":{"name":"act","arguments":{"do":"count"}}}`, "calls 0"},
	} {
		fmt.Fprintln(in, exchange[0])
		if got, _ := out.ReadString('\n'); !strings.Contains(got, exchange[1]) {
			t.Errorf("%.100s gave %s", exchange[0], got)
		}
	}
	_ = in.Close()
	if rest, _ := io.ReadAll(out); cmd.Wait() != nil || len(rest) > 0 {
		t.Errorf("it ended with %s, after %s", cmd.ProcessState, rest)
	}
}

func TestAMistakeInTheSetupIsNamedOnStandardErrorOnly(t *testing.T) {
	t.Parallel()
	r := desktop(t, setup{})
	for task, want := range map[string]string{
		"": "task.yaml:1:1: the task is empty",
		"agent: assistant\nusess: 3" + shopGrants:        `task.yaml:2:1: unknown key "usess"`,
		"agent: assistant\nuses: 0" + shopGrants:         "task.yaml:2:7: uses is a whole number",
		"agent: assistant\nuses:" + shopGrants:           "task.yaml:2:",
		"\ufeffagent: nobody\r\n" + shopGrants:           `does not declare the agent "nobody"`,
		"agent: reader\nbudgets: {}" + shopGrants:        "task.yaml:2:10: budgets is empty",
		"agent: reader\nbudgets: {usd: -1}" + shopGrants: "task.yaml:2:16:",
		"agent: reader\nbudgets: {eur: 1}" + shopGrants:  `spends the budget "eur"`,
	} {
		r.write("task.yaml", task)
		out, err := exec.Command("writ", append([]string{"--json"}, r.command[1:]...)...).Output()
		if failed, ok := errors.AsType[*exec.ExitError](err); !ok || len(out) > 0 || !strings.Contains(string(failed.Stderr), want) {
			t.Errorf("want %s; got %v, %s, %+v", want, err, out, failed)
		}
	}
}

func TestInitOverwritesNothingAndNamesAServerThatFails(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	if out := r.writ("mcp", "init", "--", "shop"); !strings.Contains(out, `"mcpServers"`) || !strings.Contains(out, "weather") {
		t.Errorf("it printed %s", out)
	}
	r.edit("data/mcp/shop/task.yaml", "# uses: 500", "uses: 1")
	for want, server := range map[string][]string{"already has files": {"shop"}, "exit status 2": {"writ", "nothing"}, "not found": {"no-such-server"}} {
		out, err := exec.Command("writ", append([]string{"mcp", "init", "--data", r.path("data"), "--"}, server...)...).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%v gave %v, %s", server, err, out)
		}
	}
	r.edit("data/mcp/shop/task.yaml", "uses: 1", "")
}

func TestAClientAndAServerOfDifferentErasMeet(t *testing.T) {
	t.Parallel()
	for habit, revision := range map[string]string{"old": revisions[0], "new": revisions[1]} {
		r := desktop(t, setup{})
		r.command = append(r.command, habit)
		r.connect(revision, nil).expect("echo", `{"a":1.0}`, `{"a":1.0}`)
	}
}

func TestAFrozenServerIsReplaced(t *testing.T) {
	t.Parallel()
	s := desktop(t, setup{timeout: "1s"}).connect(revisions[1], nil)
	large := make(chan string)
	s.expect("echo", `{}`, `{}`)
	go func() { // This one fills the server's pipe.
		time.Sleep(300 * time.Millisecond)
		large <- s.call("echo", `{"text":"`+strings.Repeat("x", 1<<20)+`"}`)
	}()
	s.expect("act", `{"do":"freeze"}`, "!tool_outcome_unknown: the MCP server *")
	<-large
	eventually(t, "another server answers", func() bool { return s.call("act", `{"do":"count"}`) == "calls 0, cancelled 0" })
}

func TestACallWithoutAPurposeGetsTheFirstThatItsToolHasARuleFor(t *testing.T) {
	t.Parallel()
	r := desktop(t, setup{})
	r.write("task.yaml", "agent: assistant\npurposes: [play, work]"+shopGrants)
	r.write("policy/purposes.yaml", "purposes: {play: {}, work: {}}")
	r.edit("policy/policy.yaml", "{id: all,", "{purposes: [work], id: all,")
	r.edit("policy/policy.yaml", "{id: note,", "{purposes: [work], id: note,")
	s := r.connect(revisions[0], nil)
	s.expect("echo", `{}`, `{}`)
	if got := text(s.CallTool(t.Context(), &mcp.CallToolParams{Name: "echo", Meta: mcp.Meta{"writ/purpose": "play"}})); got != "!policy_denied" {
		t.Errorf("a declared purpose gave %s", got)
	}
}
