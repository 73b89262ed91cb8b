package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// Call is what an agent asks of a tool.
type Call struct {
	Tool writv1.ToolName
	// Params is an object. Pass a model's own text as a writv1.JSON, so that no number is rounded.
	Params any
	// Purpose may be left out if the ticket has at most one.
	Purpose writv1.Purpose
	Intent  *writv1.Intent
	// IdempotencyKey names one logical call in the thread. Give one to any call that must not run twice.
	IdempotencyKey writv1.IdempotencyKey
}

// callPatience is how long a call waits where its context has no deadline.
const callPatience = 2 * time.Minute

// Call sends a tool call over the bus, once. It is for an agent.
//
// A denial is a reply and no error. The error says that no decision was reached or that the tool failed.
// The reply is never nil: it then holds that failure too, and a model may see all of it.
func (c *Client) Call(ctx context.Context, ticket Ticket, call Call) (*writv1.CallReply, error) {
	reply, err := c.call(ctx, ticket, call)
	switch {
	case err != nil:
		return &writv1.CallReply{Error: ForModel(err)}, err
	case reply.Error != nil:
		return reply, reply.Error
	}
	return reply, nil
}

func (c *Client) call(ctx context.Context, ticket Ticket, call Call) (*writv1.CallReply, error) {
	b, err := c.onBus("calling a tool")
	if err != nil {
		return nil, err
	}
	message, err := c.callMessage(ticket, call)
	if err != nil {
		return nil, err
	}
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callPatience)
		defer cancel()
	}
	reply := &writv1.CallReply{}
	answer, err := b.request(ctx, message)
	if err == nil {
		err = writv1.DecodeJSON(answer.Data, reply)
	}
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return nil, writv1.NotFound.Errorf("no tool host is serving %s", call.Tool)
	case err != nil:
		return nil, unanswered(ctx, string(call.Tool), err)
	}
	return reply, nil
}

// callMessage uses JSON, since the tool host may be written in any language.
func (c *Client) callMessage(ticket Ticket, call Call) (*nats.Msg, error) {
	if c.caller.Role != writv1.RoleAgent {
		return nil, writv1.Forbidden.Errorf("only an agent calls tools, and this credential's role is %s", c.caller.Role)
	}
	if err := checkToolName(call.Tool); err != nil {
		return nil, err
	}
	params, err := toObject("params", call.Params)
	if err != nil {
		return nil, err
	}
	request := &writv1.CallRequest{CapID: ticket.ID, Params: params, Purpose: call.Purpose, Intent: call.Intent, IdempotencyKey: call.IdempotencyKey}
	if err := api.Validate(request); err != nil {
		return nil, err
	}
	body, err := encode(api.JSON, request, api.MaxMessageBytes)
	return &nats.Msg{
		Subject: api.CallSubject(c.caller.Scope, writv1.AgentName(c.caller.Name), call.Tool),
		Header:  nats.Header{api.HeaderCapToken: {ticket.Token().Reveal()}}, Data: body,
	}, err
}

func checkToolName(name writv1.ToolName) error {
	if !name.Valid() {
		return writv1.InvalidRequest.Errorf("%.140q is not a tool's name: letters, digits, _, - and inner dots", name)
	}
	return nil
}

// CallAndWait is [Client.Call], except that when a person must approve it waits for their answer and repeats
// the call. After a rejection the reply is the denial that follows. If nobody answers in time, the error is
// writv1.Expired. The ticket must outlast the wait; for a long one, use [Client.WaitApproval] and a fresh ticket.
func (c *Client) CallAndWait(ctx context.Context, ticket Ticket, call Call) (*writv1.CallReply, error) {
	asked, err := c.Call(ctx, ticket, call)
	if err != nil || asked.Decision != writv1.Confirm {
		return asked, err
	}
	state, err := c.WaitApproval(ctx, asked.ApprovalID)
	if state == writv1.ApprovalExpired {
		err = writv1.Expired.Errorf("the approval lapsed or was withdrawn before anyone decided")
	}
	if err != nil {
		asked.Error = ForModel(err)
		return asked, err
	}
	return c.Call(ctx, ticket, call)
}

// Result reads what a tool returned. A reply that is not an allow gives an error that names its reason.
// A number that lands in an interface is a json.Number.
func Result[T any](reply *writv1.CallReply) (result T, err error) {
	switch {
	case reply.Error != nil:
		err = reply.Error
	case reply.Decision != writv1.Allow:
		err = fmt.Errorf("the tool did not run: %s", reply.Reason)
	case reply.Result != nil:
		err = json.Unmarshal(reply.Result, &result, json.MatchCaseInsensitiveNames(true), json.WithUnmarshalers(keepDigits))
	}
	return result, err
}
