// Package e2e tests writ through what its callers see. Every test runs on SQLite and on PostgreSQL, which makes
// this the conformance suite of the stores; with WRIT_TEST_SERVER and its fellows set, it runs on that writ instead.
package e2e

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/rs/zerolog"
	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/cli"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

var library = os.DirFS("testdata/policy")

func TestMain(m *testing.M) {
	if os.Getenv(asWrit) != "" {
		os.Exit(cli.Main())
	}
	os.Exit(pgtest.Main(m))
}

func start(t *testing.T, config stack.Config) (*stack.Stack, desk) {
	config.Log = zerolog.New(zerolog.SyncWriter(t.Output())).Level(zerolog.ErrorLevel)
	server, err := stack.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server, desk{writtest.Attach(t, server.HTTPURL, server.NATSURL, server.AdminToken, library), t}
}

// desk is a scope with the library's policy. Requests are written as the JSON that a user would send.
type desk struct {
	*writtest.Writ
	t *testing.T
}

func run(t *testing.T, test func(d desk)) {
	t.Parallel()
	if os.Getenv("WRIT_TEST_SERVER") != "" {
		test(desk{writtest.Start(t, library), t})
		return
	}
	pgtest.EachEngine(t, func(t *testing.T, source sqldb.Source) {
		_, d := start(t, stack.Config{Data: t.TempDir(), Database: source.URL})
		test(d)
	})
}

func (d desk) otherScope() desk { return desk{d.NewScope(d.t, library), d.t} }

func try[Req, Rep proto.Message](d desk, c *client.Client, op api.Op[Req, Rep], format string, args ...any) (Rep, error) {
	d.t.Helper()
	request := op.NewRequest().(Req)
	if err := writv1.DecodeRequestJSON(fmt.Appendf(nil, "{"+format+"}", args...), request); err != nil {
		d.t.Fatal(err)
	}
	return client.Do(d.t.Context(), c, op, request)
}

func do[Req, Rep proto.Message](d desk, c *client.Client, op api.Op[Req, Rep], format string, args ...any) Rep {
	d.t.Helper()
	reply, err := try(d, c, op, format, args...)
	if err != nil {
		d.t.Fatalf("%s: %v", op.Name, err)
	}
	return reply
}

func refused[Req, Rep proto.Message](d desk, want writv1.Code, c *client.Client, op api.Op[Req, Rep], format string, args ...any) {
	d.t.Helper()
	if reply, err := try(d, c, op, format, args...); !errors.Is(err, want) {
		d.t.Fatalf("%s {%.200s}: got %v, %v; want %s", op.Name, fmt.Sprintf(format, args...), reply, err, want)
	}
}

func equal[T comparable](d desk, what string, got, want T) {
	d.t.Helper()
	if got != want {
		d.t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

// held is a ticket with the agent that presents it.
type held struct {
	*writv1.IssuedTicket
	thread writv1.ThreadID
	agent  writv1.AgentName
}

// ref is the ticket as two fields of a request.
func (h held) ref() string {
	return fmt.Sprintf(`"cap_id":%q,"cap_token":%q`, h.CapID, h.CapToken.Reveal())
}

func (h held) by(agent writv1.AgentName) held {
	h.agent = agent
	return h
}

const (
	ann      = `"user":{"id":"ann","member":true}`
	oneBook  = `"grants":[{"actions":["books.read"],"resources":["book:1"]}]`
	anyBook  = `"grants":[{"actions":["books.read"],"resources":["book:*"]}]`
	waivers  = `"grants":[{"actions":["fines.waive"],"resources":["member:*"]}]`
	refunds  = `"grants":[{"actions":["fines.prepare"],"resources":["member:ann"]}]`
	bookOne  = `{"book":"1"}`
	fiveEuro = `{"member":"ann","amount":5}`
)

func (d desk) open(fields string) writv1.ThreadID {
	d.t.Helper()
	return do(d, d.App(), api.ThreadOpen, "%s", fields).ThreadID
}

func (d desk) issueIn(thread writv1.ThreadID, agent writv1.AgentName, terms string) held {
	d.t.Helper()
	return held{do(d, d.App(), api.TicketIssue, `"thread_id":%q,"agent":%q,%s`, thread, agent, terms), thread, agent}
}

func (d desk) issue(agent writv1.AgentName, terms string) held {
	d.t.Helper()
	return d.issueIn(d.open(ann), agent, terms)
}

func (d desk) derive(parent held, terms string) held {
	d.t.Helper()
	parent.IssuedTicket = do(d, d.Agent(parent.agent), api.TicketDerive, "%s%s", parent.ref(), terms)
	return parent
}

func (h held) call(tool, params string, more ...string) string {
	fields := fmt.Sprintf(`%s,"agent":%q,"tool":%q,"params":%s`, h.ref(), h.agent, tool, params)
	for _, field := range more {
		fields += "," + field
	}
	return fields
}

func (d desk) expect(want writv1.Reason, h held, tool, params string, more ...string) *writv1.VerifyReply {
	d.t.Helper()
	reply := do(d, d.ToolHost(), api.Verify, "%s", h.call(tool, params, more...))
	if reply.Reason != want || reply.Decision != want.Decision() {
		d.t.Fatalf("%s %.100s %v: got %v, want %s", tool, params, more, reply, want)
	}
	return reply
}

// together makes n requests at once, and counts their reasons or codes.
func together(n int, request func(i int) (writv1.Reason, error)) map[string]int {
	var mu sync.Mutex
	var group sync.WaitGroup
	counts := map[string]int{}
	for i := range n {
		group.Go(func() {
			reason, err := request(i)
			if err != nil {
				reason = writv1.Reason(writv1.AsFailure(err).Code)
			}
			mu.Lock()
			defer mu.Unlock()
			counts[string(reason)]++
		})
	}
	group.Wait()
	return counts
}

func (d desk) race(n int, call func(i int) string) string {
	host := d.ToolHost()
	return fmt.Sprint(together(n, func(i int) (writv1.Reason, error) {
		reply, err := try(d, host, api.Verify, "%s", call(i))
		return reply.GetReason(), err
	}))
}
