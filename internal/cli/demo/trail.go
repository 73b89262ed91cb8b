package demo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// showTrail waits for the log, which follows the decisions by a moment, and shows the thread's events.
// Alerts are left out: they come later still, and would differ from run to run.
func (s *story) showTrail(ctx context.Context, thread writv1.ThreadID) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for ; ; time.Sleep(10 * time.Millisecond) {
		reply, err := client.Do(ctx, s.auditor, api.AuditQuery, &writv1.AuditQueryRequest{ThreadID: thread})
		if err != nil {
			return fmt.Errorf("waiting for the audit log: %w", err)
		}
		count := map[writv1.EventKind]int{}
		for _, event := range reply.Events {
			count[event.Kind]++
		}
		if count[writv1.EventDecision] < s.decisions || count[writv1.EventThreadEnded] == 0 {
			continue
		}
		// The log is in the order of arrival, and events come to it from several services.
		slices.SortStableFunc(reply.Events, func(a, b *writv1.Event) int { return cmp.Compare(a.Time, b.Time) })
		for _, event := range reply.Events {
			if event.Kind != writv1.EventAlert {
				s.event(event)
			}
		}
		return nil
	}
}

func summary(e *writv1.Event) string {
	switch e.Kind {
	case writv1.EventThreadOpened:
		return fmt.Sprintf("for %s: %q", e.UserID, e.Request)
	case writv1.EventTicketIssued:
		return fmt.Sprintf("%s ticket for %s", e.Origin, e.AgentID)
	case writv1.EventDecision:
		return fmt.Sprintf("%s %s: %s", e.AgentID, e.Tool, e.Reason)
	case writv1.EventRequestRefused:
		return fmt.Sprintf("%s %s: %s", e.AgentID, e.Operation, e.Code)
	case writv1.EventApprovalRequested:
		return fmt.Sprintf("%s %s", e.AgentID, e.Tool)
	case writv1.EventApprovalApproved, writv1.EventApprovalRejected:
		return "clicked by " + string(e.ApproverID)
	case writv1.EventSettled:
		if e.GetRestored() {
			return string(e.Outcome) + ", use given back"
		}
		return string(e.Outcome)
	default:
		_, name, _ := strings.Cut(string(e.Caller), "/")
		return "by " + name
	}
}
