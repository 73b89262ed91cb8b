package issuer

import (
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

// maxRunsCounted bounds the work of one question. Past it the count only says "often".
const maxRunsCounted = 100

// noteRun remembers an allow that an approval let through, be it the call's own, a plan or "more".
func (f *finish) noteRun() error {
	return f.tx.Exec(`INSERT INTO issuer_runs (thread_id, call_digest, decision_id) VALUES ($1, $2, $3)`,
		string(f.presented.Thread.ThreadID), string(f.claim.Call), string(f.event.DecisionID))
}

// ranBefore tells a person how often what they are asked about has run in the thread. latest is the last
// question about the same call or plan, if there was one.
func (u *unit) ranBefore(thread *writv1.Thread, call writv1.Digest, latest *writv1.Approval) (int64, error) {
	if latest.GetPlan() != nil {
		if latest.CapID == "" {
			return latest.RanBefore, nil
		}
		given, err := u.ticket(latest.CapID)
		return latest.RanBefore + given.GetTicket().GetUses() - given.GetTicket().GetUsesLeft(), err
	}
	runs, err := sqldb.Column[writv1.DecisionID](u.tx, `SELECT decision_id FROM issuer_runs WHERE thread_id = $1 AND call_digest = $2 ORDER BY decision_id DESC LIMIT $3`,
		string(thread.ThreadID), string(call), int64(maxRunsCounted))
	ran := int64(0)
	for _, id := range runs {
		run, err := u.call(thread, id)
		if err != nil {
			return 0, err
		}
		if run.Outcome != writv1.OutcomeNotReached {
			ran++
		}
	}
	return ran, err
}
