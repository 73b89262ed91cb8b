package mcpproxy

import (
	"bytes"
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/mcp/mcplink"
	"github.com/writ/writ/internal/mcp/mcptool"
	"github.com/writ/writ/proto/writv1"
)

// listTools gives, on one page, the tools of all the servers' pages that the ticket could call.
func (p *Proxy) listTools(ctx context.Context, r *mcp.ListToolsRequest) (mcp.Result, error) {
	if orEmpty(r.Params).Cursor != "" {
		return nil, errCursor
	}
	s, err := p.Authority.Admit(ctx)
	if err != nil {
		return nil, p.protocolError(err)
	}
	var shown [][][]byte
	ticket, err := askerOf(ctx, r).look(ctx, s)
	if ticket != nil {
		shown, err = gather(ctx, p, p.backends, func(ctx context.Context, b *backend) ([][]byte, error) { return b.callable(ctx, s, ticket) })
	}
	if err != nil {
		return nil, p.protocolError(err)
	}
	return listResult("tools", slices.Concat(shown...)), nil
}

func (b *backend) callable(ctx context.Context, s *Standing, ticket *writv1.Ticket) (shown [][]byte, _ error) {
	_, tools, err := b.tools(ctx, true)
	if err != nil {
		return nil, err
	}
	purposes := ticket.Purposes
	if len(purposes) == 0 {
		purposes = []writv1.Purpose{""}
	}
	for _, tool := range tools.All {
		entry := s.Bundle.Tool(b.policyName(tool.Name))
		if entry != nil && b.withheld(entry, tool) == "" &&
			slices.ContainsFunc(purposes, func(purpose writv1.Purpose) bool { return s.Bundle.Callable(entry, s.Agent, ticket.Grants, purpose) }) {
			shown = append(shown, b.shown(tool))
			b.mirror(tool)
		}
	}
	return shown, nil
}

// shown is a tool's entry under the client's name for it.
func (b *backend) shown(tool *mcptool.Tool) jsontext.Value {
	if b.Name == "" {
		return tool.Text
	}
	members, _ := mcplink.Split(tool.Text) // It has been read before.
	members["name"] = jsontext.Value(jsonvalue.Encode(b.shownName(tool.Name)))
	return members.Join()
}

// withheld says why a tool of the catalog is not offered, and reports it once.
func (b *backend) withheld(entry *policy.Tool, tool *mcptool.Tool) (why string) {
	switch {
	case tool == nil:
		return "the server does not offer this tool"
	case tool.Unusable != "":
		why = "the tool is withheld: " + tool.Unusable
	case entry.Pin != "" && !tool.Fits(entry.Pin):
		why = "the tool is withheld: its description or schema has changed since it was pinned. The user can review it with: writ mcp accept"
	default:
		return ""
	}
	pins := [2]policy.Pin{entry.Pin, tool.Pin}
	if before, _ := b.reported.Swap(entry.Name, pins); before != pins {
		report := b.log.Warn().Str("tool", string(entry.Name))
		if tool.Unusable == "" {
			report = report.Str("new_pin", string(tool.Pin)).Str("now", string(tool.Text[:min(len(tool.Text), 8<<10)]))
		}
		report.Msg(why)
	}
	return why
}

// mirror shows the SDK a tool whose arguments are repeated in headers, so that it checks that they agree.
func (b *backend) mirror(tool *mcptool.Tool) {
	if !bytes.Contains(tool.Text, []byte(`"x-mcp-header"`)) {
		return
	}
	if before, _ := b.mirrored.Swap(b.shownName(tool.Name), tool.Pin); before != tool.Pin {
		// The SDK panics at a schema that it dislikes. The server never sees a client's headers either way.
		defer func() { _ = recover() }()
		b.server.AddTool(&mcp.Tool{Name: b.shownName(tool.Name), InputSchema: tool.Schema}, nil)
	}
}

// ToolsChanged tells the clients to list the tools again. The SDK does so only when a tool is added, and route
// never lets this one be listed or called.
func (p *Proxy) ToolsChanged() {
	p.server.AddTool(&mcp.Tool{Name: "changed", InputSchema: jsonvalue.Object{"type": "object"}}, nil)
}
