package issuer

import (
	"cmp"
	"context"

	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/internal/platform/signing"
	"github.com/writ/writ/pkg/backend"
	"github.com/writ/writ/proto/writv1"
)

func (k keyring) export(ctx context.Context, caller writv1.Caller, request *writv1.TicketExportRequest) (*writv1.TicketExportReply, error) {
	life := cmp.Or(request.TTL, backend.ExportLife)
	if life > backend.ExportLife {
		return nil, writv1.TooLarge.Errorf("an export's ttl may be at most %s", backend.ExportLife)
	}
	active, err := k.activePolicy(caller.Scope)
	if err != nil {
		return nil, err
	}
	var (
		claims backend.Export
		seed   []byte
	)
	err = k.ledger.grantThreads(ctx, caller.Scope, onTicket(request.CapID), func(u *unit) error {
		chain, err := u.chain(caller.Scope, request.CapID)
		if caller.Role == writv1.RoleAgent || request.CapToken != "" {
			chain, err = u.presented(caller.Scope, request.CapID, request.CapToken)
		}
		if err != nil {
			return err
		}
		t, agent := chain.Ticket(), cmp.Or(request.Agent, agentOf(caller), ticket.User(chain.Ticket()))
		if agent != cmp.Or(agentOf(caller), agent) {
			return refusal(chain, writv1.Forbidden.Errorf("an agent exports a ticket only for itself"))
		}
		patterns, err := ticket.Export(active.Bundle, chain, agent, request.Action, u.Now)
		if err != nil {
			return refusal(chain, err)
		}
		if err := k.refuseSuspended(u, chain, exportOf(active.Bundle, chain, agent, request.Action)); err != nil {
			return err
		}
		expires := min(u.Now.Add(life), t.ExpiresAt)
		expires -= expires % writv1.Time(writv1.Second)
		if expires <= u.Now {
			return writv1.Expired.Errorf("the export would last less than a second, and a token's times are whole seconds")
		}
		seeds, err := k.seeds(u, caller.Scope)
		if err != nil {
			return err
		}
		event := u.Happened(writv1.EventTicketExported, caller, chain.Thread)
		event.CapID, event.AgentID, event.Action, event.PolicyVersion, event.ExpiresAt = t.CapID, agent, request.Action, active.Number, expires
		seed, claims = seeds[0], backend.Export{
			Claims: backend.NewClaims(chain.Thread.Scope, string(event.EventID), event, u.Now, expires),
			Policy: active.Digest, Patterns: patterns, Purposes: t.Purposes,
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	signer, err := signing.NewSigner(seed, backend.TypeExport)
	if err != nil {
		return nil, err
	}
	token, err := signer.Sign(claims)
	return &writv1.TicketExportReply{ExportToken: token, ExpiresAt: writv1.At(claims.Expiry())}, err
}
