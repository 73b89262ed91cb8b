package issuer

import (
	"database/sql"
	"maps"
	"slices"

	"github.com/writ/writ/internal/domain/ledger"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

// This file stores ledger.State's calls, keys and runs. Its contract: a call that was saved is loaded again by its
// decision id, and by its attempt, wherever it is kept.
//
// A call has a row in issuer_calls, except that a ticket's first few plain calls stay in the ticket's own record, which
// a counted call reads and writes anyway. While a ticket has HoldsAttempts set, none of its attempts without a key has a row.

// maxCallsInTicket is more than most tickets make.
const maxCallsInTicket = 8

const selectCalls = `SELECT thread_id, attempt, record FROM issuer_calls`

var (
	callsByID      = sqldb.NewLookup(selectCalls, []string{"thread_id", "decision_id"}, "")
	callsByAttempt = sqldb.NewLookup(selectCalls, []string{"thread_id", "attempt"}, `AND attempt <> ''`)
	callRows       = sqldb.NewUpsert("issuer_calls", []string{"thread_id TEXT", "decision_id TEXT", "attempt TEXT", "record BYTEA"},
		"ON CONFLICT (thread_id, decision_id) DO UPDATE SET record = excluded.record")

	keysByName = sqldb.NewLookup(`SELECT thread_id, name, record FROM issuer_idempotency_keys`, []string{"thread_id", "name"}, "")
	keyRows    = sqldb.NewUpsert("issuer_idempotency_keys", []string{"thread_id TEXT", "name TEXT", "record BYTEA"},
		"ON CONFLICT (thread_id, name) DO UPDATE SET record = excluded.record")

	runRows = sqldb.NewUpsert("issuer_runs", []string{"thread_id TEXT", "call_digest TEXT", "decision_id TEXT"}, "")
)

// inThreads is the keys of a lookup by thread and name.
type inThreads [2][]string

func (k *inThreads) add(thread writv1.ThreadID, name string) {
	k[0], k[1] = append(k[0], string(thread)), append(k[1], name)
}

// loadCalls loads the keys and calls that the needs imply, once their tickets are loaded.
func (u *unit) loadCalls(all []needs) error {
	var keys, attempts, decisions inThreads
	for claim, presented := range u.claimsOf(all) {
		thread, attempt := presented.Ticket.ThreadID, ledger.AttemptOf(claim)
		if claim.IdempotencyKey != "" {
			keys.add(thread, string(claim.IdempotencyKey))
		}
		if attempt != "" && presented.HoldsAttempts && claim.IdempotencyKey == "" {
			u.loadFromTicket(presented, func(held *writv1.Attempt) bool { return held.Name == string(attempt) })
		} else if attempt != "" {
			attempts.add(thread, string(attempt))
		}
	}
	for _, n := range all {
		if n.settled == "" || u.Tickets[n.tickets[0]] == nil {
			continue
		}
		spent := u.Tickets[n.tickets[0]]
		u.loadFromTicket(spent, func(held *writv1.Attempt) bool { return held.DecisionID == n.settled })
		if u.Calls[n.settled] == nil {
			decisions.add(spent.Ticket.ThreadID, string(n.settled))
		}
	}
	if err := u.loadKeys(keys); err != nil {
		return err
	}
	for key, record := range u.Keys {
		if record.DecisionID != "" && u.Calls[record.DecisionID] == nil {
			decisions.add(key.Thread, string(record.DecisionID))
		}
	}
	if err := u.readCalls(callsByID, decisions); err != nil {
		return err
	}
	return u.readCalls(callsByAttempt, attempts)
}

func (u *unit) loadFromTicket(record *writv1.TicketRecord, wanted func(*writv1.Attempt) bool) {
	for _, held := range record.Attempts {
		if wanted(held) {
			u.KnowCall(callInTicket(record.Ticket, held))
		}
	}
}

func callInTicket(t *writv1.Ticket, held *writv1.Attempt) *ledger.Call {
	return &ledger.Call{
		CallRecord: &writv1.CallRecord{DecisionID: held.DecisionID, Presented: t.CapID, Outcome: held.Outcome},
		Thread:     t.ThreadID, Attempt: ledger.AttemptName(held.Name),
	}
}

func (u *unit) loadKeys(keys inThreads) error {
	return keysByName.Each(u.tx, keys[:], nil, func(rows *sql.Rows) error {
		var key ledger.Key
		var encoded []byte
		if err := rows.Scan(&key.Thread, &key.Name, &encoded); err != nil || u.Keys[key] != nil {
			return err
		}
		if u.Keys == nil {
			u.Keys = map[ledger.Key]*writv1.KeyRecord{}
		}
		u.Keys[key] = &writv1.KeyRecord{}
		return writv1.DecodeBinary(encoded, u.Keys[key])
	})
}

// readCalls loads the calls that a query finds, with the tickets that they drew on.
func (u *unit) readCalls(query sqldb.Lookup, keys inThreads) error {
	var tickets []string
	err := query.Each(u.tx, keys[:], nil, func(rows *sql.Rows) error {
		call, encoded := &ledger.Call{CallRecord: &writv1.CallRecord{}}, []byte(nil)
		if err := rows.Scan(&call.Thread, &call.Attempt, &encoded); err != nil {
			return err
		}
		if err := writv1.DecodeBinary(encoded, call.CallRecord); err != nil {
			return err
		}
		u.KnowCall(call)
		tickets = unknown(u, tickets, u.Tickets, call.Presented, call.Approved)
		return nil
	})
	if err != nil {
		return err
	}
	return u.loadTickets(tickets)
}

// placeCalls puts changed calls in their tickets where they fit, and gives those that need a row.
func (u *unit) placeCalls() (rest map[writv1.DecisionID]*ledger.Call) {
	rest = map[writv1.DecisionID]*ledger.Call{}
	for _, id := range slices.Sorted(maps.Keys(u.Changes.Calls)) {
		call := u.Calls[id]
		record := u.Tickets[call.Presented]
		if !record.GetHoldsAttempts() || call.IdempotencyKey != "" {
			rest[id] = call
			continue
		}
		plain := call.Approved == "" && call.Ask == nil
		switch i := slices.IndexFunc(record.Attempts, func(held *writv1.Attempt) bool { return held.DecisionID == id }); {
		case i >= 0:
			record.Attempts[i].Outcome = call.Outcome
		case plain && len(record.Attempts) < maxCallsInTicket:
			record.Attempts = append(record.Attempts, &writv1.Attempt{Name: string(call.Attempt), DecisionID: id, Outcome: call.Outcome})
		default:
			for _, held := range record.Attempts {
				rest[held.DecisionID] = callInTicket(record.Ticket, held)
			}
			rest[id], record.Attempts, record.HoldsAttempts = call, nil, false
		}
		u.TicketChanged(record)
	}
	return rest
}

func (u *unit) saveCalls(calls map[writv1.DecisionID]*ledger.Call) error {
	var callValues, keyValues, runValues [][]any
	for id, call := range calls {
		callValues = append(callValues, []any{string(call.Thread), string(id), string(call.Attempt), encode(call.CallRecord)})
	}
	for key := range u.Changes.Keys {
		keyValues = append(keyValues, []any{string(key.Thread), string(key.Name), encode(u.Keys[key])})
	}
	for _, run := range u.Changes.Runs {
		runValues = append(runValues, []any{string(run.Thread), string(run.Call), string(run.Decision)})
	}
	if err := callRows.Defer(u.tx, callValues); err != nil {
		return err
	}
	if err := keyRows.Defer(u.tx, keyValues); err != nil {
		return err
	}
	return runRows.Defer(u.tx, runValues)
}
