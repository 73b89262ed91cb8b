package issuer

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/writ/writ/internal/domain/mask"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/suspension"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/invalidation"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func (s *Service) routeSuspensions() {
	bus.Handle(s.server, api.SuspensionCreate, func(ctx context.Context, caller writv1.Caller, r *writv1.SuspensionCreateRequest) (*writv1.SuspensionCreateReply, error) {
		return s.suspend(ctx, caller, "", r)
	})
	bus.Answer(s.server, bus.SuspendAs, func(ctx context.Context, r *writv1.SuspendAsRequest) (*writv1.SuspensionCreateReply, error) {
		if err := api.Validate(cmp.Or(r.Suspension, &writv1.SuspensionCreateRequest{})); err != nil {
			return nil, err
		}
		return s.suspend(ctx, bus.Console(r.Session.Scope, writv1.RoleAuditor), r.Session.UserID, r.Suspension)
	})
	bus.Handle(s.server, api.SuspensionLift, s.lift)
	bus.Handle(s.server, api.SuspensionList, func(ctx context.Context, caller writv1.Caller, _ *writv1.Empty) (*writv1.SuspensionListReply, error) {
		return s.listSuspensions(ctx, &writv1.ScopeRequest{Scope: caller.Scope})
	})
	bus.Answer(s.server, bus.Suspensions, s.listSuspensions)
}

// suspend takes the person who asked in the console, if one did.
func (s *Service) suspend(ctx context.Context, caller writv1.Caller, person writv1.UserID, r *writv1.SuspensionCreateRequest) (*writv1.SuspensionCreateReply, error) {
	made := &writv1.Suspension{
		SuspensionID: writv1.NewSuspensionID(), Agent: r.Agent, Tool: r.Tool, Action: r.Action, UserID: r.UserID,
		Reason: mask.Text(r.Reason), Caller: caller.LogName(), PersonID: person,
	}
	if err := suspension.Validate(made); err != nil {
		return nil, err
	}
	if len(r.Reason) > api.MaxSuspensionReasonBytes {
		return nil, writv1.TooLarge.Errorf("reason has %d bytes and the limit is %d", len(r.Reason), api.MaxSuspensionReasonBytes)
	}
	err := s.ledger.write(ctx, func(u *unit) error {
		var inForce int
		if _, err := u.tx.Get(`SELECT COUNT(*) FROM issuer_suspensions WHERE scope = $1 AND expires_at > $2`,
			[]any{string(caller.Scope), int64(u.Now)}, &inForce); err != nil {
			return err
		}
		if inForce >= api.MaxSuspensions {
			return writv1.TooLarge.Errorf("%s has %d suspensions in force, which is the limit", caller.Scope, inForce)
		}
		made.CreatedAt = u.Now
		if r.TTL != 0 {
			made.ExpiresAt = u.Now.Add(r.TTL)
		}
		u.suspensionsChanged(caller.Scope)
		event := u.suspensionEvent(writv1.EventSuspensionCreated, caller, made)
		event.Detail, event.ApproverID, event.ExpiresAt = made.Reason, person, made.ExpiresAt
		return u.store(made, `INSERT INTO issuer_suspensions (record, id, scope, expires_at) VALUES ($1, $2, $3, $4)`,
			string(made.SuspensionID), string(caller.Scope), int64(cmp.Or(made.ExpiresAt, math.MaxInt64)))
	})
	if err != nil {
		return nil, err
	}
	reply := &writv1.SuspensionCreateReply{SuspensionID: made.SuspensionID, ExpiresAt: made.ExpiresAt}
	if active, known := s.policyIfAtHand(ctx, caller.Scope); known && !declares(active, made) {
		reply.Warning = "the active policy does not have " + made.Target() + ": check the spelling"
	}
	return reply, nil
}

// policyIfAtHand gives up on a policy service that is slow, for which an emergency stop must not wait.
func (s *Service) policyIfAtHand(ctx context.Context, scope writv1.Scope) (*policy.Bundle, bool) {
	ctx, cancel := context.WithTimeout(ctx, bus.Timeout/5)
	defer cancel()
	loaded := make(chan *policy.Bundle, 1)
	go func() {
		active, _ := s.policies.Get(scope) // A failure leaves no bundle.
		loaded <- active.Bundle
	}()
	select {
	case bundle := <-loaded:
		return bundle, bundle != nil
	case <-ctx.Done():
		return nil, false
	}
}

func declares(bundle *policy.Bundle, s *writv1.Suspension) bool {
	return s.UserID != "" || slices.Contains(bundle.Agents(), s.Agent) || bundle.Tool(s.Tool) != nil || bundle.Action(s.Action) != nil
}

// lift can be repeated, so that a caller who got no answer can make sure.
func (s *Service) lift(ctx context.Context, caller writv1.Caller, request *writv1.SuspensionLiftRequest) (*writv1.Empty, error) {
	id := string(request.SuspensionID)
	return &writv1.Empty{}, s.ledger.write(ctx, func(u *unit) error {
		lifted := &writv1.Suspension{}
		found, err := u.load(lifted, `SELECT record FROM issuer_suspensions WHERE id = $1 AND scope = $2`, id, string(caller.Scope))
		if err != nil {
			return err
		}
		if !found {
			return writv1.NotFound.Errorf("there is no such suspension in this scope")
		}
		u.suspensionsChanged(caller.Scope)
		changed, err := u.tx.Change(`UPDATE issuer_suspensions SET expires_at = 0 WHERE id = $1 AND expires_at > $2`, id, int64(u.Now))
		if changed > 0 {
			u.suspensionEvent(writv1.EventSuspensionLifted, caller, lifted)
		}
		return err
	})
}

func (u *unit) suspensionsChanged(scope writv1.Scope) {
	change := u.invalidation()
	change.Suspensions = append(change.Suspensions, scope)
}

func (u *unit) suspensionEvent(kind writv1.EventKind, caller writv1.Caller, s *writv1.Suspension) *writv1.Event {
	event := u.Happened(kind, caller, nil)
	event.SuspensionID, event.UserID = s.SuspensionID, s.UserID
	event.AgentID, event.Tool, event.Action = s.Agent, s.Tool, s.Action
	return event
}

func (u *unit) suspensions(scope writv1.Scope) ([]*writv1.Suspension, error) {
	records, err := sqldb.Column[[]byte](u.tx, `SELECT record FROM issuer_suspensions WHERE scope = $1 AND expires_at > $2 ORDER BY id`,
		string(scope), int64(u.Now))
	all := make([]*writv1.Suspension, len(records))
	for i, record := range records {
		all[i] = &writv1.Suspension{}
		err = cmp.Or(err, writv1.DecodeBinary(record, all[i]))
	}
	return all, err
}

func (s *Service) listSuspensions(ctx context.Context, request *writv1.ScopeRequest) (*writv1.SuspensionListReply, error) {
	reply := &writv1.SuspensionListReply{}
	return reply, s.ledger.read(ctx, func(u *unit) (err error) {
		reply.Suspensions, err = u.suspensions(request.Scope)
		return err
	})
}

func (s *Service) newSuspensionCache() *invalidation.ScopeCache[suspension.Set] {
	return &invalidation.ScopeCache[suspension.Set]{
		Named: (*writv1.Invalidation).GetSuspensions,
		Load: func(scope writv1.Scope) (suspension.Set, error) {
			ctx, cancel := context.WithTimeout(context.Background(), bus.Timeout)
			defer cancel()
			list, err := s.listSuspensions(ctx, &writv1.ScopeRequest{Scope: scope})
			return suspension.NewSet(list.Suspensions...), err
		},
	}
}

// refuseSuspended fails if a suspension stops the subject. The request must have fenced. A transaction cannot wait for
// the cache, which another transaction fills, so until that is done it reads the table.
func (s *Service) refuseSuspended(u *unit, chain ticket.Chain, subject suspension.Subject) error {
	scope := chain.Thread.Scope
	set, cached := s.suspended.Peek(scope)
	if !cached {
		go func() { _, _ = s.suspended.Get(scope) }()
		all, err := u.suspensions(scope)
		if err != nil {
			return err
		}
		set = suspension.NewSet(all...)
	}
	if found := set.Stops(subject, u.Now); found != nil {
		return refusal(chain, writv1.Forbidden.Errorf("%s is suspended, by %s", found.Target(), found.SuspensionID))
	}
	return nil
}

// holderOf is everyone whose suspension stops all that an agent does with a ticket.
func holderOf(chain ticket.Chain, agent writv1.AgentName) suspension.Subject {
	return suspension.Subject{Agents: append(suspension.Derivers(chain.Records), agent), Thread: chain.Thread}
}

// exportOf is whatever could stop a call under an exported ticket, which no verifier will see.
func exportOf(bundle *policy.Bundle, chain ticket.Chain, agent writv1.AgentName, action writv1.Action) suspension.Subject {
	subject := holderOf(chain, agent)
	subject.Actions = []writv1.Action{action}
	for _, tool := range bundle.Tools() {
		if slices.Contains(tool.Actions, action) {
			subject.Tools, subject.Actions = append(subject.Tools, tool.Name), append(subject.Actions, tool.Actions...)
		}
	}
	return subject
}

// markSuspended fills in that field of tickets that are being shown.
func (u *unit) markSuspended(scope writv1.Scope, tickets ...*writv1.Ticket) error {
	all, err := u.suspensions(scope)
	if err != nil || len(all) == 0 {
		return err
	}
	set := suspension.NewSet(all...)
	for _, t := range tickets {
		chain, err := u.chain(scope, t.CapID)
		if err != nil {
			return err
		}
		t.Suspended = set.Stops(holderOf(chain, ticket.User(t)), u.Now) != nil
	}
	return nil
}
