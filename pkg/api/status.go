package api

import "github.com/writ/writ/proto/writv1"

// FailureKind describes one code of a failed operation.
type FailureKind struct {
	Code writv1.Code
	// Status is the HTTP status that goes with it.
	Status  int
	Meaning string
}

// FailureKinds lists every code with which an operation can fail.
func FailureKinds() []FailureKind {
	return []FailureKind{
		{writv1.InvalidRequest, 400, "The request is malformed, names something that the policy does not declare, or holds a bundle that fails to load."},
		{writv1.Unauthenticated, 401, "The token is missing, unknown, expired or revoked."},
		{writv1.Forbidden, 403, "The caller may not do this, or this person may not decide the approval."},
		{writv1.WouldWiden, 403, "The derived ticket would cover something that its parent does not."},
		{writv1.NeedsApproval, 403, "A high-risk action can be granted only with ask and without resources."},
		{writv1.AboveCeiling, 403, "None of the actions is within the agent's may_call or may_delegate."},
		{writv1.NotFound, 404, "This scope has nothing with that id."},
		{writv1.Revoked, 409, "The ticket has been revoked, or the thread has ended."},
		{writv1.Expired, 409, "The ticket, thread or approval has expired."},
		{writv1.AlreadyDecided, 409, "The approval has been decided, or the decision settled."},
		{writv1.TooLarge, 413, "The request is past a limit, which the message names."},
		{writv1.Overloaded, 429, "This scope has too many requests in flight or events waiting. Try again later."},
		{writv1.Unavailable, 503, "No answer could be given. The operation may or may not have taken effect."},
	}
}

// Status is the HTTP status that goes with a code.
func Status(code writv1.Code) int {
	for _, kind := range FailureKinds() {
		if kind.Code == code {
			return kind.Status
		}
	}
	return 503
}
