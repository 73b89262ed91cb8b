package issuer_test

import (
	"testing"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

func TestAMarkNeedsTheIssuerOnlyUntilItHasAnsweredACallThatSetIt(t *testing.T) {
	c := newCluster(t, sqldb.Source{Dir: t.TempDir()}, 1)
	must(bus.Call(t.Context(), c.bus, c.admin, api.PolicyPush, &writv1.PolicyPushRequest{Files: map[string]string{
		"p.yaml": rules, "browse.yaml": "tools: {browse: {action: read, marks: [untrusted], params: {type: object}}}",
	}}))
	answered, onlySeen := c.issue("ann", nil), c.issue("ann", nil)
	c.expect("ok", answered, "browse", `{}`)
	must(bus.Call(t.Context(), c.bus, c.admin, api.ThreadUpdate, &writv1.ThreadUpdateRequest{ThreadID: onlySeen.thread, Marks: []writv1.Mark{"untrusted"}}))
	c.expect("ok", answered, "get", `{}`)
	c.expect("ok", onlySeen, "get", `{}`)
	c.issuers[0]()
	c.expect("ok", answered, "browse", `{}`)
	c.expect("unavailable", onlySeen, "browse", `{}`)
}
