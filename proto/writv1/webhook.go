package writv1

import "slices"

// WebhookID names a webhook.
type WebhookID string

// NewWebhookID makes up an id.
func NewWebhookID() WebhookID { return WebhookID(newID("whk_")) }

// WebhookFormat is the form of a webhook's messages.
type WebhookFormat string

// The formats.
const (
	WebhookJSON  WebhookFormat = "json"
	WebhookSlack WebhookFormat = "slack"
)

// Values lists the formats.
func (WebhookFormat) Values() []string { return texts(WebhookJSON, WebhookSlack) }

// AnyEventKind is the wildcard for a webhook's kinds.
const AnyEventKind EventKind = "*"

// Wants reports whether the webhook is sent events of that kind.
func (w *WebhookRecord) Wants(kind EventKind) bool {
	return slices.Contains(w.Kinds, kind) || slices.Contains(w.Kinds, AnyEventKind)
}

// Change is what a request that can be repeated did.
type Change string

// The changes.
const (
	Created   Change = "created"
	Updated   Change = "updated"
	Unchanged Change = "unchanged"
)

// Values lists the changes.
func (Change) Values() []string { return texts(Created, Updated, Unchanged) }
