package verifier

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/writ/writ/internal/domain/ledger"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/suspension"
	"github.com/writ/writ/internal/platform/batch"
	"github.com/writ/writ/internal/platform/bundles"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/credentials"
	"github.com/writ/writ/internal/platform/monitor"
	"github.com/writ/writ/proto/writv1"
)

// setting is what every check of a batch is decided with.
type setting struct {
	policy bundles.Active
	hosts  credentials.Callers
	keys   *issuerState
	now    writv1.Time

	marks       *knownMarks
	signers     *signerCache
	records     policy.Records
	suspensions suspension.Set
}

// stage batches checks for a step. While one batch waits for the disk, the next is being decided. Deciding is the step
// that a costly call makes slow, so it batches each tool host's checks apart. The others batch a whole scope's.
type stage[K comparable] = batch.Queue[K, *check]

const (
	// overlap lets further batches pass one that has stalled on the disk, the issuer or a costly call.
	overlap       = 3
	stalled       = 8 * time.Millisecond
	maxBatchBytes = 512 << 10
	// maxBatchChecks keeps one scope's batch from holding the issuer or the journal for long. Larger ones save little.
	maxBatchChecks = 256
)

func newStage[K comparable](s *Service, step func(context.Context, K, []*check)) *stage[K] {
	return &stage[K]{Overlap: overlap, Stalled: stalled, MaxSize: maxBatchBytes, Handle: func(key K, checks []*check) {
		ctx, cancel := context.WithTimeout(context.Background(), bus.Timeout)
		defer cancel()
		step(s.bus.Monitor.Together(ctx, len(checks), func(i int) *monitor.Request { return checks[i].from.Watch }), key, checks)
	}}
}

// size is the check's share of a batch. Templates can make its resources far longer than the request that named them.
func (k *check) size() int {
	resources := 0
	for _, resource := range k.event.Resources {
		resources += len(resource)
	}
	return max(k.from.Size()+resources, maxBatchBytes/maxBatchChecks)
}

// decide fences and decides, and passes each check on to be recorded and answered.
func (s *Service) decide(ctx context.Context, host writv1.Caller, checks []*check) {
	scope := host.Scope
	s.bus.Monitor.Batch(len(checks))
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
	in.now, in.signers, in.marks = writv1.Now(), s.signers, &s.marks
	checks = s.each(checks, func(k *check) error {
		if err := cmp.Or(err, k.err); err != nil {
			return err
		}
		return k.decide(&in)
	})

	// Denials go with the claims if that saves the journal a write. An allow never needs the issuer for it.
	together := slices.ContainsFunc(checks, func(k *check) bool { return k.claimed }) &&
		!slices.ContainsFunc(checks, func(k *check) bool { return !k.claimed && k.passes() })
	for _, k := range checks {
		if together && !k.claimed {
			k.claimed, k.claim.Final, k.claim.Hint = true, true, k.verdict.Hint
		}
		switch {
		case k.claimed:
			s.committing.Add(scope, k, k.size())
		case k.previewed:
			k.reply(ledger.Previewed(), nil)
		default:
			s.recording.Add(scope, k, k.size())
		}
	}
}

// each runs a step on every check, fails those for which it fails, and gives the rest.
func (s *Service) each(checks []*check, step func(*check) error) []*check {
	passed := checks[:0]
	for _, k := range checks {
		if err := s.bus.Guard(func() error { return step(k) }); err != nil {
			go k.reply(nil, err) // Recording a refusal must not hold up the batch.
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
	if in.suspensions, err = s.suspensions.Get(scope); err != nil {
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
