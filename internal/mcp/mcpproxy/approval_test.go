package mcpproxy_test

import (
	"context"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writ/writ/proto/writv1"
)

func TestACallWaitsForAPersonAndANoRefusesOnlyThatCall(t *testing.T) {
	both(t, setup{}, func(t *testing.T, r *rig, revision string) {
		s, answer := r.connect(revision, nil), make(chan string)
		go func() { answer <- s.call("refund", `{"order":"1"}`) }()
		if err := r.admin().Reject(t.Context(), r.pending(), kim); err != nil {
			t.Fatal(err)
		}
		if got := <-answer; got != "!policy_denied" {
			t.Errorf("after a no: %s", got)
		}
		go func() { answer <- s.call("refund", `{"order":"2"}`) }()
		must(r.admin().Approve(t.Context(), r.pending(), kim))
		if got := <-answer; got != `{"order":"2"}` {
			t.Errorf("after a yes: %s", got)
		}
		s.expect("act", `{"do":"count"}`, "calls 1, cancelled 0")
	})
}

const stillPending = "!approval_required: the call is pending*"

func TestACallThatNobodyAnswersIsPendingAndRunsOnceWhenRepeated(t *testing.T) {
	both(t, setup{wait: "100ms"}, func(t *testing.T, r *rig, revision string) {
		s := r.connect(revision, nil)
		s.expect("refund", `{"order":"1"}`, stillPending)
		must(r.admin().Approve(t.Context(), r.pending(), kim))
		s.expect("refund", `{"order":"1"}`, `{"order":"1"}`)
		s.expect("refund", `{"order":"1"}`, stillPending)
	})
}

func opening(open func(url string) (action string)) *mcp.ClientOptions {
	return &mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}}},
		ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: open(r.Params.URL)}, nil
		},
	}
}

func TestAClientThatOpensURLsIsSentToTheApproval(t *testing.T) {
	both(t, setup{}, func(t *testing.T, r *rig, revision string) {
		admin := r.admin()
		s := r.connect(revision, opening(func(url string) string {
			_, id, _ := strings.Cut(url, "/console/approvals/")
			if _, err := admin.Approve(t.Context(), writv1.ApprovalID(id), kim); err != nil {
				t.Errorf("approving at %s: %v", url, err)
			}
			return "accept"
		}))
		if r.url != "" && revision != revisions[0] {
			s.expect("refund", `{"order":"1"}`, `protocol error: calling "tools/call": URL elicitation required`)
			must(admin.Approve(t.Context(), r.pending(), kim))
		}
		s.expect("refund", `{"order":"1"}`, `{"order":"1"}`)
	})
}

func TestAcceptingAURLApprovesNothing(t *testing.T) {
	both(t, setup{wait: "300ms"}, func(t *testing.T, r *rig, revision string) {
		s := r.connect(revision, opening(func(string) string { return "accept" }))
		s.call("refund", `{"order":"1"}`)
		s.expect("act", `{"do":"count"}`, "calls 0, cancelled 0")
		r.pending()

		s = r.connect(revision, opening(func(url string) string {
			t.Errorf("the user was sent to %s, which is for their boss", url)
			return "decline"
		}))
		s.expect("publish", `{}`, stillPending)
	})
}
