package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/domain/draft"
	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/internal/mcp/mcpdesk"
	"github.com/writ/writ/internal/mcp/mcplink"
	"github.com/writ/writ/internal/mcp/mcpproxy"
	"github.com/writ/writ/internal/platform/pathguard"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/proto/writv1"
)

// mcpSetup is what `writ mcp init` reports.
type mcpSetup struct {
	Policy  string                     `json:"policy"`
	Task    string                     `json:"task"`
	Scope   string                     `json:"scope"`
	Tools   []draft.Proposal           `json:"tools"`
	Servers map[string]mcpClientConfig `json:"mcpServers"`
}

type mcpClientConfig struct {
	Command string   `json:"command"`
	Args    []string `json:"args"`
}

func (a *app) mcpInit() *cobra.Command {
	cmd := &cobra.Command{
		Use: "init [flags] -- SERVER [ARG...]", Short: "Draft a policy and a task from an MCP server's tools",
		Long: `Start an MCP server, list its tools, and write a policy and a task for "writ mcp run". It calls no tool and
overwrites no file. Whatever does not plainly only read will need your approval.

The files go under mcp/NAME in the data folder, away from any project that an agent works in.`,
		Example: "  writ mcp init -- npx -y @modelcontextprotocol/server-filesystem ~/notes",
		Args:    serverCommand,
	}
	var setup mcpSetup
	server := draft.Source{}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.SetInterspersed(false)
	flags.StringVar(&server.Name, "name", "", "a short `name` for the server (default from what it calls itself)")
	flags.StringVar(&setup.Policy, "policy", "", "the `folder` to write the policy in")
	flags.StringVar(&setup.Task, "task", "", "the task `file` to write (default task.yaml beside that folder)")
	flags.StringVar(&server.Prefix, "prefix", "", prefixUsage)

	cmd.RunE = func(cmd *cobra.Command, command []string) error {
		if server.Name != "" && !writv1.ValidName(server.Name) {
			return usagef("--name may have only letters, digits, _ and -")
		}
		if err := cmp.Or(mcpproxy.CheckPrefix(server.Prefix), absolute(&setup.Policy, &setup.Task, &a.data), findServer(command)); err != nil {
			return err
		}
		command = fromAnywhere(command)
		if err := a.survey(cmd.Context(), command, &server); err != nil {
			return err
		}
		made, err := draft.Make(draft.Plan{User: mcpdesk.LocalUser(), Sources: []draft.Source{server}})
		if err != nil {
			return err
		}
		if setup.Policy == "" && a.data == "" {
			return usagef("there is no data folder: give --data or --policy")
		}
		setup.Policy = cmp.Or(setup.Policy, filepath.Join(a.data, "mcp", server.Name, "policy"))
		setup.Task = cmp.Or(setup.Task, filepath.Join(filepath.Dir(setup.Policy), "task.yaml"))
		if err := writeDraft(made, setup); err != nil {
			return err
		}
		return a.reportSetup(setup, server, made, command)
	}
	return cmd
}

// fromAnywhere makes a command independent of the working folder and of PATH, which a client chooses for itself.
// A bare word before the last is left alone: it may be a subcommand that shares a folder's name.
func fromAnywhere(command []string) []string {
	command = slices.Clone(command)
	command[0], _ = exec.LookPath(command[0])
	for i, word := range command {
		if _, err := os.Stat(word); err == nil && (i == len(command)-1 || strings.ContainsAny(word, `./\`)) {
			_ = absolute(&command[i]) // The working folder has just been read.
		}
	}
	return command
}

func (a *app) survey(ctx context.Context, command []string, server *draft.Source) error {
	link := mcplink.New(mcplink.Server{Command: command, Env: os.Environ(), Stderr: a.stderr}, zerolog.Nop(),
		func() (*mcp.Client, string) { return mcplink.NewClient(mcp.ClientOptions{}), mcplink.Stateless })
	defer link.Close()
	conn, err := link.Conn(ctx)
	var tools *mcplink.Tools
	if err == nil {
		tools, err = conn.Tools(ctx, true)
	}
	if err != nil {
		return errors.New(mcplink.Detail(err))
	}
	if own := conn.Session.InitializeResult().ServerInfo; server.Name == "" {
		server.Name = draft.Name(cmp.Or(own, &mcp.Implementation{}).Name)
	}
	for _, tool := range tools.All {
		server.Tools = append(server.Tools, tool.Tool)
	}
	for _, folder := range pathguard.Served("", command) {
		if folder, err = pathguard.Resolve(folder); err != nil {
			return err
		}
		server.Folders = append(server.Folders, folder)
	}
	return nil
}

func writeDraft(made draft.Draft, setup mcpSetup) error {
	if strings.HasPrefix(setup.Task, setup.Policy+string(filepath.Separator)) {
		return usagef("the task file may not be in the policy folder, where every YAML file is policy")
	}
	if err := refuseUsedFolder(setup.Policy); err != nil {
		return fmt.Errorf("%w (--name and --policy choose the folder)", err)
	}
	if _, err := os.Lstat(setup.Task); err == nil {
		return fmt.Errorf("%s already exists: remove it, or choose another place with --name or --task", setup.Task)
	}
	if err := writeFiles(setup.Policy, made.Files, 0o700); err != nil {
		return err
	}
	return writeFiles(filepath.Dir(setup.Task), map[string]string{filepath.Base(setup.Task): made.TaskFile}, 0o700)
}

func (a *app) reportSetup(setup mcpSetup, server draft.Source, made draft.Draft, command []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	args := []string{"mcp", "run", "--policy", setup.Policy, "--task", setup.Task}
	if a.data != stack.DefaultData() {
		args = append(args, "--data", a.data)
	}
	if server.Prefix != "" {
		args = append(args, "--prefix", server.Prefix)
	}
	if a.scope != "" {
		args = append(args, "--scope", a.scope)
	}
	a.scope = cmp.Or(a.scope, string(mcpdesk.Scope(setup.Policy)))
	args = slices.Concat(args, []string{"--"}, command)
	setup.Scope, setup.Tools, setup.Servers = a.scope, made.Tools, map[string]mcpClientConfig{server.Name: {self, args}}

	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, tool := range made.Tools {
		fate, detail := "allowed", strings.Join(tool.Resources, " ")
		if tool.LeftOut != "" {
			fate, detail = "left out", tool.LeftOut
		} else if tool.Confirm {
			fate = "asks you"
		}
		fmt.Fprintf(table, "  %.60s\t%s\t%s\n", visible.Line(tool.Name), fate, visible.Line(detail))
	}
	_ = table.Flush() // A builder never fails.
	if len(server.Folders) > 0 && strings.Contains(made.TaskFile, `"file:`) {
		fmt.Fprintf(&text, "\nFiles are limited to %s.\n", visible.Line(strings.Join(server.Folders, " and ")))
	}
	oneLine := func(value any) []byte {
		line, _ := json.Marshal(value, jsontext.SpaceAfterComma(true), jsontext.AllowInvalidUTF8(true)) // Text always has a JSON form.
		return line
	}
	fmt.Fprintf(&text, `
This is a proposal from the tools' names and schemas. Read it before you rely on it:

  policy  %s
  task    %s

Put this in your MCP client's configuration, in place of the server's own entry. Keep any "env" that it had.

{
  "mcpServers": {
    %s: {
      "command": %s,
      "args": %s
    }
  }
}

While the client is running:

  answer its calls     %s
  or in a browser      %s
  see what it did      %s
`, setup.Policy, setup.Task, oneLine(server.Name), oneLine(self), oneLine(args),
		a.inScope("approval watch", "--as", mcpdesk.LocalUser()), a.inScope("console"), a.inScope("audit query"))
	return a.reportToCopy(setup, text.String())
}
