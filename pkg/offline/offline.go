// Package offline lets a tool host decide calls against an exported ticket, without asking writ.
//
// An export is good until it expires, whatever is revoked meanwhile, and the calls made with it are not in the
// audit log. The decision is the verifier's own function, on the host's copy of the policy.
package offline

import (
	"context"
	"io/fs"

	"github.com/writ/writ/internal/domain/decide"
	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/platform/policydir"
	"github.com/writ/writ/pkg/backend"
	"github.com/writ/writ/proto/writv1"
)

// Checker is safe for concurrent use.
type Checker struct {
	keys   *backend.Keys
	bundle *policy.Bundle
	digest writv1.Digest
}

// New takes the folder of the active policy, whose tool catalog says what a call's arguments touch.
func New(keys *backend.Keys, folder fs.FS) (*Checker, error) {
	files, err := policydir.ReadFS(folder)
	if err != nil {
		return nil, err
	}
	bundle, err := policy.Load(files)
	if err != nil {
		return nil, err
	}
	return &Checker{keys, bundle, policy.Digest(files)}, nil
}

// Call is a call to decide. The host vouches for Agent.
type Call struct {
	Agent   writv1.AgentName
	Tool    writv1.ToolName
	Params  writv1.JSON
	Purpose writv1.Purpose
}

// Check answers as verify does, with no decision to settle. It fails if the token is not genuine, has expired or
// was exported under another policy than the checker's; the host can then verify the call as usual.
func (c *Checker) Check(ctx context.Context, token writv1.Token, call Call) (*writv1.VerifyReply, error) {
	export, err := c.keys.OpenExport(ctx, token)
	if err != nil {
		return nil, err
	}
	if export.Policy != c.digest {
		return nil, writv1.Unavailable.Errorf("the ticket was exported under another policy than this host's copy")
	}
	params, err := jsonvalue.ParseObject(call.Params)
	if err != nil {
		return nil, err
	}
	verdict := decide.Call(decide.Check{
		Bundle: c.bundle, Params: params, Now: writv1.Now(), Thread: &writv1.Thread{UserID: export.User},
		Request: &writv1.VerifyRequest{Agent: call.Agent, Tool: call.Tool, Params: call.Params, Purpose: call.Purpose},
		Ticket: &writv1.TicketRecord{TokenHash: signatureChecked, Ticket: &writv1.Ticket{
			Agent: export.Agent, Purposes: export.Purposes, ExpiresAt: writv1.At(export.Expiry()),
			Grants: []*writv1.Grant{{Actions: []writv1.Action{export.Action}, Resources: export.Patterns}},
		}},
	})
	reason := verdict.Reason
	// A ticket that holds what a high-risk action requires may ask for that action, but only of a verifier.
	if reason.Decision() != writv1.Deny && (reason != writv1.ReasonOK || verdict.Action != export.Action) {
		reason = writv1.ReasonActionDenied
	}
	if reason != writv1.ReasonOK {
		return &writv1.VerifyReply{Decision: writv1.Deny, Reason: reason, Detail: verdict.Detail}, nil
	}
	return &writv1.VerifyReply{Decision: writv1.Allow, Reason: reason, Params: verdict.Params, UserID: export.User, CapID: export.CapID}, nil
}

// signatureChecked matches a request without a cap_token, for which the export's signature stands.
var signatureChecked = writv1.Token("").Hash()
