package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/internal/hook"
	"github.com/writ/writ/internal/server/local"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/proto/writv1"
	"github.com/writ/writ/services/gateway/console"
)

// hookLinger is how long a local writ runs on after a hook's last call.
const hookLinger = 10 * time.Minute

// hookScope is a project's scope on a local writ.
func hookScope(project string) writv1.Scope { return local.Scope("hook", project) }

// hookState is the folder for a project's sessions and credentials.
func (a *app) hookState(project string) string {
	return filepath.Join(a.data, "hooks", hookScope(project).Subject())
}

// sharedWrit is how a project's hooks reach a team's writ. It holds secrets, and so lies in the data folder.
type sharedWrit struct {
	Version   int    `json:"version"`
	Server    string `json:"server"`
	Scope     string `json:"scope,omitempty"`
	Token     string `json:"token"`
	HostToken string `json:"host_token"`
	User      string `json:"user"`
	TLSCA     string `json:"tls_ca,omitempty"`
	TLSCert   string `json:"tls_cert,omitempty"`
	TLSKey    string `json:"tls_key,omitempty"`
}

func (a *app) sharedWritPath(project string, c *hook.Client) string {
	return filepath.Join(a.hookState(project), c.Name+".server")
}

func (a *app) hookRun() *cobra.Command {
	cmd := &cobra.Command{
		Use: "run CLIENT --project DIR", Short: "Answer one message from a coding agent, on standard input and output",
		Long: `Answer one message from a coding agent. The client runs this command; "writ hook install" adds it to the client's settings.
It prints nothing for a call that may go on. It exits with 2, which clients take as a block, if it cannot understand the message.`,
		Args: cobra.ExactArgs(1), ValidArgs: hook.ClientNames,
	}
	h := &hook.Hook{Wait: hook.DefaultWait, Unattended: os.Getenv("CLAUDE_CODE_SESSION_ATTENDED") == "0"}
	cmd.Flags().StringVar(&h.Project, "project", "", "the project's `folder`")
	cmd.Flags().BoolVar(&h.Shared, "shared", false, `use the writ that "hook install --server" was given`)
	cmd.Flags().Var((*duration)(&h.Wait), "wait", hookWaitUsage)
	_ = cmd.MarkFlagRequired("project") // It fails only for an unknown flag.

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := a.prepareHook(h, args[0])
		if err != nil {
			err = errors.Join(hook.ErrNotUnderstood, err)
		} else {
			err = h.Serve(cmd.Context(), a.stdin, a.stdout)
		}
		if err == nil {
			return nil
		}
		fmt.Fprintln(a.stderr, "writ:", visible.Lines(err.Error()))
		if errors.Is(err, hook.ErrNotUnderstood) {
			return exitUsage
		}
		return exitFailed
	}
	return cmd
}

const hookWaitUsage = "how long a call waits for an answer in the console before it is reported as pending"

func (a *app) prepareHook(h *hook.Hook, clientName string) error {
	var clientErr error
	h.Client, clientErr = hook.ClientNamed(clientName)
	self, selfErr := os.Executable()
	home, homeErr := os.UserHomeDir()
	if err := cmp.Or(clientErr, selfErr, homeErr, absolute(&h.Project, &a.data)); err != nil {
		return err
	}
	h.Home, h.State, h.User = home, a.hookState(h.Project), local.User()
	h.Fixed, h.Secret = []string{self}, []string{a.data, cmp.Or(stack.DefaultData(), a.data)}
	// The client's environment may hold WRIT_ variables that are meant for another writ.
	a.server, a.token, a.scope, a.tlsCA, a.tlsCert, a.tlsKey = "", "", "", "", "", ""
	if !h.Shared {
		h.Connect = func(ctx context.Context) (hook.Connection, error) { return a.connectLocalHook(ctx, self, h) }
		return nil
	}
	var shared sharedWrit
	text, err := os.ReadFile(a.sharedWritPath(h.Project, h.Client))
	if err == nil {
		err = json.Unmarshal(text, &shared)
	}
	if err != nil || shared.Server == "" {
		return errors.Join(errors.New(`the hook has no server: run "writ hook install" again`), err)
	}
	h.User = shared.User
	h.Connect = func(context.Context) (hook.Connection, error) { return a.connectSharedHook(shared) }
	return nil
}

func (a *app) connectLocalHook(ctx context.Context, self string, h *hook.Hook) (c hook.Connection, err error) {
	scope := hookScope(h.Project)
	lease := &local.Lease{Data: a.data, Scope: scope, Command: []string{self, "mcp", "host", "--data", a.data}}
	defer lease.Close()
	if err := lease.Ensure(ctx); err != nil {
		return c, err
	}
	if err := lease.KeepFor(h.Wait + hookLinger); err != nil {
		return c, err
	}
	a.scope = string(scope)
	c.App, err = a.connectTo(func(address stack.Address) string {
		c.Console = console.Reachable(address.HTTP)
		return address.HTTP
	})
	c.Host, c.Advice = c.App, a.approvalAdvice(h.User)+"."
	return c, err
}

func (a *app) connectSharedHook(shared sharedWrit) (c hook.Connection, err error) {
	a.server, a.scope, a.tlsCA, a.tlsCert, a.tlsKey = shared.Server, shared.Scope, shared.TLSCA, shared.TLSCert, shared.TLSKey
	a.token = shared.Token
	if c.App, err = a.connect(); err != nil {
		return c, err
	}
	a.token = shared.HostToken
	c.Host, err = a.connect()
	c.Advice = "It is answered in the console of your team's writ."
	if c.App.NATS() == nil {
		c.Console = shared.Server
	}
	return c, err
}
