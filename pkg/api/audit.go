package api

import (
	"time"

	"github.com/writ/writ/proto/writv1"
)

// The audit operations.
var (
	AuditQuery = Declare[writv1.AuditQueryRequest, writv1.AuditQueryReply](Spec{
		Name: "audit.query", Roles: roles(auditor), Patience: time.Minute,
		Summary: "Search the audit log",
		Example: `{"decision":"deny","newest_first":true,"limit":20}`,
	})
	AuditStats = Declare[writv1.AuditStatsRequest, writv1.AuditStatsReply](Spec{
		Name: "audit.stats", Roles: roles(auditor), Patience: time.Minute,
		Summary: "Count allows, denials and alerts over time",
		Example: `{"step":"5m"}`,
	})
	AuditRead = Declare[writv1.AuditReadRequest, writv1.AuditReadReply](Spec{
		Name: "audit.read", Roles: roles(auditor), Patience: time.Minute,
		Summary: "Read the audit log in compressed blocks, for exports and long scans",
		Example: `{"from_index":1000}`,
	})
	AuditCheckpoint = Declare[writv1.Empty, writv1.AuditCheckpointReply](Spec{
		Name: "audit.checkpoint", Roles: roles(auditor),
		Summary: "Get a signed checkpoint of the audit log, and the public key",
		Example: `{}`,
	})
	AuditProve = Declare[writv1.AuditProveRequest, writv1.AuditProof](Spec{
		Name: "audit.prove", Roles: roles(auditor), Patience: time.Minute,
		Summary: "Prove that one event is in the audit log",
		Example: `{"event_id":"EVENT_ID"}`,
	})
	AuditPurposes = Declare[writv1.AuditPurposesRequest, writv1.AuditPurposesReply](Spec{
		Name: "audit.purposes", Roles: roles(auditor), Patience: time.Minute,
		Summary: "List a policy version's purposes, with their legal bases",
		Example: `{"policy_version":1}`,
	})
	AuditRecords = Declare[writv1.Empty, writv1.AuditRecordsReply](Spec{
		Name: "audit.records", Roles: roles(auditor),
		Summary: "Show each agent's track record, as conditions read it",
		Example: `{}`,
	})
	ApprovalHistory = Declare[writv1.ApprovalHistoryRequest, writv1.ApprovalHistory](Spec{
		Name: "approval.history", Roles: roles(app),
		Summary: "Show what the log knows of an approval's call: earlier runs, its targets, and what marked the thread",
		Example: `{"approval_id":"APPROVAL_ID"}`,
	})
	AuditBus = Declare[writv1.Empty, writv1.AuditBusReply](Spec{
		Name: "audit.bus", Roles: roles(auditor),
		Summary: "List the bus's unsafe settings",
		Example: `{}`,
	})
)

var auditOps = []*Spec{
	ApprovalHistory.Spec, AuditQuery.Spec, AuditStats.Spec, AuditRead.Spec, AuditCheckpoint.Spec, AuditProve.Spec, AuditPurposes.Spec,
	AuditRecords.Spec, AuditBus.Spec,
}
