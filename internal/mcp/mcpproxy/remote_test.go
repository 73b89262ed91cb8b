package mcpproxy_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/proto/writv1"
)

func shopHandler(shop *mcp.Server) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return shop }, nil)
}

// remote is a desktop in front of a server on HTTP.
func remote(t *testing.T, path string, handler http.Handler) (*rig, session) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	r := desktop(t, setup{})
	r.command[len(r.command)-1] = server.URL + path
	return r, r.connect(revisions[1], nil)
}

func TestARedirectIsFollowedOnlyWithinTheOrigin(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin was reached") }))
	defer elsewhere.Close()
	var moved atomic.Bool
	shop := shopHandler(newServer())
	_, s := remote(t, "/mcp", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case moved.Load():
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		case r.URL.Path == "/mcp":
			http.Redirect(w, r, "/mcp/", http.StatusTemporaryRedirect)
		default:
			shop.ServeHTTP(w, r)
		}
	}))
	s.expect("echo", `{"a":1}`, `{"a":1}`)
	moved.Store(true)
	s.expect("echo", `{}`, "!tool_not_reached: the MCP server redirects to another origin*")
}

func TestACallToAServerThatHasForgottenTheSessionRunsOnceInANewOne(t *testing.T) {
	t.Parallel()
	for status, body := range map[int]string{
		http.StatusNotFound:   `{"jsonrpc":"2.0","id":null,"error":{"code":-32001,"message":"Session not found"}}`,
		http.StatusBadRequest: `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Bad Request: No valid session ID provided"}}`,
	} {
		var latest, forgotten atomic.Value
		shop := shopHandler(newServer())
		r, s := remote(t, "", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			session := r.Header.Get("Mcp-Session-Id")
			if session == forgotten.Load() {
				http.Error(w, body, status)
				return
			}
			latest.Store(session)
			shop.ServeHTTP(w, r)
		}))
		s.expect("echo", `{}`, `{}`)
		forgotten.Store(latest.Load())
		s.expect("echo", `{"again":1}`, `{"again":1}`)
		s.expect("act", `{"do":"count"}`, "calls 2, cancelled 0")
		if decisions := r.events(writv1.EventDecision, 3); len(decisions) != 3 {
			t.Errorf("%d: there were %d decisions", status, len(decisions))
		}
	}
}

func TestAServerWithTheOldestTransportIsReached(t *testing.T) {
	t.Parallel()
	shop := newServer()
	_, s := remote(t, "/sse", mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return shop }, nil))
	s.expect("echo", `{"a":1.0}`, `{"a":1.0}`)
}

// runSloppy answers as Python's json module does, before or after the id.
func runSloppy() {
	server := newServer()
	in, out := io.Pipe()
	go func() {
		for lines := bufio.NewScanner(in); lines.Scan(); {
			line := strings.Replace(lines.Text(), `"tiny":1e-400`, `"id":"\"}","tiny":NaN`, 1)
			if head, result, isAnswer := strings.Cut(line, `,"result":`); isAnswer && os.Args[1] == "last" {
				line = fmt.Sprintf(`{"result":%s,%s}`, strings.TrimSuffix(result, "}"), head[1:])
			}
			fmt.Println(line)
		}
	}()
	_ = server.Run(context.Background(), &mcp.IOTransport{Reader: os.Stdin, Writer: out})
}

func TestAResultThatIsNotJSONFailsItsCallWithoutAWait(t *testing.T) {
	t.Parallel()
	for _, id := range []string{"first", "last"} {
		r := desktop(t, setup{})
		r.command = append(r.command[:len(r.command)-1], "sloppy", id)
		s := r.connect(revisions[1], nil)
		s.expect("digits", `{}`, "!tool_outcome_unknown: the MCP server sent an answer that is not valid JSON-RPC*")
		s.expect("echo", `{}`, `{}`)
	}
	s := scripted(t, "assistant", func(string) string { return `"result":{"content":[],"n":NaN}` }).connect(revisions[0], nil)
	s.expect("echo", `{}`, "!tool_outcome_unknown: the MCP server could not be reached, or broke off*")
}
