package api

import "github.com/writ/writ/proto/writv1"

// The check operations.
var (
	Verify = Declare[writv1.VerifyRequest, writv1.VerifyReply](Spec{
		Name: "verify", Roles: roles(tool), Packs: true,
		Summary: "Decide a tool call and record the decision",
		Example: `{"cap_id":"CAP_ID","cap_token":"CAP_TOKEN","agent":"reception","tool":"get_order","params":{"order_id":"9821"}}`,
	})
	Settle = Declare[writv1.SettleRequest, writv1.SettleReply](Spec{
		Name: "settle", Roles: roles(tool), Packs: true,
		Summary: "Record how an allowed call ended",
		Example: `{"decision_id":"DECISION_ID","outcome":"succeeded"}`,
	})
)

var checkOps = []*Spec{
	Verify.Spec, Settle.Spec,
}
