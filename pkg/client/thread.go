package client

import (
	"context"
	"errors"
	"time"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// Task describes a thread. Only User is required.
type Task struct {
	// User is the logged-in user: an object with an "id" and any attributes that conditions read.
	User any
	// Actor is whoever is acting as the user, in the same form.
	Actor any
	// Context is an object of facts that conditions may read.
	Context any
	// Request is the user's words, for the log.
	Request string
	// Budgets limit what the whole thread spends, across hand-offs.
	Budgets writv1.Budgets
	// TTL is an hour by default.
	TTL      time.Duration
	OnReject writv1.OnReject
}

// Thread is one task of one logged-in user, as its application sees it.
type Thread struct {
	ID writv1.ThreadID `json:"thread_id"`

	client *Client
}

// OpenThread begins a task. It is for an application.
func (c *Client) OpenThread(ctx context.Context, task Task) (Thread, error) {
	user, userErr := toObject("user", task.User)
	actor, actorErr := toObject("actor", task.Actor)
	facts, factsErr := toObject("context", task.Context)
	if err := errors.Join(userErr, actorErr, factsErr); err != nil {
		return Thread{}, err
	}
	reply, err := Do(ctx, c, api.ThreadOpen, &writv1.ThreadOpenRequest{
		User: user, Actor: actor, Context: facts, Request: task.Request,
		Budgets: task.Budgets, TTL: writv1.For(task.TTL), OnReject: task.OnReject,
	})
	return c.Thread(reply.GetThreadID()), err
}

// Thread picks up a thread that was opened earlier.
func (c *Client) Thread(id writv1.ThreadID) Thread { return Thread{ID: id, client: c} }

func (th Thread) String() string { return string(th.ID) }

// Issue makes a ticket on the strength of the user's login.
func (th Thread) Issue(ctx context.Context, t Terms) (Ticket, error) {
	return held(Do(ctx, th.client, api.TicketIssue, &writv1.TicketIssueRequest{
		ThreadID: th.ID, Agent: t.Agent, Holder: t.Holder, Grants: t.Grants,
		Purposes: t.Purposes, TTL: writv1.For(t.TTL), Uses: t.Uses, Budgets: t.Budgets,
	}))
}

// End revokes all the thread's tickets. It goes ahead even if ctx has ended, so it can be deferred.
func (th Thread) End(ctx context.Context) error {
	_, err := insist(context.WithoutCancel(ctx), th.client, api.ThreadEnd, &writv1.ThreadRequest{ThreadID: th.ID})
	return err
}
