package issuer

import (
	"context"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/proto/writv1"
)

// termsRequest is a request to issue, derive or hand off.
type termsRequest interface {
	GetAgent() writv1.AgentName
	GetHolder() writv1.AgentName
	GetGrants() []*writv1.Grant
	GetPurposes() []writv1.Purpose
	GetTTL() writv1.Duration
	GetBudgets() writv1.Budgets
}

func termsOf(r termsRequest, uses *int64) ticket.Terms {
	return ticket.Terms{Agent: r.GetAgent(), Holder: r.GetHolder(), Grants: r.GetGrants(), Purposes: r.GetPurposes(), TTL: r.GetTTL(), Uses: uses, Budgets: r.GetBudgets()}
}

// mint stores the ticket that build makes, with a new token.
func (s *Service) mint(ctx context.Context, caller writv1.Caller, n needs, build func(*unit, *policy.Bundle) (*writv1.TicketRecord, error)) (*writv1.IssuedTicket, error) {
	bundle, err := s.policy(caller.Scope)
	if err != nil {
		return nil, err
	}
	issued := &writv1.IssuedTicket{CapToken: writv1.NewCapToken()}
	return issued, s.ledger.grantThreads(ctx, caller.Scope, n, func(u *unit) error {
		record, err := build(u, bundle)
		if err != nil {
			return err
		}
		record.TokenHash = issued.CapToken.Hash()
		issued.CapID, issued.ExpiresAt, issued.Agent = record.Ticket.CapID, record.Ticket.ExpiresAt, ticket.User(record.Ticket)
		u.AddTicket(caller, record)
		return nil
	})
}

func (s *Service) issue(ctx context.Context, caller writv1.Caller, request *writv1.TicketIssueRequest) (*writv1.IssuedTicket, error) {
	return s.mint(ctx, caller, onThread(request.ThreadID), func(u *unit, bundle *policy.Bundle) (*writv1.TicketRecord, error) {
		thread, err := u.thread(caller.Scope, request.ThreadID)
		if err != nil {
			return nil, err
		}
		record, err := rootTicket(bundle, thread, request, request.Uses, u.Now)
		if err != nil {
			return nil, refusal(ticket.Chain{Thread: thread}, err)
		}
		return record, nil
	})
}

func (s *Service) derive(ctx context.Context, caller writv1.Caller, request *writv1.TicketDeriveRequest) (*writv1.IssuedTicket, error) {
	return s.mint(ctx, caller, onTicket(request.CapID), func(u *unit, bundle *policy.Bundle) (*writv1.TicketRecord, error) {
		parent, err := u.presented(caller.Scope, request.CapID, request.CapToken)
		if err != nil {
			return nil, err
		}
		record, err := ticket.Derive(bundle, parent, agentOf(caller), termsOf(request, request.Uses), u.Now)
		if err != nil {
			return nil, refusal(parent, err)
		}
		return record, s.refuseSuspended(u, parent, holderOf(parent, agentOf(caller)))
	})
}

// agentOf is empty for a caller that is no agent.
func agentOf(caller writv1.Caller) writv1.AgentName {
	if caller.Role != writv1.RoleAgent {
		return ""
	}
	return writv1.AgentName(caller.Name)
}

// handoff takes an expired ticket, since the thread carries the authority, but never a revoked one: a hand-off
// happens once, and does not undo a revocation.
func (s *Service) handoff(ctx context.Context, caller writv1.Caller, request *writv1.TicketHandoffRequest) (*writv1.IssuedTicket, error) {
	return s.mint(ctx, caller, onTicket(request.CapID).withOpenApprovals(), func(u *unit, bundle *policy.Bundle) (*writv1.TicketRecord, error) {
		old, err := u.chain(caller.Scope, request.CapID)
		if err != nil {
			return nil, err
		}
		if old.Revoked() {
			return nil, refusal(old, old.Usable(u.Now))
		}
		record, err := rootTicket(bundle, old.Thread, request, request.Uses, u.Now)
		if err != nil {
			return nil, refusal(old, err)
		}
		record.Ticket.Origin, record.Ticket.Parent = writv1.OriginHandoff, request.CapID
		u.Revoke(caller, old, "handed off to "+string(record.Ticket.CapID))
		return record, nil
	})
}

func (s *Service) revoke(ctx context.Context, caller writv1.Caller, request *writv1.TicketRevokeRequest) (*writv1.Empty, error) {
	return s.revokeAs(ctx, caller, "", request)
}

// revokeAs names a person who acts in the console.
func (s *Service) revokeAs(ctx context.Context, caller writv1.Caller, person writv1.UserID, request *writv1.TicketRevokeRequest) (*writv1.Empty, error) {
	why, err := newStated(person, request.Reason)
	if err != nil {
		return nil, err
	}
	return &writv1.Empty{}, s.ledger.writeThreads(ctx, onTicket(request.CapID).withOpenApprovals(), func(u *unit) error {
		agent := agentOf(caller)
		chain, err := u.chain(caller.Scope, request.CapID)
		if err == nil && agent != "" {
			_, err = u.presented(caller.Scope, request.CapID, request.CapToken)
		}
		if err != nil {
			return err
		}
		if t := chain.Ticket(); agent != "" && ticket.User(t) != agent && t.DerivedBy != agent {
			return refusal(chain, writv1.Forbidden.Errorf("an agent may revoke only a ticket that names it or that it derived"))
		}
		why.addTo(u.Revoke(caller, chain, ""))
		return nil
	})
}
