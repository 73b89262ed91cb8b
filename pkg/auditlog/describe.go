package auditlog

import (
	"fmt"
	"strings"

	"github.com/writ/writ/proto/writv1"
)

const describedResources = 3

// Describe says in a few words what an event records. It holds users' and agents' text, so escape it before showing it.
func Describe(e *writv1.Event) string {
	var p phrase
	switch e.Kind {
	case writv1.EventThreadOpened:
		p.add("%s", e.ThreadID).add("for %s", e.UserID).add("with %s acting", e.ActorID)
	case writv1.EventThreadUpdated:
		p.add("%s", e.ThreadID).add("marked %s", list(e.Marks, len(e.Marks)))
	case writv1.EventThreadEnded:
		p.add("%s", e.ThreadID).add("by %s", e.Caller).add("for %s", e.ApproverID).add("(%s)", e.Detail)
	case writv1.EventTicketIssued:
		p.add("%s", e.Origin).add("for %s", e.AgentID).add("by %s", e.Caller).add("(task %s)", e.Task)
	case writv1.EventTicketRenewed:
		p.add("for %s", e.AgentID).add("by %s", e.Caller).add("until %s", e.ExpiresAt)
	case writv1.EventDecision:
		p.add("%s", e.Decision).add("%s", e.Tool).add("%s", list(e.Resources, describedResources)).add("for %s", e.Purpose)
		if e.Reason != writv1.ReasonOK {
			p.add("(%s)", e.Reason)
		}
		if e.UsesBefore != nil && e.UsesAfter != nil {
			p.add("[uses %s]", fmt.Sprintf("%d -> %d", *e.UsesBefore, *e.UsesAfter))
		}
	case writv1.EventSettled:
		p.add("%s", e.Tool).add("%s", DescribeOutcome(e))
	case writv1.EventApprovalRequested, writv1.EventApprovalApproved, writv1.EventApprovalRejected:
		p.add("%s", e.Tool).add("%s", list(e.Resources, describedResources)).add("by %s", e.ApproverID)
		if e.Waited > 0 {
			p.add("after %s", max(e.Waited-e.Waited%writv1.Millisecond, writv1.Millisecond).String())
		}
	case writv1.EventPolicyActivated, writv1.EventShadowStarted, writv1.EventShadowEnded:
		p.add("version %s", fmt.Sprint(e.PolicyVersion)).add("by %s", e.Caller).add("(%s)", e.Detail)
	case writv1.EventCredentialCreated, writv1.EventCredentialRevoked:
		p.add("%s", e.Subject).add("%s", e.CredentialID).add("for %s", e.UserID).add("by %s", e.Caller).add("(%s)", e.Detail)
	case writv1.EventProviderCreated, writv1.EventProviderDeleted:
		p.add("%s", e.Provider).add("by %s", e.Caller).add("(%s)", e.Detail)
	case writv1.EventTicketExported:
		p.add("%s", e.Action).add("for %s", e.AgentID).add("by %s", e.Caller).add("until %s", e.ExpiresAt)
	case writv1.EventRequestRefused:
		p.add("%s", e.Operation).add("by %s", e.Caller).add("(%s)", e.Code)
		if e.Count > 1 {
			p.add("%d times", e.Count)
		}
	case writv1.EventSuspensionCreated, writv1.EventSuspensionLifted:
		stopped := &writv1.Suspension{Agent: e.AgentID, Tool: e.Tool, Action: e.Action, UserID: e.UserID}
		p.add("%s", stopped.Target()).add("by %s", e.Caller).add("for %s", e.ApproverID).add("(%s)", e.Detail)
	case writv1.EventAlert:
		p.add("%s:", e.Alert).add("%s", e.Detail)
	default:
		p.add("by %s", e.Caller).add("(%s)", e.Detail)
	}
	p.add("because: %s", e.Comment)
	return strings.Join(p, " ")
}

// DescribeOutcome says how a settled event's call ended.
func DescribeOutcome(e *writv1.Event) string {
	if e.GetRestored() {
		return string(e.Outcome) + ", and what it spent was given back"
	}
	return string(e.Outcome)
}

type phrase []string

// add leaves out a part whose text is empty.
func (p *phrase) add(format string, text any) *phrase {
	if fmt.Sprint(text) != "" {
		*p = append(*p, fmt.Sprintf(format, text))
	}
	return p
}

func list[T ~string](items []T, most int) string {
	var texts []string
	for _, item := range items[:min(most, len(items))] {
		texts = append(texts, string(item))
	}
	if len(items) > most {
		texts = append(texts, fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(texts, ", ")
}
