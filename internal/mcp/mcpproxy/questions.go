//nolint:staticcheck // The SDK marks roots and sampling as deprecated, and they are still in use.
package mcpproxy

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/domain/policy"
)

// A server has three ways to put a question to a client: a request of its own, a result, and an error that names a
// URL. Each passes only as far as the policy opens it, and so does each answer.

var questionFeatures = map[string]policy.Feature{
	"elicitation/create": policy.FeatureElicitation, "sampling/createMessage": policy.FeatureSampling, "roots/list": policy.FeatureRoots,
}

// asksQuestions reports whether the server may put any question to the client.
func (b *backend) asksQuestions(s *Standing) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(questionFeatures)), func(f policy.Feature) bool { return b.opens(s, f) })
}

// mayAsk reports whether each question in the server's result or error may go to the client.
func (b *backend) mayAsk(a *asker, s *Standing, answer *result, err error) bool {
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code == mcp.CodeURLElicitationRequired {
		return b.opens(s, policy.FeatureElicitation)
	}
	if err != nil || !answer.needsInput() {
		return true
	}
	var questions map[string]struct {
		Method string `json:"method"`
	}
	asked := answer.members["inputRequests"]
	permitted := a.stateless && b.asksQuestions(s) && (asked == nil || json.Unmarshal(asked, &questions) == nil)
	for _, question := range questions {
		feature, known := questionFeatures[question.Method]
		permitted = permitted && known && b.opens(s, feature)
	}
	return permitted
}

// openAnswers drops what answers a closed question or the proxy's own. A server may take a client's roots unasked.
func (b *backend) openAnswers(s *Standing, answers mcp.InputResponseMap, state string) (mcp.InputResponseMap, string) {
	if isOwnState(state) || len(answers) == 0 && state == "" || !b.asksQuestions(s) {
		return nil, ""
	}
	open := mcp.InputResponseMap{}
	for name, answer := range answers {
		feature := policy.FeatureSampling
		switch answer.(type) {
		case *mcp.ElicitResult:
			feature = policy.FeatureElicitation
		case *mcp.ListRootsResult:
			feature = policy.FeatureRoots
		}
		if name != approvalKey && b.opens(s, feature) {
			open[name] = answer
		}
	}
	return open, state
}

// relayQuestions passes on the server's own requests.
func (b *backend) relayQuestions(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		feature, isQuestion := questionFeatures[method]
		if !isQuestion {
			return next(ctx, method, request)
		}
		peer := b.peerFor(feature)
		if peer == nil {
			return nil, b.closed(feature)
		}
		switch params := request.GetParams().(type) {
		case *mcp.ElicitParams:
			return peer.Elicit(ctx, params)
		case *mcp.CreateMessageWithToolsParams:
			return peer.CreateMessageWithTools(ctx, params)
		default:
			return peer.ListRoots(ctx, nil)
		}
	}
}
