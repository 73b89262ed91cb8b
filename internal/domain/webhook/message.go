package webhook

import (
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/writ/writ/proto/writv1"
)

// TestKind is the kind of the event that webhook.test sends. No log holds one.
const TestKind writv1.EventKind = "webhook_test"

// Message is one event on its way to a receiver.
type Message struct {
	Scope writv1.Scope
	Event *writv1.Event
	// Line is the event as the log holds it.
	Line []byte
	// Link is the console's page for the event's approval, if it has one.
	Link string
}

// Body gives the message in a format.
func (m Message) Body(format writv1.WebhookFormat) ([]byte, error) {
	if format == writv1.WebhookSlack {
		return json.Marshal(m.slack())
	}
	return json.Marshal(struct {
		Type      writv1.EventKind `json:"type"`
		Timestamp writv1.Time      `json:"timestamp"`
		Scope     writv1.Scope     `json:"scope"`
		URL       string           `json:"url,omitzero"`
		Data      jsontext.Value   `json:"data"`
	}{m.Event.Kind, m.Event.Time, m.Scope, m.Link, m.Line}, jsontext.PreserveRawStrings(true))
}

// Headers sign one attempt to deliver a body, as the Standard Webhooks specification says.
func Headers(secret writv1.Token, id writv1.EventID, now time.Time, body []byte) (map[string]string, error) {
	signer, err := standardwebhooks.NewWebhook(secret.Reveal())
	if err != nil {
		return nil, err
	}
	signature, err := signer.Sign(string(id), now, body)
	return map[string]string{
		standardwebhooks.HeaderWebhookID:        string(id),
		standardwebhooks.HeaderWebhookTimestamp: strconv.FormatInt(now.Unix(), 10),
		standardwebhooks.HeaderWebhookSignature: signature,
	}, err
}
