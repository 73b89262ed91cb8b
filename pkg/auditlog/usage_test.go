package auditlog

import (
	"fmt"
	"slices"
	"testing"

	"github.com/writ/writ/proto/writv1"
)

func TestUsageCountsAllowsUnderTheBasisOfTheirTime(t *testing.T) {
	events := []*writv1.Event{
		call("mail", writv1.ReasonOK, "mailbox:a", "mailbox:b"), call("mail", writv1.ReasonOK, "mailbox:a"),
		call("mail", writv1.ReasonPolicyDenied, "mailbox:c"), with(call("mail", writv1.ReasonOK), func(e *writv1.Event) { e.PolicyVersion = 1 }),
	}
	for byType, want := range map[bool][]string{
		false: {"{notify consent do.mail mailbox:a} 2", "{notify consent do.mail mailbox:b} 1", "{notify contract do.mail } 1"},
		true:  {"{notify consent do.mail mailbox:*} 2", "{notify contract do.mail } 1"},
	} {
		usage := &Usage{ByType: byType, LegalBasis: func(v writv1.PolicyVersion, _ writv1.Purpose) (string, error) {
			return []string{"consent", "contract"}[v], nil
		}}
		for _, e := range events {
			e.Purpose = "notify"
			check(t, usage.Add(e))
		}
		var got []string
		for _, row := range usage.Rows() {
			got = append(got, fmt.Sprint(row.Use, " ", row.Calls))
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
