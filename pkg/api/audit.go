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
)

var auditOps = []*Spec{
	AuditQuery.Spec,
}
