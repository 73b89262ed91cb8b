package mcpproxy

import (
	"context"
	"errors"
	"maps"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/mcp/mcplink"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// result keeps each member as it was written. The SDK's own types round numbers and drop what they do not know.
type result struct {
	mcp.ResultBase
	members mcplink.Members
	// cacheable is set for the results that must say how long they may be kept.
	cacheable bool
}

func readResult(text jsontext.Value) (*result, error) {
	members, err := mcplink.Split(text)
	if err != nil {
		return nil, &mcplink.Outage{What: "sent a result that is not an object", Reached: true}
	}
	return &result{members: members}, nil
}

func newResult(members jsonvalue.Object) *result {
	r := &result{members: mcplink.Members{}}
	for name, value := range members {
		r.members[name] = jsontext.Value(jsonvalue.Encode(value))
	}
	return r
}

// needsInput goes by the questions too, since clients answer those whatever the result calls itself.
func (r *result) needsInput() bool {
	asked := r.members["inputRequests"]
	return r.members.Text("resultType") == "input_required" || asked != nil && asked.Kind() != 'n'
}

// MarshalJSON adds what the stateless revision requires, which the SDK signals by giving the result a Meta.
func (r *result) MarshalJSON() ([]byte, error) {
	members := maps.Clone(r.members)
	if r.cacheable { // What one ticket may see is not for the next.
		delete(members, "ttlMs")
		delete(members, "cacheScope")
	}
	if r.Meta != nil {
		meta, err := mcplink.Split(members["_meta"])
		if err != nil {
			meta = mcplink.Members{}
		}
		meta[mcp.MetaKeyServerInfo] = serverInfo
		members["_meta"] = meta.Join()
		if members["resultType"] == nil {
			members["resultType"] = jsontext.Value(`"complete"`)
		}
		if r.cacheable && !r.needsInput() {
			members["ttlMs"], members["cacheScope"] = jsontext.Value("0"), jsontext.Value(`"private"`)
		}
	}
	return members.Join(), nil
}

var serverInfo = jsontext.Value(jsonvalue.Encode(mcplink.Self))

// toolError is all that a model is told of a call that did not run, or did not finish.
func toolError[Code ~string](code Code, hint string) *result {
	text := string(code)
	if hint != "" {
		text += ": " + hint
	}
	return newResult(jsonvalue.Object{"isError": true, "content": []any{jsonvalue.Object{"type": "text", "text": text}}})
}

// told gives what a model may know of an error, and logs the rest.
func (p *Proxy) told(err error) *writv1.Failure {
	outage, down := errors.AsType[*mcplink.Outage](err)
	switch {
	case errors.Is(err, context.Canceled):
		return &writv1.Failure{Code: writv1.Unavailable, Message: "the request was cancelled"}
	case down:
		p.Log.Warn().Msg(mcplink.Detail(err))
		if outage.Reached {
			return &writv1.Failure{Code: writv1.ToolOutcomeUnknown, Message: outage.Error() + "; the call may or may not have taken effect"}
		}
		return &writv1.Failure{Code: writv1.ToolNotReached, Message: outage.Error()}
	}
	failure := client.ForModel(err)
	if failure.Message != writv1.AsFailure(err).Message {
		p.Log.Error().Err(err).Msg("no decision was reached")
	}
	return failure
}

// protocolError is told for a request that has no tool error.
func (p *Proxy) protocolError(err error) error {
	if refusal, ok := err.(*jsonrpc.Error); ok { //nolint:errorlint // One inside another error is the SDK's own.
		return refusal
	}
	if outage, down := errors.AsType[*mcplink.Outage](err); down {
		p.Log.Warn().Msg(mcplink.Detail(err))
		return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: outage.Error()}
	}
	failure := p.told(err)
	if failure.Code == writv1.InvalidRequest {
		return invalid(failure.Error())
	}
	return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: failure.Error()}
}
