package load

import (
	"github.com/writ/writ/faults/history"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// The ways of taking a task's authority away. Each sends a wave as soon as it has its answer.
var (
	firstReleaseEndings = []func(*task){(*task).revokeRoot, (*task).revokeChild, (*task).endThread, (*task).logOut}
	allEndings          = append([]func(*task){(*task).suspend}, firstReleaseEndings...)
)

func (t *task) revokeRoot()  { t.revokeTicket(history.Root) }
func (t *task) revokeChild() { t.revokeTicket(history.Child) }

func (t *task) revokeTicket(which history.Ticket) {
	id := t.tickets[which].CapID
	t.restrict(history.Op{Kind: history.Revoke, Ticket: which}, func() (history.Fact, bool) {
		_, answered, _ := insist(t, t.Apps, api.TicketRevoke, &writv1.TicketRevokeRequest{CapID: id})
		return history.Fact{Kind: writv1.EventTicketRevoked, ID: string(id)}, answered
	})
}

func (t *task) endThread() {
	t.restrict(history.Op{Kind: history.Revoke}, func() (history.Fact, bool) {
		_, answered, _ := insist(t, t.Apps, api.ThreadEnd, &writv1.ThreadRequest{ThreadID: t.seen.Thread})
		return history.Fact{Kind: writv1.EventThreadEnded, ID: string(t.seen.Thread)}, answered
	})
}

func (t *task) logOut() {
	t.restrict(history.Op{Kind: history.LogOut}, func() (history.Fact, bool) {
		_, answered, _ := insist(t, t.Apps, api.UserLogout, &writv1.UserLogoutRequest{UserID: t.user})
		return history.Fact{Kind: writv1.EventThreadEnded, ID: string(t.seen.Thread)}, answered
	})
}

// suspend stops the user, and lifts the suspension again once the calls that it must stop have been answered.
func (t *task) suspend() {
	var id writv1.SuspensionID
	t.restrict(history.Op{Kind: history.Suspend}, func() (history.Fact, bool) {
		request := &writv1.SuspensionCreateRequest{UserID: t.user, Reason: "a fault run", TTL: threadLife}
		made, answered, _ := once(t, t.Admins, api.SuspensionCreate, request)
		id = made.GetSuspensionID()
		return history.Fact{Kind: writv1.EventSuspensionCreated, ID: string(id)}, answered
	})
	if id == "" {
		return
	}
	t.pending.Wait()
	t.restrict(history.Op{Kind: history.Lift}, func() (history.Fact, bool) {
		_, answered, _ := insist(t, t.Admins, api.SuspensionLift, &writv1.SuspensionLiftRequest{SuspensionID: id})
		return history.Fact{Kind: writv1.EventSuspensionLifted, ID: string(id)}, answered
	})
}

// restrict records a change of authority, and sends the wave that must see it.
func (t *task) restrict(op history.Op, send func() (fact history.Fact, answered bool)) {
	t.record(op, func(op *history.Op) {
		var fact history.Fact
		fact, op.Answered = send()
		if op.Answered {
			t.log.Answered(fact)
		}
	})
	t.wave()
}
