package api

import (
	"time"

	"github.com/writ/writ/proto/writv1"
)

// The webhook operations.
var (
	WebhookCreate = Declare[writv1.WebhookCreateRequest, writv1.WebhookCreateReply](Spec{
		Name:    "webhook.create",
		Summary: "Send some kinds of event to a URL",
		Example: `{"url":"https://siem.corp.example/writ","kinds":["alert","approval_requested"],"dry_run":true}`,
	})
	WebhookList = Declare[writv1.Empty, writv1.WebhookListReply](Spec{
		Name:    "webhook.list",
		Summary: "List webhooks, and how delivery to each stands",
		Example: `{}`,
	})
	WebhookTest = Declare[writv1.WebhookRequest, writv1.WebhookTestReply](Spec{
		Name: "webhook.test", Patience: 15 * time.Second,
		Summary: "Send a webhook one test message",
		Example: `{"webhook_id":"WEBHOOK_ID"}`,
	})
	WebhookDelete = Declare[writv1.WebhookRequest, writv1.Empty](Spec{
		Name: "webhook.delete", Restricts: true,
		Summary: "Stop sending events to a webhook",
		Example: `{"webhook_id":"WEBHOOK_ID"}`,
	})
)

var webhookOps = []*Spec{
	WebhookCreate.Spec, WebhookList.Spec, WebhookTest.Spec, WebhookDelete.Spec,
}

// MaxWebhooks is how many webhooks a scope may have.
const MaxWebhooks = 32
