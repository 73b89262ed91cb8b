package verifier

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/writ/writ/internal/domain/decisionid"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/proto/writv1"
)

// commit has the issuer finish and record the checks that depend on its ledger.
func (s *Service) commit(ctx context.Context, scope writv1.Scope, checks []*check) {
	request := &writv1.CommitRequest{Scope: scope, Claims: make([]*writv1.Claim, len(checks))}
	for i, event := range writv1.EncodeEvents(eventsOf(checks), new([]byte)) {
		request.Claims[i] = &checks[i].claim
		request.Claims[i].Event = event
	}
	committed, err := bus.Ask(ctx, s.bus, bus.Commit, request)
	for i, k := range checks {
		if err != nil {
			s.withoutIssuer(k, err)
			continue
		}
		switch result := committed.Results[i]; {
		case result.Again:
			s.decideAgain(k)
		case result.Failure != nil:
			k.reply(nil, result.Failure)
		default:
			if len(k.claim.Marks) > 0 && result.Reply.Decision == writv1.Allow && !result.Reply.Preview {
				s.marks.add(k.decoded.thread.ThreadID, k.claim.Marks)
			}
			k.reply(result.Reply, nil)
		}
	}
}

// withoutIssuer answers a check that the issuer did not finish. The ledger could only have changed a denial's reason, so
// a denial stands, unless it had to put related actions under watch.
func (s *Service) withoutIssuer(k *check, cause error) {
	if k.passes() || k.watches || !errors.Is(cause, writv1.Unavailable) {
		k.reply(nil, cause)
		return
	}
	// The issuer may yet record its own, which nobody was told of.
	k.event.EventID, k.event.DecisionID = writv1.NewEventID(), decisionid.Refused()
	s.recording.Add(k.from.Caller.Scope, k, k.size())
}

// maxWaitToDecideAgain leaves time for a last try before the caller gives up.
const maxWaitToDecideAgain = bus.Timeout - time.Second

// decideAgain starts a check over, after a random pause that grows, so that rivals for one thread spread out.
func (s *Service) decideAgain(k *check) {
	if k.tries == 0 {
		k.firstTry = time.Now()
	}
	if time.Since(k.firstTry) > maxWaitToDecideAgain {
		s.withoutIssuer(k, writv1.Unavailable.Errorf("the call's thread or limit stayed busy, and nothing was spent"))
		return
	}
	pause := rand.N(time.Millisecond << min(k.tries, 6))
	k.tries++
	k.decision = decision{}
	time.AfterFunc(pause, func() { s.deciding.Add(k.from.Caller, k, k.size()) })
}
