package demo_test

import (
	"context"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/cli/demo"
	"github.com/writ/writ/pkg/client"
)

func run(t *testing.T, config demo.Config) string {
	t.Helper()
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	var out strings.Builder
	config.Out, config.Log = &out, zerolog.New(t.Output()).Level(zerolog.WarnLevel)
	if err := demo.Run(t.Context(), config); err != nil {
		t.Fatal(err, "\n", out.String())
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("the demo left %v behind", left)
	}
	return out.String()
}

func TestTheStoryShowsEachAnswerAndWhoClicked(t *testing.T) {
	told := run(t, demo.Config{User: demo.PlayUser})
	var reasons []string
	for _, answer := range regexp.MustCompile(`->  [A-Z]+ \((\w+)\)`).FindAllStringSubmatch(told, -1) {
		reasons = append(reasons, answer[1])
	}
	const want = "ok resource_denied would_widen action_denied action_denied forbidden revoked policy_denied approval_required ok ok duplicate exhausted revoked"
	if got := strings.Join(reasons, " "); got != want {
		t.Errorf("the answers were %s", got)
	}
	for _, part := range []string{"The demo plays Sam", "clicked by sam", "not_reached, use given back", `{"refunded":49.90,"to":"sam"}`} {
		if !strings.Contains(told, part) {
			t.Errorf("%q is missing from\n%s", part, told)
		}
	}
	if strings.Contains(told, "wct_") || strings.Contains(told, "writ1.") {
		t.Error("the story shows a token")
	}
}

func TestAUserWhoSaysNoIsNotPaid(t *testing.T) {
	told := run(t, demo.Config{JSON: true, User: func(ctx context.Context, q demo.Question) error {
		return q.App.Reject(ctx, q.Approval.ApprovalID, client.Object{"id": q.UserID})
	}})
	for line := range strings.Lines(told) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
	if !strings.Contains(told, `"approval_rejected"`) || strings.Contains(told, "refunded") {
		t.Error(told)
	}
}
