package examples_test

import (
	"strings"
	"testing"

	supportdesk "github.com/writ/writ/examples/support-desk"
	"github.com/writ/writ/internal/scripttest"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

func settings(w *writtest.Writ, url string) []string {
	return []string{"WRIT_SERVER=" + url, "WRIT_TOKEN=" + w.AdminToken().Reveal(), "WRIT_SCOPE=" + string(w.Scope)}
}

// check compares a program's output with the one in its README, and the log with its claim to have paid once.
func check(t *testing.T, w *writtest.Writ, dir, output string) {
	t.Helper()
	if !strings.Contains(read(t, dir+"/README.md"), "```text\n"+output+"```") {
		t.Errorf("%s/README.md does not show this output:\n%s", dir, output)
	}
	w.Events(1, &writv1.AuditQueryRequest{Tool: "refund_order", Reason: writv1.ReasonDuplicate})
	if allowed := w.Events(1, &writv1.AuditQueryRequest{Tool: "refund_order", Kind: writv1.EventDecision, Decision: writv1.Allow}); len(allowed) != 1 {
		t.Errorf("the refund was allowed %d times", len(allowed))
	}
}

func TestThePythonAgentAndHostRefundOnceOverHTTP(t *testing.T) {
	python := scripttest.Python(t, "python")
	w := writtest.Start(t, supportdesk.Policy())
	check(t, w, "python", python.Run(settings(w, w.HTTPURL), "-B", "main.py"))
}

func TestTheGraphInterruptsForApprovalAndResumesWithoutADoubleRefund(t *testing.T) {
	node := scripttest.Node(t, "langgraph")
	w := writtest.Start(t, supportdesk.Policy())
	check(t, w, "langgraph", node.Run(settings(w, w.NATSURL), "main.js"))
}
