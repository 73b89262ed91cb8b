package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/mcp/mcpdesk"
	"github.com/writ/writ/internal/mcp/mcplink"
	"github.com/writ/writ/internal/mcp/mcpproxy"
	"github.com/writ/writ/internal/server/local"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
	"github.com/writ/writ/services/gateway/console"
)

func (a *app) mcpRun() *cobra.Command {
	cmd := &cobra.Command{
		Use: "run --policy DIR --task FILE -- SERVER [ARG...]", Short: "Stand between an MCP client and a server, on standard input and output",
		Long: `Start an MCP server, and let a client call only those of its tools that the policy and the task allow.
An MCP client runs this command; "writ mcp init" writes the files and prints the client's configuration.

It uses the writ of the data folder, or starts one that stops with the last proxy. Each policy folder has a scope
of its own there, unless --scope names one. It logs to standard error.`,
		Example: "  writ mcp run --policy ./policy --task ./task.yaml -- npx -y @modelcontextprotocol/server-filesystem ~/notes",
		Args:    serverCommand, DisableFlagsInUseLine: true,
	}
	var desk mcpdesk.Config
	config := mcpproxy.Config{Wait: mcpproxy.DefaultWait, Server: mcplink.Server{Timeout: mcplink.DefaultTimeout}}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.SetInterspersed(false)
	flags.StringVar(&desk.Policy, "policy", "", "the policy `folder`, which is followed for changes")
	flags.StringVar(&desk.TaskFile, "task", "", "the task `file`")
	flags.Var((*duration)(&config.Wait), "wait", "how long a call waits for a person before it is reported as pending")
	flags.Var((*duration)(&config.Server.Timeout), "timeout", "how long the server may give neither an answer nor progress")
	flags.StringVar(&config.Prefix, "prefix", "", prefixUsage)
	logger := a.logFlags(cmd)
	fromEnvironment(flags)
	_, _ = cmd.MarkFlagRequired("policy"), cmd.MarkFlagRequired("task") // They fail only for an unknown flag.

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if config.Log, err = logger(); err != nil {
			return err
		}
		// Nothing but the protocol may reach standard output, not even a failure with --json.
		protocol := a.stdout
		a.stdout = a.stderr
		if err := cmp.Or(mcpproxy.CheckPrefix(config.Prefix), absolute(&desk.Policy, &desk.TaskFile, &a.data), findServer(args)); err != nil {
			return err
		}
		// A client that has gone must not end this process before its thread is ended.
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGPIPE, syscall.SIGHUP)
		defer stop()
		a.scope = cmp.Or(a.scope, string(mcpdesk.Scope(desk.Policy)))
		desk.Data, desk.Command, desk.Log, desk.Advice = a.data, args, config.Log, a.approvalAdvice
		config.Server.Command, config.Server.Env, config.Server.Stderr = args, os.Environ(), a.stderr
		return a.proxy(ctx, desk, config, mcplink.ServeLines(a.stdin, protocol.(*os.File), api.MaxMessageBytes))
	}
	return cmd
}

const prefixUsage = "`text` such as \"files.\" that the policy puts before the names of this server's tools"

func (a *app) proxy(ctx context.Context, config mcpdesk.Config, proxying mcpproxy.Config, lines *mcplink.Lines) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	lease := &local.Lease{Data: a.data, Scope: writv1.Scope(a.scope), Command: []string{self, "mcp", "host", "--data", a.data}}
	defer lease.Close()
	config.Connect = func(ctx context.Context) (_ *client.Client, page string, _ error) {
		if page = a.server; page == "" {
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

// pointToProxies is for someone who looks for a proxy's approvals or events in the default scope, and finds none.
func (a *app) pointToProxies() {
	if a.scope != "" {
		return
	}
	if scopes := local.RunningScopes(a.data); scopes != nil && !slices.Contains(scopes, string(writv1.DefaultScope)) {
		fmt.Fprintf(a.stderr, "This is the scope %s. For a running MCP proxy, add --scope %s\n", writv1.DefaultScope, strings.Join(scopes, " or --scope "))
	}
}

func (a *app) approvalAdvice(user string) string {
	return fmt.Sprintf("To answer in a terminal, run: %s. To sign in to the console, run: %s", a.inScope("approval watch", "--as", user), a.inScope("console", "--as", user))
}

// inScope writes a command that reaches the same writ and scope as this one.
func (a *app) inScope(command string, words ...string) string {
	words = append([]string{"--scope", a.scope}, words...)
	if a.server == "" && a.data != stack.DefaultData() {
		words = append(words, "--data", a.data)
	}
	for i, word := range words {
		words[i] = shellWord(word)
	}
	return "writ " + command + " " + strings.Join(words, " ")
}

func serverCommand(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return usagef("give the MCP server's command after --")
	}
	return nil
}

func findServer(command []string) error {
	if _, err := exec.LookPath(command[0]); err != nil {
		return fmt.Errorf("the MCP server's command: %w", err)
	}
	return nil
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
