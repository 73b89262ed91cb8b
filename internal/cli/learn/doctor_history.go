package learn

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// olderTickets examines those that were issued before the period and are still live.
func (d *doctor) olderTickets(ctx context.Context) error {
	for request := (&writv1.TicketListRequest{Limit: auditlog.MaxPage}); ; {
		page, err := client.Do(ctx, d.Client, api.TicketList, request)
		if err != nil {
			return err
		}
		live := slices.DeleteFunc(slices.Clone(page.Tickets), func(t *writv1.Ticket) bool { return t.IssuedAt >= d.Since || t.State != writv1.TicketLive })
		ids, parents := set[writv1.CapID]{}, map[writv1.CapID]*writv1.Ticket{}
		for _, t := range live {
			if t.Origin == writv1.OriginDerived {
				ids[t.Parent] = true
			}
		}
		looked, err := d.lookUp(ctx, ids.sorted())
		if err != nil {
			return err
		}
		for _, t := range looked {
			parents[t.CapID] = t
		}
		for _, t := range live {
			if err := d.ticket(ctx, t, parents[t.Parent]); err != nil {
				return err
			}
		}
		request.Cursor = page.Cursor
		if page.Cursor == "" || page.Tickets[len(page.Tickets)-1].IssuedAt >= d.Since {
			return nil
		}
	}
}

func (d *doctor) history(ctx context.Context) error {
	s := scan{
		lead: ticket.MaxTTL, ancestors: true,
		wants: func(kind writv1.EventKind, _ []byte, early bool) bool {
			return kind == writv1.EventApprovalApproved || kind == writv1.EventPolicyActivated ||
				!early && (kind == writv1.EventTicketIssued || kind == writv1.EventDecision)
		},
		ticketOf: func(e *writv1.Event) writv1.CapID {
			if e.Kind == writv1.EventApprovalApproved || e.Reason == writv1.ReasonUnknownTicket {
				return ""
			}
			return presented(e)
		},
	}
	return d.each(ctx, s, func(c *chunk) (err error) {
		for _, e := range c.events {
			d.version = cmp.Or(e.PolicyVersion, d.version)
			switch t := c.tickets[presented(e)]; {
			case e.Kind == writv1.EventApprovalApproved:
				d.clicks.Put(e.CapID, &writv1.Event{ApprovalID: e.ApprovalID, ApproverID: e.ApproverID, Caller: e.Caller})
			case e.Kind == writv1.EventTicketIssued && t != nil:
				d.freeForm(e)
				err = d.ticket(ctx, t, c.tickets[t.Parent])
			case e.Kind == writv1.EventDecision:
				d.sharing(e, t)
				err = d.click(ctx, e)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *doctor) ticket(ctx context.Context, t, parent *writv1.Ticket) error {
	holder, types := ticket.User(t), d.active.Types()
	d.checks[CheckLongLived].Examined++
	d.checks[CheckWildcard].Examined++
	if life := writv1.Duration(t.ExpiresAt - t.IssuedAt); life > d.MaxLife {
		found(d, CheckLongLived, holder, "%s (%s) has a life of %s, and the limit is %s", t.CapID, t.State, life/writv1.Second*writv1.Second, d.MaxLife)
	}
	if holder == writv1.AnyAgent {
		found(d, CheckWildcard, holder, "%s (%s) serves any agent that has its token", t.CapID, t.State)
	}
	for _, grant := range t.Grants {
		if i := slices.IndexFunc(grant.Resources, func(p writv1.Pattern) bool { return coversItsType(types, p) }); i >= 0 {
			found(d, CheckWildcard, holder, "%s (%s) has %s on %s", t.CapID, t.State, grant.Actions[0], grant.Resources[i])
			break
		}
	}
	if t.Origin != writv1.OriginDerived {
		return nil
	}
	d.checks[CheckNarrowing].Examined++
	if parent == nil {
		found(d, CheckNarrowing, holder, "%s has the parent %s, which the issuer does not have", t.CapID, t.Parent)
		return nil
	}
	ways := ticket.Exceeds(types, t, parent)
	if ways != nil { // Its resource types may have been declared otherwise at the time.
		then, err := d.bundle(ctx, d.version)
		if err != nil {
			return err
		}
		ways = ticket.Exceeds(cmp.Or(then, d.active).Types(), t, parent)
	}
	if ways != nil {
		found(d, CheckNarrowing, holder, "%s goes beyond its parent %s: %s", t.CapID, t.Parent, strings.Join(ways[:min(len(ways), examples)], "; "))
	}
	return nil
}

// freeForm looks at the issue of a ticket, for one that an application made without a task.
func (d *doctor) freeForm(e *writv1.Event) {
	if e.Origin != writv1.OriginLogin && e.Origin != writv1.OriginHandoff {
		return
	}
	d.checks[CheckFreeForm].Examined++
	if e.Task == "" {
		found(d, CheckFreeForm, e.Caller, "it issued %s for %s without a task", e.CapID, e.AgentID)
	}
}

func coversItsType(types resource.Types, p writv1.Pattern) bool {
	name, text, _ := strings.Cut(string(p), ":")
	base := types[name].Base
	return text == "*" || types[name].Kind == resource.Path && (text == "/**" || base != "" && types.Covers(p, writv1.Pattern(name+":"+strings.TrimSuffix(base, "/")+"/**")))
}

// sharing looks for an agent that had another's token.
func (d *doctor) sharing(e *writv1.Event, t *writv1.Ticket) {
	d.checks[CheckSharing].Examined++
	switch {
	case t == nil || e.Reason == writv1.ReasonUnknownTicket:
	case !ticket.Serves(t, e.AgentID):
		found(d, CheckSharing, e.AgentID, "it presented %s, which is for %s, with the right token (%s: %s)", t.CapID, ticket.User(t), e.DecisionID, e.Reason)
	case ticket.User(t) == writv1.AnyAgent:
		if first, used := d.firstCalls.Get(t.CapID); !used {
			d.firstCalls.Put(t.CapID, &writv1.Event{AgentID: e.AgentID, DecisionID: e.DecisionID})
		} else if first.AgentID != e.AgentID {
			found(d, CheckSharing, e.AgentID, "it presented %s (%s) after %s had (%s)", t.CapID, e.DecisionID, first.AgentID, first.DecisionID)
		}
	}
}

// nobodies are ids that applications give when no person clicked.
var nobodies = strings.Fields(`admin anonymous app auto automation bot default guest nobody none null root service system undefined unknown`)

func (d *doctor) click(ctx context.Context, e *writv1.Event) error {
	if e.Decision != writv1.Allow {
		return nil
	}
	then, err := d.bundle(ctx, e.PolicyVersion)
	if err != nil || !highRisk(cmp.Or(then, d.active), e) {
		return err
	}
	d.checks[CheckApproval].Examined++
	click, known := d.clicks.Get(e.CapID)
	if !known && e.ApprovalID != "" {
		for click, err = range d.Client.AuditQuery().Events(ctx, &writv1.AuditQueryRequest{Kind: writv1.EventApprovalApproved, CapID: e.CapID, Limit: 1}) {
			if err != nil {
				return err
			}
		}
	}
	switch id := string(click.GetApproverID()); {
	case click == nil || click.ApprovalID != e.ApprovalID:
		found(d, CheckApproval, e.Action, "%s allowed it for %s, and the log has no click for the ticket %s", e.DecisionID, e.AgentID, e.CapID)
	case strings.TrimSpace(id) == "", slices.Contains(nobodies, strings.ToLower(id)), id == string(e.AgentID), "app/"+id == string(click.Caller):
		found(d, CheckApproval, e.Action, "%s leads to %s, approved through %s by %q, which does not look like a person", e.DecisionID, e.ApprovalID, click.Caller, id)
	}
	return nil
}

// highRisk also counts the other actions that a call needed, as far as its recorded arguments show them.
func highRisk(bundle *policy.Bundle, e *writv1.Event) bool {
	risky := func(name writv1.Action) bool { return bundle.Action(name) != nil && bundle.Action(name).HighRisk }
	tool := bundle.Tool(e.Tool)
	if risky(e.Action) || tool == nil || !slices.ContainsFunc(tool.Actions, risky) {
		return risky(e.Action)
	}
	params, _ := jsonvalue.ParseObject(e.AllowedParams)
	reach, _ := tool.Reach(params)
	return slices.ContainsFunc(reach.Needs, func(n policy.Need) bool { return risky(n.Action) })
}
