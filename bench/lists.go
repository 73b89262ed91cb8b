package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

const listItems = 500_000

// longList compares checks that each search a long list with those of a policy that has no such rule.
func longList(b *session) error {
	var servers [2]*server
	for i := range servers {
		var err error
		if servers[i], _, err = b.startLoaded(work{b.tickets, rules}, uncountedTicket); err != nil {
			return err
		}
	}
	var list strings.Builder
	list.WriteString("rules: [{id: frozen, effect: deny, actions: ['orders.*'], when: 'params.order_id in lists.frozen'}]\nlists:\n  frozen:\n")
	for i := range listItems {
		fmt.Fprintf(&list, "  - DE%020d\n", i)
	}
	files := servers[1].work.policy()
	files["frozen.yaml"] = list.String()
	start := time.Now()
	if _, err := client.Do(b.ctx, servers[1].admin, api.PolicyPush, &writv1.PolicyPushRequest{Files: files}); err != nil {
		return err
	}
	b.report.note(fmt.Sprintf("Pushing a list of %d items, %d MB, over NATS", listItems, list.Len()/1e6), milliseconds(time.Since(start)))
	r, err := b.compare(full, servers[0].overNATS("writ"), servers[1].overNATS("writ with the list"))
	if err == nil {
		b.report.throughput("Checks with a 500,000-item list", "writ itself", r[1], r[0], 0.9, 1)
	}
	return err
}
