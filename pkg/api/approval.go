package api

import (
	"time"

	"github.com/writ/writ/proto/writv1"
)

// The approval operations.
var (
	ApprovalRequest = Declare[writv1.ApprovalRequestRequest, writv1.ApprovalStatus](Spec{
		Name: "approval.request", Roles: roles(agent),
		Summary: "Put a bounded plan to the user once",
		Example: `{"cap_id":"CAP_ID","cap_token":"CAP_TOKEN","grants":[{"actions":["orders.read"],"resources":["order:1","order:2"]}],"uses":2}`,
	})
	ApprovalWait = Declare[writv1.ApprovalWaitRequest, writv1.ApprovalStatus](Spec{
		Name: "approval.wait", Roles: roles(app, agent), Patience: 5*time.Minute + 5*time.Second,
		Summary: "Wait until an approval is no longer pending",
		Example: `{"approval_id":"APPROVAL_ID","timeout":"1m"}`,
	})
	ApprovalList = Declare[writv1.ApprovalListRequest, writv1.ApprovalListReply](Spec{
		Name: "approval.list", Roles: roles(app),
		Summary: "List pending approvals, or a person's own requests or standing grants",
		Example: `{"approver":{"id":"u12"}}`,
	})
	ApprovalGet = Declare[writv1.ApprovalGetRequest, writv1.Approval](Spec{
		Name: "approval.get", Roles: roles(app),
		Summary: "Show an approval with the call's arguments in full",
		Example: `{"approval_id":"APPROVAL_ID"}`,
	})
	ApprovalApprove = Declare[writv1.ApprovalApproveRequest, writv1.ApprovalApproveReply](Spec{
		Name: "approval.approve", Roles: roles(app),
		Summary: "Record a person's yes",
		Example: `{"approval_id":"APPROVAL_ID","approver":{"id":"u12"}}`,
	})
	ApprovalReject = Declare[writv1.ApprovalRejectRequest, writv1.ApprovalRejectReply](Spec{
		Name: "approval.reject", Roles: roles(app), Restricts: true,
		Summary: "Record a person's no",
		Example: `{"approval_id":"APPROVAL_ID","approver":{"id":"u12"}}`,
	})
	ApprovalWithdraw = Declare[writv1.ApprovalWithdrawRequest, writv1.Empty](Spec{
		Name: "approval.withdraw", Roles: roles(app, agent, tool), Restricts: true,
		Summary: "End a pending request, or what is left of a yes",
		Example: `{"approval_id":"APPROVAL_ID"}`,
	})
)

// LimitUsage shows the counts of the policy's limits.
var LimitUsage = Declare[writv1.LimitUsageRequest, writv1.LimitUsageReply](Spec{
	Name: "limit.usage", Roles: roles(auditor),
	Summary: "Show how much of each limit is used",
	Example: `{"min_percent":80}`,
})

var approvalOps = []*Spec{
	ApprovalRequest.Spec, ApprovalWait.Spec, ApprovalList.Spec, ApprovalGet.Spec, ApprovalApprove.Spec, ApprovalReject.Spec,
	ApprovalWithdraw.Spec, LimitUsage.Spec,
}
