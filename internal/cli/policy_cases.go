package cli

import (
	"encoding/xml"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/domain/policytest"
	"github.com/writ/writ/internal/domain/visible"
)

func (a *app) policyTest() *cobra.Command {
	var only, junit string
	var cover bool
	cmd := &cobra.Command{
		Use: "test [DIR]", Short: "Run a policy folder's tests", Args: cobra.MaximumNArgs(1), ValidArgsFunction: completeFolder,
		Long: `Run the tests of a policy folder (default "policy"), with no server, on the evaluator that decides live calls.

A test that fails is shown with each gate and each condition. Rules, tasks and limits that no test reaches are listed.`,
		Example: "  writ policy test examples/calendar/policy\n  writ policy test policy --run weekend\n  writ policy test policy --cover --junit report.xml",
	}
	cmd.Flags().StringVar(&only, "run", "", "run only the tests whose names hold this `text`")
	cmd.Flags().StringVar(&junit, "junit", "", "also write a JUnit report to this `file`")
	cmd.Flags().BoolVar(&cover, "cover", false, "fail if a rule, a task or a limit has no test")
	cmd.MarkFlagsMutuallyExclusive("run", "cover")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		f, err := a.loadPolicy(argOr(args, defaultFolder))
		if err != nil {
			return err
		}
		if len(f.cases) == 0 {
			return fmt.Errorf(`%s has no tests: add a "tests" section, like the one that "writ policy init" writes`, f.dir)
		}
		cases := slices.DeleteFunc(f.cases, func(c *policytest.Case) bool { return !strings.Contains(c.Name, only) })
		if len(cases) == 0 {
			return fmt.Errorf("no test has %q in its name", only)
		}
		report := policytest.Run(f.bundle, cases)
		if only != "" {
			report.Uncovered = nil
		}
		if junit != "" {
			if err := writeJUnit(junit, f, report); err != nil {
				return err
			}
		}
		return a.reportCheck(report, f.describeTests(report), report.Failed == 0 && (!cover || len(report.Uncovered) == 0))
	}
	return cmd
}

func (f *policyFolder) describeTests(report policytest.Report) string {
	var out page
	for _, r := range report.Results {
		if r.Failure == "" {
			out.line("ok    %s", r.Name)
			continue
		}
		out.line("FAIL  %s", r.Name)
		for line := range strings.Lines(f.describeFailure(r)) {
			out.WriteString("      " + line)
		}
	}
	for _, u := range report.Uncovered {
		out.line("%s:%d: %s", f.path(u.File), u.Line, u.Describe())
	}
	fmt.Fprintf(&out, "%d passed, %d failed", len(report.Results)-report.Failed, report.Failed)
	return out.String()
}

func (f *policyFolder) describeFailure(r policytest.Result) string {
	return visible.Line(fmt.Sprintf("%s:%d: %s", f.path(r.File), r.Line, r.Failure)) + "\n" + describeSteps(r.Explanation.GetSteps())
}

func writeJUnit(path string, f *policyFolder, report policytest.Report) error {
	type failure struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
	type testCase struct {
		Name    string   `xml:"name,attr"`
		Class   string   `xml:"classname,attr"`
		File    string   `xml:"file,attr"`
		Line    int      `xml:"line,attr"`
		Failure *failure `xml:"failure"`
	}
	suite := struct {
		XMLName  xml.Name   `xml:"testsuite"`
		Name     string     `xml:"name,attr"`
		Tests    int        `xml:"tests,attr"`
		Failures int        `xml:"failures,attr"`
		Cases    []testCase `xml:"testcase"`
	}{Name: f.dir, Tests: len(report.Results), Failures: report.Failed}
	for _, r := range report.Results {
		c := testCase{Name: r.Name, Class: r.File, File: f.path(r.File), Line: r.Line}
		if r.Failure != "" {
			c.Failure = &failure{r.Failure, f.describeFailure(r)}
		}
		suite.Cases = append(suite.Cases, c)
	}
	text, err := xml.MarshalIndent(suite, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(xml.Header+string(text)+"\n"), 0o666)
}
