package api

import (
	"time"

	"github.com/writ/writ/proto/writv1"
)

// The policy operations.
var (
	PolicyPush = Declare[writv1.PolicyPushRequest, writv1.PolicyPushReply](Spec{
		Name: "policy.push", Restricts: true, Patience: time.Minute,
		Summary: "Check, store and activate a policy bundle",
		Example: `{"files":{"policy.yaml":"actions: {orders.read: {}}"}}`,
	})
)

var policyOps = []*Spec{
	PolicyPush.Spec,
}
