package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	supportdesk "github.com/writ/writ/examples/support-desk"
	"github.com/writ/writ/internal/cli/learn"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
	"github.com/writ/writ/services/gateway/console"
)

type delivery struct {
	header http.Header
	body   []byte
}

// receive starts a receiver on loopback that answers with a status. next gives what it was sent.
func receive(t *testing.T, status int) (url string, next func() delivery) {
	deliveries := make(chan delivery, 64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		deliveries <- delivery{r.Header, body}
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server.URL, func() delivery {
		select {
		case d := <-deliveries:
			return d
		case <-time.After(time.Minute):
			t.Fatal("nothing was delivered")
			return delivery{}
		}
	}
}

func TestAWaitingApprovalIsAnnouncedWithItsLinkAndADeadReceiverShows(t *testing.T) {
	t.Parallel()
	server, d := start(t, stack.Config{Data: t.TempDir(), Monitor: "127.0.0.1:0", Console: console.Config{URL: "https://writ.example"}})
	d.Push(supportdesk.Policy())
	siemURL, siem := receive(t, http.StatusNoContent)
	slackURL, slack := receive(t, http.StatusOK)
	deadURL, _ := receive(t, http.StatusBadGateway)
	const create = `"url":%q,"kinds":["approval_requested"],"format":%q`
	created := do(d, d.OverHTTP().Admin(), api.WebhookCreate, create, siemURL, "json")
	do(d, d.Admin(), api.WebhookCreate, create, slackURL, "slack")
	dead := do(d, d.Admin(), api.WebhookCreate, create, deadURL, "json")
	verifier, err := standardwebhooks.NewWebhook(created.Secret.Reveal())
	equal(d, "the secret's error", err, nil)

	ops := d.Connect(d.Token(writv1.RoleAdmin, "ops"))
	refused(d, writv1.Forbidden, ops, api.WebhookCreate, create, siemURL, "json")
	refused(d, writv1.Forbidden, d.Auditor(), api.WebhookList, "")
	equal(d, "the test's status", do(d, ops, api.WebhookTest, `"webhook_id":%q`, created.WebhookID).Status, http.StatusNoContent)
	got := siem()
	equal(d, "the test's signature error", verifier.Verify(got.body, got.header), nil)

	ticket := d.Issue(client.Object{"id": "u12"}, client.Terms{Agent: "refunds", Purposes: []writv1.Purpose{"refund"}, Grants: client.Grants{
		client.Allow("orders.read", "order:9821"), client.Allow("refund.prepare", "order:9821"),
	}})
	asked := d.Verify("refunds", ticket, client.Call{Tool: "refund_order", Params: client.Object{"order_id": "9821", "amount": 5}})
	link := api.ApprovalURL("https://writ.example", asked.ApprovalID)
	got = siem()
	var message struct{ Type, URL string }
	equal(d, "the signature's error", verifier.Verify(got.body, got.header), nil)
	equal(d, "the body's error", json.Unmarshal(got.body, &message), nil)
	equal(d, "the message", message.Type+" "+message.URL, "approval_requested "+link)
	if text := string(slack().body); !strings.Contains(text, "refunds wants to call refund_order") || !strings.Contains(text, "<"+link+"|") {
		t.Errorf("Slack got %s", text)
	}

	for deadline := time.Now().Add(time.Minute); do(d, ops, api.WebhookList, "").Webhooks[2].Failures == 0 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	review, err := learn.Past{Client: d.Admin()}.Doctor(t.Context(), learn.Standards{MaxLife: writv1.Day})
	equal(d, "the doctor's error", err, nil)
	findings := review.Checks[slices.IndexFunc(review.Checks, func(c *learn.Check) bool { return c.Name == learn.CheckWebhooks })].Findings
	if len(findings) != 1 || findings[0].Subject != string(dead.WebhookID) {
		t.Errorf("the doctor found %v", findings)
	}
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.MonitorURL+"/metrics", nil)
	response, err := http.DefaultClient.Do(request)
	equal(d, "the scrape's error", err, nil)
	defer response.Body.Close()
	metrics, _ := io.ReadAll(response.Body)
	for _, line := range []string{"\nwrit_webhooks_failing 1\n", "\nwrit_webhook_backlog_events "} {
		equal(d, "the presence of "+line, strings.Contains(string(metrics), line), true)
	}
}
