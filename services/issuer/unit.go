package issuer

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/internal/domain/ticket"
	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/journal"
	"github.com/writ/writ/internal/platform/outbox"
	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// unit is one transaction's work. Each thread and ticket is read once and written once, however many of the
// transaction's requests touch it.
type unit struct {
	tx  *sqldb.Tx
	now writv1.Time
	// records is nil where threads and tickets are always in their own rows.
	records *records
	draft   draft

	threads        map[writv1.ThreadID]*writv1.Thread
	tickets        map[writv1.CapID]*writv1.TicketRecord
	changedThreads map[writv1.ThreadID]bool
	changedTickets map[writv1.CapID]bool

	events map[writv1.Scope][]*writv1.Event
	news   []approvalNews
	change *writv1.ViewChange
	// restricted says that the current request must wait for the view.
	restricted bool
}

func newUnit(tx *sqldb.Tx, records *records) *unit {
	return &unit{
		tx: tx, records: records, now: writv1.Now(), events: map[writv1.Scope][]*writv1.Event{},
		threads: map[writv1.ThreadID]*writv1.Thread{}, changedThreads: map[writv1.ThreadID]bool{},
		tickets: map[writv1.CapID]*writv1.TicketRecord{}, changedTickets: map[writv1.CapID]bool{},
	}
}

// load reads a query's only record into m.
func (u *unit) load(m proto.Message, query string, args ...any) (bool, error) {
	var record []byte
	if found, err := u.tx.Get(query, args, &record); !found || err != nil {
		return false, err
	}
	return true, writv1.DecodeBinary(record, m)
}

// store runs a statement whose first argument is m's record.
func (u *unit) store(m proto.Message, query string, args ...any) error {
	record, err := writv1.EncodeBinary(m)
	if err != nil {
		return err
	}
	if record == nil {
		record = []byte{} // Nil would be NULL.
	}
	return u.tx.Exec(query, append([]any{record}, args...)...)
}

// rowID is a thread's or a ticket's id.
type rowID interface {
	~string
	Raw() writv1.RawID
}

// find adds to known those of the threads or tickets that exist.
func find[ID rowID, T any, M api.Message[T]](u *unit, from *table, known map[ID]M, ids ...ID) error {
	take := func(id string, record []byte) error {
		m := M(new(T))
		known[ID(id)] = m
		return writv1.DecodeBinary(record, m)
	}
	var missing []string
	for _, id := range ids {
		if known[id] != nil || id.Raw() == (writv1.RawID{}) { // A thread's id must not find a record as a ticket's.
			continue
		}
		if record := u.records.get(idOf(id)); record == nil {
			missing = append(missing, string(id))
		} else if err := take(string(id), record); err != nil {
			return err
		}
	}
	slices.Sort(missing)
	return from.read(u.tx, slices.Compact(missing), func(id string, record []byte) error {
		u.draft.hold(id, record)
		return take(id, record)
	})
}

// expect reads the chains of many tickets in few statements.
func (u *unit) expect(leaves []writv1.CapID) error {
	if n := len(leaves); len(u.threads) == 0 && len(u.tickets) == 0 { // Growing costs more than filling.
		u.threads, u.tickets, u.changedTickets = make(map[writv1.ThreadID]*writv1.Thread, n), make(map[writv1.CapID]*writv1.TicketRecord, n), make(map[writv1.CapID]bool, n)
	}
	if err := find(u, ticketRows, u.tickets, leaves...); err != nil {
		return err
	}
	var ancestors []writv1.CapID
	threads := make([]writv1.ThreadID, 0, len(leaves))
	for _, id := range leaves {
		if t := u.tickets[id].GetTicket(); t != nil {
			ancestors, threads = append(ancestors, t.Ancestors...), append(threads, t.ThreadID)
		}
	}
	return cmp.Or(find(u, ticketRows, u.tickets, ancestors...), find(u, threadRows, u.threads, threads...))
}

// insert stores a new thread or ticket. The statement's first arguments are m's record and its id.
func (u *unit) insert(m proto.Message, query, id string, args ...any) error {
	record, err := writv1.EncodeBinary(m)
	if err != nil {
		return err
	}
	u.draft.hold(id, record)
	return u.tx.Exec(query, append([]any{record, id}, args...)...)
}

// anyScope finds a thread or a ticket wherever it is, for the services' own use.
const anyScope writv1.Scope = ""

func (u *unit) thread(scope writv1.Scope, id writv1.ThreadID) (*writv1.Thread, error) {
	if err := find(u, threadRows, u.threads, id); err != nil {
		return nil, err
	}
	thread := u.threads[id]
	if thread == nil || (scope != anyScope && thread.Scope != scope) {
		return nil, errNoThread
	}
	return thread, nil
}

var (
	errNoThread = writv1.NotFound.Errorf("there is no such thread in this scope")
	errNoTicket = writv1.NotFound.Errorf("there is no such ticket in this scope")
)

func (u *unit) ticket(id writv1.CapID) (*writv1.TicketRecord, error) {
	if err := find(u, ticketRows, u.tickets, id); err != nil {
		return nil, err
	}
	if u.tickets[id] == nil {
		return nil, errNoTicket
	}
	return u.tickets[id], nil
}

func (u *unit) chain(scope writv1.Scope, id writv1.CapID) (chain ticket.Chain, err error) {
	leaf, err := u.ticket(id)
	if err != nil {
		return chain, err
	}
	if chain.Thread, err = u.thread(anyScope, leaf.Ticket.ThreadID); err != nil {
		return chain, err
	}
	if scope != anyScope && chain.Thread.Scope != scope {
		return ticket.Chain{}, errNoTicket
	}
	chain.Records = make([]*writv1.TicketRecord, 0, len(leaf.Ticket.Ancestors)+1)
	for _, id := range leaf.Ticket.Ancestors {
		ancestor, err := u.ticket(id)
		if err != nil {
			return chain, err
		}
		chain.Records = append(chain.Records, ancestor)
	}
	chain.Records = append(chain.Records, leaf)
	return chain, nil
}

// presented is chain for an agent, which must show the ticket's token.
func (u *unit) presented(scope writv1.Scope, id writv1.CapID, token writv1.Token) (ticket.Chain, error) {
	chain, err := u.chain(scope, id)
	if err == nil && !token.Matches(chain.Leaf().TokenHash) {
		err = refusal(chain, writv1.Forbidden.Errorf("the cap_token is missing, or is not this ticket's"))
	}
	return chain, err
}

// refusal says what a failure is about, for the log.
func refusal(chain ticket.Chain, cause error) error {
	about := bus.Refusal{Cause: cause, ThreadID: chain.Thread.ThreadID, UserID: chain.Thread.UserID}
	if len(chain.Records) > 0 {
		about.CapID = chain.Ticket().CapID
	}
	return about
}

// moved notes that a call drew on an account or gave back to it.
func (u *unit) moved(account ticket.Account, spends writv1.Budgets) {
	for _, record := range account.Records {
		if t := record.Ticket; t.UsesLeft != nil || (len(t.BudgetsLeft) > 0 && len(spends) > 0) {
			u.changedTickets[t.CapID] = true
		}
	}
	if len(account.Thread.GetBudgetsLeft()) > 0 && len(spends) > 0 {
		u.changedThreads[account.Thread.ThreadID] = true
	}
}

// restriction is the change that the view must have before the current request is answered.
func (u *unit) restriction() *writv1.ViewChange {
	if u.restricted = true; u.change == nil {
		u.change = &writv1.ViewChange{}
	}
	return u.change
}

// restrict makes verifiers forget a thread. A request that finds its work done calls it too, since the request
// that did the work may not have reached the view.
func (u *unit) restrict(thread *writv1.Thread) {
	change := u.restriction()
	change.Threads = append(change.Threads, thread.ThreadID)
}

func (u *unit) record(scope writv1.Scope, event *writv1.Event) *writv1.Event {
	u.events[scope] = append(u.events[scope], event)
	return event
}

// happened records an event about a thread. The caller fills in the rest.
func (u *unit) happened(kind writv1.EventKind, caller writv1.Caller, thread *writv1.Thread) *writv1.Event {
	return u.record(caller.Scope, writv1.NewEvent(kind, caller, u.now).About(thread))
}

// flush stores the changed threads and tickets, and what the transaction owes the bus.
func (u *unit) flush(box *outbox.Outbox) (*outbox.Entry, error) {
	changes := &writv1.RecordChanges{}
	if err := cmp.Or(addChanged(changes, u.changedThreads, u.threads), addChanged(changes, u.changedTickets, u.tickets), u.save(changes)); err != nil {
		return nil, err
	}
	if len(u.events) == 0 && u.change == nil && u.news == nil {
		return nil, nil
	}
	owing := &writv1.OutboxEntry{Change: u.change}
	for scope, events := range u.events {
		owing.Batches = append(owing.Batches, journal.Pack(scope, events)...)
	}
	entry, err := box.Add(u.tx, owing)
	return &entry, err
}

// addChanged keeps to a fixed order, which keeps instances from deadlocking.
func addChanged[ID ~string, M proto.Message](changes *writv1.RecordChanges, changed map[ID]bool, all map[ID]M) error {
	ids := slices.AppendSeq(make([]ID, 0, len(changed)), maps.Keys(changed))
	slices.Sort(ids)
	changes.IDs, changes.Records = slices.Grow(changes.IDs, len(ids)), slices.Grow(changes.Records, len(ids))
	for _, id := range ids {
		record, err := writv1.EncodeBinary(all[id])
		if err != nil {
			return err
		}
		changes.IDs, changes.Records = append(changes.IDs, string(id)), append(changes.Records, record)
	}
	return nil
}

func (u *unit) save(changes *writv1.RecordChanges) error {
	if u.records != nil && len(changes.IDs) > 0 {
		u.draft.changes = changes
		return u.records.log(u.tx, &u.draft)
	}
	return writeRows(u.tx, changes.IDs, changes.Records)
}
