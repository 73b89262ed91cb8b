package policy

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/policytest"
	"github.com/writ/writ/internal/domain/track"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

func (s *Service) explain(ctx context.Context, caller writv1.Caller, request *writv1.PolicyExplainRequest) (*writv1.Explanation, error) {
	if request.DecisionID != "" {
		return s.explainPast(ctx, caller, request)
	}
	bundle, version, err := s.compiled(ctx, caller.Scope, request.Version)
	if err != nil {
		return nil, err
	}
	if request.Record == nil && bundle.ReadsRecord() {
		if request.Record, err = s.record(ctx, caller, bundle, request); err != nil {
			return nil, err
		}
	}
	inForce, unknown := bus.Ask(ctx, s.bus, bus.Suspensions, &writv1.ScopeRequest{Scope: caller.Scope})
	e, err := policytest.Explain(bundle, request, writv1.Now(), policytest.Live{
		Scope: caller.Scope, Suspensions: inForce.GetSuspensions(),
		Counts: func(ids []writv1.CountID) ([]*writv1.LimitCount, error) {
			reply, err := bus.Ask(ctx, s.bus, bus.LimitCounts, &writv1.LimitCountsRequest{CountIDs: ids})
			return reply.GetCounts(), err
		},
	})
	if err != nil {
		return nil, err
	}
	e.Version = version
	if unknown != nil {
		e.Notes = append(e.Notes, "The issuer could not be asked, so suspensions are left out.")
	}
	return e, nil
}

// record gives the real track record of a hypothetical call's agent with its action.
func (s *Service) record(ctx context.Context, caller writv1.Caller, bundle *policy.Bundle, request *writv1.PolicyExplainRequest) (*writv1.TrackRecord, error) {
	reply, err := bus.Call(ctx, s.bus, caller, api.AuditRecords, &writv1.Empty{})
	var action writv1.Action
	if tool := bundle.Tool(request.Tool); tool != nil {
		params, _ := jsonvalue.ParseObject(request.Params) // Explain reports what does not parse.
		if reach, invalid := tool.Reach(params); invalid == nil {
			action = reach.Own[0]
		}
	}
	return track.Lookup(reply.GetRecords())(request.Agent, action), err
}

func (s *Service) compiled(ctx context.Context, scope writv1.Scope, version writv1.PolicyVersion) (*policy.Bundle, writv1.PolicyVersion, error) {
	stored, err := s.bundle(ctx, &writv1.BundleRequest{Scope: scope, Version: version})
	if err != nil {
		return nil, 0, err
	}
	bundle, err := s.compiler.Compile(stored.Files)
	return bundle, stored.Version, err
}

func (s *Service) explainPast(ctx context.Context, caller writv1.Caller, request *writv1.PolicyExplainRequest) (*writv1.Explanation, error) {
	if !proto.Equal(request, &writv1.PolicyExplainRequest{DecisionID: request.DecisionID, Version: request.Version}) {
		return nil, writv1.InvalidRequest.Errorf("with decision_id, only version may be given: the rest comes from the log")
	}
	history, err := s.history(ctx, caller, request.DecisionID)
	if err != nil {
		return nil, err
	}
	version := cmp.Or(request.Version, history.Decision.PolicyVersion)
	bundle, err := policy.Load(nil)
	if version != 0 { // Otherwise the scope had no policy yet.
		bundle, _, err = s.compiled(ctx, caller.Scope, version)
	}
	if err != nil {
		return nil, err
	}
	e := history.Explain(bundle)
	e.Version = version
	return e, nil
}

// history reads what a decision depended on. It asks as the caller, who so learns nothing that they could not query.
func (s *Service) history(ctx context.Context, caller writv1.Caller, id writv1.DecisionID) (*policytest.History, error) {
	query := auditlog.Query(func(ctx context.Context, r *writv1.AuditQueryRequest) (*writv1.AuditQueryReply, error) {
		return bus.Call(ctx, s.bus, caller, api.AuditQuery, r)
	})
	found, err := query(ctx, &writv1.AuditQueryRequest{DecisionID: id, Kind: writv1.EventDecision, Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(found.Events) == 0 {
		return nil, writv1.NotFound.Errorf("the audit log has no decision %.100q; one that was just made takes a moment to arrive", id)
	}
	decision := found.Events[0]
	history := &policytest.History{Decision: decision}
	if decision.Reason == writv1.ReasonUnknownTicket {
		return history, nil
	}
	for event, err := range query.Events(ctx, &writv1.AuditQueryRequest{ThreadID: decision.ThreadID, Until: decision.Time + 1}) {
		if err != nil {
			return nil, err
		}
		history.Apply(event)
	}
	ticket, err := bus.Call(ctx, s.bus, caller, api.TicketGet, &writv1.TicketRequest{CapID: cmp.Or(decision.PresentedCapID, decision.CapID)})
	if err == nil {
		history.Ticket = ticket
	} else if !errors.Is(err, writv1.NotFound) {
		return nil, err
	}
	return history, nil
}
