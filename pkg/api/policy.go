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
	PolicyUpload = Declare[writv1.PolicyUploadRequest, writv1.PolicyUploadReply](Spec{
		Name: "policy.upload", Patience: time.Minute,
		Summary: "Store a part of a bundle that is too large for one message on the bus",
		Example: `{"files":{"lists.yaml":"lists: {blocked: [a, b"}}`,
	})
	PolicyList = Declare[writv1.PolicyListRequest, writv1.PolicyListReply](Spec{
		Name:    "policy.list",
		Summary: "List the stored versions of the policy",
		Example: `{"limit":10}`,
	})
	PolicyGet = Declare[writv1.PolicyGetRequest, writv1.PolicyGetReply](Spec{
		Name: "policy.get", Patience: time.Minute,
		Summary: "Get the files of a version",
		Example: `{"version":3}`,
	})
	PolicyActivate = Declare[writv1.PolicyActivateRequest, writv1.PolicyPushReply](Spec{
		Name: "policy.activate", Restricts: true, Patience: time.Minute,
		Summary: "Activate a stored version",
		Example: `{"version":3}`,
	})
	PolicyRollback = Declare[writv1.Empty, writv1.PolicyPushReply](Spec{
		Name: "policy.rollback", Restricts: true, Patience: time.Minute,
		Summary: "Go back to the version that the active one replaced",
		Example: `{}`,
	})
	PolicyShadow = Declare[writv1.PolicyShadowRequest, writv1.PolicyShadowReply](Spec{
		Name: "policy.shadow", Patience: time.Minute,
		Summary: "Evaluate a bundle beside the active one on live calls, without effect",
		Example: `{"version":4}`,
	})
	PolicyExplain = Declare[writv1.PolicyExplainRequest, writv1.Explanation](Spec{
		Name: "policy.explain", Roles: roles(auditor), Patience: time.Minute,
		Summary: "Show each gate and condition of a past decision or a hypothetical call",
		Example: `{"agent":"reception","tool":"get_order","params":{"order_id":"9821"}}`,
	})
)

var policyOps = []*Spec{
	PolicyPush.Spec, PolicyUpload.Spec, PolicyList.Spec, PolicyGet.Spec, PolicyActivate.Spec, PolicyRollback.Spec,
	PolicyShadow.Spec, PolicyExplain.Spec,
}
