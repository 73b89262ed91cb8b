package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// alwaysOffer is the edit that stops a drafted policy on this machine from asking about an approval's tool, or nil.
func (w *watcher) alwaysOffer(ctx context.Context, approval *writv1.Approval) *standingAllow {
	if w.server != "" || approval.Plan != nil || len(w.draftedPolicies()) == 0 {
		return nil
	}
	thread, _ := client.Do(ctx, w.client, api.ThreadGet, &writv1.ThreadRequest{ThreadID: approval.ThreadID}) // Without it there is no offer.
	dir := w.policyOfScope(thread.GetScope())
	if dir == "" {
		return nil
	}
	edit, err := planAllow(dir, approval.Tool)
	if err != nil {
		return nil
	}
	return &edit
}

func alwaysText(approval *writv1.Approval) string {
	return fmt.Sprintf("  always %s           see the rule that stops these questions\n", shortName(approval.ApprovalID))
}

func isAlways(approval *writv1.Approval, line string) bool {
	return strings.Join(strings.Fields(strings.ToLower(line)), " ") == "always "+shortName(approval.ApprovalID)
}

// always shows the edit and, if the person agrees, makes it and approves the call.
func (w *watcher) always(ctx context.Context, approval *writv1.Approval) (string, error) {
	edit := w.alwaysOffer(ctx, approval) // Afresh, since the policy may have been edited.
	if edit == nil {
		return "", errors.New("that is not one of the answers")
	}
	fmt.Fprintf(w.stdout, "%s\n%s\nAdd this rule, and approve the call? [y/N] ", visible.Lines(edit.Diff), allowStillAsks)
	select {
	case line := <-w.lines:
		if !isYes(strings.TrimSpace(line)) {
			return "", errors.New("nothing was changed")
		}
	case <-ctx.Done():
		return "", ctx.Err()
	}
	outcome, err := w.answer(ctx, approval, "approve "+shortName(approval.ApprovalID))
	if err != nil {
		return "", err
	}
	return outcome + "\nThe rule is added.", edit.apply()
}
