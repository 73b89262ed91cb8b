package console

import (
	"cmp"
	"errors"
	"slices"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

const eventsOnTimeline = 200

type threadView struct {
	ThreadID writv1.ThreadID
	// Thread's value is nil once retention has dropped it.
	Thread   panel[*writv1.Thread]
	Story    panel[*auditlog.Story]
	Timeline panel[listing]
	Open     bool
	*ticketTree
}

func threadPage(v *visit) (*page, error) {
	id := writv1.ThreadID(v.r.PathValue("id"))
	request, ofThread := &writv1.ThreadRequest{ThreadID: id}, &writv1.AuditQueryRequest{ThreadID: id}
	if err := api.Validate(request); err != nil {
		return nil, err
	}
	view, loading := &threadView{ThreadID: id}, &panels{visit: v}
	var tickets panel[*writv1.TicketListReply]
	fill(loading, &view.Timeline, func(v *visit) (listing, error) { return v.list(ofThread, eventsOnTimeline) })
	fill(loading, &view.Story, func(v *visit) (*auditlog.Story, error) { return ifAny(auditlog.Query(v.query).ThreadStory(v.ctx, id)) })
	fill(loading, &view.Thread, func(v *visit) (*writv1.Thread, error) { return ifAny(call(v, writv1.RoleApp, api.ThreadGet, request)) })
	fill(loading, &tickets, func(v *visit) (*writv1.TicketListReply, error) {
		return ifAny(call(v, writv1.RoleAuditor, api.TicketList, &writv1.TicketListRequest{ThreadID: id, Limit: ticketsInTree}))
	})
	loading.Wait()
	thread := view.Thread.Value
	if thread == nil && view.Story.Value == nil {
		if failure := cmp.Or(view.Thread.Failure, view.Story.Failure); failure != "" {
			return nil, writv1.Unavailable.Errorf("%s", failure)
		}
		return nil, writv1.NotFound.Errorf("this scope has no such thread")
	}
	view.Story.Value, view.Thread.Failure = cmp.Or(view.Story.Value, &auditlog.Story{}), cmp.Or(view.Thread.Failure, tickets.Failure)
	view.Open = !thread.GetEnded() && writv1.Now() < thread.GetExpiresAt()
	p := &page{template: "thread", Title: "Thread", Section: "overview", Data: view, changed: v.awaitEvent(view.Timeline.Value, ofThread)}
	view.ticketTree = newTicketTree(p, tickets.Value, view.Story.Value)
	// The log is in the order of arrival, and events come to it from several services.
	slices.SortFunc(view.Timeline.Value.Events, func(a, b *writv1.Event) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Index, b.Index))
	})
	return p, nil
}

// ifAny turns not_found into nil.
func ifAny[T any](found *T, err error) (*T, error) {
	if errors.Is(err, writv1.NotFound) {
		return nil, nil
	}
	return found, err
}

type threadsView struct {
	*writv1.ThreadListReply
	Filter *writv1.ThreadListRequest
	Pager  pager
}

func threadsPage(v *visit) (*page, error) {
	request := &writv1.ThreadListRequest{
		UserID: writv1.UserID(v.r.FormValue("user")), Agent: writv1.AgentName(v.r.FormValue("agent")), Task: writv1.TaskName(v.r.FormValue("task")),
		Limit: rowsOnPage, Cursor: v.r.FormValue("cursor"),
	}
	threads, err := call(v, writv1.RoleAuditor, api.ThreadList, request)
	view := threadsView{threads, request, v.cursorPager(threads.GetCursor())}
	return &page{template: "threads", Title: "Live threads", Section: "overview", Data: view, changed: poll}, err
}
