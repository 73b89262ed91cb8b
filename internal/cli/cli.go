// Package cli is the writ command line.
//
// To add a command, write a method of app that returns it and list that in commands.go. It reaches a server with
// call or a.connect, prints with a.report or a.reportValue, and gives its settings WRIT_ variables with fromEnvironment.
// Its context ends on a signal. Text from users and agents goes through package visible.
package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
)

// app is one run of the program: its streams and the settings that every command has.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	data, server, scope    string
	tlsCA, tlsCert, tlsKey string
	token                  string
	json, shell            bool

	// command is the one that is running, such as "writ approval list".
	command string
	// started is set once the command line has been understood; an error before that is one of usage.
	started bool
	// stdinTaken is set once a flag has read standard input.
	stdinTaken bool
}

// Main runs the process's command line and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	cmd, err := a.root().ExecuteContextC(ctx)
	return a.exit(cmd, err)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "writ",
		Short: "Authorization for AI agents' tool calls",
		Long: `writ decides whether an agent may make this call, with these arguments, for this user's task, now.

New here? "writ demo" tells the whole story, and "writ up" starts a server that the other commands find.

` + exitCodes,
		Version:       buildVersion().Version,
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			local := cmd.Flags().Changed("data") && !cmd.Flags().Changed("server")
			err := cmp.Or(refuseEmpty(cmd.Flags(), "server", "token", "scope", "body"), applyEnvironment(cmd.Flags()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			if local { // The flag wins over a WRIT_SERVER that may name production.
				a.server = ""
			}
			if err == nil && a.shell && a.json {
				err = usagef("--shell and --json do not go together")
			}
			a.command, a.started = cmd.CommandPath(), err == nil
			return err
		},
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)

	flags := root.PersistentFlags()
	flags.StringVar(&a.data, "data", stack.DefaultData(), "the data `folder` of a local server")
	flags.StringVar(&a.server, "server", "", "the HTTP or NATS `URL` of a remote server")
	flags.StringVar(&a.token, "token", "", "a credential's `token`, or @FILE; a local server's admin token is the default")
	flags.StringVar(&a.scope, "scope", "", "the `tenant/env` in which the admin of all scopes acts (default default/dev)")
	flags.StringVar(&a.tlsCA, "tls-ca", "", "a PEM `file` of the authorities to trust")
	flags.StringVar(&a.tlsCert, "tls-cert", "", "a PEM `file` of the certificate to present")
	flags.StringVar(&a.tlsKey, "tls-key", "", "a PEM `file` of that certificate's key")
	flags.BoolVar(&a.json, "json", false, "report as JSON")
	fromEnvironment(flags)
	_ = root.MarkPersistentFlagDirname("data") // It fails only for an unknown flag.

	root.AddGroup(&cobra.Group{ID: groupRun, Title: "Commands:"}, &cobra.Group{ID: groupOperations, Title: "Operations:"})
	root.SetHelpCommandGroupID(groupRun)
	root.SetCompletionCommandGroupID(groupRun)
	for _, op := range api.All() {
		words := strings.Split(string(op.Name), ".")
		place(root, words[:len(words)-1], a.operation(op))
	}
	for _, c := range a.commands() {
		place(root, strings.Fields(c.under), c.Command)
	}
	refuseStrayArguments(root)
	return root
}

// refuseStrayArguments covers the commands that declare no arguments, where cobra would ignore any.
func refuseStrayArguments(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		refuseStrayArguments(cmd)
		if cmd.Args == nil {
			cmd.Args, cmd.ValidArgsFunction = cobra.NoArgs, cobra.NoFileCompletions
		}
	}
}

const (
	groupRun        = "run"
	groupOperations = "operations"
)

// place puts cmd under the given words, in place of any command of its name.
func place(parent *cobra.Command, under []string, cmd *cobra.Command) {
	if len(under) > 0 {
		holder := child(parent, under[0])
		if holder == nil {
			holder = topic(under[0])
			place(parent, nil, holder)
		}
		place(holder, under[1:], cmd)
		return
	}
	if old := child(parent, cmd.Name()); old != nil {
		parent.RemoveCommand(old)
	}
	cmd.GroupID = ""
	if !parent.HasParent() {
		cmd.GroupID = groupRun
		for _, op := range api.All() {
			if first, _, _ := strings.Cut(string(op.Name), "."); first == cmd.Name() {
				cmd.GroupID = groupOperations
			}
		}
	}
	parent.AddCommand(cmd)
}

func child(parent *cobra.Command, name string) *cobra.Command {
	for _, c := range parent.Commands() {
		if c.Name() == name {
			return c
		}
	}
	return nil
}

// topic holds other commands. Left to itself, cobra answers a misspelt one with help and exit code 0.
func topic(name string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: topics[name], SuggestionsMinimumDistance: 2, DisableFlagsInUseLine: true,
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			message := fmt.Sprintf("unknown command %q for %q", args[0], cmd.CommandPath())
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				message += "; did you mean " + strings.Join(near, " or ") + "?"
			}
			return usagef("%s", message)
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
}
