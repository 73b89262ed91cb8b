package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// wait is one thing that a user waits for. prepare is off the clock, and gives what is on it.
type wait struct {
	name    string
	times   int
	prepare func(n int) (func() error, error)
}

func just(name string, times int, do func(n int) error) wait {
	return wait{name, times, func(n int) (func() error, error) { return func() error { return do(n) }, nil }}
}

func (b *session) time(list ...wait) error {
	for _, w := range list {
		times := make([]time.Duration, w.times)
		for n := range times {
			do, err := w.prepare(n)
			start := time.Now()
			if err == nil {
				err = do()
			}
			if err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
			times[n] = time.Since(start)
		}
		b.report.note(w.name, milliseconds(median(times, func(d time.Duration) time.Duration { return d })))
	}
	return nil
}

func (b *session) startUp(name string, data func(n int) string) wait {
	var last process
	return wait{name, 5, func(n int) (func() error, error) {
		if n > 0 {
			last.stop()
		}
		return func() (err error) {
			last, _, _, err = b.up(data(n))
			return err
		}, nil
	}}
}

func waits(b *session) error {
	if err := b.time(b.startUp("Start-up on a new folder", func(n int) string { return filepath.Join(b.dir, fmt.Sprint("new-", n)) })); err != nil {
		return err
	}
	s, _, err := b.startLoaded(work{1, rules}, uncountedTicket)
	if err != nil {
		return err
	}
	allowed := call{order: orderID(0), amount: 1, want: writv1.ReasonOK}
	large := fmt.Appendf(nil, `{"order_id":%q,"amount":1,"note":%q}`, orderID(0), strings.Repeat("Lorem ipsum, dolor sit amet. ", 1<<20/29))
	overHTTP, err := client.Connect(s.address.HTTP, s.toolToken)
	if err != nil {
		return err
	}
	defer overHTTP.Close()
	checkLarge := func(c *client.Client) func(int) error {
		return func(int) error {
			reply, err := client.Do(b.ctx, c, api.Verify, &writv1.VerifyRequest{
				CapID: s.tickets[0].CapID, CapToken: s.tickets[0].CapToken, Agent: agent, Tool: toolName(0), Params: large,
			})
			return errors.Join(err, allowed.checkReason(reply.GetReason()))
		}
	}
	check := func(name string, depth int, change terms) wait {
		_, leaf, err := s.issue(0, 0, change)
		for range depth {
			if err == nil {
				leaf, err = s.derive(0, leaf)
			}
		}
		return wait{name, 501, func(int) (func() error, error) {
			return func() error {
				_, err := s.verify(0, allowed, leaf, writv1.NewAttemptID())
				return err
			}, err
		}}
	}
	return b.time(
		check("An uncounted check, one caller", 0, uncountedTicket),
		check("The same on a chain 16 deep", ticket.MaxDepth, uncountedTicket),
		check("A counted check, one caller", 0, countedTicket),
		check("The same on a chain 16 deep", ticket.MaxDepth, countedTicket),
		just("A check with a 1 MiB argument, NATS", 21, checkLarge(s.tool[0])),
		just("A check with a 1 MiB argument, HTTP", 21, checkLarge(overHTTP)),
		wait{"Ending a thread with 10,000 tickets", 3, func(int) (func() error, error) { return s.fullThread() }},
		wait{"Pushing a policy with 5,000 rules and 1,000 tools", 3, func(n int) (func() error, error) {
			files := work{1, 5000}.policy()
			files["round.yaml"] = fmt.Sprint("# ", n)
			return func() error {
				_, err := client.Do(b.ctx, s.admin, api.PolicyPush, &writv1.PolicyPushRequest{Files: files})
				if err == nil {
					_, err = s.verify(0, allowed, s.tickets[0], writv1.NewAttemptID())
				}
				return err
			}, nil
		}},
	)
}

func (s *server) derive(caller int, parent *writv1.IssuedTicket) (*writv1.IssuedTicket, error) {
	return client.Do(s.b.ctx, s.agents[caller%connections], api.TicketDerive, &writv1.TicketDeriveRequest{CapID: parent.CapID, CapToken: parent.CapToken})
}

// fullThread has a verifier cache a thread's 10,000 tickets, and gives the step that ends it and sees it refused.
func (s *server) fullThread() (func() error, error) {
	c := call{order: orderID(0), amount: 1, want: writv1.ReasonOK}
	thread, root, err := s.issue(0, 0, uncountedTicket)
	if err != nil {
		return nil, err
	}
	err = s.b.each(ticket.MaxInThread-1, callers, func(caller, _ int) error {
		child, err := s.derive(caller, root)
		if err == nil {
			_, err = s.verify(caller, c, child, "")
		}
		return err
	})
	return func() error {
		_, err := client.Do(s.b.ctx, s.apps[0], api.ThreadEnd, &writv1.ThreadRequest{ThreadID: thread})
		c.want = writv1.ReasonRevoked
		if err == nil {
			_, err = s.verify(0, c, root, "")
		}
		return err
	}, err
}

// largeLog times what a security team waits for, through the client and the command line.
func largeLog(b *session) error {
	s, _, err := b.startLoaded(work{b.tickets, rules}, uncountedTicket)
	if err == nil {
		err = s.fill(b.events)
	}
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(b.seed, 0))
	query := func(request *writv1.AuditQueryRequest) ([]*writv1.Event, error) {
		reply, err := client.Do(b.ctx, s.admin, api.AuditQuery, request)
		if err == nil && len(reply.Events) == 0 {
			err = fmt.Errorf("%v found nothing", request)
		}
		return reply.GetEvents(), err
	}
	lookUp := func(name string, by func(*writv1.Event) *writv1.AuditQueryRequest) wait {
		return wait{fmt.Sprintf("Look-up by %s, %d million events", name, s.logged/1e6), 21, func(int) (func() error, error) {
			events, err := query(&writv1.AuditQueryRequest{CapID: s.tickets[random.IntN(len(s.tickets))].CapID, Kind: writv1.EventDecision})
			return func() error {
				_, err := query(by(events[random.IntN(len(events))]))
				return err
			}, err
		}}
	}
	policy := filepath.Join(b.dir, "policy")
	if err := errors.Join(os.Mkdir(policy, 0o700), os.WriteFile(filepath.Join(policy, "policy.yaml"), []byte(s.work.policy()["policy.yaml"]), 0o600)); err != nil {
		return err
	}
	command := func(name string, args ...string) wait {
		return just(name, 1, func(int) error {
			if output, err := exec.CommandContext(b.ctx, b.writ, append(args, "--data", s.data)...).CombinedOutput(); err != nil {
				return fmt.Errorf("%w: %.300s", err, output)
			}
			return nil
		})
	}
	if err := b.time(
		lookUp("ticket", func(e *writv1.Event) *writv1.AuditQueryRequest { return &writv1.AuditQueryRequest{CapID: e.CapID} }),
		lookUp("thread", func(e *writv1.Event) *writv1.AuditQueryRequest {
			return &writv1.AuditQueryRequest{ThreadID: e.ThreadID}
		}),
		lookUp("decision", func(e *writv1.Event) *writv1.AuditQueryRequest {
			return &writv1.AuditQueryRequest{DecisionID: e.DecisionID}
		}),
		command("Verifying that whole log", "audit", "verify"),
		command("Replaying it under a draft policy", "policy", "replay", policy),
	); err != nil {
		return err
	}
	s.stop()
	return b.time(b.startUp("Start-up on that folder", func(int) string { return s.data }))
}
