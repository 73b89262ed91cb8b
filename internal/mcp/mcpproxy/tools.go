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

// listTools gives, on one page, the tools of all the server's pages that the ticket could call.
func (p *Proxy) listTools(ctx context.Context, r *mcp.ListToolsRequest) (mcp.Result, error) {
	if orEmpty(r.Params).Cursor != "" {
		return nil, invalid("this cursor was not given here: the list has one page")
	}
	shown, err := p.callable(ctx, askerOf(ctx, r))
	if err != nil {
		return nil, p.protocolError(err)
	}
	list := slices.Concat([]byte("["), bytes.Join(shown, []byte(",")), []byte("]"))
	return &result{members: map[string]jsontext.Value{"tools": list}, cacheable: true}, nil
}

func (p *Proxy) callable(ctx context.Context, a *asker) (shown [][]byte, err error) {
	s, err := p.Authority.Admit(ctx)
	if err != nil {
		return nil, err
	}
	ticket, err := a.look(ctx, s)
	if ticket == nil {
		return nil, err
	}
	_, tools, err := p.tools(ctx, true)
	if err != nil {
		return nil, err
	}
	purposes := ticket.Purposes
	if len(purposes) == 0 {
		purposes = []writv1.Purpose{""}
	}
	for _, tool := range tools.All {
		entry := s.Bundle.Tool(p.policyName(tool.Name))
		if entry != nil && p.withheld(entry, tool) == "" &&
			slices.ContainsFunc(purposes, func(purpose writv1.Purpose) bool { return s.Bundle.Callable(entry, s.Agent, ticket.Grants, purpose) }) {
			shown = append(shown, tool.Text)
			p.mirror(tool)
		}
	}
	return shown, nil
}

func (p *Proxy) policyName(name string) writv1.ToolName { return writv1.ToolName(p.Prefix + name) }

func (p *Proxy) tools(ctx context.Context, fresh bool) (*mcplink.Conn, *mcplink.Tools, error) {
	conn, err := p.link.Conn(ctx)
	if err != nil {
		return nil, nil, err
	}
	tools, err := conn.Tools(ctx, fresh)
	return conn, tools, err
}

// withheld says why a tool of the catalog is not offered, and reports it once.
func (p *Proxy) withheld(entry *policy.Tool, tool *mcptool.Tool) (why string) {
	switch {
	case tool == nil:
		return "the server does not offer this tool"
	case tool.Unusable != "":
		why = "the tool is withheld: " + tool.Unusable
	case entry.Pin != "" && !tool.Fits(entry.Pin):
		why = "the tool is withheld: its description or schema has changed since it was pinned"
	default:
		return ""
	}
	pins := [2]policy.Pin{entry.Pin, tool.Pin}
	if before, _ := p.reported.Swap(entry.Name, pins); before != pins {
		report := p.Log.Warn().Str("tool", string(entry.Name))
		if tool.Unusable == "" {
			report = report.Str("new_pin", string(tool.Pin)).Str("now", string(tool.Text[:min(len(tool.Text), 8<<10)]))
		}
		report.Msg(why)
	}
	return why
}

// mirror shows the SDK a tool whose arguments are repeated in headers, so that it checks that they agree.
func (p *Proxy) mirror(tool *mcptool.Tool) {
	if !bytes.Contains(tool.Text, []byte(`"x-mcp-header"`)) {
		return
	}
	if before, _ := p.mirrored.Swap(tool.Name, tool.Pin); before != tool.Pin {
		// The SDK panics at a schema that it dislikes. The server never sees a client's headers either way.
		defer func() { _ = recover() }()
		p.server.AddTool(&mcp.Tool{Name: tool.Name, InputSchema: tool.Schema}, nil)
	}
}

// ToolsChanged tells the clients to list the tools again. The SDK does so only when a tool is added, and route
// never lets this one be listed or called.
func (p *Proxy) ToolsChanged() {
	p.server.AddTool(&mcp.Tool{Name: "changed", InputSchema: jsonvalue.Object{"type": "object"}}, nil)
}
