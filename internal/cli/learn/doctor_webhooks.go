package learn

import (
	"cmp"
	"context"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func (d *doctor) webhooks(ctx context.Context) error {
	reply, err := client.Do(ctx, d.Client, api.WebhookList, &writv1.Empty{})
	d.checks[CheckWebhooks].Examined = int64(len(reply.GetWebhooks()))
	for _, w := range reply.GetWebhooks() {
		if w.Failures > 0 {
			found(d, CheckWebhooks, cmp.Or(w.Name, string(w.WebhookID)), "failing since %s, at event %d: %s", w.FailingSince, w.NextIndex, w.LastError)
		}
	}
	return err
}
