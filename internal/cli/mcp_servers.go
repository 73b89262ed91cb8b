package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/domain/draft"
	"github.com/writ/writ/internal/mcp/mcpconfig"
	"github.com/writ/writ/internal/mcp/mcplink"
	"github.com/writ/writ/internal/platform/desktop"
	"github.com/writ/writ/internal/platform/pathguard"
)

// sessionTask is the task that a session's draft has.
const sessionTask = "desktop"

// mcpFolder is where drafts and sessions go, away from any project that an agent works in.
func (a *app) mcpFolder(names ...string) string {
	return filepath.Join(append([]string{a.data, "mcp"}, names...)...)
}

func (a *app) tokenFolder() string { return filepath.Join(a.data, "mcp.tokens") }

// needData is for a command that keeps files in the data folder.
func (a *app) needData() error {
	if a.data == "" {
		return usagef("there is no data folder: give --data")
	}
	return absolute(&a.data)
}

// sessions gives those of the data folder.
func (a *app) sessions() (all []*mcpconfig.Session, _ error) {
	if err := a.needData(); err != nil {
		return nil, err
	}
	folders, _ := os.ReadDir(a.mcpFolder()) // There are none.
	for _, folder := range folders {
		session, err := mcpconfig.ReadSession(a.mcpFolder(folder.Name(), mcpconfig.SessionFile))
		if err == nil {
			all = append(all, session)
		} else if folder.IsDir() && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
	}
	return all, nil
}

func isURL(words []string) bool {
	return len(words) == 1 && (strings.HasPrefix(words[0], "https://") || strings.HasPrefix(words[0], "http://"))
}

// oneServer reads the command or the URL at the end of a command line.
func (a *app) oneServer(words []string) (mcplink.Server, error) {
	if isURL(words) {
		if err := a.needData(); err != nil {
			return mcplink.Server{}, err
		}
		return mcpconfig.Remote(words[0], a.tokenFolder())
	}
	if _, err := exec.LookPath(words[0]); err != nil {
		return mcplink.Server{}, fmt.Errorf("the MCP server's command: %w", err)
	}
	return mcplink.Server{Command: words, Env: os.Environ()}, nil
}

// attach gives a server its ways to reach the person.
func (a *app) attach(server mcplink.Server, stderr io.Writer) mcplink.Server {
	server.Stderr = stderr
	if server.Account != nil {
		server.Account.Open = func(address string) {
			fmt.Fprintln(a.stderr, "An MCP server needs you to sign in. If no browser opens, visit", address)
			_ = desktop.Browse(address) // The person has the address.
		}
	}
	return server
}

// survey starts a server and lists its tools. It calls none. The source has the name that the server gives itself.
func survey(ctx context.Context, server mcplink.Server) (draft.Source, error) {
	link := mcplink.New(server, zerolog.Nop(), func() (*mcp.Client, string) { return mcplink.NewClient(mcp.ClientOptions{}), mcplink.Stateless })
	defer link.Close()
	conn, err := link.Conn(ctx)
	if outage, down := errors.AsType[*mcplink.Outage](err); down && server.Account != nil && outage.AwaitsSignIn {
		if err = server.Account.Wait(ctx); err == nil {
			return survey(ctx, server)
		}
	}
	var tools *mcplink.Tools
	if err == nil {
		tools, err = conn.Tools(ctx, true)
	}
	if err != nil {
		return draft.Source{}, errors.New(mcplink.Detail(err))
	}
	own := cmp.Or(conn.Session.InitializeResult().ServerInfo, &mcp.Implementation{})
	source := draft.Source{Name: draft.Name(own.Name), Remote: !server.SharesDisk()}
	for _, tool := range tools.All {
		source.Tools = append(source.Tools, tool.Tool)
	}
	for _, folder := range pathguard.Served(server.Dir, server.Command) {
		if folder, err = pathguard.Resolve(folder); err != nil {
			return source, err
		}
		source.Folders = append(source.Folders, folder)
	}
	return source, nil
}

// surveyed is one of a session's servers, or why it could not be listed.
type surveyed struct {
	draft.Source
	err error
}

// surveyAll lists servers at once, so that a slow one holds up no other.
func (a *app) surveyAll(ctx context.Context, names []string, link func(name string) (mcplink.Server, error)) []surveyed {
	results := make([]surveyed, len(names))
	var listing sync.WaitGroup
	for i, name := range names {
		listing.Go(func() {
			result, said := &results[i], &lastWords{}
			var server mcplink.Server
			if server, result.err = link(name); result.err == nil {
				result.Source, result.err = survey(ctx, a.attach(server, said))
			}
			if result.err != nil && said.String() != "" {
				result.err = fmt.Errorf("%w. It last said: %s", result.err, said)
			}
			result.Name, result.Prefix = name, name+"."
		})
	}
	listing.Wait()
	return results
}

// lastWords keeps the end of what a server writes to standard error.
type lastWords struct {
	mu   sync.Mutex
	text []byte
}

func (w *lastWords) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, p...)
	w.text = w.text[max(0, len(w.text)-300):]
	return len(p), nil
}

func (w *lastWords) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(strings.Fields(string(w.text)), " ")
}

// absolute leaves an empty path empty.
func absolute(paths ...*string) (err error) {
	for _, path := range paths {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	return err
}
