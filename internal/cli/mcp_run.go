package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/mcp/mcpconfig"
	"github.com/writ/writ/internal/mcp/mcpdesk"
	"github.com/writ/writ/internal/mcp/mcplink"
	"github.com/writ/writ/internal/mcp/mcpproxy"
	"github.com/writ/writ/internal/platform/desktop"
	"github.com/writ/writ/internal/server/local"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
	"github.com/writ/writ/services/gateway/console"
)

// running is the settings of `writ mcp run`.
type running struct {
	desk             mcpdesk.Config
	proxy            mcpproxy.Config
	session, project string
	prefix           string
	timeout          time.Duration
	notify           bool
}

func (a *app) mcpRun() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run (--servers FILE | --policy DIR --task TASK (URL | -- SERVER [ARG...]))",
		Short: "Stand between an MCP client and its servers, on standard input and output",
		Long: `Start MCP servers, and let a client call only those of their tools that the policy and the task allow.
An MCP client runs this command; "writ mcp init" writes the files and the client's configuration.

It uses the writ of the data folder, or starts one that stops with the last proxy. Each policy folder has a scope
of its own there, unless --scope names one. It logs to standard error.`,
		Example: "  writ mcp run --policy ./policy --task ./task.yaml -- npx -y @modelcontextprotocol/server-filesystem ~/notes",
		Args:    cobra.ArbitraryArgs, DisableFlagsInUseLine: true,
	}
	r := running{proxy: mcpproxy.Config{Wait: mcpproxy.DefaultWait, ClientTimeout: mcpproxy.DefaultClientTimeout}, timeout: mcplink.DefaultTimeout}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.SetInterspersed(false)
	flags.StringVar(&r.session, "servers", "", "the `file` of a session's servers")
	flags.StringVar(&r.project, "project", "", "the `folder` whose own servers are served too")
	flags.StringVar(&r.desk.Policy, "policy", "", "the policy `folder`, which is followed for changes (default policy beside --servers)")
	flags.StringVar(&r.desk.TaskFile, "task", "", "the `name` of one of the policy's tasks, or a task file (default "+sessionTask+" with --servers)")
	flags.Var((*duration)(&r.proxy.Wait), "wait", "how long a call waits for a person before it is reported as pending")
	flags.Var((*duration)(&r.timeout), "timeout", "how long a server may give neither an answer nor progress")
	flags.Var((*duration)(&r.proxy.ClientTimeout), "client-timeout", "how long the client waits for a call")
	flags.BoolVar(&r.desk.ClientAnswers, "ask-in-client", false, "let the client approve calls for you, in a form")
	flags.BoolVar(&r.notify, "notify", true, "show a notification when a call waits for you")
	flags.StringVar(&r.prefix, "prefix", "", prefixUsage)
	logger := a.logFlags(cmd)
	fromEnvironment(flags)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if r.proxy.Log, err = logger(); err != nil {
			return err
		}
		// Nothing but the protocol may reach standard output, not even a failure with --json.
		protocol := a.stdout
		a.stdout = a.stderr
		if err := a.prepare(&r, args); err != nil {
			return err
		}
		// A client that has gone must not end this process before its thread is ended.
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGPIPE, syscall.SIGHUP)
		defer stop()
		return a.proxy(ctx, r.desk, r.proxy, mcplink.ServeLines(a.stdin, protocol.(*os.File), api.MaxMessageBytes))
	}
	return cmd
}

// prepare completes the settings.
func (a *app) prepare(r *running, server []string) (err error) {
	if err := cmp.Or(mcpproxy.CheckPrefix(r.prefix), absolute(&r.desk.Policy, &r.session, &r.project, &a.data)); err != nil {
		return err
	}
	switch {
	case (r.session == "") == (len(server) == 0):
		return usagef("give either --servers, or one MCP server's URL or its command after --")
	case r.session != "":
		err = a.addSession(r)
	case r.desk.Policy == "" || r.desk.TaskFile == "":
		return usagef("one server needs --policy and --task")
	default:
		err = a.addServer(r, server)
	}
	if err != nil {
		return err
	}
	for i := range r.proxy.Servers {
		link := &r.proxy.Servers[i].Link
		*link = a.attach(*link, a.stderr)
		link.Timeout = r.timeout
	}
	r.desk.Task = writv1.TaskName(cmp.Or(r.desk.TaskFile, sessionTask))
	r.desk.Data, r.desk.Log, r.desk.Advice = a.data, r.proxy.Log, a.approvalAdvice
	if r.notify {
		r.desk.Notify = func(tool writv1.ToolName, advice string) {
			_ = desktop.Notify(fmt.Sprintf("%s is waiting for your approval", tool), advice) // Not every machine has a desktop.
		}
	}
	a.scope = cmp.Or(a.scope, string(mcpdesk.Scope(r.desk.Policy)))
	return absolute(&r.desk.TaskFile)
}

func (a *app) addServer(r *running, words []string) error {
	link, err := a.oneServer(words)
	r.proxy.Servers, r.desk.Servers = []mcpproxy.Server{{Prefix: r.prefix, Link: link}}, "MCP server "+filepath.Base(words[0])
	if address, unfit := url.Parse(link.URL); link.URL != "" && unfit == nil {
		r.desk.Servers = "MCP server " + address.Host // The rest may hold a key.
	}
	return err
}

// addSession leaves out a server whose entry is wrong, so that the others are still served.
func (a *app) addSession(r *running) error {
	session, err := mcpconfig.ReadSession(r.session)
	if err != nil {
		return err
	}
	names := session.In(r.project)
	for _, name := range names {
		if link, err := session.Link(name, a.tokenFolder()); err != nil {
			r.proxy.Log.Error().Str("server", name).Msg("left out: " + err.Error())
		} else {
			r.proxy.Servers = append(r.proxy.Servers, mcpproxy.Server{Name: name, Prefix: name + ".", Link: link})
		}
	}
	if r.proxy.Servers == nil {
		return fmt.Errorf("%s has no server to serve here", r.session)
	}
	r.desk.Policy = cmp.Or(r.desk.Policy, session.Policy())
	r.desk.Servers, r.desk.Private = "MCP servers "+strings.Join(names, ", "), session.Files(r.project)
	return nil
}

const prefixUsage = "for one server, `text` such as \"files.\" that the policy puts before the names of its tools"

func (a *app) proxy(ctx context.Context, config mcpdesk.Config, proxying mcpproxy.Config, lines *mcplink.Lines) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	lease := &local.Lease{Data: a.data, Scope: writv1.Scope(a.scope), Command: []string{self, "mcp", "host", "--data", a.data}}
	defer lease.Close()
	config.Connect = func(ctx context.Context) (_ *client.Client, page string, _ error) {
		page = a.server
		if page == "" {
			if err := lease.Ensure(ctx); err != nil {
				return nil, "", err
			}
		}
		c, err := a.connectTo(func(address stack.Address) string {
			page = console.Reachable(address.HTTP)
			return address.NATS
		})
		return c, page, err
	}
	desk, err := mcpdesk.Open(ctx, config)
	if err != nil {
		return err
	}
	proxying.Authority = desk
	proxy := mcpproxy.New(proxying)
	ctx, stop := context.WithCancel(ctx)
	var following sync.WaitGroup
	following.Go(func() { desk.Follow(ctx, proxy.ToolsChanged) })
	err = proxy.Serve(ctx, lines)
	stop()
	following.Wait()
	// Clients kill a proxy that is slow to exit, so the thread ends before the server is waited for.
	proxy.Settle()
	desk.Close()
	proxy.Close()
	return err
}

// mcpHost is the writ that proxies start for themselves.
func (a *app) mcpHost() *cobra.Command {
	cmd := &cobra.Command{Use: "host", Short: "Run a writ for as long as a proxy uses it", Hidden: true}
	logger := a.logFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		log, err := logger()
		if err != nil {
			return err
		}
		return local.Host(cmd.Context(), stack.Config{Data: a.data, Log: log})
	}
	return cmd
}

func (a *app) approvalAdvice(user string) string {
	watch := []string{"--as", user}
	if a.server != "" {
		watch = append(watch, "--scope", a.scope)
	}
	return fmt.Sprintf("To answer in a terminal, run `%s`. To sign in to the console, run `%s`.",
		a.commandHere("approval watch", watch...), a.commandHere("console", "--as", user, "--scope", a.scope))
}

// commandHere writes a command that reaches the same data folder as this one.
func (a *app) commandHere(command string, words ...string) string {
	if a.server == "" && a.data != stack.DefaultData() {
		words = append(words, "--data", a.data)
	}
	for _, word := range words {
		command += " " + shellWord(word)
	}
	return "writ " + command
}
