package client_test

import (
	"testing"

	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func TestACallWaitsForAPersonAndFollowsTheirAnswer(t *testing.T) {
	w := start(t)
	w.Serve(echo("burn"), echo("shred"))
	ctx, app, clerk := t.Context(), w.App(), w.Agent("clerk")
	for want, answer := range map[writv1.Reason]func(writv1.ApprovalID) error{
		writv1.ReasonOK:      func(id writv1.ApprovalID) error { _, err := app.Approve(ctx, id, kim); return err },
		writv1.ReasonRevoked: func(id writv1.ApprovalID) error { return app.Reject(ctx, id, kim) },
	} {
		news, err := app.ApprovalNews(ctx)
		must(t, err)
		ticket, replies := w.Issue(kim, clerkTerms(nil)), make(chan *writv1.CallReply, 1)
		go func() {
			reply, _ := clerk.CallAndWait(ctx, ticket, client.Call{Tool: "burn", Params: client.Object{"id": 7}})
			replies <- reply
		}()
		for status := range news {
			if status.State == writv1.ApprovalPending {
				must(t, answer(status.ApprovalID))
				break
			}
		}
		if reply := <-replies; reply.Reason != want || reply.Error != nil {
			t.Errorf("wanted %s, got %v", want, reply)
		}
	}

	reply, err := clerk.CallAndWait(ctx, w.Issue(kim, clerkTerms(nil)), client.Call{Tool: "shred", Params: client.Object{"id": 7}})
	wantError(t, err, writv1.Expired)
	_, err = client.Result[client.Object](reply)
	wantError(t, err, writv1.Expired)
}

func TestApprovalNewsIsForApplicationsAndEndsWithTheClient(t *testing.T) {
	w := start(t)
	_, err := w.Agent("clerk").ApprovalNews(t.Context())
	wantError(t, err, writv1.Forbidden)
	_, err = w.OverHTTP().App().ApprovalNews(t.Context())
	wantError(t, err, writv1.InvalidRequest)

	news, err := w.App().ApprovalNews(t.Context())
	must(t, err)
	w.App().Close()
	for status := range news {
		t.Errorf("heard of %v", status)
	}
}
