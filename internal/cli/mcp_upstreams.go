package cli

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/writ/writ/internal/mcp/mcpproxy"
	"github.com/writ/writ/internal/platform/pathguard"
	"github.com/writ/writ/internal/platform/policydir"
)

// upstreamsFlag declares --mcp if the command runs the gateway. Call the result when the flags have been parsed.
func (a *app) upstreamsFlag(cmd *cobra.Command, gateway bool) func() ([]mcpproxy.Upstream, error) {
	var file string
	if gateway {
		cmd.Flags().StringVar(&file, "mcp", "", "a YAML `file` of the MCP servers to offer at /mcp/NAME")
	}
	return func() ([]mcpproxy.Upstream, error) {
		if file == "" {
			return nil, nil
		}
		// A server that the gateway starts can reach every file that this command was given.
		secret, fixed := []string{a.data, a.tlsKey}, []string(nil)
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if path, isFile := strings.CutPrefix(f.Value.String(), "@"); isFile {
				secret = append(secret, path)
			} else if f.Name == "policy" && path != "" {
				dir, _ := filepath.Abs(path)
				files, _ := policydir.Read(dir) // Activating it reports what is wrong.
				fixed = pathguard.PolicyPlaces(dir, files)
			}
		})
		upstreams, err := mcpproxy.ReadUpstreams(file, secret, fixed)
		if err != nil {
			return nil, fmt.Errorf("--mcp: %w", err)
		}
		return upstreams, nil
	}
}
