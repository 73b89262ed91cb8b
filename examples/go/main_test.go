package main

import (
	"os"
	"testing"

	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

func TestAnotherCustomersOrderIsRefused(t *testing.T) {
	w := writtest.Start(t, os.DirFS("../support-desk/policy"))
	w.Serve(client.NewTool("get_order", getOrder))
	ticket := w.Issue(client.Object{"id": "sam"}, client.Terms{
		Agent:  "reception",
		Grants: client.Grants{client.Allow("orders.read", "order:9821")},
	})

	reply, err := w.Agent("reception").Call(t.Context(), ticket, client.Call{Tool: "get_order", Params: lookup{OrderID: "7040"}})
	if err != nil || reply.Reason != writv1.ReasonResourceDenied {
		t.Fatal(reply, err)
	}
}
