package reference

import (
	"fmt"
	"strconv"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

var reasons = map[writv1.Reason]string{
	writv1.ReasonUnknownTicket:    "This scope has no such ticket, or the token is wrong.",
	writv1.ReasonRevoked:          "The ticket or an ancestor was revoked, or the thread has ended.",
	writv1.ReasonSuspended:        "A suspension stops the agent, an agent that derived the ticket, the tool, one of its actions, the user or the actor.",
	writv1.ReasonDuplicate:        "A call with this idempotency key was already allowed in the thread.",
	writv1.ReasonExhausted:        "The ticket or an ancestor has no use left.",
	writv1.ReasonExpired:          "The ticket's time is up.",
	writv1.ReasonWrongAgent:       "The ticket names another agent or holder.",
	writv1.ReasonUnknownTool:      "The policy has no such tool.",
	writv1.ReasonActionDenied:     "The tool's action is not on the ticket, or is above the agent's ceiling.",
	writv1.ReasonInvalidParams:    "The arguments break the tool's schema, or a resource or an amount cannot be read from them.",
	writv1.ReasonHostRefused:      "The tool host refused the call by itself, and sent `refusal` to have that recorded.",
	writv1.ReasonIntentMismatch:   "The agent's own account differs from the action and resources that the arguments give.",
	writv1.ReasonResourceDenied:   "The ticket does not cover every resource that the call touches.",
	writv1.ReasonPurposeDenied:    "The purpose is not on the ticket, or the ticket has several and none was declared.",
	writv1.ReasonPolicyDenied:     "No allow rule matched, a deny rule matched or could not be evaluated, a constraint was broken, or a person rejected this call.",
	writv1.ReasonBudgetExceeded:   "The call would overspend a budget of the ticket, an ancestor or the thread.",
	writv1.ReasonLimitExceeded:    "One of the policy's limits has no room for the call within its window.",
	writv1.ReasonApprovalRequired: "A person must approve. Wait for the approval, then repeat the call.",
	writv1.ReasonOK:               "Run the `params` of the reply, then settle.",
}

type limit struct{ What, Limit string }

func limits() []limit {
	return append([]limit{
		{"A request", fmt.Sprintf("%d MiB; over HTTP, %d MiB for `policy.*`", api.MaxMessageBytes>>20, api.MaxBundleRequestBytes>>20)},
		{"A policy bundle", fmt.Sprintf("%d MiB", policy.MaxBundleBytes>>20)},
		{"A call's arguments", fmt.Sprintf("%d MiB and %d levels. Repeated keys, and keys that differ only in case, are refused", jsonvalue.MaxBytes>>20, jsonvalue.MaxDepth)},
		{"A number", fmt.Sprintf("%d digits, and an exponent up to %d", writv1.MaxDigits, writv1.MaxExponent)},
		{"A credential's or a tool's name", fmt.Sprintf("%d letters, digits, `_` and `-`; a tool's may have inner dots", writv1.MaxNameLength)},
		{"An id or a key", fmt.Sprintf("%d bytes", api.MaxIDBytes)},
		{"A resource or a pattern", fmt.Sprintf("%d bytes", api.MaxResourceBytes)},
		{"Free text", fmt.Sprintf("%d MiB", api.MaxTextBytes>>20)},
		{"A list", fmt.Sprintf("%d items", api.MaxListItems)},
		{"A ticket's life", fmt.Sprintf("%s; %s by default, and never past its thread's", ticket.MaxTTL, ticket.DefaultTTL)},
		{"A thread's life", fmt.Sprintf("%dd; %s by default", ticket.MaxThreadTTL/writv1.Day, ticket.DefaultThreadTTL)},
		{"Resources on a ticket, or in a call that is put to a person", fmt.Sprintf("%d, and %d KiB together", ticket.MaxResources, ticket.MaxGrantBytes>>10)},
		{"Derivation depth", strconv.Itoa(ticket.MaxDepth)},
		{"What a thread's tickets and approvals take in the ledger", fmt.Sprintf("%d MiB. An approval's arguments count in full only while it is pending", ticket.MaxThreadBytes>>20)},
		{"Tickets in a thread", strconv.Itoa(ticket.MaxInThread)},
		{"A user's, actor's or approver's attributes, or a context", fmt.Sprintf("%d KiB", api.MaxAttributeBytes>>10)},
		{"Marks on a thread", strconv.Itoa(api.MaxMarks)},
		{"Pending approvals in a thread", strconv.Itoa(api.MaxPendingInThread)},
		{"A label", fmt.Sprintf("%d bytes", api.MaxIDBytes)},
		{"A credential's life", fmt.Sprintf("%dd", api.MaxCredentialTTL/writv1.Day)},
		{"An approval", fmt.Sprintf("By default it waits %s and must be used within %s; never past its thread", policy.DefaultWait, policy.DefaultUseWithin)},
		{"A string in an event", fmt.Sprintf("Shortened to %d KiB, with a keyed digest of the whole", mask.MaxBytes>>10)},
		{"A call's arguments, with each string so shortened", fmt.Sprintf("%d MiB, unless the call is denied", mask.MaxArgumentBytes>>20)},
		{"A call's resources in all", fmt.Sprintf("%d KiB, unless the call is denied", mask.MaxResourceBytes>>10)},
	}, capacityLimits()...)
}
