package client

import (
	"context"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

// AuditQuery searches the audit log through its index, and tells tickets' stories. It is for an auditor.
func (c *Client) AuditQuery() auditlog.Query {
	return func(ctx context.Context, r *writv1.AuditQueryRequest) (*writv1.AuditQueryReply, error) {
		return Do(ctx, c, api.AuditQuery, r)
	}
}

// AuditRead reads the audit log in bulk, for exports and scans of a period. It is for an auditor.
func (c *Client) AuditRead() auditlog.Read {
	return func(ctx context.Context, r *writv1.AuditReadRequest) (*writv1.AuditReadReply, error) {
		return Do(ctx, c, api.AuditRead, r)
	}
}
