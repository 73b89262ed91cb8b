package client_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

func TestLabelsReachTheApproverAndNeverFailACall(t *testing.T) {
	type box struct {
		ID string `json:"id"`
	}
	w := start(t)
	w.Serve(client.WithLabels(echo("burn"), func(_ context.Context, b box) (writv1.Labels, error) {
		switch b.ID {
		case "failing":
			return writv1.Labels{"box:failing": "half"}, errors.New("the back end is away")
		case "panicking":
			panic("a bug")
		case "long":
			return writv1.Labels{"box:long": strings.Repeat("x", 2000)}, nil
		}
		return writv1.Labels{"box:1": "Winter coats"}, nil
	}))
	ticket := w.Issue(kim, clerkTerms(nil))
	for id, want := range map[string]string{"1": "Winter coats", "failing": "", "panicking": "", "long": ""} {
		reply, err := w.Agent("clerk").Call(t.Context(), ticket, client.Call{Tool: "burn", Params: box{id}})
		must(t, err)
		get := &writv1.ApprovalGetRequest{ApprovalID: reply.ApprovalID}
		if got := writtest.Do(w, w.App(), api.ApprovalGet, get).Labels[writv1.Resource("box:"+id)]; got != want {
			t.Errorf("box %s is labelled %q", id, got)
		}
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		must(t, w.Agent("clerk").Withdraw(ended, reply.ApprovalID))
		if got := writtest.Do(w, w.App(), api.ApprovalGet, get); got.Ended != writv1.EndedWithdrawn {
			t.Errorf("after withdrawing, it is %v", got)
		}
	}
}
