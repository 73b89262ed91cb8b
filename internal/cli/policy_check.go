package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/width"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/domain/policytest"
	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/internal/platform/policydir"
)

// policyFolder is a bundle on disk, with its tests. Bundle is nil if it does not load.
type policyFolder struct {
	dir    string
	files  map[string]string
	bundle *policy.Bundle
	cases  []*policytest.Case

	Errors   policy.Problems `json:"errors"`
	Warnings policy.Problems `json:"warnings"`
}

func readPolicy(dir string) (*policyFolder, error) {
	files, err := policydir.Read(dir)
	if err != nil {
		return nil, err
	}
	f := &policyFolder{dir: dir, files: files}
	var loadErr, testErr error
	if f.bundle, loadErr = policy.Load(files); loadErr == nil {
		f.Warnings = f.bundle.Warnings()
	}
	f.cases, testErr = policytest.Parse(files)
	inBundle, _ := errors.AsType[policy.Problems](loadErr)
	inTests, _ := errors.AsType[policy.Problems](testErr)
	f.Errors = slices.Concat(inBundle, inTests).Sorted()
	return f, nil
}

// loadPolicy is readPolicy for a command that cannot go on after an error.
func (a *app) loadPolicy(dir string) (*policyFolder, error) {
	f, err := readPolicy(dir)
	if err != nil || len(f.Errors) == 0 {
		return f, err
	}
	return nil, a.reportCheck(f, f.describe("error", f.Errors)+counted(len(f.Errors), "error"), false)
}

// path is a file's name as an editor finds it from here.
func (f *policyFolder) path(name string) string {
	return filepath.Join(f.dir, filepath.FromSlash(name))
}

// describe shows each problem above its line of source.
func (f *policyFolder) describe(severity string, problems policy.Problems) string {
	var out strings.Builder
	lines := map[string][]string{}
	for _, p := range problems {
		fmt.Fprintf(&out, "%s:%d:%d: %s: %s\n", visible.Line(f.path(p.File)), p.Line, p.Column, severity, visible.Line(p.Message))
		if lines[p.File] == nil {
			lines[p.File] = strings.Split(f.files[p.File], "\n")
		}
		if p.Line <= len(lines[p.File]) {
			source, indent := excerpt(lines[p.File][p.Line-1], p.Column)
			fmt.Fprintf(&out, "%6d | %s\n       | %s^\n", p.Line, source, strings.Repeat(" ", indent))
		}
	}
	return out.String()
}

// excerpt gives the part of a line around a column, and how far into that part the column is.
func excerpt(line string, column int) (text string, indent int) {
	const reach = 100
	characters := []rune(strings.TrimSuffix(line, "\r"))
	at := min(column-1, len(characters))
	before := visible.Line(string(characters[max(0, at-reach):at]))
	for _, r := range before {
		indent++
		if isWide(r) {
			indent++
		}
	}
	return before + visible.Line(string(characters[at:min(at+reach, len(characters))])), indent
}

func isWide(r rune) bool {
	kind := width.LookupRune(r).Kind()
	return kind == width.EastAsianWide || kind == width.EastAsianFullwidth
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func (a *app) policyCheck() *cobra.Command {
	var strict bool
	cmd := &cobra.Command{
		Use: "check [DIR]", Short: "Report every mistake in a policy folder", Args: cobra.MaximumNArgs(1), ValidArgsFunction: completeFolder,
		Long: `Report every mistake in a policy folder (default "policy"), with no server.

An error keeps the bundle from loading. A warning marks what loads but is probably not meant, such as a rule
that can never match.`,
		Example: "  writ policy check policy\n  writ policy check policy --strict --json",
		RunE: func(_ *cobra.Command, args []string) error {
			f, err := a.loadPolicy(argOr(args, defaultFolder))
			if err != nil {
				return err
			}
			summary := fmt.Sprintf("%s loads: %s, %s, %s, %s", f.dir, counted(len(f.bundle.Tools()), "tool"),
				counted(len(f.bundle.Rules()), "rule"), counted(len(f.cases), "test"), counted(len(f.Warnings), "warning"))
			return a.reportCheck(f, f.describe("warning", f.Warnings)+summary, !strict || len(f.Warnings) == 0)
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	return cmd
}
