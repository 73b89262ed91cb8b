package client

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// WithLabels gives a tool a function that names a call's resources for an approver, such as "Q3 budget.xlsx" for
// "file:13". P is read as in [NewTool], except that it may have fewer fields.
//
// The function runs before every check, on arguments that nothing has allowed yet, so it must only look names up.
// The agent never sees them. If it fails, that is logged and the call is checked without labels.
func WithLabels[P any](tool Tool, label func(ctx context.Context, params P) (writv1.Labels, error)) Tool {
	tool.label = func(ctx context.Context, raw writv1.JSON) (writv1.Labels, error) {
		var params P
		if len(raw) > 0 {
			if err := json.Unmarshal(raw, &params, exactly, json.RejectUnknownMembers(false)); err != nil {
				return nil, err
			}
		}
		return label(ctx, params)
	}
	return tool
}

// labels decide nothing, so no trouble with them may fail a call.
func (c *Client) labels(ctx context.Context, tool Tool, params writv1.JSON) (labels writv1.Labels) {
	if tool.label == nil {
		return nil
	}
	err := recovering(func() (err error) {
		labels, err = tool.label(ctx, params)
		return err
	})
	if err == nil && len(labels) > 0 {
		err = api.Validate(&writv1.VerifyRequest{CapID: "-", CapToken: "-", Agent: "-", Tool: tool.name, Labels: labels})
	}
	if err != nil {
		c.log.Warn("writ: a call goes without labels", "tool", tool.name, "error", fmt.Sprint(err))
	}
	if err != nil || len(labels) == 0 {
		return nil
	}
	return labels
}
