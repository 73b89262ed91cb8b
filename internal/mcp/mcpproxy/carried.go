package mcpproxy

import (
	"context"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/mcp/mcplink"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// asker is what a request says of its client, and what it carries for writ.
type asker struct {
	session *mcp.ServerSession
	meta    mcp.Meta
	// visit is nil on stdio.
	visit        *visit
	stateless    bool
	capabilities *mcp.ClientCapabilities
	// progressed is how far the proxy's own progress has counted. A server's is added to it, since progress must rise.
	progressed float64
}

func askerOf[T any, P interface {
	*T
	mcp.Params
}](ctx context.Context, r *mcp.ServerRequest[P]) *asker {
	a := &asker{session: r.Session, meta: P(orEmpty((*T)(r.Params))).GetMeta()}
	a.visit, _ = ctx.Value(visitKey{}).(*visit)
	revision, _ := a.meta[mcp.MetaKeyProtocolVersion].(string)
	a.stateless, a.capabilities = revision >= mcplink.Stateless, orEmpty(r.ClientCapabilities())
	return a
}

// carried reads writ/cap_id from _meta, or else Writ-Cap-Id from the headers, and so on.
func (a *asker) carried(name string) string {
	if value, _ := a.meta["writ/"+name].(string); value != "" || a.visit == nil {
		return value
	}
	return a.visit.header.Get("Writ-" + strings.ReplaceAll(name, "_", "-"))
}

// checkCarried refuses what carried would take as left out: a call whose idempotency key is a number could run twice.
func (a *asker) checkCarried() error {
	for name, value := range a.meta {
		if _, isText := value.(string); !isText && value != nil && strings.HasPrefix(name, "writ/") {
			return writv1.InvalidRequest.Errorf("%.100s in _meta must be text", name)
		}
	}
	return nil
}

func (a *asker) ticket() client.Ticket {
	return client.NewTicket(writv1.CapID(a.carried("cap_id")), writv1.Token(a.carried("cap_token")))
}

// opensURLs reports whether the client has URL elicitation.
func (a *asker) opensURLs() bool {
	if a.visit != nil && !a.stateless {
		return a.visit.opensURLs()
	}
	return a.capabilities.Elicitation != nil && a.capabilities.Elicitation.URL != nil
}

// showsForms reports whether the client has form elicitation, which is meant where it names no mode.
func (a *asker) showsForms() bool {
	has := a.capabilities.Elicitation
	return has != nil && (has.Form != nil || has.URL == nil)
}

// progress passes the server's progress on under the client's own token.
func (a *asker) progress(ctx context.Context) func(*mcp.ProgressNotificationParams) {
	return func(note *mcp.ProgressNotificationParams) {
		note.Progress += a.progressed
		if note.Total > 0 {
			note.Total += a.progressed
		}
		note.ProgressToken = a.meta["progressToken"]
		if note.ProgressToken != nil {
			_ = a.session.NotifyProgress(ctx, note) // The client has gone.
		}
	}
}

// look describes the request's ticket, or gives nil if it could call nothing.
func (a *asker) look(ctx context.Context, s *Standing) (*writv1.Ticket, error) {
	held, err := s.Hold(ctx, a.ticket())
	if err != nil {
		return nil, err
	}
	return s.Look(ctx, held)
}
