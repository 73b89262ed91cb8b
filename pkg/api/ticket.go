package api

import "github.com/writ/writ/proto/writv1"

// The ticket operations.
var (
	TicketIssue = Declare[writv1.TicketIssueRequest, writv1.IssuedTicket](Spec{
		Name: "ticket.issue", Roles: roles(app), Packs: true,
		Summary: "Issue a ticket on the strength of the user's login",
		Example: `{"thread_id":"THREAD_ID","agent":"reception","grants":[{"actions":["orders.read"],"resources":["order:9821"]}],"uses":3}`,
	})
	TicketDerive = Declare[writv1.TicketDeriveRequest, writv1.IssuedTicket](Spec{
		Name: "ticket.derive", Roles: roles(agent), Packs: true,
		Summary: "Derive a narrower ticket",
		Example: `{"cap_id":"CAP_ID","cap_token":"CAP_TOKEN","agent":"reception","ttl":"30s"}`,
	})
	TicketDelegate = Declare[writv1.TicketDelegateRequest, writv1.IssuedTicket](Spec{
		Name: "ticket.delegate", Roles: roles(app),
		Summary: "Derive a ticket on behalf of the agent that holds its parent, without the secret: for a sub-agent, or to resume a run",
		Example: `{"cap_id":"CAP_ID","uses":1}`,
	})
	TicketHandoff = Declare[writv1.TicketHandoffRequest, writv1.IssuedTicket](Spec{
		Name: "ticket.handoff", Roles: roles(app), Packs: true,
		Summary: "Revoke a ticket and issue a fresh one for the next agent",
		Example: `{"cap_id":"CAP_ID","agent":"refunds","grants":[{"actions":["refund.prepare"],"resources":["order:9821"]}]}`,
	})
	TicketRenew = Declare[writv1.TicketRenewRequest, writv1.TicketRenewReply](Spec{
		Name: "ticket.renew", Roles: roles(app),
		Summary: "Extend a ticket's life, keeping what is left of its uses and budgets",
		Example: `{"cap_id":"CAP_ID","ttl":"10m"}`,
	})
	TicketRevoke = Declare[writv1.TicketRevokeRequest, writv1.Empty](Spec{
		Name: "ticket.revoke", Roles: roles(app, agent, auditor), Restricts: true, Packs: true,
		Summary: "Revoke a ticket and all its descendants",
		Example: `{"cap_id":"CAP_ID"}`,
	})
	TicketGet = Declare[writv1.TicketRequest, writv1.Ticket](Spec{
		Name: "ticket.get", Roles: roles(app, auditor),
		Summary: "Show a ticket",
		Example: `{"cap_id":"CAP_ID"}`,
	})
	TicketList = Declare[writv1.TicketListRequest, writv1.TicketListReply](Spec{
		Name: "ticket.list", Roles: roles(app, auditor),
		Summary: "List tickets",
		Example: `{"thread_id":"THREAD_ID"}`,
	})
	TicketLookup = Declare[writv1.TicketLookupRequest, writv1.TicketLookupReply](Spec{
		Name: "ticket.lookup", Roles: roles(app, auditor),
		Summary: "Show many tickets at once",
		Example: `{"cap_ids":["CAP_ID"]}`,
	})
	TicketCheck = Declare[writv1.TicketRequest, writv1.TicketCheckReply](Spec{
		Name: "ticket.check", Roles: roles(app, tool, auditor),
		Summary: "Show a ticket's state, spending and authorizing nothing",
		Example: `{"cap_id":"CAP_ID"}`,
	})
	TicketExport = Declare[writv1.TicketExportRequest, writv1.TicketExportReply](Spec{
		Name: "ticket.export", Roles: roles(app, agent),
		Summary: "Export one offline action of a ticket as a signed token of at most 10 seconds",
		Example: `{"cap_id":"CAP_ID","cap_token":"CAP_TOKEN","action":"orders.read"}`,
	})
)

var ticketOps = []*Spec{
	TicketIssue.Spec, TicketDerive.Spec, TicketHandoff.Spec, TicketRevoke.Spec, TicketGet.Spec, TicketList.Spec, TicketCheck.Spec,
	TicketRenew.Spec, TicketDelegate.Spec, TicketLookup.Spec, TicketExport.Spec,
}
