package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/platform/policydir"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// versionIn reads an argument that is a version's number or "active", which is 0. Anything else is a folder.
func versionIn(arg string) (writv1.PolicyVersion, bool) {
	n, err := strconv.ParseInt(arg, 10, 64)
	return writv1.PolicyVersion(n), err == nil && n > 0 || arg == "active"
}

// policyFiles fetches a version or reads a folder.
func (a *app) policyFiles(ctx context.Context, source string) (map[string]string, error) {
	version, stored := versionIn(source)
	if !stored {
		return policydir.Read(source)
	}
	reply, err := call(ctx, a, api.PolicyGet, &writv1.PolicyGetRequest{Version: version})
	return reply.GetFiles(), err
}

// plainLines keeps carriage returns and tabs from being shown as escapes.
var plainLines = strings.NewReplacer("\r\n", "\n", "\t", "    ")

func (a *app) policyGet() *cobra.Command {
	return &cobra.Command{
		Use: "get [VERSION]", Short: api.PolicyGet.Summary, Args: cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		Long:    api.PolicyGet.Summary + ", by default the active one. With --json the texts are exact.",
		Example: "  writ policy get\n  writ policy get 3 --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			version, ok := versionIn(argOr(args, "active"))
			if !ok {
				return usagef("give a version's number")
			}
			got, err := call(cmd.Context(), a, api.PolicyGet, &writv1.PolicyGetRequest{Version: version})
			if err != nil {
				return err
			}
			var text strings.Builder
			for _, name := range slices.Sorted(maps.Keys(got.Files)) {
				fmt.Fprintf(&text, "# version %d, %q\n%s\n", got.Version, name, plainLines.Replace(got.Files[name]))
			}
			return a.reportToCopy(got, strings.TrimSpace(text.String()))
		},
	}
}

func (a *app) policyActivate() *cobra.Command {
	return &cobra.Command{
		Use: "activate VERSION", Short: api.PolicyActivate.Summary, Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		Example: "  writ policy activate 3",
		RunE: func(cmd *cobra.Command, args []string) error {
			version, ok := versionIn(args[0])
			if !ok || version == 0 {
				return usagef(`give a version's number; "writ policy push" takes a folder`)
			}
			reply, err := call(cmd.Context(), a, api.PolicyActivate, &writv1.PolicyActivateRequest{Version: version})
			if err != nil {
				return err
			}
			return a.reportValue(reply, fmt.Sprintf("version %d is active", version))
		},
	}
}

func (a *app) policyShadow() *cobra.Command {
	request := &writv1.PolicyShadowRequest{}
	cmd := &cobra.Command{
		Use: "shadow {DIR | VERSION | --stop}", Short: api.PolicyShadow.Summary, Args: cobra.MaximumNArgs(1), ValidArgsFunction: completeFolder,
		Long: api.PolicyShadow.Summary + `.

Where it disagrees with the active bundle, the decision's event has a "shadow" field. "writ policy activate"
makes it the active one.`,
		Example: "  writ policy shadow ./next-policy\n  writ policy shadow --stop",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if request.Stop == (len(args) == 1) {
				return usagef("give a folder, a version's number or --stop")
			}
			if !request.Stop {
				request.Version, _ = versionIn(args[0])
				if request.Version <= 0 {
					if request.Files, err = policydir.Read(args[0]); err != nil {
						return err
					}
				}
			}
			reply, err := call(cmd.Context(), a, api.PolicyShadow, request)
			if err != nil {
				return err
			}
			if request.Stop {
				return a.reportValue(reply, "there is no shadow now")
			}
			return a.reportValue(reply, fmt.Sprintf("version %d is the shadow", reply.Version))
		},
	}
	cmd.Flags().BoolVar(&request.Stop, "stop", false, "end the shadowing")
	return cmd
}

type fileDiff struct {
	File string `json:"file"`
	Diff string `json:"diff"`
}

// diffFile is empty if the texts are the same. It does not let an editor's line endings hide the lines that changed.
func diffFile(oldName, oldText, newName, newText string) string {
	if oldText == newText {
		return ""
	}
	lines := func(text string) []byte {
		return []byte(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"))
	}
	if _, body, differs := strings.Cut(string(diff.Diff(oldName, lines(oldText), newName, lines(newText))), "\n"); differs {
		return body
	}
	return fmt.Sprintf("%s and %s differ only in line endings or a byte-order mark\n", oldName, newName)
}

func (a *app) policyDiff() *cobra.Command {
	return &cobra.Command{
		Use: "diff [OLD] NEW", Short: "Show what differs between two versions or folders", Args: cobra.RangeArgs(1, 2), ValidArgsFunction: completeFolder,
		Long: `Show what differs between two bundles, as a unified diff.

Each is a version's number, "active" or a folder. OLD defaults to the active version.`,
		Example: "  writ policy diff ./policy\n  writ policy diff 3 4",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				args = []string{"active", args[0]}
			}
			var sides [2]map[string]string
			var names []string
			for i, source := range args {
				var err error
				if sides[i], err = a.policyFiles(cmd.Context(), source); err != nil {
					return err
				}
				names = slices.AppendSeq(names, maps.Keys(sides[i]))
			}
			slices.Sort(names)
			var diffs []fileDiff
			var text strings.Builder
			for _, name := range slices.Compact(names) {
				if body := diffFile(args[0]+":"+name, sides[0][name], args[1]+":"+name, sides[1][name]); body != "" {
					diffs = append(diffs, fileDiff{name, body})
					text.WriteString(plainLines.Replace(body))
				}
			}
			if len(diffs) == 0 {
				text.WriteString("no differences")
			}
			return a.reportValue(map[string][]fileDiff{"files": diffs}, strings.TrimSuffix(text.String(), "\n"))
		},
	}
}
