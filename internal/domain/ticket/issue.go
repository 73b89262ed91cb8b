package ticket

import (
	"cmp"
	"maps"
	"slices"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

// Defaults and limits.
const (
	DefaultTTL       = 5 * writv1.Minute
	MaxTTL           = policy.MaxTicketTTL
	DefaultThreadTTL = writv1.Hour
	MaxThreadTTL     = 7 * writv1.Day
	MaxResources     = 1024
	// MaxGrantBytes limits a ticket's patterns together. A small request can copy them all, by deriving.
	MaxGrantBytes = 256 << 10
	MaxDepth      = 16
	MaxInThread   = 10_000
	// MaxThreadBytes limits what a thread's tickets and approvals take in the ledger.
	MaxThreadBytes = 64 << 20
)

// Terms are what a request asks of a new ticket. They must have passed api.Validate.
type Terms struct {
	// Task is set if they come from one.
	Task          writv1.TaskName
	Agent, Holder writv1.AgentName
	Grants        []*writv1.Grant
	Purposes      []writv1.Purpose
	TTL           writv1.Duration
	Uses          *int64
	Budgets       writv1.Budgets
}

// Empty reports whether the request left every term out.
func (t Terms) Empty() bool {
	return t.Agent == "" && t.Holder == "" && t.Grants == nil && t.Purposes == nil && t.TTL == 0 && t.Uses == nil && t.Budgets == nil
}

// Open refuses a thread that has ended or expired.
func Open(thread *writv1.Thread, now writv1.Time) error {
	switch {
	case thread.Ended:
		return writv1.Revoked.Errorf("the thread %s has ended", thread.ThreadID)
	case now >= thread.ExpiresAt:
		return writv1.Expired.Errorf("the thread %s expired at %s", thread.ThreadID, thread.ExpiresAt)
	}
	return nil
}

// Issue makes a root ticket of origin login. It has no token yet.
func Issue(b *policy.Bundle, thread *writv1.Thread, terms Terms, now writv1.Time) (*writv1.TicketRecord, error) {
	terms, err := terms.declared(b)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(terms.complete(), Open(thread, now), terms.holderFits(), lifeFits(terms.TTL)); err != nil {
		return nil, err
	}
	for _, grant := range terms.Grants {
		for _, action := range grant.Actions {
			if b.Action(action).HighRisk && (len(grant.Ask) == 0 || len(grant.Resources) > 0) {
				return nil, writv1.NeedsApproval.Errorf("%s is high-risk, so only a person's approval grants it: give its grant ask and no resources, or grant the action that it requires", action)
			}
		}
	}
	if terms.Grants, err = withinCeiling(b, terms.Grants, terms.Agent); err != nil {
		return nil, err
	}
	return terms.mint(Chain{Thread: thread}, writv1.OriginLogin, now, now.Add(cmp.Or(terms.TTL, DefaultTTL)))
}

// complete refuses terms that lack what a root ticket cannot inherit.
func (t Terms) complete() error {
	switch {
	case t.Agent == "":
		return writv1.InvalidRequest.Errorf("agent is required, unless the request names a task")
	case len(t.Grants) == 0 && t.Task == "":
		return writv1.InvalidRequest.Errorf("grants is required, unless the request names a task")
	}
	return nil
}

func lifeFits(ttl writv1.Duration) error {
	if ttl > MaxTTL {
		return writv1.TooLarge.Errorf("a ticket's ttl may be at most %s", MaxTTL)
	}
	return nil
}

func (t Terms) holderFits() error {
	if t.Holder != "" && t.Agent != writv1.AnyAgent {
		return writv1.InvalidRequest.Errorf(`only a ticket for the agent "*" can have a holder`)
	}
	return nil
}

// declared checks every name against the policy, and gives the terms with normalised patterns.
func (t Terms) declared(b *policy.Bundle) (Terms, error) {
	if t.Agent != "" && t.Agent != writv1.AnyAgent && b.Agent(t.Agent) == nil {
		return t, undeclared("agent", t.Agent)
	}
	if t.Holder != "" && b.Agent(t.Holder) == nil {
		return t, undeclared("agent", t.Holder)
	}
	for _, purpose := range t.Purposes {
		if !b.HasPurpose(purpose) {
			return t, undeclared("purpose", purpose)
		}
	}
	t.Purposes = distinct(t.Purposes)
	if err := DeclaredBudgets(b, t.Budgets); err != nil {
		return t, err
	}
	if err := Fits(t.Grants); err != nil {
		return t, err
	}
	t.Grants = slices.Clone(t.Grants)
	for i, grant := range t.Grants {
		for _, action := range grant.Actions {
			if b.Action(action) == nil {
				return t, undeclared("action", action)
			}
		}
		resources, err := normalised(b, grant.Resources)
		ask, askErr := normalised(b, grant.Ask)
		if err = cmp.Or(err, askErr); err != nil {
			return t, err
		}
		t.Grants[i] = &writv1.Grant{Actions: distinct(grant.Actions), Resources: resources, Ask: ask}
	}
	return t, nil
}

// Fits refuses grants that are more than a ticket may hold.
func Fits(grants []*writv1.Grant) error {
	patterns, actions, size := 0, 0, 0
	for _, grant := range grants {
		patterns, actions = patterns+len(grant.Resources)+len(grant.Ask), actions+len(grant.Actions)
		size += patternBytes(grant.Resources) + patternBytes(grant.Ask)
	}
	if max(patterns, actions) > MaxResources {
		return writv1.TooLarge.Errorf("the ticket would have %d resources and %d actions, and the limit on each is %d", patterns, actions, MaxResources)
	}
	if size > MaxGrantBytes {
		return writv1.TooLarge.Errorf("the ticket would have %d bytes of resources, and the limit is %d KiB", size, MaxGrantBytes>>10)
	}
	return nil
}

func patternBytes(patterns []writv1.Pattern) (size int) {
	for _, pattern := range patterns {
		size += len(pattern)
	}
	return size
}

// DeclaredBudgets refuses a budget that no tool spends, since a misspelt one would limit nothing.
func DeclaredBudgets(b *policy.Bundle, budgets writv1.Budgets) error {
	for name := range budgets {
		if !b.HasBudget(name) {
			return writv1.InvalidRequest.Errorf("no tool of the policy spends the budget %q", name)
		}
	}
	return nil
}

func undeclared[T ~string](kind string, name T) error {
	return writv1.InvalidRequest.Errorf("the policy does not declare the %s %.100q", kind, name)
}

func normalised(b *policy.Bundle, patterns []writv1.Pattern) (out []writv1.Pattern, err error) {
	for _, pattern := range patterns {
		if pattern, err = b.Types().Pattern(pattern); err != nil {
			return nil, err
		}
		out = append(out, pattern)
	}
	return out, nil
}

func distinct[T comparable](items []T) (out []T) {
	for _, item := range items {
		if !slices.Contains(out, item) {
			out = append(out, item)
		}
	}
	return out
}

// keeping gives the grants with only the actions that pass, and without those that are left with none.
func keeping(grants []*writv1.Grant, keep func(writv1.Action) bool) (kept []*writv1.Grant) {
	for _, grant := range grants {
		if actions := slices.DeleteFunc(slices.Clone(grant.Actions), func(a writv1.Action) bool { return !keep(a) }); len(actions) > 0 {
			kept = append(kept, &writv1.Grant{Actions: actions, Resources: grant.Resources, Ask: grant.Ask})
		}
	}
	return kept
}

func withinCeiling(b *policy.Bundle, grants []*writv1.Grant, agent writv1.AgentName) ([]*writv1.Grant, error) {
	if agent == writv1.AnyAgent || len(grants) == 0 {
		return grants, nil
	}
	grants = keeping(grants, b.Agent(agent).MayCall)
	if grants == nil {
		return nil, writv1.AboveCeiling.Errorf("none of the actions is in the may_call of %s", agent)
	}
	return grants, nil
}

// Room refuses to store so many more bytes for a thread that would then have too many.
func Room(thread *writv1.Thread, more int64) error {
	if thread.StoredBytes+more > MaxThreadBytes {
		return writv1.TooLarge.Errorf("the thread's tickets and approvals would take more than %d MiB, which is the limit", MaxThreadBytes>>20)
	}
	return nil
}

// mint makes the ticket below the chain, which has no records for a root.
func (t Terms) mint(above Chain, origin writv1.Origin, now, expires writv1.Time) (*writv1.TicketRecord, error) {
	if above.Thread.TicketCount >= MaxInThread {
		return nil, writv1.TooLarge.Errorf("the thread has had %d tickets, which is the limit", MaxInThread)
	}
	// The question that a person answers has already been given room.
	if err := Room(above.Thread, 0); err != nil && origin != writv1.OriginApproval {
		return nil, err
	}
	ticket := &writv1.Ticket{
		CapID: writv1.NewCapID(), ThreadID: above.Thread.ThreadID, Agent: t.Agent, Holder: t.Holder,
		Grants: t.Grants, Purposes: t.Purposes, Origin: origin, Task: t.Task,
		IssuedAt: now, ExpiresAt: min(expires, above.Thread.ExpiresAt),
		Uses: t.Uses, Budgets: t.Budgets, BudgetsLeft: maps.Clone(t.Budgets),
	}
	if t.Uses != nil {
		ticket.UsesLeft = new(*t.Uses)
	}
	record := &writv1.TicketRecord{Ticket: ticket, Counted: t.Uses != nil, Budgeted: len(t.Budgets)+len(above.Thread.BudgetsLeft) > 0}
	if len(above.Records) > 0 {
		parent := above.Leaf()
		ticket.Parent, ticket.RootPurposes = parent.Ticket.CapID, above.Records[0].Ticket.Purposes
		ticket.Task = parent.Ticket.Task
		ticket.Ancestors = append(slices.Clone(parent.Ticket.Ancestors), parent.Ticket.CapID)
		record.Counted, record.Budgeted = record.Counted || parent.Counted, record.Budgeted || parent.Budgeted
	}
	return record, nil
}
