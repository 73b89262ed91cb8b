package mcpproxy

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/internal/mcp/mcplink"
	"github.com/writ/writ/internal/platform/admission"
	"github.com/writ/writ/proto/writv1"
)

// visit is one HTTP request. It travels to the handlers in the context.
type visit struct {
	// ctx ends when the client hangs up or cancels.
	ctx    context.Context
	header http.Header
}

type visitKey struct{}

// The gateway keeps no sessions. A client of an earlier revision is still given a session id, which tells its
// requests from another's of the same agent, and which remembers for the gateway whether it opens URLs.
const (
	headerSession = "Mcp-Session-Id"
	sessionURLs   = "-url"
)

func (v *visit) opensURLs() bool { return strings.HasSuffix(v.header.Get(headerSession), sessionURLs) }

// whileAdmitted also ends, with that as its cause, once an HTTP request's credential is refused.
func (p *Proxy) whileAdmitted(ctx context.Context) context.Context {
	if ctx.Value(visitKey{}) == nil {
		return ctx
	}
	return admission.While(ctx, func(ctx context.Context) error {
		_, err := p.Authority.Admit(ctx)
		return err
	})
}

// requestKey names a request that its client may cancel.
type requestKey struct {
	caller      writv1.Caller
	session, id string
}

// Answer serves one request of Streamable HTTP, whose caller and Origin have been checked and whose body has been read.
func (p *Proxy) Answer(w http.ResponseWriter, r *http.Request, caller writv1.Caller, body []byte) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	if r.Header.Get(mcplink.HeaderRevision) < mcplink.Stateless {
		var message struct {
			ID     jsontext.Value `json:"id"`
			Method string         `json:"method"`
			Params struct {
				RequestID    jsontext.Value         `json:"requestId"`
				Capabilities mcp.ClientCapabilities `json:"capabilities"`
			} `json:"params"`
		}
		_ = json.Unmarshal(body, &message, mcplink.AsWritten) // The SDK reports what is wrong with it.
		key := requestKey{caller, r.Header.Get(headerSession), string(message.ID)}
		switch {
		case message.Method == "initialize":
			session := rand.Text()
			if orEmpty(message.Params.Capabilities.Elicitation).URL != nil {
				session += sessionURLs
			}
			w.Header().Set(headerSession, session)
		case key.session == "":
		case message.Method == "notifications/cancelled":
			key.id = string(message.Params.RequestID)
			if stop, ok := p.running.Load(key); ok {
				stop.(context.CancelFunc)()
			}
		case key.id != "":
			p.running.Store(key, cancel)
			defer p.running.Delete(key)
		}
	}
	r = r.WithContext(context.WithValue(r.Context(), visitKey{}, &visit{ctx, r.Header}))
	r.Body = io.NopCloser(bytes.NewReader(body))
	mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return p.server }, &mcp.StreamableHTTPOptions{
		Stateless: true, MaxRequestBodyBytes: -1,
		// The caller checks Origin instead, since a reverse proxy on loopback passes on a Host of its own.
		DisableLocalhostProtection: true,
	}).ServeHTTP(w, r)
}
