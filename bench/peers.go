package main

import (
	"fmt"
	"math/rand/v2"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

const rules = 100

var full = shape{callers: callers}

func uncounted(b *session) error {
	s, firstUses, err := b.startLoaded(work{b.tickets, rules}, uncountedTicket)
	if err != nil {
		return err
	}
	bare, bareProcess, err := b.startOPA(s, false)
	if err != nil {
		return err
	}
	logging, _, err := b.startOPA(s, true)
	if err != nil {
		return err
	}
	overNATS := s.overNATS("writ, NATS")
	overHTTP, err := s.overHTTP()
	if err != nil {
		return err
	}
	r, err := b.compare(full, overNATS, bare, overHTTP, logging, s.overStockNATS(),
		s.overNATSWith("writ, no attempt_id", func() writv1.AttemptID { return "" }))
	if err != nil {
		return err
	}
	memory, peerMemory := s.residentMB(), bareProcess.residentMB()
	b.report.throughput("Uncounted checks over NATS", bare.name, r[0], r[1], 2, 4)
	b.report.throughput("The same from a stock NATS client", logging.name, r[4], r[3], 2, 4)
	b.report.throughput("Uncounted checks with an attempt_id", "writ, without one", r[0], r[5], 0.9, 1)
	rate := 0.7 * r[1].perSecond
	paced, err := b.compare(shape{callers, rate}, overNATS, bare)
	if err != nil {
		return err
	}
	b.report.latency(fmt.Sprintf("p99 at %.0f checks a second", rate), bare.name, paced[0].p99, paced[1].p99, 2, 4)
	b.report.throughput("Uncounted checks over HTTP", logging.name, r[2], r[3], 2, 3)
	b.report.throughput("Uncounted checks over HTTP", bare.name, r[2], r[1], 0, 0)
	alone, err := b.compare(shape{callers: 1}, overNATS, logging)
	if err != nil {
		return err
	}
	b.report.latency("One caller, p50 less one fsync", logging.name, alone[0].p50-b.fsync, alone[1].p50, 0.5, 1)
	b.report.add(row{"Resident memory", bare.name, fmt.Sprintf("%.0f MB", memory), fmt.Sprintf("%.0f MB", peerMemory), peerMemory / memory, 2, 4})
	b.report.note("A ticket's first use, 64 callers", perSecond(firstUses))
	return nil
}

// againstPostgres gives the peer its better pool of two sizes.
func (b *session) againstPostgres(s *server, name string, own target, peer func(*postgres) target, must, aim float64) error {
	own.rest = s.rest
	targets := []target{own}
	for _, size := range []int{4, 16} {
		p, err := b.startPostgres(s, size)
		if err != nil {
			return err
		}
		candidate := peer(p)
		candidate.name += fmt.Sprintf(", pool of %d", size)
		targets = append(targets, candidate)
	}
	r, err := b.compare(full, targets...)
	if err != nil {
		return err
	}
	best := 1
	if r[2].perSecond > r[1].perSecond {
		best = 2
	}
	b.report.throughput(name, targets[best].name, r[0], r[best], must, aim)
	return nil
}

func counted(b *session) error {
	s, _, err := b.startLoaded(work{b.tickets, rules}, countedTicket)
	if err != nil {
		return err
	}
	return b.againstPostgres(s, "Counted checks", s.overNATS("writ, counted"), func(p *postgres) target { return p.checks(s.tickets, false) }, 2, 4)
}

func sharedBudget(b *session) error {
	s, _, err := b.startLoaded(work{1, rules}, budgetedTicket)
	if err != nil {
		return err
	}
	return b.againstPostgres(s, "64 callers on one budget", s.overNATS("writ, one budget"), func(p *postgres) target { return p.checks(s.tickets, true) }, 5, 15)
}

// limited has uncounted tickets under a limit: first with a count for each user, and then with one for all.
func limited(b *session) error {
	for _, tickets := range []int{b.tickets, 1} {
		s, _, err := b.startLoaded(work{tickets, rules}, uncountedTicket)
		if err != nil {
			return err
		}
		files := s.work.policy()
		files["limit.yaml"] = fmt.Sprintf("limits: [{id: daily, actions: ['orders.*'], per: [user.id], budgets: {usd: %d}, window: 24h}]", plenty)
		if _, err := client.Do(b.ctx, s.admin, api.PolicyPush, &writv1.PolicyPushRequest{Files: files}); err != nil {
			return err
		}
		name, must, aim := "Checks under a limit for each user", 2.0, 4.0
		if tickets == 1 {
			name, must, aim = "64 callers on one limit", 5, 15
		}
		if err := b.againstPostgres(s, name, s.overNATS("writ, limited"), func(p *postgres) target { return p.checks(s.tickets, tickets == 1) }, must, aim); err != nil {
			return err
		}
		b.stopServers()
	}
	return nil
}

func wholeTasks(b *session) error {
	s, _, err := b.startLoaded(work{b.tickets, rules}, countedTicket)
	if err != nil {
		return err
	}
	return b.againstPostgres(s, "Whole tasks", s.target("writ, tasks", s.task), func(p *postgres) target { return target{name: "PostgreSQL", step: p.task} }, 2, 3)
}

func scale(b *session) error {
	names := []string{"writ", "Ten times the tickets", "Ten times the rules", "Ten times the stored events"}
	var servers []*server
	var targets []target
	n := b.tickets
	if b.short {
		n /= 5
	}
	for i, w := range []work{{n, rules}, {10 * n, rules}, {n, 10 * rules}, {n, rules}} {
		s, _, err := b.startLoaded(w, uncountedTicket)
		if err != nil {
			return err
		}
		servers, targets = append(servers, s), append(targets, s.overNATS(names[i]))
	}
	if err := servers[3].fill(10 * servers[0].logged); err != nil {
		return err
	}
	r, err := b.compare(full, targets...)
	for i := 1; i < len(r); i++ {
		b.report.throughput(names[i], "writ itself", r[i], r[0], 0.8, 0.95)
	}
	return err
}

// fill makes checks until the log holds so many events.
func (s *server) fill(events int64) error {
	progress("filling the log to %d events", events)
	step, missing := s.overNATS("").step, int(events-s.logged)
	var randoms [setUpCallers]*rand.Rand
	for i := range randoms {
		randoms[i] = rand.New(rand.NewPCG(s.b.seed+1, uint64(i)))
	}
	if err := s.b.each(missing, setUpCallers, func(caller, _ int) error { return step(caller, randoms[caller]) }); err != nil {
		return err
	}
	return s.drain(missing)
}
