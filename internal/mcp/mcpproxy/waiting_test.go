package mcpproxy_test

import (
	"context"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/mcp/mcpproxy"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func TestNoCallStartsThatItsClientMightNotWaitFor(t *testing.T) {
	for seconds, want := range map[[2]time.Duration]bool{
		{3, 0}: false, {19, 0}: false, {21, 0}: true, {40, 0}: true, {10, 50}: true, {3, 300}: false, {120, 0}: false,
	} {
		if got := mcpproxy.TooLate(seconds[0]*time.Second, seconds[1]*time.Second, time.Minute); got != want {
			t.Errorf("after %d s, for a tool that has taken %d s: %v", seconds[0], seconds[1], got)
		}
	}
}

func TestAWaitingCallSendsProgressAndALateApprovalIsKeptForItsRepeat(t *testing.T) {
	t.Parallel()
	r := newRig(t).plan("agent: assistant"+shopGrants, "--client-timeout", "15s")
	r.up()
	notes := make(chan *mcp.ProgressNotificationParams, 100)
	s := r.connect(revisions[1], &mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, note *mcp.ProgressNotificationClientRequest) { notes <- note.Params }})
	answer := make(chan string)
	go func() {
		answer <- text(s.CallTool(t.Context(), &mcp.CallToolParams{Name: "refund", Arguments: arguments{"order": "1"}, Meta: mcp.Meta{"progressToken": 7}}))
	}()
	id := r.pending()
	// The second comes after a third of the client's time-out.
	if first, second := <-notes, <-notes; second.Progress <= first.Progress || !strings.Contains(first.Message, string(id)) {
		t.Errorf("the progress was %v and %v", first, second)
	}
	must(r.admin().Approve(t.Context(), id, kim))
	if got := <-answer; !strings.HasPrefix(got, "!approval_required: the call is approved and has not run") {
		t.Errorf("the call gave %s", got)
	}
	s.expect("refund", `{"order":"1"}`, `{"order":"1"}`)
	s.expect("act", `{"do":"count"}`, "calls 1, cancelled 0")
}

// notifySend stands in for the desktop's program.
func notifySend() {
	file := must(os.OpenFile(os.Getenv("NOTICES"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))
	must(file.WriteString(strings.Join(os.Args[1:], " ") + "\n"))
}

func TestAPendingCallNamesItsLinkAndCommandAndNotifiesOnce(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other systems have other programs for notifications")
	}
	t.Parallel()
	r := newRig(t).plan("agent: assistant"+shopGrants, "--wait", "50ms", "--notify")
	r.up()
	s := r.connect(revisions[0], nil)
	s.call("refund", `{"order":"1"}`)
	got := s.call("refund", `{"order":"1"}`)
	if !strings.Contains(got, "/console/approvals/"+string(r.pending())) || !strings.Contains(got, "`writ approval watch --as kim --data "+r.path("data")+"`") {
		t.Errorf("the call gave %s", got)
	}
	s.call("publish", `{}`)
	eventually(t, "each approval has one notice", func() bool {
		notices, _ := os.ReadFile(r.path("notices"))
		return strings.Count(string(notices), "refund is waiting") == 1 && strings.Count(string(notices), "publish is waiting") == 1
	})
}

func TestAFormIsOfferedOnlyWhereTheClientMayAnswer(t *testing.T) {
	t.Parallel()
	var forms atomic.Int64
	answering := &mcp.ClientOptions{ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		forms.Add(1)
		for _, answer := range []string{"approve", "reject"} {
			if strings.Contains(r.Params.Message, `{"say":"`+answer+`"}`) {
				return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"answer": answer}}, nil
			}
		}
		return &mcp.ElicitResult{Action: "cancel"}, nil
	}}
	start := func(agent, revision string, flags ...string) session {
		r := newRig(t).plan("agent: "+agent+"\nuser: kim\ngrants: [{actions: [use]}]", flags...)
		if agent == "assistant" {
			r.write("task.yaml", "agent: assistant"+shopGrants)
		}
		r.write("policy/ask.yaml", `rules: [{id: ask, effect: confirm, actions: [use], when: ['tool == "echo"']}]`)
		r.up()
		return r.connect(revision, answering)
	}
	for _, revision := range revisions[:2] {
		s := start("assistant", revision, "--ask-in-client")
		s.expect("echo", `{"say":"approve"}`, `{"say":"approve"}`)
		s.expect("echo", `{"say":"reject"}`, "!policy_denied")
		s.expect("echo", `{"say":"nothing"}`, stillPending)
	}
	if forms.Swap(0) != 6 {
		t.Error("not every call had one form")
	}
	on := start("assistant", revisions[1], "--ask-in-client", "--wait", "100ms")
	on.expect("refund", `{"order":"1"}`, stillPending)
	on.expect("publish", `{}`, stillPending)
	on.expect("echo", `{"say":"approve","more":"`+strings.Repeat("x", 5000)+`"}`, stillPending)
	start("reader", revisions[1], "--ask-in-client", "--wait", "100ms").expect("echo", `{"say":"approve"}`, stillPending)
	off := start("assistant", revisions[0], "--wait", "100ms")
	off.expect("echo", `{"say":"approve"}`, stillPending)
	if forms.Load() != 0 {
		t.Errorf("%d forms were shown", forms.Load())
	}
}

func TestASuspensionClosesTheOtherMethods(t *testing.T) {
	both(t, setup{agent: "reader"}, func(t *testing.T, r *rig, revision string) {
		s := r.connect(revision, nil)
		must(s.ListPrompts(t.Context(), nil))
		must(client.Do(t.Context(), r.admin(), api.SuspensionCreate, &writv1.SuspensionCreateRequest{Agent: "reader", Reason: "a drill"}))
		if _, err := s.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "greeting"}); err == nil || !strings.Contains(err.Error(), "suspended") {
			t.Errorf("the prompt gave %v", err)
		}
		s.expect("echo", `{}`, "!suspended")
	})
}

func TestAModelIsToldWhichArgumentIsWrong(t *testing.T) {
	t.Parallel()
	if got := desktop(t, setup{}).connect(revisions[0], nil).call("sink", `{"text":7}`); !strings.HasPrefix(got, "!invalid_params: text") {
		t.Errorf("the call gave %s", got)
	}
}
