package writv1

// Decision is the answer to a check.
type Decision string

// The decisions.
const (
	Allow   Decision = "allow"
	Deny    Decision = "deny"
	Confirm Decision = "confirm"
)

// Values lists the decisions.
func (Decision) Values() []string { return texts(Allow, Deny, Confirm) }

// Reason says why a check was decided as it was.
type Reason string

// The reasons, in the order in which they apply.
const (
	ReasonUnknownTicket    Reason = "unknown_ticket"
	ReasonRevoked          Reason = "revoked"
	ReasonSuspended        Reason = "suspended"
	ReasonDuplicate        Reason = "duplicate"
	ReasonExhausted        Reason = "exhausted"
	ReasonExpired          Reason = "expired"
	ReasonWrongAgent       Reason = "wrong_agent"
	ReasonUnknownTool      Reason = "unknown_tool"
	ReasonActionDenied     Reason = "action_denied"
	ReasonInvalidParams    Reason = "invalid_params"
	ReasonHostRefused      Reason = "host_refused"
	ReasonIntentMismatch   Reason = "intent_mismatch"
	ReasonResourceDenied   Reason = "resource_denied"
	ReasonPurposeDenied    Reason = "purpose_denied"
	ReasonPolicyDenied     Reason = "policy_denied"
	ReasonBudgetExceeded   Reason = "budget_exceeded"
	ReasonLimitExceeded    Reason = "limit_exceeded"
	ReasonApprovalRequired Reason = "approval_required"
	ReasonOK               Reason = "ok"
)

// Values lists the reasons in the order in which they apply.
func (Reason) Values() []string {
	return texts(ReasonUnknownTicket, ReasonRevoked, ReasonSuspended, ReasonDuplicate, ReasonExhausted, ReasonExpired,
		ReasonWrongAgent, ReasonUnknownTool, ReasonActionDenied, ReasonInvalidParams, ReasonHostRefused, ReasonIntentMismatch,
		ReasonResourceDenied, ReasonPurposeDenied, ReasonPolicyDenied, ReasonBudgetExceeded, ReasonLimitExceeded,
		ReasonApprovalRequired, ReasonOK)
}

// Decision is what the reason leads to. Whatever is unknown denies.
func (r Reason) Decision() Decision {
	switch r {
	case ReasonOK:
		return Allow
	case ReasonApprovalRequired:
		return Confirm
	default:
		return Deny
	}
}

// Outcome is how an allowed call ended.
type Outcome string

// The outcomes.
const (
	OutcomeSucceeded  Outcome = "succeeded"
	OutcomeFailed     Outcome = "failed"
	OutcomeNotReached Outcome = "not_reached"
	OutcomeUnknown    Outcome = "unknown"
)

// Values lists the outcomes.
func (Outcome) Values() []string {
	return texts(OutcomeSucceeded, OutcomeFailed, OutcomeNotReached, OutcomeUnknown)
}

// Origin is how a ticket came to be.
type Origin string

// The origins.
const (
	OriginLogin    Origin = "login"
	OriginDerived  Origin = "derived"
	OriginHandoff  Origin = "handoff"
	OriginApproval Origin = "approval"
)

// Values lists the origins.
func (Origin) Values() []string {
	return texts(OriginLogin, OriginDerived, OriginHandoff, OriginApproval)
}

// TicketState says whether a ticket can still be used.
type TicketState string

// The states of a ticket.
const (
	TicketLive      TicketState = "live"
	TicketRevoked   TicketState = "revoked"
	TicketExhausted TicketState = "exhausted"
	TicketExpired   TicketState = "expired"
)

// Values lists the states.
func (TicketState) Values() []string {
	return texts(TicketLive, TicketRevoked, TicketExhausted, TicketExpired)
}

// ApprovalState says what became of a question to a person.
type ApprovalState string

// The states of an approval.
const (
	ApprovalPending  ApprovalState = "pending"
	ApprovalApproved ApprovalState = "approved"
	ApprovalRejected ApprovalState = "rejected"
	ApprovalExpired  ApprovalState = "expired"
)

// Values lists the states.
func (ApprovalState) Values() []string {
	return texts(ApprovalPending, ApprovalApproved, ApprovalRejected, ApprovalExpired)
}

// OnReject is what a rejection does to a thread.
type OnReject string

// What a rejection can do.
const (
	RejectEndsThread OnReject = "end_thread"
	RejectDeniesCall OnReject = "deny_call"
)

// Values lists the choices.
func (OnReject) Values() []string { return texts(RejectEndsThread, RejectDeniesCall) }

// Risk says whether an action always needs a person.
type Risk string

// The risks.
const (
	RiskNormal Risk = "normal"
	RiskHigh   Risk = "high"
)

// Values lists the risks.
func (Risk) Values() []string { return texts(RiskNormal, RiskHigh) }

// EventKind says what an event records.
type EventKind string

// The kinds of event.
const (
	EventThreadOpened      EventKind = "thread_opened"
	EventThreadUpdated     EventKind = "thread_updated"
	EventThreadEnded       EventKind = "thread_ended"
	EventTicketIssued      EventKind = "ticket_issued"
	EventTicketRenewed     EventKind = "ticket_renewed"
	EventTicketRevoked     EventKind = "ticket_revoked"
	EventTicketExported    EventKind = "ticket_exported"
	EventDecision          EventKind = "decision"
	EventSettled           EventKind = "settled"
	EventApprovalRequested EventKind = "approval_requested"
	EventApprovalApproved  EventKind = "approval_approved"
	EventApprovalRejected  EventKind = "approval_rejected"
	EventApprovalSupported EventKind = "approval_supported"
	EventApprovalCovered   EventKind = "approval_covered"
	EventApprovalWithdrawn EventKind = "approval_withdrawn"
	EventPolicyActivated   EventKind = "policy_activated"
	EventShadowStarted     EventKind = "shadow_started"
	EventShadowEnded       EventKind = "shadow_ended"
	EventCredentialCreated EventKind = "credential_created"
	EventCredentialRevoked EventKind = "credential_revoked"
	EventProviderCreated   EventKind = "provider_created"
	EventProviderDeleted   EventKind = "provider_deleted"
	EventSuspensionCreated EventKind = "suspension_created"
	EventSuspensionLifted  EventKind = "suspension_lifted"
	EventWebhookCreated    EventKind = "webhook_created"
	EventWebhookUpdated    EventKind = "webhook_updated"
	EventWebhookDeleted    EventKind = "webhook_deleted"
	EventRequestRefused    EventKind = "request_refused"
	EventAlert             EventKind = "alert"
)

// Values lists the kinds.
func (EventKind) Values() []string {
	return texts(EventThreadOpened, EventThreadUpdated, EventThreadEnded, EventTicketIssued, EventTicketRenewed, EventTicketRevoked,
		EventTicketExported, EventDecision, EventSettled, EventApprovalRequested, EventApprovalApproved,
		EventApprovalRejected, EventApprovalSupported, EventApprovalCovered, EventApprovalWithdrawn,
		EventPolicyActivated, EventShadowStarted, EventShadowEnded,
		EventCredentialCreated, EventCredentialRevoked, EventSuspensionCreated, EventSuspensionLifted,
		EventProviderCreated, EventProviderDeleted, EventWebhookCreated, EventWebhookUpdated, EventWebhookDeleted,
		EventRequestRefused, EventAlert)
}

// AlertKind names the pattern that raised an alert.
type AlertKind string

// The kinds of alert.
const (
	AlertWorkaround    AlertKind = "workaround"
	AlertDenialBurst   AlertKind = "denial_burst"
	AlertWidening      AlertKind = "widening"
	AlertRevokedUse    AlertKind = "revoked_use"
	AlertHastyApproval AlertKind = "hasty_approval"
	AlertLogAltered    AlertKind = "log_altered"
)

// Values lists the kinds.
func (AlertKind) Values() []string {
	return texts(AlertWorkaround, AlertDenialBurst, AlertWidening, AlertRevokedUse, AlertHastyApproval, AlertLogAltered)
}

// Enum is a type with a closed set of values.
type Enum interface{ Values() []string }

func texts[T ~string](values ...T) []string {
	out := make([]string, len(values))
	for i, v := range values {
		out[i] = string(v)
	}
	return out
}
