package console

import (
	"context"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

const (
	eventsOnPage = 50
	// searchPages bounds the work of a search that matches little.
	searchPages = 8
	logInterval = time.Second
)

func (v *visit) query(ctx context.Context, request *writv1.AuditQueryRequest) (*writv1.AuditQueryReply, error) {
	within := *v
	within.ctx = ctx
	return call(&within, writv1.RoleAuditor, api.AuditQuery, request)
}

// listing is one page of a search of the log.
type listing struct {
	Events []*writv1.Event
	// Next is the address of the next page, if there may be one.
	Next    string
	logSize int64
}

// list runs a search from the cursor in the page's address.
func (v *visit) list(request *writv1.AuditQueryRequest) (l listing, err error) {
	request.Cursor = v.r.FormValue("cursor")
	pages, cursor := 0, ""
	for reply, err := range auditlog.Query(v.query).Pages(v.ctx, request) {
		if err != nil {
			return l, err
		}
		if pages++; pages == 1 {
			l.logSize = reply.LogSize
		}
		if l.Events, cursor = append(l.Events, reply.Events...), reply.Cursor; pages == searchPages {
			break
		}
	}
	if cursor != "" {
		l.Next = v.here("cursor", cursor)
	}
	return l, nil
}

// here is the page's own address from its start, with pairs of a parameter and its value set.
func (v *visit) here(pairs ...string) string {
	values := v.r.URL.Query()
	values.Del("cursor")
	for i := 0; i < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
	}
	return v.address(values.Encode())
}

// awaitEvent makes a page follow the log: it is drawn again once an event that matches has come after the listing.
func (v *visit) awaitEvent(after listing, match *writv1.AuditQueryRequest) func(context.Context) {
	return func(ctx context.Context) {
		probe := proto.CloneOf(match)
		probe.FromIndex, probe.Limit = after.logSize, 1
		for pause(ctx, logInterval) {
			reply, err := v.query(ctx, probe)
			if err != nil || len(reply.Events) > 0 || reply.Cursor != "" {
				return
			}
			probe.FromIndex = reply.LogSize
		}
	}
}

func (v *visit) first(request *writv1.AuditQueryRequest) (*writv1.Event, error) {
	request.Limit = 1
	for event, err := range auditlog.Query(v.query).Events(v.ctx, request) {
		return event, err
	}
	return nil, writv1.NotFound.Errorf("this scope's audit log has no such event")
}

// findEvent leads from an alert's evidence to the page that tells most about it.
func findEvent(v *visit) (*page, error) {
	event, err := v.first(&writv1.AuditQueryRequest{EventID: writv1.EventID(v.r.PathValue("id"))})
	switch {
	case err != nil:
		return nil, err
	case event.Kind == writv1.EventDecision:
		return redirect(v.root + "decisions/" + string(event.DecisionID))
	case event.ThreadID != "":
		return redirect(v.root + "threads/" + string(event.ThreadID) + "#" + string(event.EventID))
	}
	return &page{template: "event", Title: "Event", Section: "alerts", Data: event}, nil
}

func alertsPage(v *visit) (*page, error) {
	kind := writv1.AlertKind(v.r.FormValue("alert"))
	alerts, err := v.list(&writv1.AuditQueryRequest{Kind: writv1.EventAlert, Alert: kind, NewestFirst: true, Limit: eventsOnPage})
	return &page{
		template: "alerts", Title: "Alerts", Section: "alerts", changed: v.awaitEvent(alerts, &writv1.AuditQueryRequest{Kind: writv1.EventAlert}),
		Data: struct {
			listing
			Kind  string
			Kinds []string
		}{alerts, string(kind), kind.Values()},
	}, err
}

// describe words an event for its thread's timeline, which shows the thread, the decision and the alert's kind apart.
func describe(e *writv1.Event) string {
	said := auditlog.Describe(e)
	for _, known := range []string{string(e.ThreadID), string(e.Decision), string(e.Alert) + ":"} {
		said = strings.TrimPrefix(said, known+" ")
	}
	return said
}

// tone is the class that colours a decision, a state or a kind of event.
func tone(code any) string {
	switch code {
	case writv1.Allow, writv1.TicketLive, writv1.ApprovalApproved, writv1.EventApprovalApproved, writv1.OutcomeSucceeded:
		return "good"
	case writv1.Deny, writv1.ApprovalRejected, writv1.EventApprovalRejected, writv1.EventRequestRefused, writv1.EventAlert, writv1.OutcomeFailed:
		return "bad"
	case writv1.Confirm, writv1.ApprovalPending, writv1.EventApprovalRequested:
		return "wait"
	}
	return "plain"
}
