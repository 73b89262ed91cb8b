package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func (p *planner) planWebhooks(ctx context.Context) error {
	for _, want := range p.webhooks {
		// Only the server can compare URLs and secrets.
		trial := proto.CloneOf(want)
		trial.DryRun = true
		reply, err := client.Do(ctx, p.client, api.WebhookCreate, trial)
		if err != nil {
			return fmt.Errorf("the webhook %s: %w", want.Name, err)
		}
		step := &Step{Action: Keep, Section: Webhooks, Name: want.Name}
		if reply.Change != writv1.Unchanged {
			step.Action = map[writv1.Change]Action{writv1.Created: Create, writv1.Updated: Update}[reply.Change]
			step.run = func(ctx context.Context, _ *Step) error {
				_, err := client.Do(ctx, p.client, api.WebhookCreate, want)
				return err
			}
		}
		p.add(step)
	}
	if !p.prune || !p.has[Webhooks] {
		return nil
	}
	list, err := client.Do(ctx, p.client, api.WebhookList, &writv1.Empty{})
	for _, have := range list.GetWebhooks() {
		if slices.ContainsFunc(p.webhooks, func(want *writv1.WebhookCreateRequest) bool { return want.Name == have.Name }) {
			continue
		}
		p.add(&Step{Action: Remove, Section: Webhooks, Name: cmp.Or(have.Name, string(have.WebhookID)), run: func(ctx context.Context, _ *Step) error {
			_, err := client.Do(ctx, p.client, api.WebhookDelete, &writv1.WebhookRequest{WebhookID: have.WebhookID})
			return err
		}})
	}
	return err
}
