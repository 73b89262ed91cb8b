package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// decide puts a call to writ, and to a person if writ wants that.
func (r *run) decide(ctx context.Context) (answer, error) {
	if err := r.readPolicy(); err != nil {
		return answer{}, err
	}
	if err := r.connect(ctx); err != nil {
		return answer{}, err
	}
	c, reply, err := r.verify(ctx)
	if err == nil && reply.Decision == writv1.Confirm {
		state, waitErr := r.await(ctx, reply.ApprovalID)
		switch {
		case waitErr != nil:
			return answer{}, waitErr
		case state == writv1.ApprovalRejected:
			return answer{block: "writ: a person rejected this call. Do not try to do the same in another way."}, nil
		case state != writv1.ApprovalPending:
			c, reply, err = r.verify(ctx) // The disk may have changed meanwhile, and then this is another call.
		}
	}
	switch {
	case errors.Is(err, writv1.Revoked):
		return answer{block: "writ denied this call (revoked)."}, nil
	case err != nil:
		return answer{}, err
	case c.refusal != nil:
		return answer{block: fmt.Sprintf("writ refused this call: %v.", c.refusal)}, nil //nolint:nilerr // The refusal is the answer.
	case reply.Decision == writv1.Confirm:
		return r.pending(reply), nil
	case reply.Decision != writv1.Allow:
		return answer{block: strings.TrimSpace(fmt.Sprintf("writ denied this call (%s). %s", reply.Reason, cmp.Or(reply.Hint, reply.Detail)))}, nil
	}
	return r.allow(ctx, c, reply)
}

// verify looks at the disk and asks writ.
func (r *run) verify(ctx context.Context) (call, *writv1.VerifyReply, error) {
	c, err := r.translate(r.message, r.files)
	if err != nil {
		return c, nil, err
	}
	reply, err := r.send(ctx, c, false)
	if reason := reply.GetReason(); reason == writv1.ReasonExpired || reason == writv1.ReasonUnknownTicket {
		reply, err = r.send(ctx, c, true)
	}
	if reply.GetReason() == writv1.ReasonUnknownTool && c.generic != nil {
		c = *c.generic
		reply, err = r.send(ctx, c, false)
	}
	return c, reply, err
}

func (r *run) send(ctx context.Context, c call, doubt bool) (*writv1.VerifyReply, error) {
	var held *heldTicket
	err := r.withSession(ctx, r.SessionID, func(s *session) (err error) {
		if held, err = r.ticket(ctx, s, r.AgentID, doubt); err != nil {
			return err
		}
		return r.activate(ctx, false)
	})
	if err != nil {
		return nil, err
	}
	request := &writv1.VerifyRequest{
		CapID: held.ID, CapToken: writv1.Token(held.Token), Agent: held.Agent, Tool: c.tool, Params: jsonvalue.Encode(c.params),
		AttemptID: writv1.NewAttemptID(), HostAsks: r.clientAsks(),
	}
	if c.refusal != nil {
		request.Refusal = c.refusal.Error()
	}
	return client.Do(ctx, r.host, api.Verify, request)
}

// clientAsks reports whether the client will dependably put a question to its user. Codex runs the call instead, and Gemini CLI can hang.
func (r *run) clientAsks() bool {
	return r.Client == Claude && !r.Unattended && slices.Contains([]string{"", "default", "acceptEdits", "plan"}, r.PermissionMode)
}

func (r *run) await(ctx context.Context, id writv1.ApprovalID) (writv1.ApprovalState, error) {
	waiting, cancel := context.WithTimeout(ctx, r.Wait)
	defer cancel()
	state, err := r.app.WaitApproval(waiting, id)
	if err != nil && waiting.Err() != nil {
		return writv1.ApprovalPending, nil
	}
	return state, err
}

func (r *run) pending(reply *writv1.VerifyReply) answer {
	where := r.advice
	if r.console != "" {
		where += " Its page is " + api.ApprovalURL(r.console, reply.ApprovalID)
	}
	return answer{
		block:  "writ: this call needs a person's approval, and has not run. Ask the user to answer it, then make exactly the same call again. " + where,
		notice: "writ: a call is waiting for approval. " + where,
	}
}

func (r *run) allow(ctx context.Context, c call, reply *writv1.VerifyReply) (a answer, err error) {
	allowed, err := jsonvalue.ParseObject(reply.Params)
	if err != nil {
		return answer{}, err
	}
	if !reflect.DeepEqual(allowed, c.params) {
		// Only an MCP tool's own entry has the client's arguments, and so can change them.
		if c.generic == nil {
			a.block = "writ denied this call: the policy would change its arguments, which is possible only for MCP tools."
			return a, r.settle(ctx, reply.DecisionID, writv1.OutcomeNotReached)
		}
		a.input = jsontext.Value(reply.Params)
	}
	if len(reply.Ask) > 0 {
		a.ask = "writ: " + visible.Line(strings.Join(reply.Ask, " "))
	}
	return a, r.withSession(ctx, r.SessionID, func(s *session) error {
		s.addUnsettled(r.callKey(), reply.DecisionID)
		return nil
	})
}
