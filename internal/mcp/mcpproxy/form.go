package mcpproxy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// A form is answered by the client, which may do so without the person. So one is offered only where the person has
// said that they trust their client, for a call that is theirs alone to approve, and while no server can show a form
// that looks the same.

const formMode = "form"

// maxFormBytes is as much of a call as a client can be expected to show whole.
const maxFormBytes = 4000

var formSchema = jsonvalue.Object{"type": "object", "required": []any{"answer"}, "properties": jsonvalue.Object{
	"answer": jsonvalue.Object{"type": "string", "title": "Run this call?", "enum": []any{"reject", "approve"}},
}}

// form is nil if the call may not be approved in the client.
func (w *waiting) form(ctx context.Context) *mcp.ElicitParams {
	s := w.standing
	serverMayAsk := slices.ContainsFunc(w.backends, func(b *backend) bool { return b.opens(s, policy.FeatureElicitation) })
	if s.ClientAnswersFor == nil || w.visit != nil || !w.showsForms() || serverMayAsk || s.Bundle.HasApprovers(w.entry) {
		return nil
	}
	approval, err := client.Do(ctx, s.Writ, api.ApprovalGet, &writv1.ApprovalGetRequest{ApprovalID: w.id, Approver: jsonvalue.Encode(s.ClientAnswersFor)})
	if err != nil || approval.Risk == writv1.RiskHigh || len(approval.Approvers) > 0 || approval.People > 1 || len(approval.Params) > maxFormBytes {
		return nil
	}
	lines := []string{fmt.Sprintf("writ asks whether %s may run with these arguments:", approval.Tool), visible.Line(string(approval.Params))}
	for _, sentence := range append(approval.Why, approval.Warning) {
		if sentence != "" {
			lines = append(lines, visible.Line(sentence))
		}
	}
	if approval.RanBefore > 0 {
		lines = append(lines, "The same call has already run in this session.")
	}
	lines = append(lines, fmt.Sprintf("To always allow this tool, run `writ mcp allow %s`.", approval.Tool))
	return &mcp.ElicitParams{Mode: formMode, Message: strings.Join(lines, "\n\n"), RequestedSchema: formSchema}
}

// takeForm records the answer, and reports whether there was one. A dismissed form leaves the call pending.
func (w *waiting) takeForm(ctx context.Context, answer *mcp.ElicitResult) bool {
	var err error
	switch s := w.asked; {
	case answer.Action == "accept" && answer.Content["answer"] == "approve":
		_, err = s.Writ.Approve(ctx, w.id, s.ClientAnswersFor)
	case answer.Action == "accept" && answer.Content["answer"] == "reject", answer.Action == "decline":
		err = s.Writ.Reject(ctx, w.id, s.ClientAnswersFor)
	default:
		return false
	}
	if err != nil && ctx.Err() == nil {
		w.Log.Warn().Err(err).Msg("the client's answer was not recorded")
	}
	return true
}
