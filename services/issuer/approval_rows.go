package issuer

import (
	"database/sql"
	"slices"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

// An approval's arguments have a column of their own, because they may be large and few requests need them.
// While it is pending the column has the masked arguments and then the real ones, so that ending it only cuts the column.
var (
	approvalsByID = sqldb.NewLookup(`SELECT record, ordinal FROM issuer_approvals`, []string{"id"}, "")
	openApprovals = sqldb.NewLookup(`SELECT record, ordinal FROM issuer_approvals`, []string{"thread_id"},
		`AND (pending_until > 0 OR standing_until > 0) AND (pending_until > 0 OR standing_until > $2)`)
	latestApprovals = sqldb.NewLookup(`SELECT record, ordinal FROM issuer_approvals AS a`, []string{"thread_id", "call_digest"},
		`AND ordinal = (SELECT MAX(b.ordinal) FROM issuer_approvals AS b WHERE b.thread_id = a.thread_id AND b.call_digest = a.call_digest)`)
	approvalRows = sqldb.NewUpsert("issuer_approvals",
		[]string{"id TEXT", "scope TEXT", "thread_id TEXT", "call_digest TEXT", "ordinal BIGINT", "pending_until BIGINT", "standing_until BIGINT", "record BYTEA", "params BYTEA"},
		`ON CONFLICT (id) DO UPDATE SET record = excluded.record, pending_until = excluded.pending_until, standing_until = excluded.standing_until,
		params = COALESCE(excluded.params, issuer_approvals.params)`)
)

// loadApprovals loads the named approvals and those that the needs imply, once the needs' threads and tickets are loaded.
func (u *unit) loadApprovals(all []needs, named []string) error {
	if err := u.readApprovals(approvalsByID, [][]string{distinct(named)}); err != nil {
		return err
	}
	var open []string
	wantOpen := func(id writv1.ThreadID) {
		if u.Threads[id].GetApprovalCount() > 0 && !u.withOpenApprovals[id] {
			open, u.withOpenApprovals[id] = append(open, string(id)), true
		}
	}
	for _, n := range all {
		if !n.openApprovals {
			continue
		}
		for _, id := range n.threads {
			wantOpen(id)
		}
		for _, id := range n.tickets {
			wantOpen(u.Tickets[id].GetTicket().GetThreadID())
		}
		for _, id := range n.approvals {
			wantOpen(u.approvals[id].GetApproval().GetThreadID())
		}
	}
	var asking []writv1.CapID
	var threads, calls []string
	for claim, presented := range u.claimsOf(all) {
		if claim.Question == nil {
			continue
		}
		asking = append(asking, claim.CapID)
		if thread := presented.Ticket.ThreadID; u.Threads[thread].ApprovalCount > 0 {
			wantOpen(thread)
			threads, calls = append(threads, string(thread)), append(calls, string(claim.Call))
		}
	}
	if err := u.readApprovals(openApprovals, [][]string{open}, int64(u.Now)); err != nil {
		return err
	}
	if err := u.readApprovals(latestApprovals, [][]string{threads, calls}); err != nil {
		return err
	}
	return u.loadHandoffs(asking)
}

// readApprovals loads the approvals that a query finds, with their tickets. It keeps none whose thread is not locked.
func (u *unit) readApprovals(query sqldb.Lookup, keys [][]string, args ...any) error {
	var found []*writv1.ApprovalRecord
	var tickets []string
	err := query.Each(u.tx, keys, args, func(rows *sql.Rows) error {
		record, encoded, ordinal := &writv1.ApprovalRecord{}, []byte(nil), int64(0)
		if err := rows.Scan(&encoded, &ordinal); err != nil {
			return err
		}
		if err := writv1.DecodeBinary(encoded, record); err != nil {
			return err
		}
		// Records of the first release have neither of these.
		approval := record.Approval
		record.Ordinal = ordinal
		if approval.State == writv1.ApprovalApproved && approval.ApprovedBy == nil {
			approval.ApprovedBy = []writv1.UserID{approval.ApproverID}
		}
		found, tickets = append(found, record), unknown(u, tickets, u.Tickets, approval.AskingCapID, approval.CapID, record.Standing)
		return nil
	})
	if err == nil {
		err = u.loadTickets(tickets)
	}
	for _, record := range found {
		if id := record.Approval.ApprovalID; u.approvals[id] == nil && u.Threads[record.Approval.ThreadID] != nil {
			u.approvals[id] = record
			u.KnowApproval(record)
		}
	}
	return err
}

// loadParams gives an approval its arguments.
func (u *unit) loadParams(record *writv1.ApprovalRecord) error {
	approval := record.Approval
	if approval.Params != nil || approval.Plan != nil {
		return nil
	}
	_, err := u.tx.Get(`SELECT params FROM issuer_approvals WHERE id = $1`, []any{string(approval.ApprovalID)}, (*[]byte)(&approval.Params))
	switch both, n := approval.Params, record.MaskedBytes; {
	case n == 0 || n > int64(len(both)):
	case approval.State == writv1.ApprovalPending:
		record.MaskedParams, approval.Params = both[:n], both[n:]
	default:
		approval.Params = both[:n]
	}
	return err
}

func (u *unit) saveApprovals() error {
	var rows [][]any
	for record := range u.Changes.Approvals {
		approval, pendingUntil, standingUntil := record.Approval, writv1.Time(0), writv1.Time(0)
		switch approval.State {
		case writv1.ApprovalPending:
			pendingUntil = approval.ExpiresAt
		case writv1.ApprovalApproved:
			standingUntil = u.Tickets[record.Standing].GetTicket().GetExpiresAt()
		default:
		}
		params := approval.Params
		if record.MaskedParams != nil {
			params = slices.Concat(record.MaskedParams, params)
		} else if params == nil && record.MaskedBytes > 0 && approval.State != writv1.ApprovalPending {
			if err := u.tx.Defer(`UPDATE issuer_approvals SET params = substr(params, 1, $2) WHERE id = $1`, string(approval.ApprovalID), record.MaskedBytes); err != nil {
				return err
			}
		}
		approval.Params, record.MaskedParams = nil, nil
		rows = append(rows, []any{
			string(approval.ApprovalID), string(u.Threads[approval.ThreadID].Scope), string(approval.ThreadID), string(record.Call),
			record.Ordinal, int64(pendingUntil), int64(standingUntil), encode(record), []byte(params),
		})
	}
	return approvalRows.Defer(u.tx, rows)
}
