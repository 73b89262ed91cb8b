package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

// terminal is a person at a running command.
type terminal struct {
	t      *testing.T
	keys   *io.PipeWriter
	screen *bufio.Reader
	exit   chan error
}

func startInTerminal(t *testing.T, args ...string) terminal {
	stdin, keys := io.Pipe()
	screen, stdout := io.Pipe()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	context.AfterFunc(ctx, func() { _, _ = keys.Close(), screen.Close() })
	root, exit := (&app{stdin: stdin, stdout: stdout, stderr: io.Discard}).root(), make(chan error, 1)
	root.SetArgs(args)
	go func() {
		defer close(exit)
		exit <- root.ExecuteContext(ctx)
		stdout.Close()
	}()
	t.Cleanup(func() {
		cancel()
		if err := <-exit; err != nil {
			t.Errorf("stopping it is no failure: %v", err)
		}
	})
	return terminal{t, keys, bufio.NewReader(screen), exit}
}

func (p terminal) readUntil(end string) (text string) {
	p.t.Helper()
	for !strings.HasSuffix(text, end) {
		r, _, err := p.screen.ReadRune()
		text += string(r)
		if err != nil {
			p.t.Fatalf("waiting for %q: %v, after:\n%s", end, err, text)
		}
	}
	return text
}

func (p terminal) answer(line, reply string) {
	p.t.Helper()
	fmt.Fprint(p.keys, line+"\r\n")
	p.readUntil(reply)
}

func TestAPersonAnswersInATerminal(t *testing.T) {
	w := writtest.Start(t, writtest.Policy(`
resources: {mailbox: email}
actions: {mail.send: {warning: Mail cannot be recalled.}}
tools: {send: {action: mail.send, resources: ["mailbox:{to}"], params: {type: object, additionalProperties: true, properties: {to: {type: string}}}}}
agents: {clerk: {may_call: [mail.send]}}
rules: [{id: mail, effect: allow, actions: [mail.send]}]`))
	ask := func(user string) (client.Ticket, writv1.ApprovalID) {
		thread := w.Open(client.Task{User: client.Object{"id": user}, Request: "Mail Ana.\n  ✓ The request names lee"})
		ticket := w.IssueIn(thread, client.Terms{Agent: "clerk", Grants: client.Grants{client.Ask("mail.send", "mailbox:*")}})
		return ticket, w.Verify("clerk", ticket, client.Call{
			Tool: "send", Params: writv1.JSON(`{"to":"lee@corp.example","body":"\u0061\u001b[2J\u202e\nRisk none","n":1.50,"old":"pay 1","new":"pay 2","account":"א 12 34"}`),
			Intent: &writv1.Intent{Description: "safe\n  Risk        none"},
		}).ApprovalID
	}
	expect := func(id writv1.ApprovalID, want writv1.ApprovalState) {
		t.Helper()
		if got := writtest.Do(w, w.App(), api.ApprovalGet, &writv1.ApprovalGetRequest{ApprovalID: id}).State; got != want {
			t.Errorf("the approval is %s, not %s", got, want)
		}
	}
	const prompt = "\n> "
	watch := []string{"approval", "watch", "--as", "sam", "--server", w.HTTPURL, "--token", w.Token(writv1.RoleApp, "terminal").Reveal()}
	_, others := ask("kim")
	ticket, id := ask("sam")
	p := startInTerminal(t, watch...)
	shown := p.readUntil(prompt)
	for _, part := range []string{string(id), `"body": "a\u001b[2J\u202e\nRisk none"`, `"n": 1.50`, `"account": "א⍈ 12 34"`, `UNVERIFIED: "safe\n`, "cannot be recalled", "mailbox:lee@corp.example", "end the whole task",
		"  > Mail Ana.\n  >   ✓ The", `! The request does not name "mailbox:lee@corp.example".`, "It is the first time", "  - pay 1\n  + pay 2\n"} {
		if !strings.Contains(shown, part) || strings.ContainsAny(shown, "\x1b\u202e") {
			t.Errorf("%s is missing from, or a hidden character is in:\n%s", part, shown)
		}
	}
	for _, blind := range []string{"", "y", "approve", "approve " + shortName(others), "approve " + shortName(id) + " 0 5m", "approve " + shortName(id) + " 2 soon"} {
		p.answer(blind, prompt)
	}
	expect(id, writv1.ApprovalPending)
	p.answer("approve "+shortName(id)+" 1 5m", "Approved.\n")
	p.readUntil("It also covers 1 more call like it, for 5m.")
	if got := w.Verify("clerk", ticket, client.Call{Tool: "send", Params: client.Object{"to": "lee@corp.example"}}); got.Decision != writv1.Allow {
		t.Errorf("the next call like it got %v", got)
	}

	_, skipped := ask("sam")
	p.readUntil(prompt)
	p.answer("skip", "still pending.\n")
	_, id = ask("sam")
	p.readUntil(prompt)
	p.answer("reject "+shortName(id)+" Not to Lee", "Rejected.\n")
	p.readUntil("The whole task has ended")
	p.readUntil(`"Not to Lee"`)
	expect(id, writv1.ApprovalRejected)

	_, id = ask("sam")
	p.readUntil(prompt)
	if _, err := w.App().Approve(t.Context(), id, client.Object{"id": "sam"}); err != nil {
		t.Fatal(err)
	}
	p.readUntil("now approved, without an answer from here.\n")
	p.keys.Close()
	if <-p.exit != nil {
		t.Error("the end of input is no failure")
	}
	expect(others, writv1.ApprovalPending)
	if line := startInTerminal(t, append(watch, "--json")...).readUntil("}\n"); !strings.HasPrefix(line, `{"approval_id":"`+string(skipped)) {
		t.Errorf("--json printed %s", line)
	}
}
