package verifier

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/writ/writ/internal/bundles"
	"github.com/writ/writ/internal/bus"
	"github.com/writ/writ/internal/monitor"
	"github.com/writ/writ/pkg/policy"
	"github.com/writ/writ/proto/writv1"
)

// setting is what every check of a batch is decided with.
type setting struct {
	policy bundles.Active
	hosts  toolHosts
	keys   *issuerState
	now    writv1.Time

	signers *signerCache
	records policy.Records
}

// batchMemory holds the checks of finished batches, cleared. A check is large, and memory that was just used is quick.
var batchMemory = sync.Pool{New: func() any { return new([]check) }}

// answer takes one scope's waiting requests through the four steps: fence, decide, record, answer.
func (s *Service) answer(scope writv1.Scope, requests []*bus.Request) {
	ctx, cancel := context.WithTimeout(context.Background(), bus.Timeout)
	defer cancel()
	ctx = s.bus.Monitor.Batch(ctx, len(requests), func(i int) *monitor.Request { return requests[i].Watch })
	memory := batchMemory.Get().(*[]check)
	*memory = slices.Grow((*memory)[:0], len(requests))[:len(requests)]
	defer func() {
		clear(*memory)
		batchMemory.Put(memory)
	}()
	checks := make([]*check, len(requests))
	for i, request := range requests {
		checks[i] = &(*memory)[i]
		checks[i].from = request
	}
	checks = s.each(checks, (*check).parse)
	if len(checks) == 0 {
		return
	}

	var in setting
	err := s.bus.Guard(func() (err error) {
		if in, err = s.fenced(ctx, scope); err == nil {
			s.tickets.fill(ctx, checks)
		}
		return err
	})
	in.now, in.signers = writv1.Now(), s.signers
	checks = s.each(checks, func(k *check) error {
		if err := cmp.Or(err, k.err); err != nil {
			return err
		}
		return k.decide(&in)
	})

	var final, claimed []*check
	for _, k := range checks {
		if !k.claimed {
			final = append(final, k)
		} else {
			claimed = append(claimed, k)
		}
	}
	switch {
	case claimed == nil:
		s.record(ctx, scope, final)
	case final == nil:
		s.commit(ctx, scope, claimed)
	default:
		recorded := make(chan struct{})
		go func() {
			defer close(recorded)
			s.record(ctx, scope, final)
		}()
		s.commit(ctx, scope, claimed)
		<-recorded
	}
}

// each runs a step on every check, fails those for which it fails, and gives the rest.
func (s *Service) each(checks []*check, step func(*check) error) []*check {
	passed := checks[:0]
	for _, k := range checks {
		if err := s.bus.Guard(func() error { return step(k) }); err != nil {
			go k.from.Reply(nil, err) // Recording a refusal must not hold up the batch.
		} else {
			passed = append(passed, k)
		}
	}
	return passed
}

func (s *Service) fenced(ctx context.Context, scope writv1.Scope) (in setting, err error) {
	if err = s.fence(); err != nil {
		return in, err
	}
	if in.policy, err = s.policies.Get(scope); err != nil {
		return in, err
	}
	in.records = s.records.get(s.bus, scope, in.policy)
	if in.hosts, err = s.hosts.Get(scope); err != nil {
		return in, err
	}
	in.keys, err = s.keys(ctx)
	return in, err
}

func eventsOf(checks []*check) []*writv1.Event {
	events := make([]*writv1.Event, len(checks))
	for i, k := range checks {
		events[i] = &k.event
	}
	return events
}

// record answers the checks that change nothing, once the journal has them.
func (s *Service) record(ctx context.Context, scope writv1.Scope, checks []*check) {
	err := s.journal.Record(ctx, scope, eventsOf(checks)...)
	for _, k := range checks {
		k.reply(k.event.Reply(k.verdict.Hint), err)
	}
}

// commit has the issuer finish and record the checks that depend on its ledger.
func (s *Service) commit(ctx context.Context, scope writv1.Scope, checks []*check) {
	request := &writv1.CommitRequest{Scope: scope, Claims: make([]*writv1.Claim, len(checks))}
	for i, event := range writv1.EncodeEvents(eventsOf(checks)) {
		request.Claims[i] = &checks[i].claim
		request.Claims[i].Event = event
	}
	committed, err := bus.Ask(ctx, s.bus, bus.Commit, request)
	for i, k := range checks {
		if err != nil {
			k.reply(nil, err)
		} else if result := committed.Results[i]; result.Failure != nil {
			k.reply(nil, result.Failure)
		} else {
			k.reply(result.Reply, nil)
		}
	}
}
