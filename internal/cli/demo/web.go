package demo

import (
	"context"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// AskInBrowser gives a real person a link to the approval's page, as Sam. It shows the audit pages too.
func AskInBrowser(ctx context.Context, q Question) error {
	admin, err := client.Connect(q.Server.HTTPURL, q.Server.AdminToken)
	if err != nil {
		return err
	}
	defer admin.Close()
	link, err := client.Do(ctx, admin, api.SessionLink, &writv1.SessionLinkRequest{Person: jsonvalue.Encode(client.Object{"id": q.UserID}), Auditor: true})
	if err != nil {
		return err
	}
	q.Say("You are Sam. Open this link, sign in, and approve or reject. The demo waits for your click.")
	q.Say(api.SignInURL(q.Server.HTTPURL, link.LinkToken, q.Approval.ApprovalID))
	return nil
}
