package cli

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func requestFrom(op *api.Spec, args ...string) (proto.Message, error) {
	cmd := &cobra.Command{}
	form := (&app{stdin: strings.NewReader("")}).requestForm(cmd, op)
	if err := cmd.ParseFlags(args); err != nil {
		return nil, err
	}
	return form.request(cmd.Flags().Args())
}

func TestEveryOperationHasACommandWhoseExampleMeansTheDeclaredRequest(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("this test needs sh")
	}
	root := (&app{}).root()
	for _, op := range api.All() {
		path := strings.Split(string(op.Name), ".")
		if cmd, rest, err := root.Find(path); err != nil || len(rest) > 0 || cmd.HasSubCommands() {
			t.Errorf("%s has no command", op.Name)
		}
		// A shell splits the words, and each variable stands for its own name.
		example := (&app{}).requestForm(&cobra.Command{}, op).example()
		out, err := exec.CommandContext(t.Context(), "sh", "-c", `writ() { printf '%s\0' "$@"; };`+strings.ReplaceAll(example, `"$`, `"`)).Output()
		words := strings.Split(string(out), "\x00")
		if err != nil {
			t.Fatal(example, err)
		}
		want, compact := op.NewRequest(), jsontext.Value(op.Example)
		_ = compact.Compact() // The next line reports what is wrong with it.
		if err := writv1.DecodeRequestJSON(compact, want); err != nil {
			t.Fatal(op.Name, err)
		}
		if got, err := requestFrom(op, words[len(path):len(words)-1]...); err != nil || !proto.Equal(got, want) {
			t.Errorf("%s gives %v, %v", example, got, err)
		}
	}
}

func TestEveryCommandIsDescribedAndHidesNoSetting(t *testing.T) {
	root := (&app{}).root()
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.Short == "" {
			t.Errorf("%s has no summary: a command that only holds others needs a line in topics", cmd.CommandPath())
		}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if global := root.PersistentFlags().Lookup(f.Name); global != nil && global != f {
				t.Errorf("%s has a --%s of its own, which hides the setting", cmd.CommandPath(), f.Name)
			}
		})
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(root)
}

func TestFlagsBecomeFields(t *testing.T) {
	issue := []string{"thr", "--agent", "a", "--grant", "read"}
	for _, c := range []struct {
		op   *api.Spec
		args []string
		want string
	}{
		{api.ThreadOpen.Spec, []string{"--user", "007", "--request", "@kim -"}, `{"user":{"id":"007"},"request":"@kim -"}`},
		{api.ThreadOpen.Spec, []string{"--user", `{"id": "a", "n": 1.10}`, "--on_reject", "deny_call"}, `{"user":{"id":"a","n":1.10},"on_reject":"deny_call"}`},
		{api.ThreadOpen.Spec, []string{"--user", "a", "--budget", "usd=0.10", "--budgets", `{"eur":2}`}, `"budgets":{"eur":2,"usd":0.10}`},
		{api.ThreadOpen.Spec, []string{"--body", `{"user":{"id":"a"},"ttl":"1h"}`, "--ttl", "2d"}, `{"user":{"id":"a"},"ttl":"48h"}`},
		{api.TicketIssue.Spec, append(issue, "--grant", "a,b x:1,2 ask x:*"), `[{"actions":["read"]},{"actions":["a","b"],"resources":["x:1,2"],"ask":["x:*"]}]`},
		{api.TicketIssue.Spec, append(issue, "--grants", `[{"actions":["a"],"resources":["f:/my docs"]}]`), `{"actions":["a"],"resources":["f:/my docs"]}]`},
		{api.TicketIssue.Spec, append(issue, "--purpose", "a, b", "--purposes", `["c"]`, "--uses", "0"), `"purposes":["a","b","c"],"uses":0`},
		{api.TicketIssue.Spec, append(issue, "--purposes", "[]"), `"purposes":[]`},

		{api.TicketIssue.Spec, nil, "missing --thread-id"},
		{api.TicketIssue.Spec, append(issue, "--agent", "b"), "given twice"},
		{api.TicketIssue.Spec, append(issue, "--thread-id", "other"), "not both"},
		{api.TicketIssue.Spec, append(issue, "--holder", ""), "--holder: it is empty"},
		{api.TicketIssue.Spec, append(issue, "--uses", "1,5"), "not a whole number"},
		{api.TicketIssue.Spec, append(issue, "--budget", "usd=1,5"), "not like usd=50"},
		{api.TicketIssue.Spec, append(issue, "--budget", "usd=1", "--budget", "usd=9"), "duplicate"},
		{api.TicketIssue.Spec, append(issue, "--grant", "order:1"), "such as 'orders.read order:9821'"},
		{api.TicketIssue.Spec, append(issue, "--grant", "read f:/my docs"), "such as"},
		{api.TicketIssue.Spec, append(issue, "--body", `{"usses":1}`), `unknown field "usses"`},
		{api.TicketIssue.Spec, append(issue, "--body", `null`), "must be a JSON object"},
		{api.TicketIssue.Spec, append(issue, "--purposes", "-"), "- is empty"},
		{api.ThreadOpen.Spec, []string{"--user", "a", "--context", "vip"}, "must be JSON"},
		{api.ThreadOpen.Spec, []string{"--user", `{"id":"a"},"ttl":"7d"`}, "not valid JSON"},
	} {
		request, err := requestFrom(c.op, c.args...)
		got, _ := writv1.EncodeJSON(request)
		if err != nil {
			got = []byte(err.Error())
		}
		if !strings.Contains(string(got), c.want) {
			t.Errorf("%q gave %s, without %s", c.args, got, c.want)
		}
	}
}

func TestAGrantIsShownAsItCanBeGiven(t *testing.T) {
	patterns := rapid.SliceOfN(rapid.Map(rapid.StringMatching(`[a-z]+:[a-z*,/ \x{a0}"]+`), func(s string) writv1.Pattern { return writv1.Pattern(s) }), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		grant := &writv1.Grant{
			Actions:   rapid.SliceOfN(rapid.SampledFrom([]writv1.Action{"a", "b.c", "ask", "s3:GetObject", "x,y", "@a", "{"}), 1, 3).Draw(t, "actions"),
			Resources: patterns.Draw(t, "resources"), Ask: patterns.Draw(t, "ask"),
		}
		request, err := requestFrom(api.TicketIssue.Spec, "thr", "--agent", "a", "--grant", formatGrant(grant))
		if err != nil || !proto.Equal(request.(*writv1.TicketIssueRequest).Grants[0], grant) {
			t.Fatalf("%s came back as %v, %v", formatGrant(grant), request, err)
		}
	})
}

func FuzzAGrantHoldsOnlyWhatWasWritten(f *testing.F) {
	f.Add("orders.read,refund.prepare order:9821 ask order:*")
	f.Fuzz(func(t *testing.T, text string) {
		grant, err := parseGrant(text)
		if err != nil {
			return
		}
		words := strings.Fields(text)
		for i, pattern := range slices.Concat(grant.Resources, grant.Ask) {
			if !slices.Contains(words[1:], string(pattern)) || (i < len(grant.Resources) && words[i+1] != string(pattern)) {
				t.Errorf("%q gave %v", text, grant)
			}
		}
	})
}
