//go:build unix

package mcplink_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/mcp/mcplink"
)

func link(t *testing.T, server mcplink.Server, log zerolog.Logger) *mcplink.Link {
	l := mcplink.New(server, log, func() (*mcp.Client, string) { return mcplink.NewClient(mcp.ClientOptions{}), mcplink.Stateful })
	t.Cleanup(l.Close)
	return l
}

// freezing names itself by its process id. Its first run freezes after the handshake.
const freezing = `read -r hello
echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-11-25","serverInfo":{"name":"'$$'"}}}'
mkdir "$0/ran" && kill -STOP $$
while read -r line; do :; done`

func TestCloseWaitsForAReplacedServerToBeKilled(t *testing.T) {
	l := link(t, mcplink.Server{Command: []string{"sh", "-c", freezing, t.TempDir()}, Env: []string{"PATH=/usr/bin:/bin"}, Timeout: time.Second}, zerolog.Nop())
	frozen, err := l.Conn(t.Context())
	if err != nil {
		t.Fatal(mcplink.Detail(err))
	}
	pid, err := strconv.Atoi(frozen.Session.InitializeResult().ServerInfo.Name)
	if err != nil {
		t.Fatal(err)
	}
	// Giving up on a request that fills the pipe ends the connection, though not yet the process.
	_, err = frozen.Send(t.Context(), func(ctx context.Context, s *mcp.ClientSession, _ string) error {
		_, err := s.CallTool(ctx, &mcp.CallToolParams{Name: strings.Repeat("x", 1<<20)})
		return err
	}, nil)
	if !errors.As(err, new(*mcplink.Outage)) {
		t.Fatalf("the request gave %v", err)
	}
	for conn := frozen; conn == frozen; time.Sleep(time.Millisecond) {
		if conn, err = l.Conn(t.Context()); err != nil {
			t.Fatal(mcplink.Detail(err))
		}
	}
	l.Close()
	if err := syscall.Kill(pid, syscall.SIGKILL); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the frozen server outlived Close: killing it gave %v", err)
	}
}

func TestASecretInAServersURLReachesTheServerAndNoLog(t *testing.T) {
	seen := make(chan string, 16)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		user, _, _ := r.BasicAuth()
		seen <- user + " " + r.RequestURI
		panic(http.ErrAbortHandler)
	}))
	defer server.Close()
	var log strings.Builder
	host := server.Listener.Addr().String()
	_, err := link(t, mcplink.Server{URL: "http://secret1@" + host + "/secret2?key=secret3"}, zerolog.New(&log)).Conn(t.Context())
	if err == nil || strings.Contains(log.String(), "secret") || !strings.Contains(log.String(), host) {
		t.Errorf("it gave %v, and logged %s", err, &log)
	}
	if got := <-seen; got != "secret1 /secret2?key=secret3" {
		t.Errorf("the server saw %s", got)
	}
}
