package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/proto/writv1"
)

// Allowed tells a tool for whom it runs. A ticket narrows a login and does not replace it, so the back end
// should still check this user's own rights.
type Allowed struct {
	UserID     writv1.UserID
	Agent      writv1.AgentName
	DecisionID writv1.DecisionID
	// IdempotencyKey is the agent's, if it gave one. It is unique only within a thread.
	IdempotencyKey writv1.IdempotencyKey

	callToken *writv1.Token
}

// CallToken is the JWT for the tool's back end, if the policy gives the tool an audience.
func (a Allowed) CallToken() writv1.Token {
	if a.callToken == nil {
		return ""
	}
	return *a.callToken
}

// Tool is a function that runs only when writ allows it.
type Tool struct {
	name writv1.ToolName
	run  func(context.Context, Allowed, writv1.JSON) (writv1.JSON, error)
	// label is nil for a tool without labels.
	label func(context.Context, writv1.JSON) (writv1.Labels, error)
}

// NewTool wraps a function. Its errors are read as in [Client.Execute].
//
// P is a struct with json tags, a map or a writv1.JSON. The function does not run unless P can hold every
// allowed argument exactly: names match in case, each has a field, and no number is rounded.
func NewTool[P, R any](name writv1.ToolName, fn func(ctx context.Context, call Allowed, params P) (R, error)) Tool {
	return Tool{name: name, run: func(ctx context.Context, call Allowed, raw writv1.JSON) (writv1.JSON, error) {
		if len(raw) == 0 {
			raw = writv1.JSON("{}")
		}
		var params P
		if err := json.Unmarshal(raw, &params, exactly); err != nil {
			return nil, NotReached(errors.Join(unfit(err), err))
		}
		result, err := fn(ctx, call, params)
		if err != nil {
			return nil, err
		}
		text, err := toJSON("result", result)
		if err != nil {
			return nil, Unknown(err)
		}
		return text, nil
	}}
}

func unfit(err error) error {
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.JSONPointer != "" {
		return TellModel("the tool cannot take the argument %.100q as it was given", semantic.JSONPointer[1:])
	}
	return TellModel("the tool cannot take these arguments")
}

// Run verifies, runs and settles one call of a tool, for a host that gets its calls some other way than
// [Client.Serve]. The host vouches for agent. A model may see all of the reply.
func (c *Client) Run(ctx context.Context, tool Tool, agent writv1.AgentName, capToken writv1.Token, call *writv1.CallRequest) *writv1.CallReply {
	var result writv1.JSON
	decision, err := c.Execute(ctx, &writv1.VerifyRequest{
		CapID: call.CapID, CapToken: capToken, Agent: agent, Tool: tool.name, Params: call.Params,
		Purpose: call.Purpose, Intent: call.Intent, IdempotencyKey: call.IdempotencyKey, Labels: c.labels(ctx, tool, call.Params),
	}, func(ctx context.Context, allowed *writv1.VerifyReply) (err error) {
		result, err = tool.run(ctx, Allowed{
			UserID: allowed.UserID, Agent: agent, DecisionID: allowed.DecisionID,
			IdempotencyKey: call.IdempotencyKey, callToken: new(allowed.CallToken),
		}, allowed.Params)
		return err
	})
	if decision == nil {
		c.log.Warn("writ: could not verify a call", "tool", tool.name, "agent", agent, "error", err)
		return &writv1.CallReply{Error: ForModel(err)}
	}
	reply := &writv1.CallReply{
		Decision: decision.Decision, Reason: decision.Reason, Hint: decision.Hint, Detail: decision.Detail,
		ApprovalID: decision.ApprovalID, Result: result,
	}
	if err != nil {
		reply.Error = ToolFailure(err)
		if _, plain := err.(told); !plain { //nolint:errorlint // An error that wraps one has more to log.
			c.log.Error("writ: a tool failed", "tool", tool.name, "decision_id", decision.DecisionID, "error", fmt.Sprint(err))
		}
	}
	return reply
}
