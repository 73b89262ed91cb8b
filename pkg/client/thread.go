package client

import (
	"context"
	"errors"
	"time"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// Task describes a thread. [Client.Start] needs Name and User, and [Client.OpenThread] only User.
type Task struct {
	// Name is a task of the policy, and Params an object of its parameters.
	Name   writv1.TaskName
	Params any
	// User is the logged-in user: an object with an "id" and any attributes that conditions read.
	// A [writv1.Token] is the user's own JWT, from the scope's identity provider.
	User any
	// Actor is whoever is acting as the user, in the same form.
	Actor any
	// Context is an object of facts that conditions may read.
	Context any
	// Request is the user's own words, for the task's grants, the approver and the log.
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

func (task Task) request() (*writv1.TaskStartRequest, error) {
	params, paramsErr := toObject("params", task.Params)
	user, userToken, userErr := personOrToken("user", task.User)
	actor, actorErr := toObject("actor", task.Actor)
	facts, factsErr := toObject("context", task.Context)
	return &writv1.TaskStartRequest{
		Task: task.Name, Params: params, User: user, UserToken: userToken, Actor: actor, Context: facts, Request: task.Request,
		Budgets: task.Budgets, TTL: writv1.For(task.TTL), OnReject: task.OnReject,
	}, errors.Join(paramsErr, userErr, actorErr, factsErr)
}

// Start opens a thread and issues the ticket of one of the policy's tasks, or does neither. It is for an application.
func (c *Client) Start(ctx context.Context, task Task) (Thread, Ticket, error) {
	request, err := task.request()
	if err != nil {
		return Thread{}, Ticket{}, err
	}
	reply, err := Do(ctx, c, api.TaskStart, request)
	ticket, err := held(reply, err)
	return c.Thread(reply.GetThreadID()), ticket, err
}

// OpenThread opens a thread that has no ticket yet. It is for an application.
func (c *Client) OpenThread(ctx context.Context, task Task) (Thread, error) {
	if task.Name != "" || task.Params != nil {
		return Thread{}, writv1.InvalidRequest.Errorf("a task's Name and Params are for Start")
	}
	r, err := task.request()
	if err != nil {
		return Thread{}, err
	}
	reply, err := Do(ctx, c, api.ThreadOpen, &writv1.ThreadOpenRequest{
		User: r.User, UserToken: r.UserToken, Actor: r.Actor, Context: r.Context, Request: r.Request,
		Budgets: r.Budgets, TTL: r.TTL, OnReject: r.OnReject,
	})
	return c.Thread(reply.GetThreadID()), err
}

// Thread picks up a thread that was opened earlier.
func (c *Client) Thread(id writv1.ThreadID) Thread { return Thread{ID: id, client: c} }

func (th Thread) String() string { return string(th.ID) }

// Issue makes a ticket on the strength of the user's login.
func (th Thread) Issue(ctx context.Context, t Terms) (Ticket, error) {
	params, err := toObject("params", t.Params)
	if err != nil {
		return Ticket{}, err
	}
	return held(Do(ctx, th.client, api.TicketIssue, &writv1.TicketIssueRequest{
		ThreadID: th.ID, Task: t.Task, Params: params, Agent: t.Agent, Holder: t.Holder, Grants: t.Grants,
		Purposes: t.Purposes, TTL: writv1.For(t.TTL), Uses: t.Uses, Budgets: t.Budgets,
	}))
}

// AddRequest adds more of the user's own words, which tasks that are issued later see.
func (th Thread) AddRequest(ctx context.Context, words string) error {
	_, err := Do(ctx, th.client, api.ThreadUpdate, &writv1.ThreadUpdateRequest{ThreadID: th.ID, Request: words})
	return err
}

// End revokes all the thread's tickets. It goes ahead even if ctx has ended, so it can be deferred.
func (th Thread) End(ctx context.Context) error {
	_, err := insist(context.WithoutCancel(ctx), th.client, api.ThreadEnd, &writv1.ThreadRequest{ThreadID: th.ID})
	return err
}
