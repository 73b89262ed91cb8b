package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/mcp/mcpauth"
	"github.com/writ/writ/internal/mcp/mcplink"
)

func oneRemote(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usagef("give one server's URL, or its name in a client's session")
	}
	return nil
}

// remoteServer finds a server that people sign in to.
func (a *app) remoteServer(words []string) (mcplink.Server, error) {
	if isURL(words) {
		return a.oneServer(words)
	}
	sessions, err := a.sessions()
	if err != nil {
		return mcplink.Server{}, err
	}
	for _, session := range sessions {
		if server, err := session.Link(words[0], a.tokenFolder()); err == nil && server.Account != nil {
			return server, nil
		}
	}
	return mcplink.Server{}, fmt.Errorf("no session has a server %q that is reached by a URL, without an Authorization header", words[0])
}

func (a *app) mcpLogin() *cobra.Command {
	cmd := &cobra.Command{
		Use: "login SERVER", Short: "Sign in to a remote MCP server", Args: oneRemote,
		Long: `Sign in to a remote MCP server in your browser, if it asks for that, and keep the tokens in the data folder.
"writ mcp init" and a proxy do the same when they need to. To change accounts, use "writ mcp logout" first.

Unless you name an OAuth client, writ registers itself with the provider.`,
		Example: "  writ mcp login notion\n  writ mcp login https://mcp.example.com/mcp --client-id abc --port 8765",
	}
	var given mcpauth.Client
	flags := cmd.Flags()
	flags.StringVar(&given.ID, "client-id", "", "the `id` of an OAuth client that you have registered")
	flags.StringVar(&given.Secret, "client-secret", "", "that client's `secret`, or @FILE")
	flags.IntVar(&given.Port, "port", 0, "the `port` of its redirect address, http://127.0.0.1:PORT/callback (default any)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		server, err := a.remoteServer(args)
		if err != nil {
			return err
		}
		if given.Secret, err = a.expandFlag("client-secret", given.Secret); err != nil {
			return err
		}
		server.Account.Client = cmp.Or(given, server.Account.Client)
		source, err := survey(cmd.Context(), a.attach(server, a.stderr))
		if err != nil {
			return err
		}
		return a.reportValue(map[string]int{"tools": len(source.Tools)}, fmt.Sprintf("The server lets you in, and lists %d tools.", len(source.Tools)))
	}
	return cmd
}

func (a *app) mcpLogout() *cobra.Command {
	return &cobra.Command{
		Use: "logout SERVER", Short: "Remove a remote MCP server's tokens from this machine", Args: oneRemote,
		RunE: func(_ *cobra.Command, args []string) error {
			server, err := a.remoteServer(args)
			if err != nil {
				return err
			}
			removed, err := server.Account.Forget()
			if err != nil {
				return err
			}
			text := "You were not signed in."
			if removed {
				text = "The tokens are removed. To revoke them as well, use the provider's own settings."
			}
			return a.reportValue(map[string]bool{"removed": removed}, text)
		},
	}
}
