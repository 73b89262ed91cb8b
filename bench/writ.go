package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

const (
	connections  = 4
	checksInTask = 5
	// plenty is a count that no round uses up.
	plenty int64 = 1e15
	// setUpCallers is more than a measured load has, since set-up is only waited for.
	setUpCallers = 256
)

// server is a `writ up` with the work's policy.
type server struct {
	process
	b       *session
	data    string
	address stack.Address
	tls     *tls.Config
	work    work
	tickets []*writv1.IssuedTicket

	admin              *client.Client
	apps, agents, tool [connections]*client.Client
	toolToken          writv1.Token
	// logged is how many events the log is known to hold.
	logged int64
}

// up starts writ on a data folder and waits until it is ready.
func (b *session) up(data string) (p process, address stack.Address, token writv1.Token, err error) {
	if p, err = b.spawn(data+".log", b.writ, "up", "--data", data, "--http", "127.0.0.1:0", "--nats", "127.0.0.1:0"); err == nil {
		err = b.until(time.Minute, "writ up", func() bool {
			var err error
			address, token, err = stack.Find(data)
			return err == nil
		})
	}
	return p, address, token, err
}

func (b *session) newServer(w work) (_ *server, err error) {
	s := &server{b: b, work: w}
	if s.data, err = os.MkdirTemp(b.dir, "writ-"); err == nil {
		b.stops = append(b.stops, func() { _ = os.RemoveAll(s.data) })
	}
	return s, err
}

func (b *session) startWrit(w work) (*server, error) {
	s, err := b.newServer(w)
	if err != nil {
		return nil, err
	}
	var root writv1.Token
	if s.process, s.address, root, err = b.up(s.data); err != nil {
		return nil, err
	}
	return s, s.enrol(root)
}

// enrol pushes the work's policy and connects its callers.
func (s *server) enrol(root writv1.Token) (err error) {
	b := s.b
	if s.admin, err = s.connect(root); err != nil {
		return err
	}
	if _, err := client.Do(b.ctx, s.admin, api.PolicyPush, &writv1.PolicyPushRequest{Files: s.work.policy()}); err != nil {
		return err
	}
	for role, clients := range map[writv1.Role]*[connections]*client.Client{writv1.RoleApp: &s.apps, writv1.RoleAgent: &s.agents, writv1.RoleTool: &s.tool} {
		request := &writv1.CredentialCreateRequest{Role: role, Name: agent}
		if role == writv1.RoleTool {
			request.Tools = []writv1.ToolName{writv1.AnyTool}
		}
		credential, err := client.Do(b.ctx, s.admin, api.CredentialCreate, request)
		if err != nil {
			return err
		}
		if role == writv1.RoleTool {
			s.toolToken = credential.Token
		}
		for i := range clients {
			if clients[i], err = s.connect(credential.Token); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *server) connect(token writv1.Token) (*client.Client, error) {
	c, err := client.Connect(s.address.NATS, token, client.WithTLS(s.tls))
	if err == nil {
		s.b.stops = append(s.b.stops, c.Close)
	}
	return c, err
}

// terms changes a ticket that is about to be issued.
type terms func(*writv1.TicketIssueRequest)

func uncountedTicket(*writv1.TicketIssueRequest) {}
func countedTicket(r *writv1.TicketIssueRequest) { r.Uses = new(plenty) }
func budgetedTicket(r *writv1.TicketIssueRequest) {
	r.Budgets = writv1.Budgets{"usd": writv1.Amount(strconv.FormatInt(plenty, 10))}
}

// issue opens a thread for the numbered ticket and issues it.
func (s *server) issue(caller, n int, change terms) (writv1.ThreadID, *writv1.IssuedTicket, error) {
	app := s.apps[caller%connections]
	thread, err := client.Do(s.b.ctx, app, api.ThreadOpen, &writv1.ThreadOpenRequest{User: s.work.user(n), TTL: writv1.Day})
	if err != nil {
		return "", nil, err
	}
	request := &writv1.TicketIssueRequest{
		ThreadID: thread.ThreadID, Agent: agent, TTL: writv1.Day,
		Grants: client.Grants{client.Allow(actionName(s.work.toolOf(n)), writv1.Pattern("order:"+orderID(n)))},
	}
	change(request)
	ticket, err := client.Do(s.b.ctx, app, api.TicketIssue, request)
	return thread.ThreadID, ticket, err
}

// startLoaded starts writ, issues the work's tickets and uses each once.
func (b *session) startLoaded(w work, change terms) (s *server, firstUses float64, err error) {
	if s, err = b.startWrit(w); err == nil {
		firstUses, err = s.load(change)
	}
	return s, firstUses, err
}

func (s *server) load(change terms) (firstUses float64, err error) {
	b, w := s.b, s.work
	progress("issuing %d tickets under %d rules", w.tickets, w.rules)
	s.tickets = make([]*writv1.IssuedTicket, w.tickets)
	if err := b.each(w.tickets, setUpCallers, func(caller, n int) (err error) {
		_, s.tickets[n], err = s.issue(caller, n, change)
		return err
	}); err != nil {
		return 0, err
	}
	if err := s.drain(2 * w.tickets); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := b.each(w.tickets, callers, func(caller, n int) error {
		_, err := s.verify(caller, w.on(n, rand.New(rand.NewPCG(b.seed, uint64(n)))), s.tickets[n], "")
		return err
	}); err != nil {
		return 0, err
	}
	err = s.drain(w.tickets)
	return float64(w.tickets) / time.Since(start).Seconds(), err
}

func (s *server) verify(caller int, c call, ticket *writv1.IssuedTicket, attempt writv1.AttemptID) (*writv1.VerifyReply, error) {
	reply, err := client.Do(context.Background(), s.tool[caller%connections], api.Verify, &writv1.VerifyRequest{
		CapID: ticket.CapID, CapToken: ticket.CapToken, Agent: agent, Tool: toolName(c.tool), Params: c.params(), AttemptID: attempt,
	})
	if err != nil {
		return nil, err
	}
	return reply, c.checkReason(reply.Reason)
}

// drain returns once the auditor has stored a thread opened now, and at least so many other new events.
func (s *server) drain(events int) error {
	last, err := client.Do(s.b.ctx, s.apps[0], api.ThreadOpen, &writv1.ThreadOpenRequest{User: s.work.user(0)})
	if err != nil {
		return err
	}
	var found []*writv1.Event
	if err := s.b.until(5*time.Minute, "the audit log", func() bool {
		reply, _ := client.Do(s.b.ctx, s.admin, api.AuditQuery, &writv1.AuditQueryRequest{ThreadID: last.ThreadID, NewestFirst: true, Limit: 1})
		found = reply.GetEvents()
		return len(found) > 0
	}); err != nil {
		return err
	}
	before := s.logged
	s.logged = found[0].Index + 1
	if s.logged-before <= int64(events) {
		return fmt.Errorf("the log gained %d events, and should have gained more than %d", s.logged-before, events)
	}
	return nil
}

func (s *server) target(name string, step func(int, *rand.Rand) error) target {
	t := target{name: name, step: step, drain: s.drain}
	if s.Cmd != nil {
		t.cpu = s.cpu
	}
	return t
}

// overNATS is the Go client, with the attempt id that every tool host sends.
func (s *server) overNATS(name string) target { return s.overNATSWith(name, writv1.NewAttemptID) }

func (s *server) overNATSWith(name string, attempt func() writv1.AttemptID) target {
	return s.target(name, func(caller int, random *rand.Rand) error {
		c := s.work.next(random)
		_, err := s.verify(caller, c, s.tickets[c.ticket], attempt())
		return err
	})
}

// overStockNATS is a client in any language: JSON, and a message for each check.
func (s *server) overStockNATS() target {
	subject := api.OpSubject(s.tool[0].Caller(), api.Verify.Name)
	return s.target("writ, stock NATS client", func(caller int, random *rand.Rand) error {
		c, reply := s.work.next(random), reasonOnly{}
		t := s.tickets[c.ticket]
		answer, err := s.tool[caller%connections].NATS().Request(subject, c.verifyBody(nil, t.CapID, t.CapToken), 10*time.Second)
		if err != nil {
			return err
		}
		return cmp.Or(json.Unmarshal(answer.Data, &reply), c.checkReason(reply.Reason))
	})
}

type reasonOnly struct {
	Reason writv1.Reason `json:"reason"`
}

func (s *server) overHTTP() (target, error) {
	return s.overHTTPWith("writ, HTTP", "Authorization: Bearer "+s.toolToken.Reveal()+"\r\n")
}

func (s *server) overHTTPWith(name, headers string) (target, error) {
	conns, err := s.b.newWeb(s.address.HTTP, "/v1/verify", headers)
	return s.target(name, func(caller int, random *rand.Rand) error {
		c := s.work.next(random)
		t := s.tickets[c.ticket]
		reply, err := post[reasonOnly](conns, caller, c.verifyBody(nil, t.CapID, t.CapToken))
		if err != nil {
			return err
		}
		return c.checkReason(reply.Reason)
	}), err
}

// task is what an application, an agent and a tool host do between them, with the attempt ids that a host sends.
// A connection has one role, so of the four the application and the agent have one each, and the tool host two.
func (s *server) task(caller int, random *rand.Rand) error {
	const app, deriver = 0, 0
	host := caller % (connections - 2)
	ctx, n := context.Background(), random.IntN(s.work.tickets)
	thread, root, err := s.issue(app, n, func(r *writv1.TicketIssueRequest) { r.Uses = client.Uses(10) })
	if err != nil {
		return err
	}
	child, err := s.derive(deriver, root)
	if err != nil {
		return err
	}
	for range checksInTask {
		reply, err := s.verify(host, s.work.on(n, random), child, writv1.NewAttemptID())
		if err == nil && reply.Decision == writv1.Allow {
			_, err = client.Do(ctx, s.tool[host], api.Settle, &writv1.SettleRequest{DecisionID: reply.DecisionID, Outcome: writv1.OutcomeSucceeded})
		}
		if err != nil {
			return err
		}
	}
	_, err = client.Do(ctx, s.apps[app], api.ThreadEnd, &writv1.ThreadRequest{ThreadID: thread})
	return err
}
