package console

import (
	"strings"

	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

type eventView struct {
	*writv1.Event
	// Fields holds everything that the log has.
	Fields [][2]string
}

// eventPage shows any event in full. A decision has a page of its own.
func eventPage(v *visit) (*page, error) {
	event, err := v.first(&writv1.AuditQueryRequest{EventID: writv1.EventID(v.r.PathValue("id"))})
	if err != nil {
		return nil, err
	}
	if event.Kind == writv1.EventDecision {
		return redirect(v.root + "decisions/" + string(event.DecisionID))
	}
	view, names := eventView{Event: event}, auditlog.Columns()
	for i, cell := range auditlog.Cells(event) {
		if cell != "" {
			view.Fields = append(view.Fields, [2]string{names[i], cell})
		}
	}
	return &page{template: "event", Title: "Event", Section: "decisions", Data: view}, nil
}

type alertsView struct {
	listing
	Kinds []link
}

func alertsPage(v *visit) (*page, error) {
	filter := &writv1.AuditQueryRequest{Kind: writv1.EventAlert, Alert: writv1.AlertKind(v.r.FormValue("alert"))}
	alerts, err := v.list(filter, rowsOnPage)
	view := alertsView{listing: alerts, Kinds: []link{{"all", "alerts", filter.Alert == ""}}}
	for _, kind := range filter.Alert.Values() {
		view.Kinds = append(view.Kinds, link{words(kind), "alerts?alert=" + kind, kind == string(filter.Alert)})
	}
	return &page{template: "alerts", Title: "Alerts", Section: "alerts", Data: view, changed: v.awaitEvent(alerts, filter)}, err
}

// describe words an event for a list that shows the thread, the decision and the alert's kind apart.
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
	case writv1.Deny, writv1.ApprovalRejected, writv1.EventApprovalRejected, writv1.EventRequestRefused, writv1.EventAlert, writv1.OutcomeFailed,
		writv1.EventSuspensionCreated:
		return "bad"
	case writv1.Confirm, writv1.ApprovalPending, writv1.EventApprovalRequested:
		return "wait"
	}
	return "plain"
}
