package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// release is set by the linker for a build that the Go tool cannot stamp, such as one from an archive.
var release string

type buildInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func buildVersion() buildInfo {
	var stamped string
	if info, ok := debug.ReadBuildInfo(); ok {
		stamped = info.Main.Version
	}
	return buildInfo{Version: cmp.Or(release, stamped, "(devel)"), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
}

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Show this program's version",
		RunE: func(*cobra.Command, []string) error {
			b := buildVersion()
			return a.reportValue(b, fmt.Sprintf("writ %s, %s, %s", b.Version, b.Go, b.Platform))
		},
	}
}
