package audit

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

// What bounds the work for one approval's history.
const (
	historyPatience  = time.Second
	historyAllows    = 5000
	historyBytes     = 16 << 20
	historyBlocks    = 256
	historyElsewhere = 500
	historyRuns      = 100
	historyTargets   = 20
	historyCalls     = 20
	historyResources = 3
)

// history asks the issuer as the caller, who so learns only about an approval that they may read.
func (s *Service) history(ctx context.Context, caller writv1.Caller, r *writv1.ApprovalHistoryRequest) (*writv1.ApprovalHistory, error) {
	if err := s.refuseTaskCredential(ctx, caller); err != nil {
		return nil, err
	}
	approval, err := bus.Call(ctx, s.bus, caller, api.ApprovalGet, &writv1.ApprovalGetRequest{
		ApprovalID: r.ApprovalID, Approver: r.Approver, ApproverToken: r.ApproverToken,
	})
	if err != nil {
		return nil, err
	}
	brief, cancel := context.WithTimeout(ctx, historyPatience)
	defer cancel()
	behind := journal.Drained(brief, s.bus, caller.Scope) != nil
	for {
		h, err := readLog(ctx, s.db, caller.Scope, func(l *scopeLog) (*writv1.ApprovalHistory, error) { return l.history(approval) })
		switch {
		case err != nil:
			return nil, err
		case h != nil:
			h.Partial = h.Partial || behind
			return h, nil
		}
		select { // The question may still be in the issuer's outbox.
		case <-brief.Done():
			return &writv1.ApprovalHistory{Partial: true}, nil
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// refuseTaskCredential keeps an application that is limited to tasks from learning what a user did in other threads.
func (s *Service) refuseTaskCredential(ctx context.Context, caller writv1.Caller) error {
	if caller.Role != writv1.RoleApp || caller == bus.Console(caller.Scope, writv1.RoleApp) {
		return nil
	}
	list, err := bus.Call(ctx, s.bus, s.bus.As(caller.Scope), api.CredentialList, &writv1.Empty{})
	for _, c := range list.GetCredentials() {
		if c.Caller() == caller && !c.Revoked && c.Tasks != nil {
			return writv1.Forbidden.Errorf("the credential of %s is limited to tasks, so it may not call %s", caller.Name, api.ApprovalHistory.Name)
		}
	}
	return err
}

// history is nil while the log lacks the question.
func (l *scopeLog) history(approval *writv1.Approval) (*writv1.ApprovalHistory, error) {
	query := &writv1.AuditQueryRequest{ApprovalID: approval.ApprovalID, Decision: writv1.Confirm, Since: approval.RequestedAt.Add(-writv1.Minute)}
	if approval.Plan != nil {
		query.Decision, query.Kind = "", writv1.EventApprovalRequested
	}
	asked, err := l.first(query)
	if err != nil || asked == nil {
		return nil, err
	}
	h := &writv1.ApprovalHistory{}
	inThread := auditlog.NewFilter(&writv1.AuditQueryRequest{ThreadID: asked.ThreadID, Decision: writv1.Allow})
	allows, more, err := l.find(search{filter: inThread, backward: true, maxEvents: historyAllows, maxBytes: historyBytes, maxBlocks: pageBlocks})
	if err != nil {
		return nil, err
	}
	slices.Reverse(allows)
	h.Partial, h.SinceMarked = more, sinceMarked(allows)
	h.Targets, err = l.targets(asked.UserID, approval)
	if err != nil || approval.Plan != nil {
		return h, err
	}
	runs, err := l.runs(asked, allows)
	if err != nil {
		return nil, err
	}
	h.RanInThread = int64(len(runs))
	return h, l.runsElsewhere(asked, h)
}

// runs picks the allows of the same call that may have reached their tool. The log masks a call's arguments in the
// same way each time, so they are compared as it has them.
func (l *scopeLog) runs(asked *writv1.Event, allows []*writv1.Event) (runs []*writv1.Event, err error) {
	wanted := argumentsOf(asked)
	for _, allow := range allows {
		if allow.Tool != asked.Tool || len(runs) == historyRuns || !slices.Equal(allow.Resources, asked.Resources) || argumentsOf(allow) != wanted {
			continue
		}
		undone, err := l.first(&writv1.AuditQueryRequest{DecisionID: allow.DecisionID, Outcome: writv1.OutcomeNotReached, FromIndex: allow.Index})
		if err != nil {
			return nil, err
		}
		if undone == nil {
			runs = append(runs, allow)
		}
	}
	return runs, nil
}

// argumentsOf identifies the arguments that a call ran with, or would, in any order of keys.
func argumentsOf(e *writv1.Event) writv1.Digest {
	params := e.AllowedParams
	if len(params) == 0 {
		params = e.Params
	}
	object, err := jsonvalue.ParseObject(params)
	if err != nil {
		return jsonvalue.Digest(string(params))
	}
	return jsonvalue.Digest(object)
}

func (l *scopeLog) runsElsewhere(asked *writv1.Event, h *writv1.ApprovalHistory) error {
	query := &writv1.AuditQueryRequest{UserID: asked.UserID, Tool: asked.Tool, Decision: writv1.Allow}
	if len(asked.Resources) > 0 {
		query.Resource = asked.Resources[0]
	}
	allows, _, err := l.find(search{
		filter: auditlog.NewFilter(query), backward: true, maxEvents: historyElsewhere, maxBytes: historyBytes, maxBlocks: historyBlocks,
	})
	if err != nil {
		return err
	}
	runs, err := l.runs(asked, slices.DeleteFunc(allows, func(e *writv1.Event) bool { return e.ThreadID == asked.ThreadID }))
	if len(runs) > 0 {
		h.RanElsewhere, h.RanElsewhereAt = int64(len(runs)), runs[0].Time
	}
	return err
}

func (l *scopeLog) targets(user writv1.UserID, approval *writv1.Approval) (targets []*writv1.TargetHistory, err error) {
	var queries []*writv1.AuditQueryRequest
	for _, resource := range approval.Resources {
		queries = append(queries, &writv1.AuditQueryRequest{Action: approval.Action, Resource: resource})
	}
	if approval.Plan != nil {
		queries = planTargets(approval.Plan)
	}
	for _, query := range queries[:min(len(queries), historyTargets)] {
		target := &writv1.TargetHistory{Resource: query.Resource}
		query.UserID, query.Decision, query.Resource = user, writv1.Allow, mask.Resources([]writv1.Resource{query.Resource})[0]
		last, more, err := l.find(search{filter: auditlog.NewFilter(query), backward: true, maxEvents: 1, maxBlocks: historyBlocks})
		switch {
		case err != nil:
			return nil, err
		case len(last) > 0:
			target.LastAllowedAt = last[0].Time
		case more:
			continue
		}
		targets = append(targets, target)
	}
	return targets, nil
}

// planTargets leaves out patterns, which have no history.
func planTargets(plan *writv1.Plan) (queries []*writv1.AuditQueryRequest) {
	for _, grant := range plan.Grants {
		for _, pattern := range grant.Resources {
			if len(grant.Actions) == 1 && !strings.Contains(string(pattern), "*") {
				queries = append(queries, &writv1.AuditQueryRequest{Action: grant.Actions[0], Resource: writv1.Resource(pattern)})
			}
		}
	}
	return queries
}

// sinceMarked goes on past the call that set a mark, since the log does not say which later calls would have set it
// again. Where there are too many, it keeps those that marked and the latest others.
func sinceMarked(allows []*writv1.Event) (calls []*writv1.EarlierCall) {
	for _, e := range allows {
		call := &writv1.EarlierCall{Tool: e.Tool, Resources: e.Resources[:min(len(e.Resources), historyResources)], Marks: e.Marks}
		repeats := slices.ContainsFunc(calls, func(c *writv1.EarlierCall) bool {
			return c.Tool == call.Tool && slices.Equal(c.Resources, call.Resources)
		})
		if len(e.Marks) == 0 && (len(calls) == 0 || repeats) {
			continue
		}
		calls = append(calls, call)
		if len(calls) > historyCalls {
			oldest := max(0, slices.IndexFunc(calls, func(c *writv1.EarlierCall) bool { return len(c.Marks) == 0 }))
			calls = slices.Delete(calls, oldest, oldest+1)
		}
	}
	return calls
}
