package mcplink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/platform/process"
)

// MaxResultBytes limits one message from a server.
const MaxResultBytes = 64 << 20

// DefaultTimeout is just under the minute after which most clients give up without saying why.
const DefaultTimeout = 55 * time.Second

// Server says how to reach an MCP server: by Command or by URL.
type Server struct {
	Command []string
	// Env is the command's whole environment. What belongs to writ is taken out of it.
	Env    []string
	Stderr io.Writer

	URL    string
	Header http.Header

	// Timeout is how long the server may be silent about a request. Progress starts it afresh.
	Timeout time.Duration
}

// WithoutWrit drops writ's settings, and any other variable that holds one of its tokens.
func WithoutWrit(environment []string) []string {
	clean := []string{} // Nil would mean this process's own.
	for _, variable := range environment {
		if !strings.HasPrefix(strings.ToUpper(variable), "WRIT_") && !strings.Contains(variable, "writ1.") && !strings.Contains(variable, "wct_") {
			clean = append(clean, variable)
		}
	}
	return clean
}

// line is an open way to a server.
type line struct {
	mcp.Connection
	// stop ends the connection and any process, and says how that process ended.
	stop func() error
}

// grace is how long a server has to exit after its input closes, and again after SIGTERM.
const grace = 700 * time.Millisecond

func (s Server) start(log zerolog.Logger) (line, error) {
	cmd := exec.Command(s.Command[0], s.Command[1:]...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = WithoutWrit(s.Env), s.Stderr, grace
	process.Detach(cmd)
	in, err := cmd.StdinPipe()
	if err != nil {
		return line{}, err
	}
	// StdoutPipe would be closed by Wait with the last answer still in it.
	out, theirs, err := os.Pipe()
	if err != nil {
		return line{}, errors.Join(err, in.Close())
	}
	defer theirs.Close()
	cmd.Stdout = theirs
	if err := cmd.Start(); err != nil {
		return line{}, errors.Join(err, out.Close())
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // ProcessState says more.
		process.Signal(cmd, syscall.SIGKILL)
		close(exited)
		time.AfterFunc(grace, func() { _ = out.Close() })
	}()
	lines := newLines(in, func(text []byte, why error) error {
		if errors.Is(why, errTooLong) {
			return why
		}
		log.Warn().Msgf("the MCP server printed what is no message: %.200s", text)
		return nil
	})
	go lines.read(out, MaxResultBytes)
	return line{lines, sync.OnceValue(func() error {
		_ = lines.Close()
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			select {
			case <-exited:
			case <-time.After(grace):
				process.Signal(cmd, signal)
			}
		}
		<-exited
		return fmt.Errorf("its process ended (%s)", cmd.ProcessState)
	})}, nil
}

func (s Server) dial(ctx context.Context, revision func() string) (line, error) {
	address, err := url.Parse(s.URL)
	if err != nil {
		return line{}, errors.Unwrap(err) // Without the URL.
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: 4 * time.Second}
	// Errors quote the endpoint, and many servers take their key in the rest of the URL.
	connection, err := (&mcp.StreamableClientTransport{Endpoint: address.Scheme + "://" + address.Host, MaxEventSize: MaxResultBytes, HTTPClient: &http.Client{
		Transport: withSecrets{transport, address, s.Header, revision},
		// A redirect would carry the server's credential to wherever it points.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}).Connect(ctx)
	return line{connection, sync.OnceValue(func() error {
		_ = connection.Close()
		transport.CloseIdleConnections()
		return errors.New("the connection was lost")
	})}, err
}

// withSecrets adds the server's whole URL and its headers, and the revision, which the SDK tells only its own connections.
type withSecrets struct {
	next     http.RoundTripper
	address  *url.URL
	header   http.Header
	revision func() string
}

func (h withSecrets) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if request.URL = h.address; h.address.User != nil {
		password, _ := h.address.User.Password()
		request.SetBasicAuth(h.address.User.Username(), password)
	}
	maps.Copy(request.Header, h.header)
	if revision := cmp.Or(request.Header.Get(HeaderRevision), h.revision()); revision != "" {
		request.Header.Set(HeaderRevision, revision)
	}
	response, err := h.next.RoundTrip(request)
	if err == nil && !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		response.Body = http.MaxBytesReader(nil, response.Body, MaxResultBytes)
	}
	return response, err
}
