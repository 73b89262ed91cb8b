package mcpproxy

import (
	"context"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// approvalKey names the proxy's own input request, and is its requestState. Neither proves anything: the call
// that comes back is verified afresh.
const approvalKey = "writ/approval"

// confirm gets a person's answer to the client, and repeats the call once there is one.
func (c *toolCall) confirm(ctx context.Context, id writv1.ApprovalID) outcome {
	s := c.standing
	address := api.ApprovalURL(s.Console, id)
	c.Log.Info().Str("tool", string(c.entry.Name)).Str("url", address).Msg("a call is waiting for a person. " + s.Advice)
	pending := outcome{result: toolError(writv1.ReasonApprovalRequired,
		"the call is pending and has not run. Ask the user to answer it in writ's console or terminal, then make the same call again.")}
	question := &mcp.ElicitParams{Mode: "url", URL: address, Message: fmt.Sprintf("writ needs your approval for a call of %s. %s", c.entry.Name, s.Advice)}

	waiting, stop := context.WithTimeout(ctx, c.Wait)
	defer stop()
	waiting = c.whileAdmitted(waiting)
	answer, asked := c.params.InputResponses[approvalKey].(*mcp.ElicitResult)
	switch {
	case asked && answer.Action != "accept":
		return pending
	// Only the user who made the call may be sent to a URL. A second round would lose answers to the server.
	case !c.opensURLs() || s.Bundle.HasApprovers(c.entry) || c.params.RequestState != "" || len(c.params.InputResponses) > 0:
	case c.stateless:
		return outcome{result: newResult(jsonvalue.Object{"resultType": "input_required", "requestState": approvalKey, "inputRequests": jsonvalue.Object{
			approvalKey: jsonvalue.Object{"method": "elicitation/create", "params": jsonvalue.Object{"mode": "url", "url": address, "message": question.Message}},
		}})}
	case c.visit != nil: // Without a session the answer to a request could not come back.
		question.ElicitationID = string(id)
		return outcome{err: mcp.URLElicitationRequiredError([]*mcp.ElicitParams{question})}
	default:
		question.ElicitationID = string(id)
		go func() {
			if answer, err := c.session.Elicit(waiting, question); err == nil && answer.Action != "accept" {
				stop()
			}
		}()
	}

	state, err := s.Writ.WaitApproval(waiting, id)
	switch cause := context.Cause(waiting); {
	case errors.Is(cause, writv1.Unauthenticated):
		return outcome{err: cause}
	case err != nil && waiting.Err() != nil:
		return pending
	case err != nil:
		return outcome{err: err}
	case question.ElicitationID != "":
		_ = c.session.NotifyElicitationComplete(ctx, &mcp.ElicitationCompleteParams{ElicitationID: question.ElicitationID}) // The client has gone.
	}
	if state == writv1.ApprovalExpired {
		return outcome{result: toolError(writv1.ReasonApprovalRequired, "the approval lapsed before anyone decided, and the call has not run")}
	}
	if o := c.try(ctx); o.approval == "" {
		return o
	}
	return pending // The same call was waiting twice, and the other one used the approval.
}
