package review_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writ/writ/internal/domain/review"
	"github.com/writ/writ/proto/writv1"
)

func bracket(value string) string { return "<" + value + ">" }

func findings(a *writv1.Approval, h *writv1.ApprovalHistory) string {
	var lines []string
	for _, f := range review.Findings(a, h) {
		lines = append(lines, fmt.Sprint(f.Weight, ": ", f.Says.Join(bracket)))
	}
	return strings.Join(lines, "\n")
}

func TestARequestNamesOnlyWholeTargets(t *testing.T) {
	const named, loosely, unnamed = "The request names", "The request has the name of", "The request does not name"
	for _, c := range []struct{ request, resource, label, want string }{
		{"Refund order #9821.", "order:9821", "", named},
		{"注文9821を返金", "order:9821", "", named},
		{"Mail Al@X.example, please", "mailbox:al@x.example", "", named},
		{"Read x.example/a", "site:https://x.example/a", "", named},
		{"Delete the Q3 budget", "file:13", "Q3 budget.xlsx", loosely},
		{"Edit notes.txt", "file:/srv/notes.txt", "", loosely},
		{"Delete the Q3 budget", "file:11", "Passwords.xlsx", unnamed},
		{"Refund 49.90 for 98210", "order:9821", "", unnamed},
		{"Refund 49.90", "order:90", "", unnamed},
		{"Mail al@x.example", "mailbox:l@x.example", "", unnamed},
		{"Mail al@x.example.org", "mailbox:al@x.example", "", unnamed},
		{"Mail o.al@x.example", "mailbox:al@x.example", "", unnamed},
	} {
		resource := writv1.Resource(c.resource)
		a := &writv1.Approval{Request: c.request, Resources: []writv1.Resource{resource}, Labels: writv1.Labels{resource: c.label}}
		if got := findings(a, &writv1.ApprovalHistory{}); !strings.Contains(got, c.want) {
			t.Errorf("%v:\n%s", c, got)
		}
	}
}

func TestCautionsComeFirstAndValuesStayValues(t *testing.T) {
	a := &writv1.Approval{
		User: writv1.JSON(`{"id":"sam"}`), Request: "Pay my rent", Action: "pay", Resources: []writv1.Resource{"payee:{}"}, People: 2,
		ApprovedBy: []writv1.UserID{"kim"},
		Draws: []*writv1.Draw{
			{From: writv1.DrawThread, Budget: "usd", Takes: "90", Left: "500"},
			{From: writv1.DrawLimit, Limit: "daily", Window: writv1.Hour, Budget: "usd", Takes: "90", Left: "100", Total: "200"},
		},
	}
	got := findings(a, &writv1.ApprovalHistory{RanInThread: 2, Targets: []*writv1.TargetHistory{{Resource: "payee:{}"}}})
	want := `caution: This same call has already run 2 times in this task.
caution: The request does not name <payee:{}>.
caution: It is the first time that <pay> is used on <payee:{}> for <sam>.
caution: It takes 90 of the 100 <usd> left under the limit <daily>, which allows 200 in 1h.
note: It takes 90 of the 500 <usd> left for this task.
note: It needs 2 people. Approved so far by <kim>.`
	if got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestNothingReassuresWithoutTheWholeLog(t *testing.T) {
	for _, history := range []*writv1.ApprovalHistory{nil, {Partial: true}} {
		if got := findings(&writv1.Approval{}, history); !strings.HasPrefix(got, "caution: The audit log") || strings.Contains(got, "reassuring") {
			t.Errorf("with %v:\n%s", history, got)
		}
	}
}

func TestEditsAreFoundUnderTheirUsualNames(t *testing.T) {
	var got []string
	for _, e := range review.Edits(writv1.JSON(`{"old_string":"a","new_string":"b","edits":[{"oldText":"c","newText":"d"}],"":"x","older":"y"}`)) {
		got = append(got, fmt.Sprint(e.Old, ">", e.New, e.Lines))
	}
	if want := "[edits.0.oldText>edits.0.newText[{- c  } {+ d  }] old_string>new_string[{- a  } {+ b  }]]"; fmt.Sprint(got) != want {
		t.Errorf("got %v", got)
	}
}
