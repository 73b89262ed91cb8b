package ledger

import (
	"github.com/writ/writ/internal/domain/decide"
	"github.com/writ/writ/proto/writv1"
)

// Needed reports whether the ledger can change a verdict's answer, or the answer the ledger. If not, the verdict is final.
//
// An attempt id alone is no reason: repeating an allow that changes nothing is harmless, and the log has the id. A call
// token must be the same for each repeat, though. A mark goes to the ledger even if the thread has it, since the call
// that set it may not yet have told every verifier. A verifier that knows better takes it off the verdict.
func Needed(check decide.Check, v *decide.Verdict) bool {
	request, record := check.Request, check.Ticket
	switch {
	case v.Reason == writv1.ReasonUnknownTicket || v.Reason == writv1.ReasonRevoked || v.Reason == writv1.ReasonSuspended:
		return false
	case record.Counted || request.IdempotencyKey != "" || len(v.Related) > 0:
		return true
	case v.Reason.Decision() == writv1.Deny:
		return false
	}
	return v.Question != nil || len(v.Marks) > 0 || len(v.Limits) > 0 || (record.Budgeted && len(v.Spends) > 0) ||
		(v.Audience != "" && request.AttemptID != "")
}

// FillClaim sets a claim's fields from a verdict, but for its event and its policy's version.
func FillClaim(claim *writv1.Claim, caller writv1.CallerName, check decide.Check, v *decide.Verdict) {
	request := check.Request
	claim.CapID, claim.Caller, claim.IdempotencyKey = request.CapID, caller, request.IdempotencyKey
	claim.Reason, claim.Hint, claim.Related = v.Reason, v.Hint, v.Related
	if v.Reason.Decision() == writv1.Deny {
		return
	}
	claim.AttemptID, claim.Preview, claim.HostAsks = request.AttemptID, request.Preview, request.HostAsks
	claim.Spends, claim.Limits, claim.Question = v.Spends, v.Limits, v.Question
	claim.Marks, claim.MarksSeen, claim.MarksRead = v.Marks, int64(len(check.Thread.Marks)), v.MarksRead
	if claim.AttemptID != "" || claim.Question != nil {
		claim.Call = v.Digest()
	}
}
