package api

import "github.com/writ/writ/proto/writv1"

// The suspension operations.
var (
	SuspensionCreate = Declare[writv1.SuspensionCreateRequest, writv1.SuspensionCreateReply](Spec{
		Name: "suspension.create", Roles: roles(auditor), Restricts: true,
		Summary: "Stop every call of one agent, tool, action or user",
		Example: `{"agent":"research","reason":"It is looping.","ttl":"1h"}`,
	})
	SuspensionLift = Declare[writv1.SuspensionLiftRequest, writv1.Empty](Spec{
		Name:    "suspension.lift",
		Summary: "End a suspension",
		Example: `{"suspension_id":"SUSPENSION_ID"}`,
	})
	SuspensionList = Declare[writv1.Empty, writv1.SuspensionListReply](Spec{
		Name: "suspension.list", Roles: roles(auditor),
		Summary: "List the suspensions in force",
		Example: `{}`,
	})
)

var suspensionOps = []*Spec{
	SuspensionCreate.Spec, SuspensionLift.Spec, SuspensionList.Spec,
}

// Limits on suspensions.
const (
	MaxSuspensions           = 4096
	MaxSuspensionReasonBytes = 1024
)
