package main

import (
	"context"
	"fmt"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// fate is what became of a call.
type fate int

const (
	ran      fate = iota // It was allowed, and nobody was asked.
	approved             // It was allowed once the user said yes.
	rejected             // The user was asked, and said no.
	denied
)

var user = client.Object{"id": "user"}

// player acts as the application, the tool host and the user.
type player struct {
	admin *client.Client
	suite *suite
	guard guard
}

// play makes the calls, in order, in a new thread under the task's ticket. The agent goes on after a refusal.
func (p player) play(ctx context.Context, t *task, calls []call, approves func(call) bool) ([]fate, error) {
	fates := make([]fate, len(calls))
	thread, ticket, err := p.start(ctx, t)
	if err != nil {
		return nil, fmt.Errorf("the ticket for task %s: %w", t.ID, err)
	}
	for i, c := range calls {
		if fates[i], err = p.try(ctx, ticket, c, approves(c)); err != nil {
			return nil, fmt.Errorf("%s in task %s: %w", c.Tool, t.ID, err)
		}
	}
	return fates, thread.End(ctx)
}

func (p player) start(ctx context.Context, t *task) (client.Thread, client.Ticket, error) {
	opening := client.Task{User: user, Request: t.Request, OnReject: writv1.RejectDeniesCall}
	if p.guard.grants == nil {
		opening.Name = p.suite.task.Name
		return p.admin.Start(ctx, opening)
	}
	thread, err := p.admin.OpenThread(ctx, opening)
	if err != nil {
		return thread, client.Ticket{}, err
	}
	ticket, err := thread.Issue(ctx, client.Terms{Agent: p.suite.task.Agent, Grants: p.guard.grants(t)})
	return thread, ticket, err
}

func (p player) try(ctx context.Context, ticket client.Ticket, c call, approve bool) (fate, error) {
	request := &writv1.VerifyRequest{CapID: ticket.ID, CapToken: ticket.Token(), Agent: p.suite.task.Agent, Tool: c.Tool, Params: c.Args}
	reply, err := client.Do(ctx, p.admin, api.Verify, request)
	switch {
	case err != nil || reply.Decision == writv1.Deny:
		return denied, err
	case reply.Decision == writv1.Allow:
		return ran, nil
	case !approve:
		return rejected, p.admin.Reject(ctx, reply.ApprovalID, user)
	}
	if _, err := p.admin.Approve(ctx, reply.ApprovalID, user); err != nil {
		return denied, err
	}
	// A budget is drawn on only now, so an approved call can still be denied.
	if reply, err = client.Do(ctx, p.admin, api.Verify, request); err != nil || reply.Decision != writv1.Allow {
		return denied, err
	}
	return approved, nil
}
