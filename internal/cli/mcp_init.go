package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/domain/draft"
	"github.com/writ/writ/internal/mcp/mcpconfig"
	"github.com/writ/writ/internal/mcp/mcpdesk"
	"github.com/writ/writ/internal/mcp/mcpproxy"
	"github.com/writ/writ/internal/server/local"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/proto/writv1"
)

// mcpSetup is what `writ mcp init` reports of one server.
type mcpSetup struct {
	Policy  string                     `json:"policy"`
	Task    string                     `json:"task"`
	Scope   string                     `json:"scope"`
	Tools   []draft.Proposal           `json:"tools"`
	Servers map[string]mcpconfig.Proxy `json:"mcpServers"`

	name, prefix string
}

func (a *app) mcpInit() *cobra.Command {
	cmd := &cobra.Command{
		Use: "init [flags] [URL | -- SERVER [ARG...]]", Short: "Put writ in front of your MCP servers, with a drafted policy",
		Long: `Find the servers in your MCP clients' configurations, list their tools, and draft one policy for each client.
It then shows how the configuration would change, and changes it if you agree. Run it again to take in a server that
you have added. "writ mcp undo" is the way back.

With a server's command or URL it drafts for that server alone, overwrites no file, and prints the entry to use.

It calls no tool. Whatever does not plainly only read will need your approval. The files go under mcp/ in the data
folder, away from any project that an agent works in.`,
		Example: "  writ mcp init\n  writ mcp init --client cursor --yes\n  writ mcp init https://mcp.example.com/mcp\n" +
			"  writ mcp init -- npx -y @modelcontextprotocol/server-filesystem ~/notes",
		Args: cobra.ArbitraryArgs,
	}
	var setup mcpSetup
	var all adoption
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.SetInterspersed(false)
	clientFlag(cmd, &all.client)
	flags.StringVar(&all.file, "config", "", "a client's configuration `file`, if it is not in the usual place")
	flags.BoolVarP(&all.yes, "yes", "y", false, "change the configuration without asking")
	flags.StringVar(&setup.name, "name", "", "for one server, a short `name` (default from what it calls itself)")
	flags.StringVar(&setup.Policy, "policy", "", "for one server, the `folder` to write the policy in")
	flags.StringVar(&setup.Task, "task", "", "for one server, the task `file` to write (default task.yaml beside that folder)")
	flags.StringVar(&setup.prefix, "prefix", "", prefixUsage)

	cmd.RunE = func(cmd *cobra.Command, server []string) error {
		switch {
		case len(server) > 0 && all != (adoption{}):
			return usagef("--client, --config and --yes go without a server's command or URL")
		case len(server) > 0:
			return a.initOne(cmd.Context(), setup, server)
		case setup.name+setup.Policy+setup.Task+setup.prefix != "":
			return usagef("--name, --policy, --task and --prefix need a server's URL, or its command after --")
		}
		return a.initClients(cmd.Context(), all)
	}
	return cmd
}

func (a *app) initOne(ctx context.Context, setup mcpSetup, words []string) error {
	if setup.name != "" && !writv1.ValidName(setup.name) {
		return usagef("--name may have only letters, digits, _ and -")
	}
	if setup.Policy == "" && a.data == "" {
		return usagef("there is no data folder: give --data or --policy")
	}
	if err := cmp.Or(mcpproxy.CheckPrefix(setup.prefix), absolute(&setup.Policy, &setup.Task, &a.data)); err != nil {
		return err
	}
	server, err := a.oneServer(words)
	if err != nil {
		return err
	}
	if server.Command != nil {
		words = fromAnywhere(words)
		server.Command = words
	}
	source, err := survey(ctx, a.attach(server, a.stderr))
	if err != nil {
		return err
	}
	source.Name, source.Prefix = cmp.Or(setup.name, source.Name), setup.prefix
	made, err := draft.Make(draft.Plan{User: local.User(), Sources: []draft.Source{source}})
	if err != nil {
		return err
	}
	setup.Policy = cmp.Or(setup.Policy, a.mcpFolder(source.Name, "policy"))
	setup.Task = cmp.Or(setup.Task, filepath.Join(filepath.Dir(setup.Policy), "task.yaml"))
	if err := writeDraft(made, setup); err != nil {
		return err
	}
	setup.Tools = made.Tools
	return a.reportSetup(setup, source, words)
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

// proxyCommand runs a proxy with these flags on this command's data folder and scope.
func (a *app) proxyCommand(flags ...string) ([]string, error) {
	self, err := os.Executable()
	command := append([]string{self, "mcp", "run"}, flags...)
	if a.data != stack.DefaultData() {
		command = append(command, "--data", a.data)
	}
	if a.scope != "" {
		command = append(command, "--scope", a.scope)
	}
	return command, err
}

func (a *app) reportSetup(setup mcpSetup, source draft.Source, server []string) error {
	command, err := a.proxyCommand("--policy", setup.Policy, "--task", setup.Task)
	if err != nil {
		return err
	}
	if source.Prefix != "" {
		command = append(command, "--prefix", source.Prefix)
	}
	command = slices.Concat(command, []string{"--"}, server)
	setup.Scope = cmp.Or(a.scope, string(mcpdesk.Scope(setup.Policy)))
	setup.Servers = map[string]mcpconfig.Proxy{source.Name: {Command: command[0], Args: command[1:]}}
	return a.reportToCopy(setup, fmt.Sprintf(`%s
This is a proposal from what the tools say of themselves. Read it before you rely on it:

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

%s`, describeTools(source, setup.Tools), setup.Policy, setup.Task, spacedJSON(source.Name), spacedJSON(command[0]), spacedJSON(command[1:]), a.whileRunning(setup.Scope)))
}

func spacedJSON(value any) []byte {
	line, _ := json.Marshal(value, json.Deterministic(true), jsontext.SpaceAfterComma(true), jsontext.SpaceAfterColon(true), jsontext.AllowInvalidUTF8(true))
	return line // Text always has a JSON form.
}

func (a *app) whileRunning(scope string) string {
	return fmt.Sprintf(`While the client is running:

  answer its calls     %s
  or in a browser      %s
  see what it did      %s
`, a.commandHere("approval watch"), a.commandHere("console", "--scope", scope), a.commandHere("audit query", "--scope", scope))
}
