package examples_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/backend"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/offline"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

var backEndPolicy = writtest.Policy(`
resources: {order: id}
actions: {refund.execute: {}, orders.read: {offline: true}}
agents: {refunds: {may_call: [refund.execute, orders.read]}}
tools:
  refund_order: {action: refund.execute, audience: payments, resources: ["order:{order_id}"], params: &order {properties: {order_id: {type: string}}}}
  get_order: {action: orders.read, resources: ["order:{order_id}"], params: *order}
rules: [{id: all, effect: allow, actions: [refund.execute, orders.read]}]
`)

func samsTicket(w *writtest.Writ, action writv1.Action) client.Ticket {
	return w.Issue(client.Object{"id": "sam"}, client.Terms{Agent: "refunds", Grants: client.Grants{client.Allow(action, "order:9821")}})
}

func TestABackEndRunsOnlyWhatWritAllowed(t *testing.T) {
	w := writtest.Start(t, backEndPolicy)
	writURL, scope, mux := w.HTTPURL, w.Scope, http.NewServeMux()
	// A header that names the user stands in for a real login.
	loginOf := func(user writv1.UserID) string { return string(user) }
	login := func(r *http.Request) (writv1.UserID, error) { return writv1.UserID(r.Header.Get("Authorization")), nil }
	refunds := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) })

	keys := backend.NewKeys(writURL, scope, nil)
	guard := backend.NewGuard(keys, "payments", nil)
	mux.Handle("POST /refunds", guard.Protect("refund_order", login, refunds))

	payments := httptest.NewServer(mux)
	defer payments.Close()
	w.Serve(client.NewTool("refund_order", func(ctx context.Context, call client.Allowed, params writv1.JSON) (string, error) {
		var answers []string
		for range 2 {
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, payments.URL+"/refunds", bytes.NewReader(params))
			request.Header.Set(backend.Header, call.CallToken().Reveal())
			request.Header.Set("Authorization", loginOf(call.UserID)) // The user's own login, as before.
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return "", err
			}
			response.Body.Close()
			answers = append(answers, fmt.Sprint(response.StatusCode))
		}
		return strings.Join(answers, " "), nil
	}))

	reply, _ := w.Agent("refunds").Call(t.Context(), samsTicket(w, "refund.execute"), client.Call{Tool: "refund_order", Params: client.Object{"order_id": "9821"}})
	if answers, err := client.Result[string](reply); answers != "201 409" {
		t.Errorf("a request and its replay got %q, %v", answers, err)
	}
}

func TestAToolHostDecidesAnOfflineActionByItself(t *testing.T) {
	w := writtest.Start(t, backEndPolicy)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	keys, policyFolder, agent := backend.NewKeys(w.HTTPURL, w.Scope, nil), backEndPolicy, writv1.AgentName("refunds")
	exportToken := writtest.Do(w, w.App(), api.TicketExport, &writv1.TicketExportRequest{CapID: samsTicket(w, "orders.read").ID, Action: "orders.read"}).ExportToken

	checker, err := offline.New(keys, policyFolder)
	if err != nil {
		t.Fatal(err)
	}
	for order, want := range map[string]writv1.Reason{"9821": writv1.ReasonOK, "7040": writv1.ReasonResourceDenied} {
		params := writv1.JSON(`{"order_id": "` + order + `"}`)
		reply, err := checker.Check(ctx, exportToken, offline.Call{Agent: agent, Tool: "get_order", Params: params})
		if reply.GetReason() != want {
			t.Errorf("order %s got %v, %v", order, reply, err)
		}
	}
}
