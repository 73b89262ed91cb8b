package client

import (
	"context"
	"time"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// Suspension says what to stop. It needs a Reason, and exactly one of Agent, Tool, Action and User.
type Suspension struct {
	Agent  writv1.AgentName
	Tool   writv1.ToolName
	Action writv1.Action
	User   writv1.UserID
	Reason string
	// TTL ends it by itself. Without one it lasts until it is lifted.
	TTL time.Duration
}

// Suspend returns once no matching call can be allowed. It is for an auditor or an admin.
func (c *Client) Suspend(ctx context.Context, s Suspension) (writv1.SuspensionID, error) {
	reply, err := Do(ctx, c, api.SuspensionCreate, &writv1.SuspensionCreateRequest{
		Agent: s.Agent, Tool: s.Tool, Action: s.Action, UserID: s.User, Reason: s.Reason, TTL: writv1.For(s.TTL),
	})
	return reply.GetSuspensionID(), err
}

// Lift ends a suspension. It is for an admin.
func (c *Client) Lift(ctx context.Context, id writv1.SuspensionID) error {
	_, err := Do(ctx, c, api.SuspensionLift, &writv1.SuspensionLiftRequest{SuspensionID: id})
	return err
}
