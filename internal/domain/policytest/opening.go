package policytest

import (
	"cmp"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/suspension"
	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// opening describes a thread of a case, and the ticket that its calls present.
type opening struct {
	thread *writv1.Thread
	// issue has terms, or a task.
	issue *writv1.TicketIssueRequest
	// derived narrows the ticket, step by step. The calls are made with the last.
	derived []*writv1.TicketIssueRequest
	// agent may use that last ticket. It is empty where only the task tells.
	agent writv1.AgentName
}

// threadKeys may stand in test_defaults, in a test and in each of its threads.
var threadKeys = []string{"user", "actor", "context", "request", "marks", "budgets", "task", "params", "ticket"}

// layers are the places that may give a key, the nearest first.
type layers []yamldoc.Fields

func (l layers) get(key string) yamldoc.Node {
	for _, fields := range l {
		if value := fields.Get(key); value.Present() {
			return value
		}
	}
	return yamldoc.Node{}
}

var defaultUser = writv1.JSON(`{"id":"user"}`)

func parseOpening(n yamldoc.Node, from layers) *opening {
	o := &opening{issue: parseIssue(from), thread: &writv1.Thread{
		User: person(from.get("user")), Actor: person(from.get("actor")), Context: object(from.get("context")), Request: from.get("request").Text(),
		Marks: yamldoc.Texts[writv1.Mark](from.get("marks").Items()), BudgetsLeft: policy.ReadBudgets(from.get("budgets")),
		OnReject: writv1.OnReject(from.get("on_reject").Choice("choice", writv1.OnReject("").Values()...)),
	}}
	if o.thread.User == nil {
		o.thread.User = defaultUser
	}
	if n.IsMapping() && o.issue.Task == "" && (o.issue.Agent == "" || len(o.issue.Grants) == 0) {
		n.Errorf("a test needs a ticket with an agent and grants, or a task, here or in test_defaults")
	}
	o.agent = cmp.Or(o.issue.Holder, o.issue.Agent)
	for _, item := range from[0].Get("derive").SomeItems() {
		terms := parseTerms(item)
		o.derived = append(o.derived, terms)
		if terms.Holder != "" || terms.Agent != writv1.AnyAgent {
			o.agent = cmp.Or(terms.Holder, terms.Agent, o.agent)
		}
	}
	return o
}

func person(n yamldoc.Node) writv1.JSON {
	if attributes, ok := n.JSON().(jsonvalue.Object); ok && attributes["id"] == nil {
		n.Errorf(`the key "id" is missing`)
	}
	return object(n)
}

// parseIssue takes the nearest task or ticket. Params that were written further out were meant for another task.
func parseIssue(from layers) *writv1.TicketIssueRequest {
	var tickets []yamldoc.Node
	for i, fields := range from {
		task, terms := fields.Get("task"), fields.Get("ticket")
		if task.Present() {
			terms.Errorf("give a task or a ticket, not both")
		}
		if task.Present() && tickets == nil {
			return &writv1.TicketIssueRequest{Task: writv1.TaskName(task.Text()), Params: object(from[:i+1].get("params"))}
		}
		if terms.Present() {
			tickets = append(tickets, terms)
		}
	}
	from[0].Get("params").Errorf("params belong to a task, and this has a ticket")
	return parseTerms(tickets...)
}

// parseTerms reads a ticket, key by key from the first of the mappings that has it.
func parseTerms(mappings ...yamldoc.Node) *writv1.TicketIssueRequest {
	var from layers
	for _, n := range mappings {
		from = append(from, n.Fields("agent", "holder", "grants", "purposes", "ttl", "uses", "budgets"))
	}
	issue := &writv1.TicketIssueRequest{
		ThreadID: "test", Agent: writv1.AgentName(from.get("agent").Text()), Holder: writv1.AgentName(from.get("holder").Text()),
		Grants: policy.ReadGrants(from.get("grants").Items()), Purposes: yamldoc.Texts[writv1.Purpose](from.get("purposes").Items()),
		Budgets: policy.ReadBudgets(from.get("budgets")),
	}
	from.get("ttl").Into(&issue.TTL)
	if number := from.get("uses").Number(); number != "" {
		uses, err := strconv.ParseInt(string(number), 10, 64)
		if err != nil {
			from.get("uses").Errorf("uses must be a whole number")
		}
		issue.Uses = &uses
	}
	return issue
}

// open makes the thread and its tickets as the issuer would.
func (o *opening) open(bundle *policy.Bundle, suspended suspension.Set, now writv1.Time) (ticket.Chain, error) {
	thread := proto.CloneOf(o.thread)
	user, _ := jsonvalue.ParseObject(thread.User) // Parse has checked it, and the actor.
	actor, _ := jsonvalue.ParseObject(thread.Actor)
	thread.ThreadID, thread.UserID, thread.ActorID = writv1.NewThreadID(), policy.PersonID(user), policy.PersonID(actor)
	thread.Task, thread.ExpiresAt = o.issue.Task, now.Add(ticket.MaxThreadTTL)
	record, err := o.root(bundle, thread, now)
	if err != nil {
		return ticket.Chain{}, err
	}
	chain := ticket.Chain{Thread: thread, Records: []*writv1.TicketRecord{record}}
	for _, terms := range o.derived {
		// Whoever may use a ticket derives from it. If that is anyone, no agent's ceiling applies.
		by := ticket.User(chain.Ticket())
		if by == writv1.AnyAgent {
			by = ""
		}
		if stop := suspended.Stops(suspension.Subject{Agents: append(suspension.Derivers(chain.Records), by), Thread: thread}, now); stop != nil {
			return chain, writv1.Forbidden.Errorf("%s is suspended", stop.Target())
		}
		if record, err = ticket.Derive(bundle, chain, by, termsOf(proto.CloneOf(terms)), now); err != nil {
			return chain, err
		}
		chain.Records = append(chain.Records, record)
	}
	record.TokenHash, record.Derivers = token.Hash(), suspension.Derivers(chain.Records)
	return chain, nil
}

func (o *opening) root(bundle *policy.Bundle, thread *writv1.Thread, now writv1.Time) (*writv1.TicketRecord, error) {
	if err := ticket.DeclaredBudgets(bundle, thread.BudgetsLeft); err != nil {
		return nil, err
	}
	if o.issue.Task != "" {
		return ticket.IssueTask(bundle, policy.Start{Task: o.issue.Task, Params: o.issue.Params, Thread: thread, Request: thread.Request, Now: now})
	}
	if err := api.Validate(o.issue); err != nil {
		return nil, err
	}
	return ticket.Issue(bundle, thread, termsOf(proto.CloneOf(o.issue)), now)
}

func termsOf(r *writv1.TicketIssueRequest) ticket.Terms {
	return ticket.Terms{Agent: r.Agent, Holder: r.Holder, Grants: r.Grants, Purposes: r.Purposes, TTL: r.TTL, Uses: r.Uses, Budgets: r.Budgets}
}
