package audit

import (
	"context"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/proto/writv1"
)

// purposes lets an auditor, who may not read policy, learn the legal basis of the purpose that an event names.
func (s *Service) purposes(ctx context.Context, caller writv1.Caller, r *writv1.AuditPurposesRequest) (*writv1.AuditPurposesReply, error) {
	stored, err := bus.Ask(ctx, s.bus, bus.Bundle, &writv1.BundleRequest{Scope: caller.Scope, Version: r.PolicyVersion})
	if err != nil || stored.Version == 0 {
		return &writv1.AuditPurposesReply{}, err
	}
	bundle, err := policy.LoadStored(stored.Files)
	if err != nil {
		return nil, err
	}
	return &writv1.AuditPurposesReply{Purposes: bundle.Purposes()}, nil
}
